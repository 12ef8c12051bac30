"""SIFT of three channels: R, G and B, or O1 to O3, which are the opponents of the channels' tones.

Opponent-SIFT and C-SIFT are after van de Sande et al., and W-SIFT is as Burghouts and Geusebroek define it.
"""

import math

import numpy as np

from isp.fixed.arithmetic import Number, as32, like, narrow, quotient
from isp.fixed.formats import FormatTable, Rule
from isp.fixed.jit import kernel
from isp.fixed.memory import Memory
from isp.recognition.sift import LENGTH, PatchGrid, SiftBlock, Tone
from isp.sensor.description import Sensor

DARKEST = 3 / 32  # the floor under R + G + B in tones: seven stops below the frame's mean
# Blocks are normalised alone, so these only place each in the range of `tone`. Chroma is weak, and gets
# four times its true ratio to intensity on unit axes (central differences are not halved).
CHROMA_GAINS = (2 * math.sqrt(3 / 2), 2 * math.sqrt(3 / 6))
_GAIN_FRACTION, _RATIO_FRACTION = 14, 12
W_GAINS = (*CHROMA_GAINS, 0.5)  # intensity gets its true ratio
_W_FRACTION = 18


class ColourSift:
    """The buffers of a descriptor with a block of 128 for each of three planes."""

    length = 3 * LENGTH

    def __init__(self, shape: tuple[int, int], step: int, memory: Memory) -> None:
        grid = PatchGrid(shape, step)
        self.patches, self.tone, self.block = grid.patches, Tone(memory.precision), SiftBlock(grid, memory)
        self.planes = memory.buffer("planes", (3, *shape), np.int16, "tone")
        self.values = memory.buffer("values", (self.length, self.block.count), np.int16, "descriptor")


def block_of(rows: np.ndarray, channel: int) -> np.ndarray:
    return rows[channel * LENGTH : (channel + 1) * LENGTH]


class RgbSift(ColourSift):
    """Each channel is normalised alone, which cancels any global white balance."""

    def compute(self, balanced: np.ndarray, sensor: Sensor, noise: float) -> int:
        saturations = self.tone.channels(balanced, self.planes)
        for channel, plane in enumerate(self.planes):
            self.block.differentiate(plane)
            saturations += self.block.describe(block_of(self.values, channel), noise)
        return saturations


class JointRgbSift(ColourSift):
    """All 384 numbers are normalised together, so the channels keep their relative strengths.

    A cell's orientations sum to under 1.5, so the squares of all 48 cells still fit 32 bits.
    """

    def compute(self, balanced: np.ndarray, sensor: Sensor, noise: float) -> int:
        saturations = self.tone.channels(balanced, self.planes)
        for channel, plane in enumerate(self.planes):
            self.block.differentiate(plane)
            saturations += self.block.pool(block_of(self.values, channel))
        return saturations + self.block.normalise(self.values, noise)


def intensity_floor(precision: FormatTable) -> float:
    return precision.constant(DARKEST, precision.fraction("tone")) or 1


def _scaling(gain: float, fraction: int, precision: FormatTable) -> tuple[float, Rule]:
    """The formats of `scale_gradients` for a plane with `fraction` bits after the point."""
    guard = precision.guard(_GAIN_FRACTION)
    return precision.constant(gain, guard), precision.rule("tone", fraction + guard)


class OpponentSift(ColourSift):
    """Blocks of dO1, dO2 and dO3."""

    def __init__(self, shape: tuple[int, int], step: int, memory: Memory) -> None:
        super().__init__(shape, step, memory)
        precision = memory.precision
        gains = *(gain / math.sqrt(3) for gain in CHROMA_GAINS), 1 / 3
        self.scalings = [_scaling(gain, precision.fraction("tone"), precision) for gain in gains]

    def compute(self, balanced: np.ndarray, sensor: Sensor, noise: float) -> int:
        block, saturations = self.block, self.tone.channels(balanced, self.planes)
        self._mix(self.planes.reshape(3, -1))
        for opponent, plane in enumerate(self.planes):
            block.differentiate(plane)
            for gradients in (block.across, block.down):
                saturations += scale_gradients(gradients.ravel(), *self.scalings[opponent])
            saturations += block.describe(block_of(self.values, opponent), noise)
        return saturations

    def _mix(self, planes: np.ndarray) -> None:
        to_opponents(planes)


class CSift(OpponentSift):
    """Blocks of d(O1 / O3), d(O2 / O3) and dO3."""

    def __init__(self, shape: tuple[int, int], step: int, memory: Memory) -> None:
        super().__init__(shape, step, memory)
        precision = memory.precision
        fraction = precision.guard(_RATIO_FRACTION)
        self.ratio_formats = intensity_floor(precision), precision.constant(1, fraction)
        self.scalings[:2] = [_scaling(gain, fraction, precision) for gain in CHROMA_GAINS]

    def _mix(self, planes: np.ndarray) -> None:
        to_opponents(planes)
        divide_chroma(planes, *self.ratio_formats)


class WSift(ColourSift):
    """Blocks of dO1 / O3, dO2 / O3 and dO3 / O3."""

    def __init__(self, shape: tuple[int, int], step: int, memory: Memory) -> None:
        super().__init__(shape, step, memory)
        precision = memory.precision
        self.intensity = memory.buffer("intensity", self.block.phases.shape, np.int16, "tone")
        self.floor = intensity_floor(precision)
        self.gains = [precision.constant(gain, precision.guard(_W_FRACTION)) for gain in W_GAINS]
        self.rule = precision.rule("tone", precision.guard(_W_FRACTION))

    def compute(self, balanced: np.ndarray, sensor: Sensor, noise: float) -> int:
        block = self.block
        saturations = self.tone.channels(balanced, self.planes)
        to_opponents(self.planes.reshape(3, -1))
        for opponent in (2, 0, 1):  # intensity first, as it divides all three
            block.differentiate(self.planes[opponent])
            if opponent == 2:
                np.copyto(self.intensity, block.phases)
            for gradients in (block.across, block.down):
                saturations += divide_gradients(
                    gradients, self.intensity, self.floor, self.gains[opponent], self.rule
                )
            saturations += block.describe(block_of(self.values, opponent), noise)
        return saturations


@kernel
def to_opponents(planes: np.ndarray) -> None:
    """(3, pixels) of R, G, B become R - G, R + G - 2B and R + G + B in place.

    Exact: signed, with the fraction of `tone` and two more whole bits.
    """
    first, second, third = planes[0], planes[1], planes[2]
    for i in range(len(first)):
        r, g, b = first[i], second[i], third[i]
        first[i], second[i], third[i] = r - g, r + g - b - b, r + g + b


@kernel
def divide_gradients(
    gradients: np.ndarray, intensity: np.ndarray, floor: Number, gain: Number, rule: Rule
) -> int:
    """Each gradient becomes gradient × `gain` / max(intensity, `floor`); return the saturations.

    `intensity` is in phases (see `sift.deal_phases`). A gradient's size is below 2**11 and `gain`
    below 2**20, so their product fits 32 bits. The quotient is rounded down and narrowed to `tone`,
    then takes its sign back, so that opposite directions round alike.
    """
    floor, gain = like(intensity, floor), as32(gain)
    saturations = np.int32(0)
    for y in range(gradients.shape[0]):
        for x in range(gradients.shape[1]):
            run, divisors = gradients[y, x], intensity[y + 1, x + 1]
            for i in range(len(run)):
                size, overflowed = narrow(quotient(as32(abs(run[i]) * gain), max(divisors[i], floor)), rule)
                run[i] = -size if run[i] < 0 else size
                saturations = np.int32(saturations + overflowed)
    return int(saturations)


@kernel
def divide_chroma(planes: np.ndarray, floor: Number, one: Number) -> None:
    """The first two opponents become opponent × `one` / max(intensity, `floor`), toward zero, in place.

    Neither is over twice the intensity, so with `one` up to 2**12 they and their differences fit 16 bits.
    """
    intensity, floor, one = planes[2], like(planes, floor), as32(one)
    for c in range(2):
        chroma = planes[c]
        for i in range(len(chroma)):
            chroma[i] = quotient(as32(chroma[i] * one), max(intensity[i], floor))


@kernel
def scale_gradients(gradients: np.ndarray, gain: Number, rule: Rule) -> int:
    """Multiply flat gradients by `gain`; return the saturations.

    Sizes are below 2**14 and `gain` below 2**16. The product is narrowed to `tone`, then takes its sign back.
    """
    gain, saturations = as32(gain), np.int32(0)
    for i in range(len(gradients)):
        size, overflowed = narrow(as32(abs(gradients[i]) * gain), rule)
        gradients[i] = -size if gradients[i] < 0 else size
        saturations = np.int32(saturations + overflowed)
    return int(saturations)
