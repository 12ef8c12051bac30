"""The few operations that differ between integers and floats. Every kernel is written on these.

Each exists only inside a kernel, which takes the integer or the float form by the first argument. A *scalar*
is Q40.24 in int64 under a fixed table and float64 under `float`.

An *intrinsic* is an instruction or two: `isp.fixed.intrinsics` has it for Numba, and `kernel.h` for C.
A *primitive* has its integer form here, which becomes C as any kernel does.
"""

from typing import Any

import numpy as np

from isp.fixed.kernels import intrinsic, primitive

Number = Any  # an integer or a float, as the precision table has it

SCALAR_FRACTION = 24
SCALAR_ONE = 1 << SCALAR_FRACTION
_ONE_Q30, _LN2_Q30 = 1 << 30, 744261118


@intrinsic
def as16(x: Number) -> Number:
    """As int16, or float32. Numba widens every result to 64 bits; a cast keeps vector lanes narrow."""


@intrinsic
def as32(x: Number) -> Number:
    """As int32, or float32."""


@intrinsic
def as64(x: Number) -> Number:
    """As int64, or float64."""


@intrinsic
def multiply_add(total: Number, a: Number, b: Number) -> Number:
    """total + a × b, all as int32 or float32."""


@intrinsic
def like(example: Number, x: Number) -> Number:
    """`x` in the type of `example`, or of its elements if it is an array."""


@intrinsic
def narrow(x: Number, rule: Any) -> Number:
    """Bring `x` into a signal's format by `FormatTable.rule`; return it and whether it overflowed.

    This is the one rounding rule: add half of the last kept bit (or nothing, for `floor`), shift
    right arithmetically, then saturate or wrap. Floats are only scaled and saturated.
    """


@intrinsic
def drop(x: Number, bits: Number) -> Number:
    """Truncate guard bits (`FormatTable.guard`), which floats do not have."""


@intrinsic
def quotient(a: Number, b: Number) -> Number:
    """a / b, toward zero for integers, for b above 0."""


@intrinsic
def root(x: Number) -> Number:
    """The square root of a number from 0, rounded down for integers."""


@intrinsic
def lookup(table: Any, x: Number) -> Number:
    """A curve's value: the table has an entry per code, or for floats evenly from 0 to 1."""


@intrinsic
def flatten(array: Any) -> Any:
    """A contiguous array as one row, in the same memory."""


@intrinsic
def unit(example: Number) -> Number:
    """The scalar 1."""


@primitive(floats=lambda x: x / 2)
def half(x: Number) -> Number:
    """Half of `x`, rounded down."""
    return x >> 1


@primitive(floats=lambda a, b: a * b)
def times(a: Number, b: Number) -> Number:
    """The product of two scalars, rounded half up. It must lie within ±2**15."""
    return (a * b + SCALAR_ONE // 2) >> SCALAR_FRACTION


@primitive(floats=lambda a, b: a / b)
def over(a: Number, b: Number) -> Number:
    """a / b as a scalar, rounded half up, for a and b of one format, |a| < 2**39 and b > 0."""
    return (a * SCALAR_ONE + (b >> 1)) // b


@primitive(floats=lambda a, b, bits: a / b * 2.0**bits)
def shifted_ratio(a: Number, b: Number, bits: int) -> Number:
    """a × 2**bits / b, rounded half up, by long division: for a from 0, b below 2**62 and bits from 0."""
    whole, rest = a // b, a % b
    for _ in range(bits):
        carry = int(2 * rest >= b)
        whole, rest = 2 * whole + carry, 2 * rest - carry * b
    return whole + (2 * rest >= b)


@primitive(floats=lambda x: np.log2(max(x, 1e-30)))
def log2(x: Number) -> Number:
    """The base-2 logarithm of a positive scalar, a bit at a time by squaring; within 2**-23."""
    mantissa: Number = max(np.int64(x), 1)
    exponent = 30 - SCALAR_FRACTION
    while mantissa >= 2 << 30:
        exponent, mantissa = exponent + 1, mantissa >> 1
    while mantissa < 1 << 30:
        exponent, mantissa = exponent - 1, mantissa << 1
    for _ in range(SCALAR_FRACTION):
        mantissa = (mantissa * mantissa) >> 30
        carry = mantissa >> 31
        exponent, mantissa = 2 * exponent + carry, mantissa >> carry
    return exponent


@primitive(floats=lambda x: np.exp2(x))
def exp2(x: Number) -> Number:
    """2 to the power of a scalar below 30, by a Taylor series in UQ1.30; within 2**-23 relative or 1 LSB."""
    part: Number = np.int32(((x & (SCALAR_ONE - 1)) * _LN2_Q30) >> SCALAR_FRACTION)
    series: Number = np.int32(_ONE_Q30)
    for inverse in _ONE_Q30 // 8, _ONE_Q30 // 7, _ONE_Q30 // 6, _ONE_Q30 // 5, _ONE_Q30 // 4, _ONE_Q30 // 3:
        series = np.int32(_ONE_Q30 + (np.int32(series * part >> 30) * np.int32(inverse) >> 30))
    series = np.int32(_ONE_Q30 + (series * part >> 31))
    shift = min(60 - SCALAR_FRACTION - (x >> SCALAR_FRACTION), 62)
    return (((_ONE_Q30 + (series * part >> 30)) << 30) + (1 << (shift - 1))) >> shift
