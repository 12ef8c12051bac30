"""SVMs on χ² kernels: cross-validation, γ and C, kernel weights, the threshold and shared support vectors."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import average_precision_score
from sklearn.svm import SVC

from isp.metrics import true_positives_at
from isp.parallel import Progress
from isp.recognition.chi2 import chi2_distances
from isp.training.categories import NEGATIVE, POSITIVE, UNSCORED
from isp.training.examples import Example

FOLDS = 5
_MOST_FITS, _TOLERANCE = 30, 1e-3
# γ is one of these over the feature's mean χ²; cross-validation picks it, and C.
GAMMA_SCALES = (0.5, 0.75, 1.0, 1.5, 2.0)
COSTS = (3.0, 1.0, 10.0)
_BLOCK = 512
_RIDGE = 1e-3  # keeps refitted weights small enough to quantise


def run_folds(examples: Sequence[Example]) -> np.ndarray:
    """Return a fold for each example. Neighbouring rows often show one place, so runs of them stay together.

    An altered copy is in the fold of its original.
    """
    rows = {row: i for i, row in enumerate(dict.fromkeys(example.row for example in examples))}
    run = min(max(len(rows) // 100, 1), 50)
    return np.array([rows[example.row] // run % FOLDS for example in examples])


def sensor_sets(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.row.sensor_name for example in examples])


def rates(scores: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """Return detection rates at a threshold of 0 and at 5% false positives; None where frames are lacking."""
    scored = labels != UNSCORED
    detected = {kind: scores[labels == kind] > 0 for kind in (POSITIVE, NEGATIVE)}
    at_five = true_positives_at(scores[scored], labels[scored] == POSITIVE, 0.05)
    return {
        "positives": len(detected[POSITIVE]),
        "negatives": len(detected[NEGATIVE]),
        "true_positive_rate": float(detected[POSITIVE].mean()) if len(detected[POSITIVE]) else None,
        "false_positive_rate": float(detected[NEGATIVE].mean()) if len(detected[NEGATIVE]) else None,
        "true_positives_at_5": None if np.isnan(at_five) else float(at_five),
    }


def pairwise_chi2(bins: np.ndarray, patches: int, jobs: int) -> np.ndarray:
    """Return χ² between all rows of bins over the patch count. Half is computed and mirrored."""
    rows = (bins / patches).astype(np.float32)
    out = np.empty((len(rows), len(rows)), np.float32)

    def fill(start: int) -> None:
        block = chi2_distances(rows[start : start + _BLOCK], rows[start:])
        out[start : start + _BLOCK, start:], out[start:, start : start + _BLOCK] = block, block.T

    Parallel(jobs, require="sharedmem")(delayed(fill)(start) for start in range(0, len(rows), _BLOCK))
    return out


def kernel_matrix(distances: list[np.ndarray], gammas: list[float]) -> np.ndarray:
    exponent = np.zeros_like(distances[0])
    for distance, gamma in zip(distances, gammas, strict=True):
        exponent -= np.float32(gamma) * distance
    return np.exp(exponent, out=exponent)


def fit_svm(kernel: np.ndarray, labels: np.ndarray, cost: float) -> tuple[np.ndarray, float]:
    """Return a weight for every example, and the bias. With one class only, everything gets that class."""
    scored, weights = np.flatnonzero(labels != UNSCORED), np.zeros(len(labels), np.float32)
    if len(np.unique(labels[scored])) < 2:
        return weights, 1.0 if POSITIVE in labels else -1.0
    svm = SVC(C=cost, kernel="precomputed").fit(kernel[np.ix_(scored, scored)], labels[scored])
    weights[scored[svm.support_]] = svm.dual_coef_[0]
    return weights, float(svm.intercept_[0])


def held_out_scores(
    kernel: np.ndarray, labels: np.ndarray, folds: np.ndarray, cost: float, jobs: int
) -> np.ndarray:
    """Return scores as (categories, examples), each fold's given by SVMs fitted on the others."""
    scores = np.zeros(labels.shape)

    def score(category: int, fold: np.ndarray) -> None:
        weights, bias = fit_svm(kernel, np.where(fold, UNSCORED, labels[category]), cost)
        scores[category, fold] = (weights @ kernel)[fold] + bias

    tasks = product(range(len(labels)), [folds == fold for fold in np.unique(folds)])
    Parallel(jobs, require="sharedmem")(delayed(score)(*task) for task in tasks)
    return scores


def mean_chi2(distances: np.ndarray) -> float:
    """Return D of exp(-χ² / D), with a floor that keeps γ inside its format."""
    return max(float(distances.mean()), 0.05)


def choose_kernel(
    distances: list[np.ndarray], labels: np.ndarray, folds: np.ndarray, jobs: int, progress: Progress | None
) -> tuple[list[float], float]:
    """Return each feature's γ and the C with the best held-out average precision, by coordinate search."""
    means = list(map(mean_chi2, distances))
    choices = [*[GAMMA_SCALES] * len(distances), COSTS]
    merits: dict[tuple[float, ...], float] = {}

    def gammas(setting: tuple[float, ...]) -> list[float]:
        return [scale / mean for scale, mean in zip(setting[:-1], means, strict=True)]

    def merit(setting: tuple[float, ...]) -> float:
        if setting not in merits:
            scores = held_out_scores(
                kernel_matrix(distances, gammas(setting)), labels, folds, setting[-1], jobs
            )
            pairs = zip(labels, scores, strict=True)
            merits[setting] = sum(
                average_precision_score(y[y != UNSCORED], s[y != UNSCORED]) for y, s in pairs
            )
        return merits[setting]

    best = (*[1.0] * len(distances), COSTS[0])
    for i, options in enumerate(choices):
        best = max(((*best[:i], option, *best[i + 1 :]) for option in options), key=merit)
        if progress:
            progress("choosing γ and C", i + 1, len(choices))
    return gammas(best), best[-1]


def thresholds_at(rate: float, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return, for each category, the score that `rate` of the negatives pass, kept near the SVM's 0."""
    levels = [np.quantile(s[y == NEGATIVE], 1 - rate) for s, y in zip(scores, labels, strict=True)]
    return np.clip(levels, -0.2, 0.5)


def share_support(
    kernel: np.ndarray, weights: np.ndarray, biases: np.ndarray, most: int | None
) -> tuple[np.ndarray, ...]:
    """Return the support vectors, with their weights and the biases.

    Where there are more than `most`, those stay that best reproduce the full SVMs' scores on every
    example, and least squares gives them new weights.
    """
    support = np.flatnonzero(weights.any(axis=0))
    if most is None or len(support) <= most:
        return support, weights[:, support], biases
    columns, scores = kernel[support].astype(np.float64), weights @ kernel + biases[:, None]
    column_means, score_means = columns.mean(axis=1), scores.mean(axis=1)
    columns -= column_means[:, None]
    gram, overlaps = columns @ columns.T + _RIDGE * np.eye(len(support)), columns @ scores.T
    kept = _forward_selection(gram, overlaps, most)
    refitted = np.linalg.solve(gram[np.ix_(kept, kept)], overlaps[kept]).T
    return support[kept], refitted, score_means - refitted @ column_means[kept]


def _forward_selection(gram: np.ndarray, overlaps: np.ndarray, count: int) -> np.ndarray:
    """Orthogonal least squares: add the column that removes most of the remaining error, `count` times."""
    factor, chosen = np.zeros((count, len(gram))), np.zeros(count, int)
    lengths, residuals = gram.diagonal().copy(), overlaps.copy()
    for k in range(count):
        gains = (residuals**2).sum(axis=1) / np.maximum(lengths, _RIDGE)
        gains[chosen[:k]] = -1
        chosen[k] = best = gains.argmax()
        factor[k] = (gram[best] - factor[:k, best] @ factor[:k]) / np.sqrt(lengths[best])
        residuals -= np.outer(factor[k], residuals[best] / np.sqrt(lengths[best]))
        lengths -= factor[k] ** 2
    return np.sort(chosen)


def weighted_sum(kernels: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    total = np.zeros_like(kernels[0])
    for kernel, weight in zip(kernels, weights, strict=True):
        total += np.float32(weight) * kernel
    return total


def learn_kernel_weights(
    kernels: Sequence[np.ndarray], labels: np.ndarray, cost: float, p: float = 2
) -> tuple[np.ndarray, list[float]]:
    """Return weights of p-norm 1 for a sum of kernels, and the SVMs' objective at each fit.

    This is multiple kernel learning under an lp-norm, after Kloft et al.

    `labels` is (categories, examples); its categories share the weights.
    """
    weights, objectives = np.full(len(kernels), len(kernels) ** (-1 / p)), list[float]()
    while True:
        kernel = weighted_sum(kernels, weights)
        duals = np.array([fit_svm(kernel, kinds, cost)[0] for kinds in labels])
        squares = np.array([max(float(np.vdot(duals @ each, duals)), 0) for each in kernels])
        objectives.append(float(np.abs(duals).sum() - weights @ squares / 2))
        converged = len(objectives) > 1 and abs(objectives[-2] - objectives[-1]) < _TOLERANCE * objectives[-2]
        if converged or len(objectives) == _MOST_FITS or not squares.any():
            return weights, objectives
        shares = (weights**2 * squares) ** (1 / (p + 1))
        weights = shares / np.linalg.norm(shares, p)
