"""The Minkowski mean, which makes a light of pixels or of edges, and the estimator that needs no more."""

import math
from typing import NamedTuple

import numpy as np

from isp.awb.estimator import Estimator
from isp.context import Mode
from isp.fixed.arithmetic import (
    Number,
    as64,
    drop,
    exp2,
    like,
    log2,
    lookup,
    over,
    quotient,
    times,
    unit,
)
from isp.fixed.arrays import (
    Bool_1D,
    Int16_2D,
    Scalars,
)
from isp.fixed.formats import SCALAR
from isp.fixed.kernels import Call, entry, kernel
from isp.fixed.memory import Memory
from isp.stage import Setup

LARGEST_FINITE_P = 10_000  # there the mean of a viewfinder is within 0.12% of its maximum
_POWER_STEPS = 4096
_GUARD = 32
_POWER_GAIN = 12  # the table holds 2**12 × the power: UQ1.36 in fixed point


def pixel_family(p: float) -> str:
    """The name of the estimator that takes the Minkowski mean of pixels."""
    return {1: "gray-world", math.inf: "max-rgb"}.get(p, "shades-of-gray")


class Power(NamedTuple):
    """The constants of `minkowski_means`."""

    p: Number  # a scalar; 0 stands for the maximum
    powers: Scalars
    span: Number
    bias: Number


def power_of(p: float, memory: Memory) -> Power:
    precision = memory.precision
    exponent = precision.scalar(p if p <= LARGEST_FINITE_P else 0)
    powers = precision.scalars(np.zeros(_POWER_STEPS + 1 if 1 < p <= LARGEST_FINITE_P else 0))
    if len(powers):
        fill_powers(exponent, powers)
        memory.table("estimator_powers", powers, SCALAR, "x to the p, for x from 0 to 1")
    span, bias = (1.0, 0.0) if precision.floating else (_POWER_STEPS << _GUARD, 1 << _GUARD - 1)
    return Power(exponent, powers, span, bias)


class ShadesOfGray(Estimator):
    """The Minkowski mean of the valid pixels."""

    fades = True

    def __init__(self, setup: Setup, p: float) -> None:
        super().__init__(setup)
        self.family, self.power = pixel_family(p), power_of(p, self.memory)

    def estimate(self, mode: Mode, light: np.ndarray) -> list[Call]:
        planes, valid, one = self.work.viewfinder(mode)
        return [pixel_light.on(planes.reshape(3, -1), valid.ravel(), one, self.power, light)]


@entry
def pixel_light(planes: Int16_2D, valid: Bool_1D, one: Number, power: Power, light: Scalars) -> None:
    minkowski_means(planes, valid, one, power, light)


@kernel
def minkowski_means(planes: np.ndarray, keep: np.ndarray, one: Number, power: Power, out: np.ndarray) -> None:
    """Take (mean of value**p) ** (1/p) of each plane's kept values, as scalars. `one` is the code of 1."""
    (p, powers, span, bias), kept, flags = power, np.int32(0), keep.view(np.uint8)
    for i in range(len(flags)):
        kept = np.int32(kept + flags[i])
    count = max(as64(kept), 1)
    for c in range(3):
        if len(powers):
            out[c] = power_mean(planes[c], keep, count, one, p, powers, span, bias, _GUARD)
        else:
            out[c] = mean(planes[c], keep, count, one) if p else over(peak(planes[c], keep), one)


@kernel
def peak(values: np.ndarray, keep: np.ndarray) -> Number:
    """The largest kept value, as a code; 0 when there is none."""
    largest = like(values, 0)
    for i in range(len(keep)):
        value = like(values, values[i] * like(values, keep[i]))
        largest = value if value > largest else largest
    return as64(largest)


@kernel
def mean(values: np.ndarray, keep: np.ndarray, count: int, one: Number) -> Number:
    """The mean of the `count` kept values: summed exactly (below 2**39), and rounded half up."""
    total = like(one, 0)
    for i in range(len(keep)):
        total += like(values, values[i] * like(values, keep[i]))
    return over(total, count * one)


@entry
def fill_powers(p: Number, powers: Scalars) -> None:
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
        total += lookup(powers, drop(as64(value) * scale + bias, guard))
    stops = log2(quotient(total, count)) - _POWER_GAIN * unit(p)
    return times(over(largest, one), exp2(over(stops, p)))
