"""A finished study: its figures, the calibration that it decides on, and what would change that."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import IspError
from isp.sources.virtual import VirtualSensor
from isp.studies.variation.limits import PassLimits
from isp.studies.variation.measurements import UnitMeasurements
from isp.studies.variation.rendering import MEASURES, Variant
from isp.studies.variation.tiers import (
    TIERS,
    Decision,
    Tier,
    costs,
    decide,
    is_likely,
    is_shown,
    open_tiers,
    yield_interval,
)
from isp.studies.variation.tolerances import Tolerances
from isp.studies.variation.traits import FEWEST_FOR_OUTLIERS, broken, outliers
from isp.studies.variation.trial import UnitScores, deciding, within

MIN_YIELD = 0.9
DEFAULT_BUDGET = {"mismatch": 1.0}
WORST_UNITS = 5
FEWEST_TO_RESAMPLE = 5  # scenes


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


@dataclass(frozen=True)
class Scenes:
    """What a study's units looked at."""

    description: str
    count: int
    groups: list[str]  # of shots, each of which gets a decision of its own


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
    left_out: int  # units that could not be studied
    looked_at: Scenes
    golden_measurements: UnitMeasurements
    golden_camera: VirtualSensor | None
    is_batch: bool  # measured modules of one design, among which one that is far off is broken
    tries_no_daylight: bool  # whether the refinement had a golden daylight white to do without
    rivals: Sequence[dict[str, Any]] = ()  # the entries of `cheaper` that were tried unasked

    @property
    def illustrative(self) -> bool:
        return (
            self.drawn_from is not None and self.drawn_from.deviations == Tolerances.illustrative().deviations
        )

    @cached_property
    def broken(self) -> dict[str, list[str]]:
        """The units that no yield counts, since a line would scrap them, with their faulty traits."""
        others = {name: traits for name, traits in self.outliers.items() if name != self.golden}
        return broken(others, len(self.units), self.min_yield) if self.is_batch else {}

    @cached_property
    def sound(self) -> list[UnitScores]:
        """The units that are not `broken`."""
        return [unit for unit in self.units if unit.name not in self.broken]

    @cached_property
    def deciding(self) -> list[int]:
        """For each tier, the index of the variant that decides."""
        return deciding(self.variants)

    @cached_property
    def passed(self) -> list[int]:
        """For each tier, how many sound units are within the budget."""
        return [self._counts[i] for i in self.deciding]

    @cached_property
    def _counts(self) -> list[int]:
        """For each variant, how many sound units are within the budget."""
        return within(self.budget, {name: self.values(name) for name in self.budget}).sum(axis=0).tolist()

    @cached_property
    def decision(self) -> Decision:
        return self._decide(self.passed)

    @cached_property
    def open_tiers(self) -> list[Tier]:
        """Those that are not ruled out."""
        return open_tiers(self.passed, len(self.sound), self.min_yield)

    @property
    def tier(self) -> Tier:
        """The tier that was decided on, or else the cheapest that is still open, or else the dearest."""
        return next(tier for tier in (self.decision, *self.open_tiers, TIERS[-1]) if tier in TIERS)

    @property
    def costs(self) -> dict[Tier, dict[str, int]]:
        """By tier, the `shots` and `bytes` that it takes of every unit."""
        return {tier: cost._asdict() for tier, cost in costs().items()}

    def _decide(self, passed: list[int]) -> Decision:
        return decide(passed, len(self.sound), self.min_yield)

    @property
    def cheaper_tiers(self) -> Sequence[Tier]:
        """Those that it would be a gain to decide for. Where nothing was decided, `tier` is one."""
        return TIERS[: TIERS.index(self.tier) + (self.decision not in TIERS)]

    @property
    def is_shown(self) -> bool:
        """Whether the whole interval of `tier` reaches the yield."""
        return is_shown(self.passed[TIERS.index(self.tier)], len(self.sound), self.min_yield)

    def is_enough(self, passed: int) -> bool:
        """Whether a count of passing units reaches the yield as surely as the decision does."""
        test = is_shown if self.is_shown or self.decision == "undecided" else is_likely
        return test(passed, len(self.sound), self.min_yield)

    @cached_property
    def cheaper(self) -> list[dict[str, Any]]:
        """The options that reach the yield with less: the cheapest first, then the most accurate."""
        passed, found = self._counts, [*self.rivals]
        for awb, refine in dict.fromkeys((variant.awb, variant.refine) for variant in self.variants):
            places = {tier: self.variants.index(Variant(awb, tier, refine)) for tier in TIERS}
            enough = [places[tier] for tier in self.cheaper_tiers if self.is_enough(passed[places[tier]])]
            for i in enough[:1]:
                means = {name: self.values(name)[:, i] for name in MEASURES}
                found.append(cheaper_entry(self.variants[i], self.settings["daylight"], passed[i], means))
        return sorted(found, key=lambda entry: (TIERS.index(entry["calibration"]), entry["error"]))

    @cached_property
    def scenes(self) -> dict[str, Any]:
        """What the study rests on, and the decisions on each group of its shots and on resampled scenes."""
        passed, names = sum(unit.passes_elsewhere.astype(int) for unit in self.sound), self.looked_at.groups
        counts = np.asarray(passed).tolist()
        groups = {
            name: {"decision": self._decide(each), "passed": each}
            for name, each in zip(names, counts, strict=False)
        }
        resampled = [self._decide(each) for each in counts[len(names) :]]
        shares = {decision: resampled.count(decision) / len(resampled) for decision in sorted({*resampled})}
        return {
            "description": self.looked_at.description,
            "groups": groups,
            "resampled": shares if self.looked_at.count >= FEWEST_TO_RESAMPLE else {},
        }

    @cached_property
    def limits(self) -> PassLimits:
        """Pass limits for `tier`: of the units that they let through, `min_yield` are within the budget."""
        if len(self.units) < FEWEST_FOR_OUTLIERS:
            raise IspError(
                f"pass limits need {FEWEST_FOR_OUTLIERS} units, and there are {len(self.units)}. Add units."
            )
        deviations = [unit.deviation for unit in self.units]
        limits = PassLimits.reaching(self.min_yield, deviations, self._is_good, self.golden_measurements)
        if not limits:
            raise IspError(
                f"no pass limits reach a yield of {self.min_yield * 100:g}% on the {self.tier} calibration. "
                "Widen --budget, or lower --min-yield."
            )
        passes = np.array([all(check.passed for check in limits.compare(each)) for each in deviations])
        remark = (
            f"The pass limits let {passes.sum()} of {len(passes)} units through, and on the {self.tier} "
            f"calibration {self._is_good[passes].sum()} of those are within the budget."
        )
        return replace(limits, remark=remark)

    @property
    def _is_good(self) -> np.ndarray:
        return self.passes[:, self.deciding[TIERS.index(self.tier)]]

    def values(self, measure: str) -> np.ndarray:
        """(sound units, variants): each unit's mean over its shots."""
        return np.array([unit.means[measure] for unit in self.sound])

    @cached_property
    def passes(self) -> np.ndarray:
        """(units, variants): whether it is within every limit of the budget."""
        return np.array([within(self.budget, unit.means) for unit in self.units])

    @cached_property
    def summaries(self) -> list[dict[str, Any]]:
        """For each variant: the measures over the sound units, and the yield with its exact 95% interval."""
        values = {name: self.values(name) for name in self.units[0].means}
        return [
            variant._asdict()
            | {name: _statistics(values[name][:, i]) for name in MEASURES}
            | {name: float(values[name][:, i].mean()) for name in ("same_detection", "refined")}
            | {"passed": passed, "yield": passed / len(self.sound)}
            | {"yield_interval": [*yield_interval(passed, len(self.sound))]}
            for i, (variant, passed) in enumerate(zip(self.variants, self._counts, strict=True))
        ]

    @cached_property
    def white_points(self) -> dict[str, dict[str, float]]:
        """Over the sound units: R/G and B/G as log ratios to the golden unit's, and the angle to it."""
        r, b, angle = np.transpose(
            [(*unit.deviation.white, unit.deviation.white_angle) for unit in self.sound]
        )
        return {"r": _statistics(r), "b": _statistics(b), "angle": _statistics(angle)}

    @cached_property
    def ranked(self) -> list[UnitScores]:
        """The worst first, by the budget's first measure."""
        measure = next(iter(self.budget))
        return sorted(self.units, key=lambda unit: -unit.means[measure][self.deciding[0]])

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
        return self.drawn_from or Tolerances.measured(
            [unit.strays for unit in (typical if len(typical) > 1 else self.units)], self.golden_camera
        )

    @cached_property
    def influence(self) -> list[dict[str, Any]]:
        """What one standard deviation of each tolerance does alone, the largest mismatch first."""
        entries = []
        for name in dict.fromkeys(probe.name for probe in self.probes):
            effects = [
                (
                    probe.deviation.white_angle,
                    *probe.means["mismatch"][self.deciding],
                )
                for probe in self.probes
                if probe.name == name
            ]
            keys = ("white_angle", "mismatch", "mismatch_white_point", "mismatch_per_unit")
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
        study = (
            "description",
            "golden",
            "shots",
            "left_out",
            "settings",
            "budget",
            "min_yield",
            "illustrative",
        )
        decided = "decision", "costs", "cheaper", "scenes"
        found = *decided, "white_points", "summaries", "influence", "outliers", "broken"
        return {name: getattr(self, name) for name in (*study, *found, "notes", "problems")} | {
            "tolerances": dict(self.tolerances.deviations),
            "worst": [unit.name for unit in self.worst],
            "units": units,
        }


def cheaper_entry(
    variant: Variant, daylight: bool, passed: int, means: Mapping[str, ArrayLike]
) -> dict[str, Any]:
    """Return an entry of `Variation.cheaper`, given each unit's mean of each measure."""
    figures = {name: float(np.mean(np.asarray(values))) for name, values in means.items()}
    return variant._asdict() | {"daylight": daylight, "passed": passed} | figures


def _statistics(values: np.ndarray) -> dict[str, float]:
    deviation = np.std(values - values[0], ddof=1) if len(values) > 1 else 0  # exactly 0 for equal values
    figures = values.mean(), deviation, values.min(), np.percentile(values, 95), values.max()
    return dict(zip(("mean", "sd", "min", "p95", "max"), map(float, figures), strict=True))
