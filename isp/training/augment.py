"""Altered copies of training frames. Each changes a viewfinder in place and returns its mask.

Light and exposure need none: gray-world and the brightness normalisation cancel both.
"""

from collections.abc import Callable

import numpy as np

from isp.kernels.cells import CELL
from isp.stages.viewfinder import Viewfinder

_BLANKED_SHARE = 0.2


def upside_down(view: Viewfinder, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Turned by 180°, as many camera modules are mounted, with shot noise, and reframed."""
    planes = view.planes[:, ::-1, ::-1].astype(np.float32)
    planes += (
        rng.standard_normal(planes.shape, np.float32) * np.sqrt(planes * planes.mean()) * rng.uniform(0, 0.03)
    )
    view.planes[:], view.valid[:] = np.clip(planes, 0, view.one - 1), view.valid[::-1, ::-1].copy()
    return reframed(view, mask[::-1, ::-1], rng)


def repainted(view: Viewfinder, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With its hues turned: a room's reds and browns become greens or blues that are no category."""
    means = view.planes.mean(axis=(1, 2), keepdims=True) + 1
    order = [[1, 0, 2], [2, 1, 0], [2, 0, 1]][rng.integers(3)]
    view.planes[:] = np.clip((view.planes / means)[order] * means, 0, view.one - 1)
    return mask


def reframed(view: Viewfinder, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A part of the frame, mirrored out to full size: the same scale, other shares, another gray-world.

    Some also get a blanked patch, as frames do in which a reference chart stood.
    """
    rows, columns = (_mirrored_window(side, rng) for side in mask.shape)
    view.planes[:] = view.planes.take(rows, 1).take(columns, 2)
    view.valid[:], mask = (image.take(rows, 0).take(columns, 1) for image in (view.valid, mask))
    if rng.random() < _BLANKED_SHARE:
        sides = (rng.uniform(0.1, 0.5, 2) * mask.shape).astype(int)
        top, left = rng.integers(mask.shape - sides + 1)
        patch = slice(top, top + sides[0]), slice(left, left + sides[1])
        view.planes[:, *patch], view.valid[patch], mask[patch] = 0, False, 0
    return mask


def _mirrored_window(side: int, rng: np.random.Generator) -> np.ndarray:
    length = CELL * int(rng.integers(side // CELL // 2, side // CELL + 1))
    start = CELL * int(rng.integers((side - length) // CELL + 1))
    return np.pad(np.arange(start, start + length), (0, side - length), "symmetric")


ALTERATIONS: dict[str, Callable[[Viewfinder, np.ndarray, np.random.Generator], np.ndarray]] = {
    "upside-down": upside_down,
    "reframed": reframed,
    "repainted": repainted,
}
