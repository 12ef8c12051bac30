"""The viewfinder's green in zones: what the loop compares from one frame to another."""

from typing import NamedTuple

import numpy as np

from firmware_sim.loop.scalars import ONE
from firmware_sim.loop.stage import Outcome
from isp.context import LONG_SIDE, SHORT_SIDE
from isp.fixed.arithmetic import Number, as32, as64, like, quotient
from isp.fixed.arrays import Bool_1D, Bool_2D, Int16_3D, Int32_1D
from isp.fixed.kernels import entry
from isp.fixed.memory import Memory

_SIDE = 8  # pixels
COUNT = LONG_SIDE * SHORT_SIDE // _SIDE**2


class Zones(NamedTuple):
    """By rows: each zone's mean green as a scalar, and whether all its pixels are valid."""

    levels: Int32_1D
    intact: Bool_1D


def zones_for(memory: Memory) -> Zones:
    return Zones(memory.buffer("zones", COUNT, np.int32), memory.buffer("intact_zones", COUNT, np.bool_))


@entry
def measure_zones(planes: Int16_3D, valid: Bool_2D, one: Number, zones: Zones, outcome: Outcome) -> None:
    """Fill the zones from a viewfinder in which `one` is white, and take their mean as the brightness.

    The levels are rounded toward zero and saturated at ±1.
    """
    (levels, intact), green = zones, planes[1]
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
    outcome.brightness = max(mean, 0) // len(levels)
