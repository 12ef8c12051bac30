"""The Minkowski mean, which makes a light of pixels or of edges, and the estimators that need no more."""

import math

import numpy as np

from isp.kernels import norms as kernels
from isp.precision import Precision
from isp.stages.viewfinder import Viewfinder

Region = tuple[slice, slice]  # rows and columns of a viewfinder

LARGEST_FINITE_P = 10_000  # there the mean of a viewfinder is within 0.12% of its maximum
_POWER_STEPS = 4096
_GUARD = 32


def pixel_family(p: float) -> str:
    """The name of the estimator that takes the Minkowski mean of pixels."""
    return {1: "gray-world", math.inf: "max-rgb"}.get(p, "shades-of-gray")


class MinkowskiMean:
    """(mean of value**p) ** (1/p) for each channel; p = inf is the maximum."""

    def __init__(self, p: float, precision: Precision) -> None:
        self.p, self.precision = p, precision
        if 1 < p <= LARGEST_FINITE_P:
            exponent = precision.constant(p, precision.scalar_fraction)
            powers = precision.scalars(np.zeros(_POWER_STEPS + 1))
            kernels.fill_powers(exponent, powers)
            span, bias = (1.0, 0.0) if precision.floating else (_POWER_STEPS << _GUARD, 1 << _GUARD - 1)
            self.power_formats = exponent, powers, span, bias, _GUARD

    def of(self, planes: np.ndarray, keep: np.ndarray, one: float) -> np.ndarray:
        """Three scalars from the values of `planes` where `keep` is set; `one` is the code of 1."""
        planes, keep = np.ascontiguousarray(planes).reshape(3, keep.size), keep.ravel()
        if self.p > LARGEST_FINITE_P:
            return self.precision.scalars([kernels.peak(plane, keep) / one for plane in planes])
        count = max(int(np.count_nonzero(keep)), 1)
        if self.p == 1:
            return np.array([kernels.mean(plane, keep, count, one) for plane in planes])
        return np.array(
            [kernels.power_mean(plane, keep, count, one, *self.power_formats) for plane in planes]
        )


class ShadesOfGray:
    """The Minkowski mean of the valid pixels."""

    measures = True

    def __init__(self, p: float, precision: Precision) -> None:
        self.family, self.mean = pixel_family(p), MinkowskiMean(p, precision)

    def estimate(self, view: Viewfinder) -> np.ndarray:
        return self.mean.of(view.planes, view.valid, view.one)

    def estimate_regions(self, view: Viewfinder, regions: list[Region]) -> list[np.ndarray]:
        return [self.mean.of(view.planes[:, *region], view.valid[region], view.one) for region in regions]
