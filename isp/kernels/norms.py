"""Minkowski means of flat planes, over the values that a mask keeps. Results are scalars."""

import numpy as np

from isp.fixed.arithmetic import Number, drop, exp2, like, log2, long, lookup, over, quotient, times, unit
from isp.fixed.jit import kernel

_POWER_GAIN = 12  # the table holds 2**12 × the power: UQ1.36 in fixed point


@kernel
def peak(values: np.ndarray, keep: np.ndarray) -> Number:
    """The largest kept value, as a code; 0 when there is none."""
    largest = like(values, 0)
    for i in range(len(keep)):
        value = like(values, values[i] * like(values, keep[i]))
        largest = value if value > largest else largest
    return long(largest)


@kernel
def mean(values: np.ndarray, keep: np.ndarray, count: int, one: Number) -> Number:
    """The mean of the `count` kept values: summed exactly (below 2**39), and rounded half up."""
    total = like(one, 0)
    for i in range(len(keep)):
        total += like(values, values[i] * like(values, keep[i]))
    return over(total, count * one)


@kernel
def fill_powers(p: Number, powers: np.ndarray) -> None:
    """x**p for x evenly from 0 to 1 and a scalar p, in UQ1.36."""
    one = unit(p)
    powers[0] = 0
    for i in range(1, len(powers)):
        stops = max(log2(quotient(i * one, len(powers) - 1)), over(-40 * one, p))
        powers[i] = exp2(times(stops, p) + _POWER_GAIN * one)


@kernel
def power_mean(
    values: np.ndarray,
    keep: np.ndarray,
    count: int,
    one: Number,
    p: Number,
    powers: np.ndarray,
    span: Number,
    bias: Number,
    guard: int,
) -> Number:
    """(mean of value**p) ** (1/p) over the `count` kept values, of which those below 0 count as 0.

    Each is first scaled so that the largest is `span`, the table's last index with `guard` bits to
    spare, and rounded by `bias`. So exposure does not matter, and no p underflows. The powers are
    summed exactly, below 2**53.
    """
    largest = peak(values, keep)
    if largest <= 0:
        return largest
    scale, total = quotient(span, largest), like(p, 0)
    for i in range(len(keep)):
        value = max(like(values, values[i] * like(values, keep[i])), like(values, 0))
        total += lookup(powers, drop(long(value) * scale + bias, guard))
    stops = log2(quotient(total, count)) - _POWER_GAIN * unit(p)
    return times(over(largest, one), exp2(over(stops, p)))
