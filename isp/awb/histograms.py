"""The log-chroma histograms of an image, in a colour space that is much the same for every sensor."""

import math
from functools import lru_cache

import numpy as np

from isp.awb.steps import invert
from isp.fixed.buffers import buffer
from isp.kernels import log_chroma as kernels
from isp.precision import Precision
from isp.sensor.description import Matrix
from isp.stages.cells import CELL_COUNT
from isp.stages.viewfinder import Viewfinder

# The colour matrix of a typical camera. Unlike sRGB, its RGB has no real colours with a channel below 0.
_TYPICAL_CCM = ((1.8, -0.75, -0.05), (-0.2, 1.65, -0.45), (0.0, -0.5, 1.5))
_TO_TYPICAL = invert(_TYPICAL_CCM)
_FLAT = 1 / 256  # of the mean brightness: about the contrast at a step of 1%


def to_standard(ccm: Matrix | None) -> np.ndarray:
    """From a sensor's balanced RGB half-way to the typical camera's.

    Matrices differ by their makers' taste as well as by their sensors, so half-way does better than all
    the way. A sensor with no matrix, or with one unlike any camera's, is taken as typical.
    """
    if ccm:
        columns = np.array(ccm).T
        whole_way = [[math.fsum(row * column) for column in columns] for row in _TO_TYPICAL]
        half_way = (np.eye(3) + whole_way) / 2
        # A dominant diagonal bounds the inverse.
        if all(2 * row[c] - math.fsum(np.abs(row)) > 0.05 for c, row in enumerate(half_way)):
            return half_way
    return np.eye(3)


class Histograms:
    """`shares` is (HISTOGRAMS, BINS) in the format of `histogram`; the next call overwrites it."""

    def __init__(self, precision: Precision) -> None:
        scalar = precision.dtype(np.int64)
        self.image, self.logs = buffer((CELL_COUNT, 3), scalar), buffer(kernels.LOG_STEPS + 1, scalar)
        kernels.fill_logs(self.logs)
        self.jitter = buffer(3, scalar)
        self.counts = buffer((kernels.HISTOGRAMS, kernels.BINS), scalar)
        self.shares = buffer(self.counts.shape, precision.dtype(np.int16))
        self.fraction = precision.fraction("viewfinder")
        self.guard = precision.constant(1, precision.scalar_fraction)
        self.rule = precision.rule("histogram", precision.scalar_fraction)
        self.flat = precision.constant(_FLAT, precision.scalar_fraction)
        self.matrix = lru_cache(16)(lambda ccm: precision.scalars(to_standard(ccm)))

    def measure(self, cells: Viewfinder, white: np.ndarray) -> bool:
        """Fill `shares`, with the light `white` (scalars) at the origin. False for an image with no edge."""
        image, matrix = self.image[: cells.valid.size], self.matrix(cells.sensor.ccm)
        noise = cells.means.dtype.type(cells.noise)
        kernels.standardise(
            cells.planes.reshape(3, -1), self.fraction, cells.means, white, matrix, noise, image, self.jitter
        )
        contrast = kernels.count_colours(
            image.reshape(*cells.valid.shape, 3), cells.valid, self.jitter, self.logs, self.counts
        )
        cells.record(
            "histograms", self.shares, kernels.root_shares(self.counts, self.guard, self.rule, self.shares)
        )
        return bool(contrast > self.flat)
