"""The loop's own numbers: scalars that are Q40.24 in int64 under every precision table, `float` included."""

import numpy as np

from isp.fixed.arithmetic import SCALAR_FRACTION, Number, as64, like, narrow, over, quotient, unit
from isp.fixed.formats import Rule
from isp.fixed.kernels import kernel

ONE = 1 << SCALAR_FRACTION
SECOND = 10**9  # time is in whole nanoseconds


def scalar(value: float) -> int:
    return round(value * ONE)


@kernel
def from_pipeline(value: Number) -> Number:
    """Return one of the pipeline's scalars as the loop's. Only a float changes, and is rounded half up."""
    return np.int64(value * quotient(like(value, ONE), unit(value)) + quotient(like(value, 1), 2))


@kernel
def from_code(code: Number, one: Number) -> int:
    """Return a code of a signal, in which `one` stands for 1, as a scalar rounded half up."""
    return from_pipeline(over(as64(code), one))


@kernel
def to_code(value: int, rule: Rule) -> Number:
    """Return a scalar as a code of a signal, by a `rule` that takes the pipeline's scalars."""
    scale = quotient(like(rule.highest, ONE), unit(rule.highest))  # 1, but for floats
    return narrow(quotient(like(rule.highest, value), scale), rule)[0]
