"""A finished study: its figures, and the decision whether units need calibrations of their own."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.stats import binomtest

from isp.errors import IspError
from isp.studies.variation.tolerances import Tolerances
from isp.studies.variation.trial import MEASURES, UnitScores, Variant
from isp.studies.variation.units import measured_tolerances, outliers

Decision = Literal["golden", "per-unit", "neither", "undecided"]

MIN_YIELD = 0.9
CONFIDENCE = 0.95
DEFAULT_BUDGET = {"mismatch": 1.0}
WORST_UNITS = 5


def decide(golden: Mapping[str, Any], per_unit: Mapping[str, Any], min_yield: float) -> Decision:
    """Return the calibration to ship. A yield decides only when its whole interval is on one side."""
    lowest, highest = golden["yield_interval"]
    if lowest >= min_yield:
        return "golden"
    if highest >= min_yield:
        return "undecided"
    return "neither" if per_unit["yield_interval"][1] < min_yield else "per-unit"


def fewest_units(min_yield: float) -> int:
    """Return how many units it takes to show that yield, if every one of them passes."""
    return math.ceil(math.log((1 - CONFIDENCE) / 2, min_yield))


def parse_budget(budget: Any) -> dict[str, float]:
    """Return limits by measure, from a mapping, texts like "mismatch=1.5", or degrees of "error"."""
    if isinstance(budget, Mapping):
        budget = [f"{name}={limit}" for name, limit in budget.items()]
    limits = {}
    for text in map(str, budget if isinstance(budget, list | tuple) else [budget]):
        name, _, number = text.lower().rpartition("=")
        try:
            limits[name.strip().replace("-", "_") or "error"] = limit = float(number)
        except ValueError:
            limit = math.nan
        if not (0 <= limit < math.inf and limits.keys() <= {*MEASURES}):
            raise IspError(
                f"the budget is {text!r}. Give degrees of error, or NAME=LIMIT for {', '.join(MEASURES)}."
            )
    return limits or dict(DEFAULT_BUDGET)


@dataclass(frozen=True, eq=False)
class Variation:
    description: str
    golden: str
    shots: int
    settings: dict[str, Any]
    variants: list[Variant]
    budget: dict[str, float]
    min_yield: float
    units: list[UnitScores]
    probes: list[UnitScores]  # each named after the one tolerance that it strays in
    drawn_from: Tolerances | None
    notes: list[str]
    problems: list[str]

    @property
    def illustrative(self) -> bool:
        return (
            self.drawn_from is not None and self.drawn_from.deviations == Tolerances.illustrative().deviations
        )

    @property
    def golden_variant(self) -> int:
        """The index of the variant that ranks units: the first estimator on the golden calibration."""
        return self.variants.index(Variant(self.variants[0].awb, "golden", self.variants[-1].refine))

    @property
    def per_unit_variant(self) -> int:
        """The index of that variant on each unit's own calibration."""
        return self.variants.index(self.variants[self.golden_variant]._replace(calibration="per-unit"))

    @property
    def decision(self) -> Decision:
        return decide(
            self.summaries[self.golden_variant], self.summaries[self.per_unit_variant], self.min_yield
        )

    def values(self, measure: str) -> np.ndarray:
        """(units, variants): each unit's mean over its shots."""
        return np.array([unit.means[measure] for unit in self.units])

    @cached_property
    def passes(self) -> np.ndarray:
        """(units, variants): whether it is within every limit of the budget."""
        return np.all([self.values(name) <= limit for name, limit in self.budget.items()], axis=0)

    @cached_property
    def summaries(self) -> list[dict[str, Any]]:
        """For each variant: the measures over the units, and the yield with its exact 95% interval."""
        values = {name: self.values(name) for name in self.units[0].means}
        return [
            variant._asdict()
            | {name: _statistics(values[name][:, i]) for name in MEASURES}
            | {name: float(values[name][:, i].mean()) for name in ("same_detection", "refined")}
            | {"passed": passed, "yield": passed / len(self.units)}
            | {"yield_interval": [*map(float, binomtest(passed, len(self.units)).proportion_ci(CONFIDENCE))]}
            for i, (variant, passed) in enumerate(
                zip(self.variants, self.passes.sum(axis=0).tolist(), strict=True)
            )
        ]

    @cached_property
    def white_points(self) -> dict[str, dict[str, float]]:
        """Over the units: R/G and B/G as log ratios to the golden unit's, and the angle to it."""
        r, b, angle = np.transpose(
            [(*unit.deviation.white, unit.deviation.white_angle) for unit in self.units]
        )
        return {"r": _statistics(r), "b": _statistics(b), "angle": _statistics(angle)}

    @cached_property
    def ranked(self) -> list[UnitScores]:
        """The worst first, by the budget's first measure."""
        measure = next(iter(self.budget))
        return sorted(self.units, key=lambda unit: -unit.means[measure][self.golden_variant])

    @property
    def worst(self) -> list[UnitScores]:
        return self.ranked[:WORST_UNITS]

    @cached_property
    def outliers(self) -> dict[str, dict[str, float]]:
        """Of measured units: by name, the traits that stand out, in robust standard deviations."""
        return {} if self.drawn_from else outliers({unit.name: unit.deviation for unit in self.units})

    @cached_property
    def tolerances(self) -> Tolerances:
        """Those that the units were drawn from, or those measured on the units that are no outliers."""
        typical = [unit for unit in self.units if unit.name not in self.outliers]
        return self.drawn_from or measured_tolerances(
            [unit.deviation for unit in (typical if len(typical) > 1 else self.units)]
        )

    @cached_property
    def influence(self) -> list[dict[str, Any]]:
        """What one standard deviation of each tolerance does alone, the largest mismatch first."""
        entries = []
        for name in dict.fromkeys(probe.name for probe in self.probes):
            effects = [
                (
                    probe.deviation.white_angle,
                    *probe.means["mismatch"][[self.golden_variant, self.per_unit_variant]],
                )
                for probe in self.probes
                if probe.name == name
            ]
            keys = ("white_angle", "mismatch", "mismatch_per_unit")
            rms = np.sqrt(np.square(effects).mean(axis=0))
            entries.append({"tolerance": name, **dict(zip(keys, rms.tolist(), strict=True))})
        return sorted(entries, key=lambda entry: -entry["mismatch"])

    def as_dict(self) -> dict[str, Any]:
        units = [
            {"name": unit.name, "shots": unit.shots, "traits": unit.deviation.traits(), "draw": unit.draw}
            | {name: means.tolist() for name, means in unit.means.items()}
            | {"passes": passes}
            for unit, passes in zip(self.units, self.passes.tolist(), strict=True)
        ]
        study = "description", "golden", "shots", "settings", "budget", "min_yield", "illustrative"
        found = "decision", "white_points", "summaries", "influence", "outliers", "notes", "problems"
        return {name: getattr(self, name) for name in (*study, *found)} | {
            "tolerances": dict(self.tolerances.deviations),
            "worst": [unit.name for unit in self.worst],
            "units": units,
        }


def _statistics(values: np.ndarray) -> dict[str, float]:
    deviation = np.std(values - values[0], ddof=1) if len(values) > 1 else 0  # exactly 0 for equal values
    figures = values.mean(), deviation, values.min(), np.percentile(values, 95), values.max()
    return dict(zip(("mean", "sd", "min", "p95", "max"), map(float, figures), strict=True))
