"""Whether another estimator, or the lack of a daylight white, would reach the yield on a cheaper tier.

Rivals are tried after the study, only on tiers that would change its decision, and on the worst units first.
Each stops at the failure that ends its chances, which most meet within a few units.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from isp.studies.variation.rendering import MEASURES, Renderer, Variant, measures, stacked, true_lights
from isp.studies.variation.results import Variation, cheaper_entry
from isp.studies.variation.trial import Trial, UnitScores, within
from isp.studies.variation.units import Unit

# Only unrefined, since the refinement brings them to much the same light.
RIVALS = ("gray-world", "max-rgb", "shades-of-gray", "gray-edge", "learned")

Means = dict[str, np.ndarray]  # each of `MEASURES`, by variant
Spread = Callable[[Callable[[Sequence[Any]], list[Means]], Sequence[Any]], Iterable[Means]]


@dataclass(eq=False)
class _Scorer:
    """Gives the means of batches of units, in any process."""

    build: Callable[[Any], Unit]
    renderer: Renderer

    def __post_init__(self) -> None:
        golden = self.renderer.golden
        self.reference = self.renderer.render(golden, [*golden.captures], [])

    def __call__(self, items: Sequence[Any]) -> list[Means]:
        found = []
        for unit in map(self.build, items):
            shared = [shot for shot in unit.captures if shot in self.reference]
            if shots := [*(seen := self.renderer.render(unit, shared, []))]:
                each = measures(
                    stacked(seen, shots), stacked(self.reference, shots), true_lights(unit, shots)
                )
                found.append({name: values.mean(axis=0) for name, values in each.items()})
            else:
                found.append(dict.fromkeys(MEASURES, np.full(len(self.renderer.variants), np.inf)))
        return found


@dataclass(frozen=True, eq=False)
class Contest:
    """`items` has what each of the study's units was built from, and `spread` runs work on some of them."""

    study: Variation
    trial: Trial
    items: dict[UnitScores, Any]
    spread: Spread

    def winners(self) -> list[dict[str, Any]]:
        """Return an entry of `Variation.cheaper` for each rival that would decide for less."""
        renderer, first = replace(self.trial.renderer, always_recognises=False), self.study.variants[0].awb
        found = self._deciding(renderer, [awb for awb in RIVALS if awb not in renderer.estimators], False)
        if self.study.tries_no_daylight:
            found += self._deciding(replace(renderer, daylight=False), [first], True)
        return found

    def _deciding(self, renderer: Renderer, names: list[str], refine: bool) -> list[dict[str, Any]]:
        """Return each estimator on the cheapest tier where it `is_enough`, if that is a gain."""
        found: list[dict[str, Any]] = []
        for tier in self.study.cheaper_tiers[:2]:  # the dearest tier is no gain
            left = [awb for awb in names if all(awb != each["awb"] for each in found)]
            found += self._keeping(renderer, [Variant(awb, tier, refine) for awb in left])
        return found

    def _keeping(self, renderer: Renderer, variants: list[Variant]) -> list[dict[str, Any]]:
        """Return those of one tier's variants on which enough units pass."""
        study, count = self.study, len(self.study.sound)
        if not (variants and study.is_enough(count)):
            return []
        allowed = count - bisect_left(range(count), True, key=study.is_enough)
        items, scorer = self._worst_first(variants[0]), None
        means: dict[Variant, list[dict[str, float]]] = {variant: [] for variant in variants}
        failures, done = dict.fromkeys(variants, 0), 0
        while variants and done < count:
            if not scorer or scorer.renderer.variants != variants:
                scorer = _Scorer(self.trial.build, replace(renderer, variants=variants))
            step = max(allowed + 1 - min(failures[variant] for variant in variants), done // 2)
            for unit in self.spread(scorer, items[done : done + step]):
                for i, variant in enumerate(variants):
                    means[variant].append({name: unit[name][i] for name in MEASURES})
                    failures[variant] += not within(study.budget, unit)[i]
            variants, done = [variant for variant in variants if failures[variant] <= allowed], done + step
        return [
            cheaper_entry(
                variant,
                renderer.daylight,
                count - failures[variant],
                {name: [unit[name] for unit in means[variant]] for name in MEASURES},
            )
            for variant in variants
        ]

    def _worst_first(self, variant: Variant) -> list[Any]:
        """Return the items by how far the study's first estimator, unrefined, exceeds the budget."""
        study = self.study
        place = study.variants.index(Variant(study.variants[0].awb, variant.calibration, False))

        def room(unit: UnitScores) -> float:
            return min(limit - unit.means[name][place] for name, limit in study.budget.items())

        return [self.items[unit] for unit in sorted(study.sound, key=room)]
