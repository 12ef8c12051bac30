"""Multiple kernel learning under an lp-norm, after Kloft et al."""

from collections.abc import Sequence

import numpy as np

from isp.training.classifier import fit_svm

_MOST_FITS, _SETTLED = 30, 1e-3


def weighted_sum(kernels: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    total = np.zeros_like(kernels[0])
    for kernel, weight in zip(kernels, weights, strict=True):
        total += np.float32(weight) * kernel
    return total


def learn_kernel_weights(
    kernels: Sequence[np.ndarray], labels: np.ndarray, cost: float, p: float = 2
) -> tuple[np.ndarray, list[float]]:
    """Weights of p-norm 1 for a sum of kernels, and the SVMs' objective at each fit.

    `labels` is (categories, examples); its categories share the weights.
    """
    weights, objectives = np.full(len(kernels), len(kernels) ** (-1 / p)), list[float]()
    while True:
        kernel = weighted_sum(kernels, weights)
        duals = np.array([fit_svm(kernel, kinds, cost)[0] for kinds in labels])
        squares = np.array([max(float(np.vdot(duals @ each, duals)), 0) for each in kernels])
        objectives.append(float(np.abs(duals).sum() - weights @ squares / 2))
        settled = len(objectives) > 1 and abs(objectives[-2] - objectives[-1]) < _SETTLED * objectives[-2]
        if settled or len(objectives) == _MOST_FITS or not squares.any():
            return weights, objectives
        shares = (weights**2 * squares) ** (1 / (p + 1))
        weights = shares / np.linalg.norm(shares, p)
