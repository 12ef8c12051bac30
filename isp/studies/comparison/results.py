"""The results of a comparison, and the average precision of PASCAL VOC 2007 that ranks them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import IspError
from isp.sources.classes import DIFFICULT, PRESENT

RESAMPLES = 1000


def average_precision(scores: ArrayLike, marks: ArrayLike, repeats: np.ndarray | None = None) -> np.ndarray:
    """The mean, over recalls of 0, 0.1 … 1, of the best precision at that recall or more.

    `marks` are 1, -1, or 0 for an image that does not count. Ties keep their order. With `repeats`,
    (resamples, images) counts, there is a value for each resample: NaN where it has no positive.

    >>> round(33 * float(average_precision([4, 3, 2, 1], [1, -1, 0, 1])))
    28
    """
    order = np.argsort(-np.asarray(scores, np.float64), kind="stable")
    kinds, ranks = np.asarray(marks), np.argsort(order)
    counts = np.ones(len(order), np.float32) if repeats is None else repeats
    positives = order[kinds[order] == PRESENT]
    # Precision peaks at positives only, so only their ranks are visited.
    at_or_before = (ranks[:, None] <= ranks[positives]) & (kinds != DIFFICULT)[:, None]
    hits = counts[..., positives].cumsum(axis=-1, dtype=np.float64)
    precision = hits / np.maximum(counts @ at_or_before.astype(np.float32), 1)
    total = hits.max(axis=-1, initial=0, keepdims=True)
    best = [(precision * (10 * hits >= tenths * total)).max(axis=-1, initial=0) for tenths in range(11)]
    return np.where(total[..., 0] > 0, np.mean(best, axis=0), np.nan)


def resample(images: int, seed: int) -> np.ndarray:
    """Return (RESAMPLES, images): how often each bootstrap sample draws each image."""
    odds = np.full(images, 1 / images)
    return np.random.default_rng(seed).multinomial(images, odds, RESAMPLES).astype(np.float32)


def interval(resampled: np.ndarray) -> tuple[float, float]:
    """The middle 95%."""
    low, high = np.nanpercentile(resampled, [2.5, 97.5]).tolist()
    return low, high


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
