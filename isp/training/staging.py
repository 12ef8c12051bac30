"""Scenes that teach the words' memory colours: varied shots, relit photographs, and surfaces among greys.

Datasets of measured lights hold few cameras, few large coloured objects and no plain greys, so those are
staged. A scene is float32 cells under white light, so that any light and any camera can then see it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from isp.context import LONG_SIDE, SHORT_SIDE
from isp.sensor.description import Sensor
from isp.sources.readout import Readout
from isp.stages.cells import CELL
from isp.training.network import LAMP
from isp.training.shots import Shot, random_mixing, random_window

ROWS, COLUMNS = SHORT_SIDE // CELL, LONG_SIDE // CELL
# The odds of each kind of scene.
_KINDS = {"cropped": 0.53, "joined": 0.18, "panelled": 0.04, "photograph": 0.11, "greys": 0.14}
_DAPPLED_SHARE, _BLACKENED_SHARE = 0.08, 0.08
_SMALLEST_CROP, _WHOLE_SHARE = 0.55, 0.15
_MATRIX_ERROR, _CAMERA_MIXING, _CAMERA_SATURATION = 0.04, 0.025, 0.1
_SRGB_SHARE = 0.15  # of the photographs stay in sRGB, as users also give them
_NOISY_SHARE = 0.65  # of the twins; the others have another resolution
_GAIN, _SAMPLES = 8, (40, 250)  # a noisy twin's gain, and the Bayer samples under a cell: 100 at 640×480
_DOWN, _ACROSS = np.mgrid[-1 : 1 : ROWS * 1j, -1 : 1 : COLUMNS * 1j].astype(np.float32)
_RADIUS_SQUARED = _DOWN**2 + _ACROSS**2


class Sources(NamedTuple):
    """What scenes are staged from."""

    shot: Shot  # a raw frame, whose camera and light see every scene
    partners: Sequence[Shot]  # of the same camera, under similar lights
    photographs: Sequence[Shot]


class Staged(NamedTuple):
    """A scene as a camera saw it, from 0 to 1, and a twin that should give the same light."""

    sides: tuple[tuple[np.ndarray, np.ndarray], ...]  # of each: (ROWS, COLUMNS, 3) cells, and which are valid
    is_strict: bool  # whether the twin must give nearly the same light, and not only a similar one
    sensor: Sensor
    light: np.ndarray


def stage_scene(sources: Sources, rng: np.random.Generator) -> Staged:
    """Return a scene of a random kind, through a camera a little unlike the shot's."""
    shot, kind = sources.shot, rng.choice(list(_KINDS), p=list(_KINDS.values()))
    ccm, light = np.array(shot.sensor.ccm), np.array(shot.light)
    daylight = np.array(shot.sensor.d65_white or light)
    if kind == "greys":
        scene = _greys(np.linalg.inv(ccm), sources.photographs, rng)
    elif kind == "photograph" and sources.photographs:
        scene = _reframed(_one_of(sources.photographs, rng), rng)
        if rng.random() < _SRGB_SHARE:
            ccm, light = np.eye(3), daylight
        scene = _mixed(scene, np.linalg.inv(ccm))
    else:
        scene = _reframed(shot, rng)
    if kind == "joined":
        other, where = _reframed(_one_of(sources.partners, rng), rng), _region(rng)
        other[..., :-1] *= _brightness(scene) / _brightness(other) * 2 ** rng.normal(0, 0.5)
        scene[where] = other[where]
    elif kind == "panelled":
        _cover(
            scene, _shading(rng) * _brightness(scene) * 2 ** rng.uniform(-0.5, 1.5), np.linalg.inv(ccm), rng
        )
    if rng.random() < _BLACKENED_SHARE:  # a deep shadow, or something before the lens
        scene[_region(rng, 0.03, 0.3)][..., :-1] *= rng.uniform(0, 0.15) ** 2
    if kind != "greys" and rng.random() < _DAPPLED_SHARE:
        _dapple(scene, is_under_lamp=light[0] / light[2] > 1.6 * daylight[0] / daylight[2], rng=rng)

    saturation = 2 ** rng.normal(0, _CAMERA_SATURATION)
    camera = random_mixing(_CAMERA_MIXING, rng) @ (saturation * np.eye(3) + (1 - saturation) / 3)
    light = daylight * np.maximum(camera @ (light / daylight), 0.05)
    scene = _mixed(scene, (light / light.max())[:, None] * camera)
    scene[..., :-1] /= max(scene[..., :-1].max(), 1)
    sensor = Sensor(
        ccm=ccm @ np.linalg.inv(camera) @ random_mixing(_MATRIX_ERROR, rng), d65_white=shot.sensor.d65_white
    )
    cells, valid, is_noisy = scene[..., :3], scene[..., -1] > 0.99, rng.random() < _NOISY_SHARE
    twin = _noisy(cells, valid, rng) if is_noisy else (scene[..., 3:6], valid)
    return Staged(((cells, valid), twin), is_noisy and kind != "greys", sensor, light)


def _one_of(shots: Sequence[Shot], rng: np.random.Generator) -> Shot:
    return shots[int(rng.integers(len(shots)))]


def _scene_of(shot: Shot, rng: np.random.Generator) -> np.ndarray:
    """Return seven channels: RGB, RGB at another resolution, and 1 where the cell is valid.

    Thumbnails are aliased and real viewfinders are not, so each gets the other's look as its twin.
    """
    (planes, valid, one), other = shot.cells, shot.aliased
    scene = np.empty((*valid.shape, 7), np.float32)
    scale = (max(shot.light) / np.array(shot.light) / one).astype(np.float32)
    scene[..., :3], scene[..., -1] = np.moveaxis(planes, 0, -1) * scale, valid
    if other is None:
        side = rng.uniform(0.05, 0.2)
        taps = np.array([side, 1 - 2 * side, side], np.float32)
        kept = scene[..., :3] * valid[..., None]
        weights = cv2.sepFilter2D(scene[..., -1], -1, taps, taps)[..., None]
        scene[..., 3:6] = cv2.sepFilter2D(kept, -1, taps, taps) / np.maximum(weights, side**2)
    else:
        scene[..., 3:6] = np.moveaxis(other, 0, -1) * scale
    return scene


def _reframed(shot: Shot, rng: np.random.Generator) -> np.ndarray:
    """Return a crop, perhaps turned or at another scale, mirrored out to the full size."""
    scene = _scene_of(shot, rng)
    if rng.random() < _WHOLE_SHARE and scene.shape[:2] == (ROWS, COLUMNS):
        return scene
    scene = scene[tuple(random_window(side, _SMALLEST_CROP, rng) for side in scene.shape[:2])]
    if rng.random() < 0.3:
        scene = scene.swapaxes(0, 1)
    if (choice := rng.random()) < 0.35:
        scale = rng.uniform(0.5, 0.95)  # cells that are averages and still sharp, as real ones are
        parts = (scene[..., :3], scene[..., 3:])  # OpenCV's area filter takes four channels at most
        scene = np.dstack([cv2.resize(part, None, None, scale, scale, cv2.INTER_AREA) for part in parts])
    elif choice < 0.6:
        scene = cv2.resize(scene, (COLUMNS, ROWS))
    below, right = max(ROWS - scene.shape[0], 0), max(COLUMNS - scene.shape[1], 0)
    return cv2.copyMakeBorder(scene, 0, below, 0, right, cv2.BORDER_REFLECT)[:ROWS, :COLUMNS]


def _mixed(scene: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    whole = np.eye(7, dtype=np.float32)
    whole[:3, :3] = whole[3:6, 3:6] = matrix.T
    return np.maximum(scene @ whole, 0)


def _brightness(scene: np.ndarray) -> float:
    return float(scene[..., 1].mean()) + 1e-6


def _region(rng: np.random.Generator, least: float = 0.15, most: float = 0.8) -> tuple[slice, slice]:
    """Return a rectangle that covers between two shares of the frame, often from side to side."""
    share = rng.uniform(least, most)
    tall = share ** rng.choice([0, 1, rng.random()])
    height, width = int(ROWS * tall), int(COLUMNS * share / tall)
    top, left = rng.integers([ROWS - height + 1, COLUMNS - width + 1])
    return slice(top, top + height), slice(left, left + width)


def _shading(rng: np.random.Generator) -> np.ndarray:
    """Return uneven light with vignetting."""
    down, across = rng.normal(0, 0.3, 2) * rng.random()
    return np.exp2(down * _DOWN + across * _ACROSS - rng.random() ** 2 * _RADIUS_SQUARED)


def _tiles(rng: np.random.Generator) -> np.ndarray:
    """Return squares of random lightness, whose borders need not be those of the cells."""
    rows = int(rng.integers(2, 32))
    squares = rng.uniform(rng.uniform(0.03, 0.5), 1, (rows, int(rows * rng.uniform(1, 1.6))))
    fine = int(rng.choice([1, 2, CELL]))
    pixels = cv2.resize(squares, (fine * COLUMNS, fine * ROWS), interpolation=cv2.INTER_NEAREST)
    return cv2.resize(pixels, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)


def _cover(scene: np.ndarray, lightness: np.ndarray, to_sensor: np.ndarray, rng: np.random.Generator) -> None:
    """Put a surface of one colour over a region. Some are beyond sRGB, as dyes and screens are."""
    depths = rng.permutation([0, rng.random(), 1])  # of each channel below the brightest
    if rng.random() < 0.6:
        paint = np.maximum(to_sensor @ 2 ** (-depths * rng.uniform(1, 6)), 0.01)
    else:
        paint = 2 ** (-depths * rng.uniform(0.7, 4.5))
    where = _region(rng)
    scene[where][..., :-1] = lightness[where][..., None] * np.tile(paint / paint.max(), 2)
    scene[where][..., -1] = 1


def _dapple(scene: np.ndarray, is_under_lamp: bool, rng: np.random.Generator) -> None:
    """Add a second, brighter light on a small part: sun among shade, or a window's daylight among lamps."""
    rows = int(rng.integers(3, 12))
    field = cv2.resize(
        rng.standard_normal((rows, rows), np.float32), (COLUMNS, ROWS), interpolation=cv2.INTER_CUBIC
    )
    lit = np.clip(4 * (field - np.quantile(field, rng.uniform(0.7, 0.97))), 0, 1)
    red, blue = LAMP * rng.uniform(0.2, 0.7) * (-1 if is_under_lamp else 1)
    second = np.exp2(np.array([red, 0, blue]) + rng.uniform(0, 2.3))
    scene[..., :-1] *= 1 + lit[..., None] * np.tile(second, 2)


def _greys(to_sensor: np.ndarray, photographs: Sequence[Shot], rng: np.random.Generator) -> np.ndarray:
    """Return a grey card; or grey tiles or a black-and-white photograph, mostly with a coloured surface."""
    scene, choice = np.ones((ROWS, COLUMNS, 7), np.float32), rng.random()
    if choice > 0.12:
        is_photograph = choice > 0.8 and photographs
        greys = _reframed(_one_of(photographs, rng), rng)[..., 1] if is_photograph else _tiles(rng)
        scene[..., :-1] = greys[..., None]
        if rng.random() < 0.9:
            texture = _tiles(rng) / 0.6 if rng.random() < 0.3 else np.ones((ROWS, COLUMNS))
            _cover(scene, texture * _brightness(scene) * 2 ** rng.uniform(-1, 1.7), to_sensor, rng)
    if rng.random() < 0.5:
        scene[..., :-1] *= _shading(rng)[..., None]
    if rng.random() < 0.25:  # a lens's colour shading, left uncorrected
        tints = np.tile(rng.normal(0, 0.06, 3), 2)
        scene[..., :-1] *= np.exp2((_RADIUS_SQUARED - _RADIUS_SQUARED.mean())[..., None] * tints)
    scene[..., :-1] *= 0.9 / max(scene[..., :-1].max(), 1e-6)
    return scene


def _noisy(cells: np.ndarray, valid: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells with the noise that the virtual sensor has at a high gain, which clips bright ones."""
    readout, samples = Readout(), np.exp(rng.uniform(*np.log(_SAMPLES))) * np.array([0.25, 0.5, 0.25])
    electron = _GAIN / readout.full_well
    variances = (cells * electron + (readout.read_noise * electron) ** 2) / samples.astype(np.float32)
    noisy = cells + rng.standard_normal(cells.shape, np.float32) * np.sqrt(variances)
    return noisy, valid & (noisy[..., 1] < rng.uniform(0.82, 1.1))
