"""What a comparison found."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from isp.errors import IspError
from isp.studies.comparison.ranking import interval


@dataclass(frozen=True, eq=False)
class Scored:
    """One kernel: a feature, a pair, or all features."""

    name: str
    kind: str  # "feature", "pair", "product" or "mkl"
    features: tuple[str, ...]
    ap: dict[str, float]  # by class, on `test`
    ap_intervals: dict[str, tuple[float, float]]
    cross_validated: float  # the mean AP of held-out folds of `train`
    milliseconds: float  # of its features together
    resampled: np.ndarray = field(repr=False)  # the mean AP of each resample, the same ones for every kernel
    weights: dict[str, dict[str, float]] | None = None  # MKL's, by class and feature

    @property
    def mean_ap(self) -> float:
        return float(np.mean(list(self.ap.values())))

    @property
    def interval(self) -> tuple[float, float]:
        return interval(self.resampled)

    def as_dict(self) -> dict[str, Any]:
        members = {name: value for name, value in vars(self).items() if name != "resampled"}
        return members | {"mean_ap": self.mean_ap, "interval": self.interval}


@dataclass(frozen=True, eq=False)
class Comparison:
    settings: dict[str, Any]
    classes: list[str]
    results: dict[str, Scored]  # by name: a feature's, "a × b", "product" or "mkl"
    warnings: list[str]

    def of_kind(self, *kinds: str) -> list[Scored]:
        return [scored for scored in self.results.values() if scored.kind in kinds]

    @property
    def mean_ap(self) -> dict[str, float]:
        """By feature."""
        return {scored.name: scored.mean_ap for scored in self.of_kind("feature")}

    @property
    def chosen(self) -> Scored:
        """The best by cross-validation, which never sees `test`; the cheapest on a tie."""
        return max(self.results.values(), key=lambda scored: (scored.cross_validated, -len(scored.features)))

    def leaders(self) -> list[Scored]:
        """The feature and the pair that cross-validate best, and the combinations of all."""
        groups = filter(None, map(self.of_kind, ("feature", "pair", "product", "mkl")))
        return [max(group, key=lambda scored: scored.cross_validated) for group in groups]

    def gain(self, name: str, over: str) -> tuple[float, tuple[float, float]]:
        """How far one mean AP exceeds another, and the 95% interval of that from paired resamples."""
        if unknown := {name, over} - self.results.keys():
            raise IspError(f"no result is called {unknown.pop()!r}. Use a key of `results`.")
        first, second = self.results[name], self.results[over]
        return first.mean_ap - second.mean_ap, interval(first.resampled - second.resampled)

    def as_dict(self) -> dict[str, Any]:
        return {
            "settings": self.settings,
            "classes": self.classes,
            "mean_ap": self.mean_ap,
            "chosen": self.chosen.name,
            "results": {name: scored.as_dict() for name, scored in self.results.items()},
        }

    def rows(self) -> list[dict[str, Any]]:
        """A row for each kernel."""
        return [
            {"name": scored.name, "kind": scored.kind, "mean_ap": scored.mean_ap}
            | dict(zip(("low", "high"), scored.interval, strict=True))
            | {"cross_validated": scored.cross_validated, "milliseconds": scored.milliseconds}
            | {f"ap_{label}": value for label, value in scored.ap.items()}
            for scored in self.results.values()
        ]
