"""The scores of a study's units, in every variant that it compares."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from isp.errors import IspError, StageError
from isp.settings import LightFunction, Settings
from isp.studies.variation.measurements import Shot
from isp.studies.variation.rendering import Renderer, Variant, measures, stacked, true_lights
from isp.studies.variation.tiers import TIERS
from isp.studies.variation.tolerances import Draw, Strays
from isp.studies.variation.traits import Deviation, deviation
from isp.studies.variation.units import Unit, no_common_shot

RESAMPLES = 100


@dataclass(frozen=True, eq=False)
class UnitScores:
    """All that is kept of a unit."""

    name: str
    shots: int
    means: dict[str, np.ndarray]  # by variant, over the shots: the MEASURES, "same_detection" and "refined"
    passes_elsewhere: np.ndarray  # (groups + RESAMPLES, tiers): within the budget on other choices of shots
    deviation: Deviation
    draw: Draw
    strays: Strays


@dataclass(eq=False)
class Outcome:
    scores: UnitScores | None = None
    rows: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def within(budget: Mapping[str, float], means: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return whether means, by measure, keep to every limit."""
    return np.all([means[name] <= limit for name, limit in budget.items()], axis=0)


def deciding(variants: list[Variant]) -> list[int]:
    """Return the index of the variant that decides in each tier: the first estimator, refined if any is."""
    return [variants.index(Variant(variants[0].awb, tier, variants[-1].refine)) for tier in TIERS]


@dataclass(eq=False)
class Trial:
    """Scores batches of units, in any process."""

    build: Callable[[Any], Unit]
    golden: Unit
    estimators: Mapping[str, str | LightFunction]
    settings: Settings
    daylight: bool
    budget: Mapping[str, float]
    groups: Mapping[str, Collection[Shot]]  # of shots, each of which gets a decision of its own
    wants_rows: bool

    def __post_init__(self) -> None:
        refinements = (False, True) if self.settings.refine else (False,)
        self.variants = [
            Variant(awb, tier, refine) for tier in TIERS for awb in self.estimators for refine in refinements
        ]
        self.renderer = Renderer(self.golden, self.variants, self.estimators, self.settings, self.daylight)
        self.problems: list[str] = []
        self.reference = self.renderer.render(self.golden, [*self.golden.captures], self.problems)
        if not self.reference:
            raise IspError(self.problems[0])

    def __call__(self, items: Sequence[Any]) -> list[Outcome]:
        outcomes = [Outcome() for _ in items]
        for item, outcome in zip(items, outcomes, strict=True):
            try:
                self._score(self.build(item), outcome)
            except StageError:
                raise
            except IspError as error:
                outcome.problems.append(str(error))
        return outcomes

    def _score(self, unit: Unit, outcome: Outcome) -> None:
        shared = [shot for shot in unit.captures if shot in self.reference]
        if not shared:
            raise no_common_shot(unit.name, self.golden.name)
        outcome.notes += unit.warnings
        if not (shots := [*(seen := self.renderer.render(unit, shared, outcome.problems))]):
            return
        own, goldens, truths = stacked(seen, shots), stacked(self.reference, shots), true_lights(unit, shots)
        initial = [self.variants.index(variant._replace(refine=False)) for variant in self.variants]
        values = measures(own, goldens, truths) | {
            "same_detection": own.detected == goldens.detected,
            "refined": (own.lights != own.lights[:, initial]).any(axis=-1),
        }
        weights, tiers = self._weights(shots), deciding(self.variants)
        deviates = deviation(unit.measurements, self.golden.measurements)
        outcome.scores = UnitScores(
            unit.name,
            len(shots),
            {name: each.mean(axis=0) for name, each in values.items()},
            within(self.budget, {name: weights @ values[name][:, tiers] for name in self.budget}),
            deviates,
            unit.draw,
            {} if unit.draw else deviates.strays() | {**unit.strays},
        )
        if self.wants_rows:
            columns = {"true_r": truths[..., 0], "true_b": truths[..., 2]}
            columns |= {"r": own.lights[..., 0], "b": own.lights[..., 2]}
            outcome.rows = self._rows(unit, shots, columns | values | {"detected": own.detected})

    def _weights(self, shots: list[Shot]) -> np.ndarray:
        """Return (groups + RESAMPLES, shots) with rows that sum to 1. Every unit gets the same resamples."""
        scenes = {scene: i for i, scene in enumerate(dict.fromkeys(shot.scene for shot in self.reference))}
        draws = np.random.default_rng(0).multinomial(len(scenes), [1 / len(scenes)] * len(scenes), RESAMPLES)
        groups = [[shot in members for shot in shots] for members in map(set, self.groups.values())]
        weights = np.array([*groups, *draws[:, [scenes[shot.scene] for shot in shots]]], np.float64)
        weights[~weights.any(axis=1)] = 1  # a unit that lacks all those shots is judged on its others
        return weights / weights.sum(axis=1, keepdims=True)

    def _rows(self, unit: Unit, shots: list[Shot], columns: dict[str, np.ndarray]) -> list[dict[str, Any]]:
        cells = {
            name: np.broadcast_to(each, (len(shots), len(self.variants))).tolist()
            for name, each in columns.items()
        }
        return [
            {
                "unit": unit.name,
                **shot._asdict(),
                **variant._asdict(),
                **{name: cells[name][i][j] for name in cells},
            }
            for i, shot in enumerate(shots)
            for j, variant in enumerate(self.variants)
        ]
