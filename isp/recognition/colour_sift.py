"""SIFT of three channels: R, G and B, or O1 to O3, which are the opponents of the channels' tones.

Opponent-SIFT and C-SIFT are after van de Sande et al., and W-SIFT is as Burghouts and Geusebroek define it.
"""

import math

import numpy as np

from isp.fixed.arithmetic import (
    Number,
    as32,
    like,
    quotient,
)
from isp.fixed.arrays import (
    Int16_2D,
)
from isp.fixed.formats import FormatTable
from isp.fixed.kernels import Call, entry
from isp.fixed.memory import Memory
from isp.recognition.gradients import Weighting, weighting_for
from isp.recognition.patches import PatchGrid, channel_tones
from isp.recognition.sift import LENGTH, SiftBlock
from isp.sensor.description import Sensor
from isp.workspace import FrameState

DARKEST = 3 / 32  # the floor under R + G + B in tones: seven stops below the frame's mean
# Blocks are normalised alone, so these only place each in the range of `tone`. Chroma is weak, and gets
# four times its true ratio to intensity on unit axes (central differences are not halved).
CHROMA_GAINS = (2 * math.sqrt(3 / 2), 2 * math.sqrt(3 / 6))
_GAIN_FRACTION, _RATIO_FRACTION = 14, 12
W_GAINS = (*CHROMA_GAINS, 0.5)  # intensity gets its true ratio
_W_FRACTION = 18


class ColourSift:
    """A block of 128 for each of three planes, which is normalised alone."""

    length = 3 * LENGTH

    def __init__(self, shape: tuple[int, int], step: int, memory: Memory) -> None:
        grid = PatchGrid(shape, step)
        self.patches, self.precision, self.block = grid.patches, memory.precision, SiftBlock(grid, memory)
        self.planes = memory.buffer("planes", (3, *shape), np.int16, "tone")
        self.values = memory.buffer("values", (self.length, self.block.count), np.int16, "descriptor")

    def calls(self, balanced: np.ndarray, sensor: Sensor, state: FrameState) -> list[Call]:
        pooled = map(self.block.pool, self.planes, np.split(self.values, 3), self.weightings())
        normalised = (self.block.normalise(cells, state) for cells in self.normalised_together())
        return [*channel_tones(balanced, self.planes, self.precision), *self.mix(), *pooled, *normalised]

    def mix(self) -> list[Call]:
        """Return the calls that turn the tones of R, G and B into the planes."""
        return []

    def weightings(self) -> list[Weighting]:
        return 3 * [self.block.unweighted]

    def normalised_together(self) -> list[np.ndarray]:
        return np.split(self.values, 3)


class RgbSift(ColourSift):
    """Each channel is normalised alone, which cancels any global white balance."""


class JointRgbSift(ColourSift):
    """All 384 numbers are normalised together, so the channels keep their relative strengths.

    A cell's orientations sum to under 1.5, so the squares of all 48 cells still fit 32 bits.
    """

    def normalised_together(self) -> list[np.ndarray]:
        return [self.values]


def intensity_floor(precision: FormatTable) -> float:
    return precision.constant(DARKEST, precision.fraction("tone")) or 1


def _scaling(gain: float, fraction: int, precision: FormatTable) -> Weighting:
    """For a plane with `fraction` bits after the point.

    Sizes are below 2**14, and the gain's code below 2**16.
    """
    guard = precision.guard(_GAIN_FRACTION)
    return weighting_for(precision, precision.constant(gain, guard), fraction + guard)


class OpponentSift(ColourSift):
    """Blocks of dO1, dO2 and dO3."""

    def mix(self) -> list[Call]:
        return [to_opponents.on(self.planes.reshape(3, -1))]

    def weightings(self) -> list[Weighting]:
        gains = *(gain / math.sqrt(3) for gain in CHROMA_GAINS), 1 / 3
        return [_scaling(gain, self.precision.fraction("tone"), self.precision) for gain in gains]


class CSift(OpponentSift):
    """Blocks of d(O1 / O3), d(O2 / O3) and dO3."""

    def mix(self) -> list[Call]:
        one = self.precision.constant(1, self.precision.guard(_RATIO_FRACTION))
        return [
            *super().mix(),
            divide_chroma.on(self.planes.reshape(3, -1), intensity_floor(self.precision), one),
        ]

    def weightings(self) -> list[Weighting]:
        fraction = self.precision.guard(_RATIO_FRACTION)
        return [*(_scaling(gain, fraction, self.precision) for gain in CHROMA_GAINS), super().weightings()[2]]


class WSift(OpponentSift):
    """Blocks of dO1 / O3, dO2 / O3 and dO3 / O3. Sizes are below 2**11, and the gains' codes below 2**20."""

    def weightings(self) -> list[Weighting]:
        precision, fraction = self.precision, self.precision.guard(_W_FRACTION)
        divisor = self.planes[2], intensity_floor(precision)
        return [
            weighting_for(precision, precision.constant(gain, fraction), fraction, *divisor)
            for gain in W_GAINS
        ]


@entry
def to_opponents(planes: Int16_2D) -> None:
    """(3, pixels) of R, G, B become R - G, R + G - 2B and R + G + B in place.

    Exact: signed, with the fraction of `tone` and two more whole bits.
    """
    first, second, third = planes[0], planes[1], planes[2]
    for i in range(len(first)):
        r, g, b = first[i], second[i], third[i]
        first[i], second[i], third[i] = r - g, r + g - b - b, r + g + b


@entry
def divide_chroma(planes: Int16_2D, floor: Number, one: Number) -> None:
    """The first two opponents become opponent × `one` / max(intensity, `floor`), toward zero, in place.

    Neither is over twice the intensity, so with `one` up to 2**12 they and their differences fit 16 bits.
    """
    intensity, floor, one = planes[2], like(planes, floor), as32(one)
    for c in range(2):
        chroma = planes[c]
        for i in range(len(chroma)):
            chroma[i] = quotient(as32(chroma[i] * one), max(intensity[i], floor))
