"""Units on the virtual sensor, from tolerances or spectral sensitivities, and the scenes that they see."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from isp.io.spelling import listed
from isp.options import Inputs, evenly_spaced
from isp.sensor.description import SRGB
from isp.sources import spectra
from isp.sources.dataset import INDEX_NAME
from isp.sources.everyday import SUBJECTS, everyday_scene
from isp.sources.inputs import Item, as_paths, expand, is_dataset
from isp.sources.reader import Reader
from isp.sources.scenes import Scene
from isp.sources.spectra import Illuminant, holds_patches, illuminant, read_sensitivities
from isp.sources.virtual import EXPOSURE, VirtualSensor
from isp.studies.evaluation import choose_split
from isp.studies.variation.measurements import LEAST_NOISE, Shot, UnitMeasurements
from isp.studies.variation.modelling import fit_curves
from isp.studies.variation.tolerances import Draw, Tolerances
from isp.studies.variation.units import Capture, Population, Unit, measured_population

SCENES, MAX_SCENES = 50, 1000
DAYLIGHTS = ("D55", "D65", "D50", "D75")
_DAYLIGHT_SHOT = Shot("d65", "D65")  # what a production line would shoot
_SINGLE_FILES = "single files"
_FEWEST_TO_SHARE = 16  # shots: either half of fewer would be unlike the whole


class Setup(NamedTuple):
    scene: Scene
    light: Illuminant

    @property
    def shot(self) -> Shot:
        return Shot(self.scene.name, self.light.name)


def setups(scenes: Inputs | None, lights: Sequence[PathLike], most: int, reader: Reader) -> list[Setup]:
    """Return every scene under every light. With no lights given, each scene gets lights that suit it."""
    if not 1 <= most <= MAX_SCENES:
        raise IspError(f"--max-scenes is {most}. Give 1 to {MAX_SCENES}.")
    given = [*{light.name: light for light in map(illuminant, lights)}.values()]
    found = _from_files(as_paths(scenes), most, reader) if scenes else _built_in(most)
    return [Setup(scene, light) for scene, suitable in found for light in given or [illuminant(suitable)]]


def scene_groups(setups: list[Setup]) -> dict[str, list[Shot]]:
    """Return the shots by their kind of scene and, where every scene is under each of several, by light."""
    by_kind, by_light = defaultdict(list), defaultdict(list)
    for setup in setups:
        by_kind[setup.scene.kind].append(setup.shot)
        by_light[setup.light.name].append(setup.shot)
    return by_kind | (by_light if len({setup.scene.name for setup in setups}) < len(setups) else {})


def describe_scenes(setups: list[Setup], are_built_in: bool) -> str:
    """Return what the shots show, as it ends the sentence "It rests on …"."""
    count, kinds = len({setup.scene.name for setup in setups}), {setup.scene.kind: 0 for setup in setups}
    scenes, lights = "scene" if count == 1 else "scenes", {setup.light.name: 0 for setup in setups}
    source = f"built-in {scenes} of" if are_built_in else f"{scenes} from"
    under = f"{len(lights)} lights" if len(lights) > len(DAYLIGHTS) else listed([*lights])
    return f"{count} {source} {listed([*kinds])}, under {under}"


def _built_in(most: int) -> list[tuple[Scene, str]]:
    return [(everyday_scene(name), SUBJECTS[name].light) for name in evenly_spaced([*SUBJECTS], most)]


def _from_files(paths: list[Path], most: int, reader: Reader) -> list[tuple[Scene, str]]:
    sources: dict[str, tuple[Item | Path, str]] = {}
    for path in paths:
        if path.suffix.lower() in spectra.SUFFIXES and path.name.lower() != INDEX_NAME:
            sources[str(path)] = path, _SINGLE_FILES
            continue
        items = expand(path, **vars(reader))
        if is_dataset(path):  # the model may have seen the others
            unseen = {row.path for row in choose_split(path, None)[1]}
            items = [item for item in items if item.path in unseen]
        kind = str(path) if len(items) > 1 or len(paths) == 1 else _SINGLE_FILES
        sources |= {item.name: (item, kind) for item in items}
    chosen = zip(evenly_spaced([*sources.values()], most), cycle(DAYLIGHTS))
    return [(replace(_scene(source), kind=kind), light) for (source, kind), light in chosen]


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


def virtual_unit(camera: VirtualSensor, setups: list[Setup], seed: int) -> Unit:
    """Return a camera as a unit. A shot has the same noise on every unit, so only tolerances differ."""
    lights = {light.name: light for _, light in setups}
    seen = {name: (camera.true_light(light), _chart(camera, light)) for name, light in lights.items()}
    captures = {
        setup.shot: Capture(partial(camera.expose, *setup, seed=(seed, i)), *seen[setup.light.name])
        for i, setup in enumerate(setups)
    }
    readout = camera.readout
    measurements = UnitMeasurements(
        {_DAYLIGHT_SHOT: _chart(camera, _DAYLIGHT_SHOT.light)},
        camera.sensor.black_level,
        camera.sensor.white_level,
        corner_loss=np.array(readout.shading),
        noise=max(readout.full_well**-0.5, LEAST_NOISE),
    )
    return Unit(camera.name, camera.sensor, captures, measurements, camera)


def _chart(camera: VirtualSensor, light: Illuminant | str) -> np.ndarray:
    return camera.response(chart_reflectances(), light) * EXPOSURE


@dataclass(frozen=True, eq=False)
class _UnitBuilder:
    golden: VirtualSensor
    tolerances: Tolerances
    setups: list[Setup]
    seed: int

    def __call__(self, item: int | Draw) -> Unit:
        """Build a unit from its number, or from its draws."""
        if isinstance(item, int):
            return self._unit(f"unit {item}", self.tolerances.draw(self.seed, item))
        ((name, signs),) = item.items()
        probe = self._unit(name, item)
        if len(self.setups) < _FEWEST_TO_SHARE:
            return probe
        # A probe and its opposite have much the same effect, so each takes every other shot.
        return replace(probe, captures=dict([*probe.captures.items()][math.prod(signs) < 0 :: 2]))

    def _unit(self, name: str, draw: Draw) -> Unit:
        with blame(name):
            camera = self.tolerances.apply(self.golden, draw, name)
            return replace(virtual_unit(camera, self.setups, self.seed), draw=draw)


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
    population = measured_population("camera models", units, notes, problems)
    return replace(population, build=partial(_with_fitted_strays, population.golden))


def _with_fitted_strays(golden: Unit, unit: Unit) -> Unit:
    assert golden.camera and unit.camera
    lights = [illuminant(name) for name in ("D65", "A")]
    charts = np.array([_chart(unit.camera, light) for light in lights])
    return replace(unit, strays=fit_curves(golden.camera.sensitivities, lights, charts).strays)
