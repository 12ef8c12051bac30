"""Units on the virtual sensor, from tolerances or spectral sensitivities, and the scenes that they see."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from isp.calibration.colorimetry import chart_reflectances
from isp.calibration.linear import LinearImage, balanced
from isp.context import LONG_SIDE, viewfinder_size
from isp.errors import IspError, blame
from isp.io.files import PathLike
from isp.options import Inputs, evenly_spaced
from isp.sensor.description import SRGB
from isp.sources import spectra
from isp.sources.dataset import INDEX_NAME
from isp.sources.inputs import Item, as_paths, expand, is_dataset
from isp.sources.reader import Reader
from isp.sources.scenes import Scene, sample_photograph
from isp.sources.spectra import Illuminant, holds_patches, illuminant, read_sensitivities
from isp.sources.virtual import EXPOSURE, VirtualSensor
from isp.studies.evaluation import choose_split
from isp.studies.variation.tolerances import Draw, Tolerances
from isp.studies.variation.units import Capture, Population, Shot, Unit, measured_population

SCENES, MAX_SCENES = 50, 1000
DAYLIGHTS = ("D55", "D65", "D50", "D75")
_LAMPS = ("A", "FL11", "LED-B3")
# A photograph, the part of it, and the lights under which such a scene is met.
_BUILT_IN = {
    "pagoda": ("china.jpg", np.s_[:, :], DAYLIGHTS[:2]),
    "trees": ("china.jpg", np.s_[280:, :], DAYLIGHTS[:2]),
    "lake": ("china.jpg", np.s_[100:, 320:], DAYLIGHTS[2:]),
    "sky": ("china.jpg", np.s_[:260, 300:], DAYLIGHTS[2:]),
    "flower": ("flower.jpg", np.s_[:, :], DAYLIGHTS[:1]),
}


class Setup(NamedTuple):
    scene: Scene
    light: Illuminant


def setups(scenes: Inputs | None, lights: Sequence[PathLike], most: int, reader: Reader) -> list[Setup]:
    """Return every scene under every light. With no lights given, each scene gets lights that suit it."""
    if not 1 <= most <= MAX_SCENES:
        raise IspError(f"--max-scenes is {most}. Give 1 to {MAX_SCENES}.")
    given = [*{light.name: light for light in map(illuminant, lights)}.values()]
    found = evenly_spaced([*_built_in()], most) if not scenes else _from_files(as_paths(scenes), most, reader)
    return [Setup(scene, light) for scene, suitable in found for light in given or map(illuminant, suitable)]


def _built_in() -> Iterator[tuple[Scene, Sequence[str]]]:
    photographs = {file: sample_photograph(file) for file in {entry[0] for entry in _BUILT_IN.values()}}
    for name, (file, part, lights) in _BUILT_IN.items():
        yield _lifted(photographs[file][part], name), lights
    yield Scene.chart(), _LAMPS


def _from_files(paths: list[Path], most: int, reader: Reader) -> list[tuple[Scene, Sequence[str]]]:
    sources: dict[str, Item | Path] = {}
    for path in paths:
        if path.suffix.lower() in spectra.SUFFIXES and path.name.lower() != INDEX_NAME:
            sources[str(path)] = path
            continue
        items = expand(path, **vars(reader))
        if is_dataset(path):  # the model may have seen the others
            unseen = {row.path for row in choose_split(path, None)[1]}
            items = [item for item in items if item.path in unseen]
        sources |= {item.name: item for item in items}
    chosen = evenly_spaced([*sources.values()], most)
    return [(_scene(source), [light]) for source, light in zip(chosen, cycle(DAYLIGHTS))]


def _scene(source: Item | Path) -> Scene:
    if isinstance(source, Path):
        return Scene.chart(spectra.read_reflectances(source), name=str(source))
    frame = source.read()
    light = (1.0, 1.0, 1.0) if frame.sensor == SRGB else source.light
    if not (light and frame.sensor.ccm):
        raise IspError(
            f"{source.name}: a raw frame without a measured light and a matrix. "
            "Give photographs as scenes, or a dataset that has both."
        )
    return _lifted(
        balanced(LinearImage.of(frame, LONG_SIDE).rgb, light) @ np.transpose(frame.sensor.ccm), source.name
    )


def _lifted(linear_srgb: np.ndarray, name: str) -> Scene:
    size = viewfinder_size((linear_srgb.shape[1], linear_srgb.shape[0]))
    return Scene.lifted(cv2.resize(linear_srgb, size, interpolation=cv2.INTER_AREA), name)


def virtual_unit(camera: VirtualSensor, setups: list[Setup], seed: int, draw: Draw | None = None) -> Unit:
    """Return a camera as a unit. A shot has the same noise on every unit, so only tolerances differ."""
    lights = {light.name: light for _, light in setups}
    seen = {
        name: (camera.true_light(light), camera.response(chart_reflectances(), light) * EXPOSURE)
        for name, light in lights.items()
    }
    captures = {
        Shot(scene.name, light.name): Capture(
            partial(camera.expose, scene, light, seed=(seed, i)), *seen[light.name]
        )
        for i, (scene, light) in enumerate(setups)
    }
    return Unit(camera.name, camera.sensor, captures, draw or {}, np.array(camera.readout.shading))


@dataclass(frozen=True, eq=False)
class _UnitBuilder:
    golden: VirtualSensor
    tolerances: Tolerances
    setups: list[Setup]
    seed: int

    def __call__(self, item: int | Draw) -> Unit:
        """Build a unit from its number, or from its draws."""
        if isinstance(item, int):
            name, draw = f"unit {item}", self.tolerances.draw(self.seed, item)
        else:
            name, draw = "".join(item), item
        with blame(name):
            return virtual_unit(self.tolerances.apply(self.golden, draw, name), self.setups, self.seed, draw)


def drawn_units(
    tolerances: Tolerances, curves: np.ndarray, count: int, setups: list[Setup], seed: int
) -> Population:
    """Return `count` units drawn from the tolerances, about a golden one with these curves."""
    golden = VirtualSensor(curves, tolerances.readout, "nominal")
    return Population(
        f"{count} units drawn with seed {seed}",
        virtual_unit(golden, setups, seed),
        range(1, count + 1),
        _UnitBuilder(golden, tolerances, setups, seed),
        tolerances,
        tolerances.one_at_a_time(),
    )


def camera_models(files: list[Path], setups: list[Setup], seed: int) -> Population:
    """Return a unit for each file of spectral sensitivities."""
    units, notes, problems = [], [], []
    stems = Counter(file.stem for file in files)
    for file in files:
        try:
            with blame(file):
                name = file.stem if stems[file.stem] == 1 else str(file)
                curves = read_sensitivities(file)
                units.append(virtual_unit(VirtualSensor(curves, name=name), setups, seed))
        except IspError as error:
            if holds_patches(file):
                notes.append(f"{file}: left out, since it holds many patches and is no camera.")
            else:
                problems.append(str(error))
    return measured_population("camera models", units, notes, problems)
