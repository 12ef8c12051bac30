"""The three ways to calibrate a batch: what each gives a unit, what it costs, and which one is enough."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from isp.sensor.description import Sensor
from isp.sensor.module import module_record, module_sensor
from isp.sources.readout import Readout
from isp.studies.variation.units import Unit

Tier = Literal["golden", "white-point", "per-unit"]
Decision = Tier | Literal["neither", "undecided"]

TIERS: tuple[Tier, ...] = ("golden", "white-point", "per-unit")  # the cheapest first
CONFIDENCE = 0.95


class Cost(NamedTuple):
    """What a tier takes of every unit, at 16 bits a stored number."""

    shots: int
    bytes: int


@cache
def costs() -> dict[Tier, Cost]:
    """A record takes a flat frame. A unit's own calibration takes a chart, a dark frame and a flat frame."""
    table = Readout().shading_table()
    record = module_record(Sensor(), (1, 1, 1), table, golden_white=(1, 1, 1))
    numbers = 4 + 9 + 2 + table.gains.size  # black levels, matrix, daylight white and shading
    return dict(zip(TIERS, (Cost(0, 0), Cost(1, record.stored_bytes), Cost(3, 2 * numbers)), strict=True))


def calibrations(unit: Unit, golden: Unit, white_ratios: np.ndarray) -> list[Sensor]:
    """Return the unit's sensor in each of `TIERS`. The ratios stand in for a missing daylight white."""
    white, golden_white = unit.sensor.d65_white, golden.sensor.d65_white
    if not (white and golden_white):
        white, golden_white = (white_ratios[0], 1, white_ratios[1]), (1, 1, 1)
    scaled = module_sensor(golden.sensor, white, unit.sensor.shading, golden_white=golden_white)
    return [golden.sensor, scaled, unit.sensor]


@cache
def yield_interval(passed: int, count: int) -> tuple[float, float]:
    """Return the exact (Clopper-Pearson) interval of a yield."""
    from scipy.special import betaincinv  # only now, since the workers have no use for SciPy

    tail, failed = (1 - CONFIDENCE) / 2, count - passed
    lowest = betaincinv(passed, failed + 1, tail) if passed > 0 else 0
    highest = betaincinv(passed + 1, failed, 1 - tail) if failed > 0 else 1
    return float(lowest), float(highest)


def is_shown(passed: int, count: int, min_yield: float) -> bool:
    """Whether the whole interval reaches the yield."""
    return yield_interval(passed, count)[0] >= min_yield


def is_likely(passed: int, count: int, min_yield: float) -> bool:
    """Whether the share that passes reaches the yield."""
    return passed > 0 and passed / count >= min_yield


def open_tiers(passed: Sequence[int], count: int, min_yield: float) -> list[Tier]:
    """Return the tiers that these counts do not rule out."""
    counts = zip(TIERS, passed, strict=False)
    return [tier for tier, each in counts if yield_interval(each, count)[1] >= min_yield]


def decide(passed: Sequence[int], count: int, min_yield: float) -> Decision:
    """Return the calibration to ship, given how many units pass in each tier from the cheapest on.

    It is the first whose whole interval reaches the yield. Without one, ruling out the golden calibration
    still decides for the next tier that is open, if its own count reaches the yield.
    """
    for tier, each in zip(TIERS, passed, strict=False):
        if is_shown(each, count, min_yield):
            return tier
    if not (left := open_tiers(passed, count, min_yield)):
        return "neither"
    decides = left[0] != "golden" and is_likely(passed[TIERS.index(left[0])], count, min_yield)
    return left[0] if decides else "undecided"


def fewest_units(min_yield: float) -> int:
    """Return how many units it takes to show that yield, if every one of them passes."""
    return math.ceil(math.log((1 - CONFIDENCE) / 2, min_yield))
