"""Whether a batch needs per-unit calibration, from the yields and their intervals."""

import math
from collections.abc import Mapping
from typing import Any, Literal

Decision = Literal["golden", "per-unit", "neither", "undecided"]

MIN_YIELD = 0.9
CONFIDENCE = 0.95


def decide(golden: Mapping[str, Any], per_unit: Mapping[str, Any], min_yield: float) -> Decision:
    """Of two summaries, the calibration to ship. A yield is settled once its interval is on one side."""
    lowest, highest = golden["yield_interval"]
    if lowest >= min_yield:
        return "golden"
    if highest >= min_yield:
        return "undecided"
    return "neither" if per_unit["yield_interval"][1] < min_yield else "per-unit"


def fewest_units(min_yield: float) -> int:
    """How many units it takes to show that yield, if every one of them passes."""
    return math.ceil(math.log((1 - CONFIDENCE) / 2, min_yield))
