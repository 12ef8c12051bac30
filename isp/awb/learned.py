"""Convolutional colour constancy (after Barron): learned filters score every light in log-chroma space."""

import math
from functools import lru_cache

import numpy as np

from isp.awb.histograms import Histograms, to_standard
from isp.awb.steps import invert
from isp.awb.weights import Weights
from isp.fixed.buffers import buffer, padded
from isp.io.files import PathLike
from isp.kernels import log_chroma as kernels
from isp.precision import Precision
from isp.stages.cells import Cells
from isp.stages.viewfinder import Viewfinder


class Learned:
    """Gives gray-world's light when the frame has no edge."""

    family, measures = "learned", True

    def __init__(self, weights: Weights | PathLike, precision: Precision) -> None:
        self.trained = weights = Weights.load(weights)
        self.with_daylight = _quantise(weights.with_daylight, precision)
        self.without_daylight = _quantise(weights.without_daylight, precision)
        self.cells, self.histograms = Cells(precision), Histograms(precision)
        self.scores = buffer(kernels.CANDIDATES, precision.dtype(np.int32))
        self.score_one = precision.one("histogram") * precision.one("filter")
        self.daylight = lru_cache(16)(precision.scalars)
        self.inverse = lru_cache(16)(lambda ccm: precision.scalars(invert(to_standard(ccm).tolist())))

    def estimate(self, view: Viewfinder) -> np.ndarray:
        if daylight := view.sensor.d65_white:
            white, filters = self.daylight(daylight), self.with_daylight
        else:
            white, filters = view.grey_light, self.without_daylight
        light = view.means.copy()
        if self.histograms.measure(self.cells.shrink(view), white):
            kernels.convolve(self.histograms.shares, filters, self.scores)
            view.record("candidates", self.scores.reshape(-1, kernels.ROW))
            kernels.expected_light(self.scores, self.score_one, self.inverse(view.sensor.ccm), white, light)
        return light


def _quantise(filters: np.ndarray, precision: Precision) -> np.ndarray:
    """Each filter twice in a row, as `convolve` takes them."""
    codes = precision.quantise(filters, "filter", np.int16)
    # A score is at most the product of the lengths; a histogram's is 1, and half a code more in each bin.
    longest = precision.one("histogram") + math.sqrt(kernels.BINS) / 2
    lengths = np.sqrt(np.square(codes, dtype=np.float64).sum(axis=1))
    precision.require_fits(longest * lengths.sum(), "histogram", "filter")
    return padded(np.tile(codes, 2), 1, 1)
