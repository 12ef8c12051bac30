"""How far an estimate is from the truth: for lights, and for detections."""

import numpy as np
from numpy.typing import ArrayLike

STATISTICS = ("mean", "median", "trimean", "best25", "worst25")


def angular_error(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """Degrees between lights at any scale, along the last axis; the other axes broadcast."""
    first, second = np.asarray(a, np.float64), np.asarray(b, np.float64)
    # Unlike the arccosine, this keeps its accuracy near 0.
    sine, cosine = np.linalg.norm(np.cross(first, second), axis=-1), np.sum(first * second, axis=-1)
    return np.degrees(np.arctan2(sine, cosine))


def stops_from(origin: ArrayLike, light: ArrayLike) -> np.ndarray:
    """How far `light` lies from `origin`, in log2 of R/G and of B/G; lights are along the last axis."""
    ratios = np.log2(np.divide(light, origin))
    return ratios[..., ::2] - ratios[..., 1:2]


def reproduction_error(estimate: ArrayLike, truth: ArrayLike) -> np.ndarray:
    """Degrees between grey and a white surface that was balanced on the estimate."""
    return angular_error(np.divide(truth, estimate), (1, 1, 1))


def error_statistics(errors: ArrayLike) -> dict[str, float]:
    """The `STATISTICS` of one or more errors, as the colour constancy literature defines them.

    Quartiles are Hazen's. The best and worst 25% are the means of the errors up to Q1 and from Q3.
    """
    values = np.asarray(errors, np.float64)
    low, median, high = np.percentile(values, [25, 50, 75], method="hazen")
    trimean = (low + 2 * median + high) / 4
    figures = values.mean(), median, trimean, values[values <= low].mean(), values[values >= high].mean()
    return dict(zip(STATISTICS, map(float, figures), strict=True))


def true_positives_at(scores: ArrayLike, labels: ArrayLike, false_rate: float) -> float:
    """The share of positives above the lowest threshold that at most `false_rate` of the negatives exceed.

    `labels` is true for a positive. NaN without both positives and negatives.
    """
    values, is_positive = np.asarray(scores, np.float64), np.asarray(labels, np.bool_)
    if is_positive.all() or not is_positive.any():
        return float("nan")
    negatives = np.sort(values[~is_positive])[::-1]
    allowed = np.count_nonzero(np.arange(1, len(negatives) + 1) / len(negatives) <= false_rate)
    return float(np.mean(values[is_positive] > np.append(negatives, -np.inf)[allowed]))
