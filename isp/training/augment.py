"""Altered copies of training frames.

Each function changes a viewfinder in place, given its frame's size, and returns its mask.
Training needs no change of light or exposure: gray-world and the brightness normalisation cancel both. The
relightings are for tests of that.
"""

from collections.abc import Callable

import cv2
import numpy as np

from isp.context import Viewfinder
from isp.layout import Size
from isp.stages.cells import CELL

_BLANKED_SHARE = _BARE_SHARE = 0.2
# The least and the most of R, G and B in stops from grey: for blue paints, green ones and grey.
_PAINTS = ([-1.3, -0.5, 0.2], [-0.3, 0, 1]), ([-1.2, 0, -1.2], [-0.2, 0.5, 0]), ([-0.1] * 3, [0.1] * 3)
_STOPS = 1.0  # red and blue each lie within this of green


def upside_down(view: Viewfinder, size: Size, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Turned by 180°, as many camera modules are mounted, with shot noise, and reframed."""
    planes = view.planes[:, ::-1, ::-1].astype(np.float32)
    planes += (
        rng.standard_normal(planes.shape, np.float32) * np.sqrt(planes * planes.mean()) * rng.uniform(0, 0.03)
    )
    view.planes[:], view.valid[:] = np.clip(planes, 0, view.one - 1), view.valid[::-1, ::-1].copy()
    return reframed(view, size, mask[::-1, ::-1], rng)


def repainted(view: Viewfinder, size: Size, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With its hues turned: a room's reds and browns become greens or blues that are no category."""
    means = view.planes.mean(axis=(1, 2), keepdims=True) + 1
    order = [[1, 0, 2], [2, 1, 0], [2, 0, 1]][rng.integers(3)]
    view.planes[:] = np.clip((view.planes / means)[order] * means, 0, view.one - 1)
    return mask


def panelled(view: Viewfinder, size: Size, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With a plain blue, green or grey surface over much of it or all, unevenly lit and vignetted.

    Under gray-world a bare wall and a bare sky look alike. Taking neither for sky is the safe choice.
    """
    panel = np.zeros(mask.shape, bool)
    panel[_rectangle(mask.shape, 0.1, 0.9, rng)] = rng.random() > _BARE_SHARE
    panel ^= np.count_nonzero(panel) < panel.size / 3
    paint = np.exp2(rng.uniform(*_PAINTS[rng.integers(len(_PAINTS))]) + rng.uniform(-1, 1))
    slopes, fall = rng.normal(0, 0.15, 2) * rng.random(), rng.uniform(0, 0.25)
    down, across = (
        np.polyval([-fall, s, 0.5], np.linspace(-1, 1, n)) for s, n in zip(slopes, mask.shape, strict=True)
    )
    surface = np.multiply.outer(view.planes.mean(axis=(1, 2)) * paint, np.add.outer(down, across))
    surface *= 1 + rng.standard_normal(surface.shape, np.float32) * 0.02 * rng.random() ** 2
    view.planes[:] = np.where(panel, np.clip(surface, 0, view.one - 1), view.planes)
    view.valid[panel] = True
    return mask


def smoothed(view: Viewfinder, size: Size, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Reframed; and where the frame was enlarged, without its blocks, which no real viewfinder has."""
    if max(size) < max(mask.shape) / 2:
        for plane in view.planes:
            tones = np.sqrt(cv2.resize(plane, size, interpolation=cv2.INTER_NEAREST_EXACT))
            enlarged = cv2.resize(tones, plane.shape[::-1], interpolation=cv2.INTER_CUBIC)
            plane[:] = np.minimum(np.maximum(enlarged, 0) ** 2, view.one - 1)
    return reframed(view, size, mask, rng)


def reframed(view: Viewfinder, size: Size, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A part of the frame, mirrored out to full size: the same scale, other shares, another gray-world.

    Some also get a blanked patch, as frames do in which a reference chart stood.
    """
    rows, columns = (_mirrored_window(side, rng) for side in mask.shape)
    view.planes[:] = view.planes.take(rows, 1).take(columns, 2)
    view.valid[:], mask = (image.take(rows, 0).take(columns, 1) for image in (view.valid, mask))
    if rng.random() < _BLANKED_SHARE:
        patch = _rectangle(mask.shape, 0.1, 0.5, rng)
        view.planes[:, *patch], view.valid[patch], mask[patch] = 0, False, 0
    return mask


def _rectangle(
    shape: tuple[int, ...], least: float, most: float, rng: np.random.Generator
) -> tuple[slice, slice]:
    """Somewhere in the frame, with sides between two shares of the frame's."""
    height, width = (rng.uniform(least, most, 2) * shape).astype(int)
    top, left = rng.integers([shape[0] - height + 1, shape[1] - width + 1])
    return slice(top, top + height), slice(left, left + width)


def _mirrored_window(side: int, rng: np.random.Generator) -> np.ndarray:
    length = CELL * int(rng.integers(side // CELL // 2, side // CELL + 1))
    start = CELL * int(rng.integers((side - length) // CELL + 1))
    return np.pad(np.arange(start, start + length), (0, side - length), "symmetric")


ALTERATIONS: dict[str, Callable[[Viewfinder, Size, np.ndarray, np.random.Generator], np.ndarray]] = {
    "upside-down": upside_down,
    "whole": lambda view, size, mask, rng: mask,
    "reframed": reframed,
    "smoothed": smoothed,
    "repainted": repainted,
    "panelled": panelled,
}


def _random_light(rng: np.random.Generator) -> np.ndarray:
    """(3, 1, 1). Its largest channel is 1, so nothing clips."""
    light = 2 ** (rng.uniform(-_STOPS, _STOPS, 3) * [1, 0, 1])
    return (light / light.max()).reshape(3, 1, 1)


def one_light(view: Viewfinder, size: Size, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    view.planes[:] = np.rint(view.planes * _random_light(rng))
    return mask


def two_lights(view: Viewfinder, size: Size, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One light fades into another over half of the frame, in a random direction."""
    y, x = (np.linspace(-1, 1, side) for side in mask.shape)
    angle, shift = rng.uniform(0, 2 * np.pi), rng.uniform(0.25, 0.75)
    share = np.clip(np.add.outer(y * np.sin(angle), x * np.cos(angle)) + shift, 0, 1)
    view.planes[:] = np.rint(view.planes * (share * _random_light(rng) + (1 - share) * _random_light(rng)))
    return mask


RELIGHTINGS = {"global": one_light, "varying": two_lights}
