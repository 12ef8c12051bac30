"""The viewfinder's green in zones: what the loop compares from one frame to another."""

import numpy as np

from firmware_sim.loop.exposure.law import ONE
from isp.context import LONG_SIDE, SHORT_SIDE, Viewfinder
from isp.fixed.arithmetic import Number, as32, as64, like, quotient
from isp.fixed.kernels import kernel
from isp.fixed.memory import Memory

_SIDE = 8  # pixels
COUNT = LONG_SIDE * SHORT_SIDE // _SIDE**2


@kernel
def measure_zones(
    green: np.ndarray, valid: np.ndarray, one: Number, levels: np.ndarray, intact: np.ndarray
) -> int:
    """Fill `levels` with each zone's mean by rows, and `intact` with whether all its pixels are valid.

    `green` has codes of `viewfinder`, in which `one` is white. The levels, and their mean that is returned,
    are scalars rounded toward zero and saturated at ±1.
    """
    across, mean = green.shape[1] // _SIDE, 0
    for zone in range(len(levels)):
        top, left = zone // across * _SIDE, zone % across * _SIDE
        total, count = as32(like(green, 0)), 0
        for y in range(top, top + _SIDE):
            pixels, kept = green[y, left:], valid[y, left:].view(np.uint8)
            for x in range(_SIDE):
                total, count = as32(total + pixels[x]), count + kept[x]
        level = int(min(max(quotient(as64(total) * ONE, _SIDE * _SIDE * one), -ONE), ONE))
        levels[zone], intact[zone], mean = level, count == _SIDE * _SIDE, mean + level
    return max(mean, 0) // len(levels)


class Zones:
    """Holds the zones of the latest frame."""

    def __init__(self, memory: Memory) -> None:
        self.levels = memory.buffer("zones", COUNT, np.int32)
        self.intact = memory.buffer("intact_zones", COUNT, np.bool_)

    def measure(self, viewfinder: Viewfinder) -> float:
        """Take a frame, and return its mean green from 0 to 1."""
        planes, valid, one = viewfinder
        return measure_zones(planes[1], valid, one, self.levels, self.intact) / ONE
