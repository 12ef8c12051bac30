"""SIFT of three channels, and its plainest kind: R, G and B."""

import numpy as np

from isp.fixed.buffers import buffer
from isp.precision import Precision
from isp.recognition.grid import PatchGrid
from isp.recognition.sift import LENGTH, SiftBlock, Tone
from isp.stages.viewfinder import Viewfinder


class ColourSift:
    """The buffers of a descriptor with a block of 128 for each of three planes."""

    length = 3 * LENGTH

    def __init__(self, shape: tuple[int, int], step: int, precision: Precision) -> None:
        grid = PatchGrid(shape, step)
        self.patches = grid.patches
        self.tone, self.block = Tone(precision), SiftBlock(grid, precision)
        self.planes = buffer((3, *shape), precision.dtype(np.int16))
        self.values = buffer((self.length, self.block.count), self.planes.dtype)


def block_of(rows: np.ndarray, channel: int) -> np.ndarray:
    return rows[channel * LENGTH : (channel + 1) * LENGTH]


class RgbSift(ColourSift):
    """Each channel is normalised alone, which cancels any global white balance."""

    def compute(self, balanced: np.ndarray, view: Viewfinder) -> int:
        saturations = self.tone.channels(balanced, self.planes)
        for channel, plane in enumerate(self.planes):
            self.block.differentiate(plane)
            saturations += self.block.describe(block_of(self.values, channel), view.relative_noise)
        return saturations


class JointRgbSift(ColourSift):
    """All 384 numbers are normalised together, so the channels keep their relative strengths.

    A cell's orientations sum to under 1.5, so the squares of all 48 cells still fit 32 bits.
    """

    def compute(self, balanced: np.ndarray, view: Viewfinder) -> int:
        saturations = self.tone.channels(balanced, self.planes)
        for channel, plane in enumerate(self.planes):
            self.block.differentiate(plane)
            saturations += self.block.pool(block_of(self.values, channel))
        return saturations + self.block.normalise(self.values, view.relative_noise)
