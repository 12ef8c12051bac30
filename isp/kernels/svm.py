"""χ² distances and the SVM's scores."""

import numpy as np

from isp.fixed.arithmetic import Number, drop, exp2, like, long, narrow, quotient, word
from isp.fixed.jit import kernel
from isp.precision import Rule


@kernel
def chi2_counts(
    histogram: np.ndarray, support: np.ndarray, totals: np.ndarray, one: Number, out: np.ndarray
) -> None:
    """Σ (x - y)² × R(x + y) against each column of `support`, in 32 bits, with `reciprocal`'s fraction.

    R(s) is `one` / s rounded down, so firmware reads it from a table and never divides. Where x is 0
    the term is y exactly: the sum starts from each column's total and visits only the other bins.
    """
    whole = like(out, one)
    for i in range(len(out)):
        out[i] = totals[i] * whole
    for j in range(len(histogram)):
        if histogram[j]:
            x, row = like(out, histogram[j]), support[j]
            for i in range(len(out)):
                y = like(out, row[i])
                out[i] += word((x - y) * (x - y) * quotient(whole, word(x + y)) - y * whole)


@kernel
def chi2_floats(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> bool:
    """Σ (x - y)² / (x + y) between all rows, with 0 / 0 = 0; return whether any input was negative."""
    tiny = np.float32(2.0**-126)
    negative = False
    for first in range(0, len(y), 32):
        for i in range(len(x)):
            for j in range(first, min(first + 32, len(y))):
                a, b, total = x[i], y[j], np.float32(0)
                for k in range(len(a)):
                    negative |= (a[k] < 0) | (b[k] < 0)
                    gap = abs(a[k] - b[k])
                    # The min keeps the compiler from squaring first, which would halve the exponent range.
                    total += gap * min(gap / max(a[k] + b[k], tiny), np.float32(1))
                out[i, j] = total
    return negative


@kernel
def kernel_values(
    distances: np.ndarray,
    rates: np.ndarray,
    guard: int,
    chi2_rule: Rule,
    code: Number,
    rule: Rule,
    out: np.ndarray,
) -> int:
    """2 ** -Σ rate × distance over the features, for each support vector.

    The 64-bit sum loses `guard` bits and is narrowed to `chi2`, whose LSB is the scalar `code`; the
    power is narrowed to `kernel`.
    """
    out[:] = 0
    for feature in range(len(distances)):
        row, rate = distances[feature], rates[feature]
        for i in range(len(out)):
            out[i] += rate * long(row[i])
    saturations = 0
    for i in range(len(out)):
        exponent, overflowed = narrow(drop(out[i], guard), chi2_rule)
        out[i], clipped = narrow(exp2(-exponent * code), rule)
        saturations += overflowed + clipped
    return saturations


@kernel
def scores(values: np.ndarray, weights: np.ndarray, biases: np.ndarray, rule: Rule, out: np.ndarray) -> int:
    """`weights` × `values` + `biases` in 64 bits, narrowed to `score`."""
    saturations = 0
    for category in range(len(out)):
        total, row = biases[category], weights[category]
        for i in range(len(values)):
            total += long(row[i]) * values[i]
        out[category], overflowed = narrow(total, rule)
        saturations += overflowed
    return saturations
