"""Opponent-SIFT and C-SIFT, after van de Sande et al. O1 to O3 are the opponents of the channels' tones."""

import math

import numpy as np

from isp.kernels import opponents as kernels
from isp.precision import Precision, Rule
from isp.recognition.rgb_sift import ColourSift, block_of
from isp.stages.viewfinder import Viewfinder

DARKEST = 3 / 32  # the floor under R + G + B in tones: seven stops below the frame's mean
# Blocks are normalised alone, so these only place each in the range of `tone`. Chroma is weak, and gets
# four times its true ratio to intensity on unit axes (central differences are not halved).
CHROMA_GAINS = (2 * math.sqrt(3 / 2), 2 * math.sqrt(3 / 6))
_GAIN_FRACTION, _RATIO_FRACTION = 14, 12


def intensity_floor(precision: Precision) -> float:
    return precision.constant(DARKEST, precision.fraction("tone")) or 1


def _scaling(gain: float, fraction: int, precision: Precision) -> tuple[float, Rule]:
    """The formats of `kernels.scale_gradients` for a plane with `fraction` bits after the point."""
    guard = precision.guard(_GAIN_FRACTION)
    return precision.constant(gain, guard), precision.rule("tone", fraction + guard)


class OpponentSift(ColourSift):
    """Blocks of dO1, dO2 and dO3."""

    def __init__(self, shape: tuple[int, int], step: int, precision: Precision) -> None:
        super().__init__(shape, step, precision)
        gains = *(gain / math.sqrt(3) for gain in CHROMA_GAINS), 1 / 3
        self.scalings = [_scaling(gain, precision.fraction("tone"), precision) for gain in gains]

    def compute(self, balanced: np.ndarray, view: Viewfinder) -> int:
        block, saturations = self.block, self.tone.channels(balanced, self.planes)
        self._mix(self.planes.reshape(3, -1))
        for opponent, plane in enumerate(self.planes):
            block.differentiate(plane)
            for gradients in (block.across, block.down):
                saturations += kernels.scale_gradients(gradients.ravel(), *self.scalings[opponent])
            saturations += block.describe(block_of(self.values, opponent), view.relative_noise)
        return saturations

    def _mix(self, planes: np.ndarray) -> None:
        kernels.to_opponents(planes)


class CSift(OpponentSift):
    """Blocks of d(O1 / O3), d(O2 / O3) and dO3."""

    def __init__(self, shape: tuple[int, int], step: int, precision: Precision) -> None:
        super().__init__(shape, step, precision)
        fraction = precision.guard(_RATIO_FRACTION)
        self.ratio_formats = intensity_floor(precision), precision.constant(1, fraction)
        self.scalings[:2] = [_scaling(gain, fraction, precision) for gain in CHROMA_GAINS]

    def _mix(self, planes: np.ndarray) -> None:
        kernels.to_opponents(planes)
        kernels.divide_chroma(planes, *self.ratio_formats)
