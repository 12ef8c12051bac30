"""Average precision as PASCAL VOC 2007 defines it, also over resampled test sets."""

import numpy as np
from numpy.typing import ArrayLike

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
    """(RESAMPLES, images): how often each image is drawn."""
    odds = np.full(images, 1 / images)
    return np.random.default_rng(seed).multinomial(images, odds, RESAMPLES).astype(np.float32)


def interval(resampled: np.ndarray) -> tuple[float, float]:
    """The middle 95%."""
    low, high = np.nanpercentile(resampled, [2.5, 97.5]).tolist()
    return low, high
