"""W-SIFT as Burghouts and Geusebroek define it: SIFT of the opponent gradients over intensity."""

import numpy as np

from isp.fixed.buffers import buffer
from isp.kernels import opponents as kernels
from isp.precision import Precision
from isp.recognition.opponent_sift import CHROMA_GAINS, intensity_floor
from isp.recognition.rgb_sift import ColourSift, block_of
from isp.stages.viewfinder import Viewfinder

GAINS = (*CHROMA_GAINS, 0.5)  # intensity gets its true ratio
_GAIN_FRACTION = 18


class WSift(ColourSift):
    """Blocks of dO1 / O3, dO2 / O3 and dO3 / O3, where O1 to O3 are the opponents of the channels' tones."""

    def __init__(self, shape: tuple[int, int], step: int, precision: Precision) -> None:
        super().__init__(shape, step, precision)
        self.intensity = buffer(self.block.phases.shape, self.planes.dtype)
        self.floor = intensity_floor(precision)
        self.gains = [precision.constant(gain, precision.guard(_GAIN_FRACTION)) for gain in GAINS]
        self.rule = precision.rule("tone", precision.guard(_GAIN_FRACTION))

    def compute(self, balanced: np.ndarray, view: Viewfinder) -> int:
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
            saturations += block.describe(block_of(self.values, opponent), view.relative_noise)
        return saturations
