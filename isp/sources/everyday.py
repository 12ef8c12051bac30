"""The built-in scenes of `isp vary`: landscapes, gardens, faces and rooms, painted with spectra."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from isp.sources import materials
from isp.sources.scenes import Scene

_ROWS, _COLUMNS = 240, 320
_Y, _X = np.mgrid[0 : 1 : _ROWS * 1j, 0 : 1 : _COLUMNS * 1j].astype(np.float32)
_EVERYWHERE = np.ones((_ROWS, _COLUMNS), np.bool_)
_SHADES = 24  # spectra in a material's range
_WHITE = materials.earth(0.03) * 1.6


class _Canvas:
    """Gives each pixel a spectrum and a brightness, from the back of the scene to its front."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.spectra: list[np.ndarray] = []
        self.pixels = np.zeros((_ROWS, _COLUMNS), np.uint16)
        self.brightness = np.ones((_ROWS, _COLUMNS), np.float32)

    def paint(
        self, where: np.ndarray, spectra: np.ndarray, brightness: ArrayLike, share: ArrayLike = 0
    ) -> None:
        """Cover `where`. At each pixel, `share` from 0 to 1 picks one of the spectra."""
        picks = np.rint(np.clip(share, 0, 1) * (len(spectra) - 1)) + len(self.spectra)
        np.copyto(self.pixels, picks, "unsafe", where)
        np.copyto(self.brightness, brightness, "unsafe", where)
        self.spectra += [*spectra]

    def noise(self, coarsest: int, finest: int = 2, stretch: int = 1) -> np.ndarray:
        """Texture of deviation 1, with as much contrast in each octave of sizes in pixels, as nature has."""
        total = np.zeros((_ROWS, _COLUMNS), np.float32)
        for size in np.geomspace(coarsest, finest, (coarsest // finest).bit_length()):
            shape = int(_ROWS / size) + 2, int(_COLUMNS / size / stretch) + 2
            cells = self.random.standard_normal(shape, np.float32)
            total += cv2.resize(cells, (_COLUMNS, _ROWS), interpolation=cv2.INTER_CUBIC)
        return (total - total.mean()) / total.std()

    def texture(self, contrast: float, coarsest: int, finest: int = 2, stretch: int = 1) -> np.ndarray:
        """A brightness about 1."""
        return np.exp(contrast * self.noise(coarsest, finest, stretch) - contrast**2 / 2)

    def dyed(self, strength: float = 1.0) -> np.ndarray:
        """A manufactured colour, thinned with white to that strength."""
        return self.random.choice(materials.manufactured()) * strength + _WHITE * (1 - strength)

    def scene(self, name: str) -> Scene:
        return Scene(name, self.pixels, np.array(self.spectra), self.brightness, SUBJECTS[name].kind)


def _between(low: float, high: float) -> np.ndarray:
    return np.linspace(low, high, _SHADES)


def _box(left: float, top: float, width: float, height: float) -> np.ndarray:
    return (left <= _X) & (left + width > _X) & (top <= _Y) & (top + height > _Y)


def _radius(x: float, y: float, width: float, height: float) -> np.ndarray:
    """Squared, and 1 on the ellipse with these half axes."""
    return ((_X - x) / width) ** 2 + ((_Y - y) / height) ** 2


def _sky(canvas: _Canvas, horizon: float, cloud: float) -> None:
    clouds = np.clip(canvas.noise(64, 8, stretch=2) * 0.6 + 2 * cloud - 1, 0, 1)
    clearness = (0.95 - 0.55 * _Y / horizon) * (1 - clouds)
    canvas.paint(_EVERYWHERE, materials.sky(_between(0, 1)), 0.9 - 0.3 * clearness, clearness)


def _plants(canvas: _Canvas, where: np.ndarray, chlorophyll: float, contrast: float, size: int) -> None:
    leaves = materials.leaf(_between(0.35, 1.5) * chlorophyll)
    canvas.paint(where, leaves, 0.8 * canvas.texture(contrast, size), 0.55 + 0.22 * canvas.noise(32))


def _ground(canvas: _Canvas, where: np.ndarray, iron: float, brightness: float) -> None:
    minerals, grain = materials.earth(_between(0.6, 1.4) * iron), canvas.texture(0.2, 16, stretch=3)
    canvas.paint(where, minerals, brightness * grain, 0.5 + 0.2 * canvas.noise(32))


def _trees(canvas: _Canvas, count: int, foot: float, size: float) -> None:
    for x in canvas.random.random(count):
        radius = size * canvas.random.uniform(0.6, 1.2)
        canvas.paint(_box(x, foot - radius, radius / 9, radius), materials.earth(0.8), 0.25)
        crown = _radius(x, foot - 1.6 * radius, 0.7 * radius, radius) + 0.3 * canvas.noise(16) < 1
        _plants(canvas, crown, canvas.random.uniform(0.8, 1.3), 0.65, 16)


def _houses(canvas: _Canvas, count: int, foot: float) -> None:
    windows = ((_X * 22 % 1) < 0.45) & ((_Y * 13 % 1) < 0.5)
    for left in np.linspace(0, 1, count, endpoint=False):
        height, iron, brightness = canvas.random.uniform((0.15, 0, 0.5), (0.4, 1.2, 1.2))
        front = _box(left, foot - height, 0.9 / count, height)
        _ground(canvas, front, iron**2, brightness)
        canvas.paint(front & windows, materials.sky(0.3), 0.06 * canvas.texture(0.5, 16, 8))


def _things(canvas: _Canvas, count: int, top: float, bottom: float, size: float) -> None:
    """Scatter boxes and round things, each with its shadow. As in most rooms, half are black to white."""
    cloth = canvas.texture(0.15, 32)
    for number in range(count):
        x, y, lit = canvas.random.uniform((0, top, 0.35), (1, bottom, 1))
        width, height = size * np.exp(canvas.random.normal(0, 0.5, 2))
        where = _box(x, y, width, height) if number % 3 else _radius(x, y, width / 2, height / 2) < 1
        canvas.brightness[np.roll(where, (3, 3), (0, 1))] *= 0.55
        spectrum = canvas.dyed() if number % 2 else _WHITE * canvas.random.uniform(0.2, 1) ** 2
        canvas.paint(where, spectrum, lit * cloth * np.clip(1 - (_X - x) / width / 3, 0.5, 1.2))


def _landscape(canvas: _Canvas, cloud: float, iron: float, houses: int = 0) -> None:
    _sky(canvas, 0.6, cloud)
    hills = 0.56 + 0.03 * canvas.noise(128, 16)[0] < _Y
    canvas.paint(hills, 0.6 * materials.leaf(1) + 0.14 * materials.sky(0.7), canvas.texture(0.12, 16))
    _plants(canvas, _Y > 0.66, 0.6, 0.3, 8)
    _ground(canvas, _Y + 0.03 * canvas.noise(64, 8) > (0.72 if houses else 0.84), iron, 0.6)
    if houses:
        _houses(canvas, houses, 0.74)
        _things(canvas, 10, 0.72, 0.85, 0.05)
    _trees(canvas, 3, 0.78, 0.11)


def _garden(canvas: _Canvas, chlorophyll: float, trees: int, flowers: int = 0) -> None:
    _sky(canvas, 0.4, 0.5)
    _plants(canvas, _Y + 0.08 * canvas.noise(32) > 0.15, 1.2 * chlorophyll, 0.7, 32)
    _plants(canvas, _Y > 0.6, 0.7 * chlorophyll, 0.35, 8)
    path = np.abs(_X - 0.5 + 0.03 * canvas.noise(64, 4)) < 0.8 * (_Y - 0.58)
    _ground(canvas, path, canvas.random.uniform(0.15, 0.7), 0.6)
    _trees(canvas, trees, 0.68, 0.22)
    for _ in range(flowers):
        canvas.paint((canvas.noise(8, 4) > 1.9) & (_Y > 0.5) & ~path, canvas.dyed(), canvas.texture(0.3, 4))


def _room(canvas: _Canvas, things: int = 36, lamp: bool = False) -> None:
    x = canvas.random.uniform(0.2, 0.8)
    light = (0.3 + 0.55 / (1 + _radius(x, 0.15, 0.5, 0.6))) * canvas.texture(0.04, 64)
    canvas.paint(_EVERYWHERE, canvas.dyed(0.2), light)
    canvas.brightness[canvas.random.uniform(0.6, 0.9) < _X] *= 0.7
    _ground(canvas, _Y > 0.7, canvas.random.uniform(0.3, 1.3), 0.55)
    _things(canvas, things // 6, 0.35, 0.6, 0.22)
    _things(canvas, things, 0.15, 0.8, 0.06)
    if lamp:
        canvas.paint(_radius(x, 0.12, 0.05, 0.05) < 1, _WHITE, 4)


def _portrait(canvas: _Canvas, melanin: float, outdoors: bool) -> None:
    if outdoors:
        _landscape(canvas, 0.4, 0.3, houses=3)
    else:
        _room(canvas, 18)
    x, tones = canvas.random.uniform(0.4, 0.6), materials.skin(melanin, _between(0.6, 1.6))
    canvas.paint(_radius(x, 1.05, 0.33, 0.36) < 1, canvas.dyed(), 0.6 * canvas.texture(0.3, 32, 4))
    canvas.paint(_radius(x, 0.36, 0.18, 0.28) < 1, materials.skin(2.6, 0), 0.5 * canvas.texture(0.4, 4))
    canvas.paint(_box(x - 0.07, 0.6, 0.14, 0.16), tones, 0.5, 0.4)
    face = _radius(x, 0.44, 0.15, 0.25)
    rounded = (0.45 + 0.5 * np.sqrt(np.maximum(1 - face, 0)) - (_X - x)) * canvas.texture(0.05, 16)
    canvas.paint(face < 1, tones, rounded, 0.45 + 0.2 * canvas.noise(32, 8))
    canvas.paint(_radius(x, 0.58, 0.05, 0.018) < 1, materials.skin(melanin, 3), 0.7)
    for eye in (x - 0.06, x + 0.06):
        canvas.paint(_radius(eye, 0.4, 0.028, 0.015) < 1, _WHITE, 0.5)
        canvas.paint(_radius(eye, 0.4, 0.012, 0.016) < 1, _WHITE, 0.04)


class Subject(NamedTuple):
    kind: str
    light: str  # under which such a scene is met
    draw: Callable[[_Canvas], None]


SUBJECTS = {
    "meadow": Subject("sky", "D55", lambda canvas: _landscape(canvas, 0.3, 0.6)),
    "town": Subject("sky", "D55", lambda canvas: _landscape(canvas, 0.1, 0.1, houses=5)),
    "overcast": Subject("sky", "D65", lambda canvas: _landscape(canvas, 0.8, 0.2, houses=2)),
    "evening": Subject("sky", "D50", lambda canvas: _landscape(canvas, 0.2, 0.8)),
    "park": Subject("foliage", "D55", lambda canvas: _garden(canvas, 1, 3)),
    "wood": Subject("foliage", "D65", lambda canvas: _garden(canvas, 1.2, 8)),
    "flower bed": Subject("foliage", "D50", lambda canvas: _garden(canvas, 0.9, 1, flowers=3)),
    "dry grass": Subject("foliage", "D75", lambda canvas: _garden(canvas, 0.4, 2)),
    "light skin": Subject("skin", "D55", lambda canvas: _portrait(canvas, 0.35, outdoors=True)),
    "tan skin": Subject("skin", "LED-B3", lambda canvas: _portrait(canvas, 0.75, outdoors=False)),
    "brown skin": Subject("skin", "D65", lambda canvas: _portrait(canvas, 1.3, outdoors=False)),
    "dark skin": Subject("skin", "D65", lambda canvas: _portrait(canvas, 2, outdoors=True)),
    "living room": Subject("indoor", "D65", _room),
    "bare room": Subject("indoor", "D75", lambda canvas: _room(canvas, 12)),
    "shop": Subject("indoor", "D50", lambda canvas: _room(canvas, 90)),
    "office": Subject("indoor", "LED-B4", _room),
    "tungsten lamp": Subject("lamps", "A", lambda canvas: _room(canvas, lamp=True)),
    "triphosphor tube": Subject("lamps", "FL11", lambda canvas: _room(canvas, lamp=True)),
    "cool white tube": Subject("lamps", "FL2", lambda canvas: _room(canvas, lamp=True)),
    "warm LED": Subject("lamps", "LED-B2", lambda canvas: _room(canvas, lamp=True)),
}


@cache
def everyday_scene(name: str) -> Scene:
    """Return one of `SUBJECTS`, at the viewfinder's size."""
    canvas = _Canvas([*SUBJECTS].index(name))
    SUBJECTS[name].draw(canvas)
    return canvas.scene(name)
