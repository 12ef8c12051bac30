"""Lens shading: the sensor's table, at the frame's colour temperature and through its crop and flips."""

import math
from functools import lru_cache

import numpy as np

from isp.fixed.curves import interpolate, locate
from isp.kernels.shading import shade
from isp.precision import Precision
from isp.shading import DEFAULT_KELVIN, Shading, Window
from isp.stages.viewfinder import Viewfinder

KELVIN_STEP = 50  # tables are made anew only for a change of this much
_WEIGHT_FRACTION = 12
_SAMPLES_A_SIDE = 20  # on the shorter one


class Shader:
    """Corrects a viewfinder of any size in place."""

    def __init__(self, precision: Precision) -> None:
        self.precision, guard = precision, precision.guard(_WEIGHT_FRACTION)
        rule = precision.product_rule("viewfinder", "viewfinder", "shading")
        self.formats = guard, 0.0 if precision.floating else 1 << guard - 1, rule
        self.tables = lru_cache(16)(self._tables)

    def run(self, view: Viewfinder, shading: Shading, window: Window) -> None:
        tables = self.tables(shading, shading_kelvin(view, shading, window), window, view.valid.shape)
        view.record("shading", view.planes, shade(*tables, *self.formats, view.planes, view.valid))
        view.noise = self.precision.constant(view.noise * _mean_gains(shading, window)[1], 0)

    def _tables(
        self, shading: Shading, kelvin: float, window: Window, shape: tuple[int, ...]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The grid's rows at the image's width, and each image row's place between them."""
        precision, (rows, columns) = self.precision, shading.grid
        y, x = _positions(shading, window, shape)
        lines = interpolate(np.arange(columns), shading.at(kelvin).T, x).T
        upper, share = locate(np.arange(rows), y)
        weights = share if precision.floating else np.floor(share * 2**_WEIGHT_FRACTION + 0.5)
        return (
            precision.quantise(lines, "shading", np.int16),
            upper,
            weights.astype(precision.dtype(np.int32)),
        )


def shading_kelvin(view: Viewfinder, shading: Shading, window: Window) -> float:
    """The colour temperature that picks the table, for a view that is not yet corrected.

    The light is known only after shading, and no earlier frame is kept. So this is the gray-world light of
    a sparse sample, under the mean gains of the table for 4500 K.
    """
    if len(shading.temperatures) == 1 or not (tuning := view.sensor.tuning):
        return DEFAULT_KELVIN
    step = max(min(view.valid.shape) // _SAMPLES_A_SIDE, 1)
    sample = np.s_[step // 2 :: step]
    # Sums of integers this small are exact in any order.
    sums = view.planes[:, sample, sample].sum(axis=(1, 2), dtype=np.float64, where=view.valid[sample, sample])
    r, g, b = (sums * _mean_gains(shading, window)).tolist()
    return round(tuning.kelvin_of(r / g, b / g) / KELVIN_STEP) * KELVIN_STEP if g else DEFAULT_KELVIN


@lru_cache(maxsize=16)
def _mean_gains(shading: Shading, window: Window) -> np.ndarray:
    y, x = (np.rint(axis).astype(int) for axis in _positions(shading, window, shading.grid))
    seen = shading.at(DEFAULT_KELVIN)[:, y][:, :, x]
    return np.array([math.fsum(plane.ravel()) / plane.size for plane in seen])


def _positions(shading: Shading, window: Window, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Where the rows and the columns of an image lie, in cells from the first centre; held at the last."""

    def along(pixels: int, start: float, extent: float, flipped: bool, cells: int) -> np.ndarray:
        share = start + (np.arange(pixels) + 0.5) / pixels * extent
        return np.clip((1 - share if flipped else share) * cells - 0.5, 0, cells - 1)

    return (
        along(shape[0], window.top, window.height, window.vflip, shading.grid[0]),
        along(shape[1], window.left, window.width, window.hflip, shading.grid[1]),
    )
