"""The scenes and lights that virtual units are run over."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from isp.calibration.linear import LinearImage, balanced
from isp.errors import IspError
from isp.io.files import PathLike
from isp.sensor.description import SRGB
from isp.sources import spectra as spectra
from isp.sources.dataset import INDEX_NAME
from isp.sources.inputs import Item, as_paths, expand, is_dataset
from isp.sources.scenes import Scene, sample_photograph
from isp.sources.spectra import Illuminant, illuminant
from isp.stages.viewfinder import LONG_SIDE, viewfinder_size
from isp.studies.evaluation import choose_split
from isp.studies.options import Inputs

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


def setups(
    scenes: Inputs | None, lights: Sequence[PathLike], most: int, reading: dict[str, Any]
) -> list[Setup]:
    """Every scene under every light. With no lights given, each scene gets lights that suit it."""
    if not 1 <= most <= MAX_SCENES:
        raise IspError(f"--max-scenes is {most}. Give 1 to {MAX_SCENES}.")
    given = [*{light.name: light for light in map(illuminant, lights)}.values()]
    found = _spread([*_built_in()], most) if not scenes else _from_files(as_paths(scenes), most, reading)
    return [Setup(scene, light) for scene, suitable in found for light in given or map(illuminant, suitable)]


def _built_in() -> Iterator[tuple[Scene, Sequence[str]]]:
    photographs = {file: sample_photograph(file) for file in {entry[0] for entry in _BUILT_IN.values()}}
    for name, (file, part, lights) in _BUILT_IN.items():
        yield _lifted(photographs[file][part], name), lights
    yield Scene.chart(), _LAMPS


def _from_files(paths: list[Path], most: int, reading: dict[str, Any]) -> list[tuple[Scene, Sequence[str]]]:
    sources: dict[str, Item | Path] = {}
    for path in paths:
        if path.suffix.lower() in spectra.SUFFIXES and path.name.lower() != INDEX_NAME:
            sources[str(path)] = path
            continue
        items = expand(path, **reading)
        if is_dataset(path):  # the model may have seen the others
            unseen = {row.path for row in choose_split(path, None)[1]}
            items = [item for item in items if item.path in unseen]
        sources |= {item.name: item for item in items}
    chosen = _spread([*sources.values()], most)
    return [(_scene(source), [light]) for source, light in zip(chosen, cycle(DAYLIGHTS))]


def _spread(entries: list[Any], most: int) -> list[Any]:
    """At most `most`, evenly spaced."""
    count = min(most, len(entries))
    return [entries[i * len(entries) // count] for i in range(count)]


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
