"""W-SIFT as Burghouts and Geusebroek define it: SIFT of the opponent gradients over intensity."""

import math

import numpy as np

from isp.kernels import opponents as kernels
from isp.kernels.buffers import buffer
from isp.precision import Precision
from isp.recognition.grid import PatchGrid
from isp.recognition.sift import LENGTH, SiftBlock, Tone
from isp.sensor import Sensor

DARKEST = 3 / 32  # the floor under R + G + B in tones: seven stops below the frame's mean
# Blocks are normalised alone, so these only place each in the range of `tone`. Intensity gets the true
# ratio (central differences are not halved), and the weaker chroma four times that, on unit axes.
GAINS = (2 * math.sqrt(3 / 2), 2 * math.sqrt(3 / 6), 0.5)
_GAIN_FRACTION = 18


class WSift:
    """Blocks of dO1 / O3, dO2 / O3 and dO3 / O3, where O1 to O3 are the opponents of the channels' tones."""

    length = 3 * LENGTH

    def __init__(self, shape: tuple[int, int], step: int, precision: Precision) -> None:
        grid = PatchGrid(shape, step)
        self.patches = grid.patches
        self.tone, self.block = Tone(precision), SiftBlock(grid, precision)
        value = precision.dtype(np.int16)
        self.planes, self.intensity = buffer((3, *shape), value), buffer(self.block.phases.shape, value)
        self.values = buffer((self.length, self.block.cells.shape[1]), value)
        self.floor = precision.constant(DARKEST, precision.fraction("tone")) or 1
        self.gains = [precision.constant(gain, precision.guard(_GAIN_FRACTION)) for gain in GAINS]
        self.rule = precision.rule("tone", precision.guard(_GAIN_FRACTION))

    def compute(self, balanced: np.ndarray, sensor: Sensor) -> int:
        block = self.block
        saturations = self.tone.channels(balanced, self.planes)
        kernels.to_opponents(self.planes.reshape(3, -1))
        for opponent in (2, 0, 1):  # intensity first, as it divides all three
            block.differentiate(self.planes[opponent])
            if opponent == 2:
                np.copyto(self.intensity, block.phases)
            for gradients in (block.across, block.down):
                saturations += kernels.divide_gradients(
                    gradients, self.intensity, self.floor, self.gains[opponent], self.rule
                )
            saturations += block.describe(self.values[opponent * LENGTH : (opponent + 1) * LENGTH])
        return saturations
