"""The few operations that differ between integers and floats. Every kernel is written on these.

Each exists only inside a kernel, where Numba picks the integer or the float form by its first
argument. A *scalar* is Q40.24 in int64 under a fixed table and float64 under `float`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from isp.fixed.jit import OPTIONS

Number = Any  # an integer or a float, as the precision table has it

_SCALAR_FRACTION = 24
_SCALAR_ONE = 1 << _SCALAR_FRACTION
_LN2_Q30 = 744261118


def _primitive(choose: Callable[..., Callable[..., Any]]) -> Callable[..., Any]:
    """Register `choose`, which gets the arguments' types and returns the code for them."""

    def only_in_kernels(*arguments: Any) -> Any:
        raise TypeError(f"{choose.__name__} can only be called from a kernel")

    only_in_kernels.__name__ = only_in_kernels.__qualname__ = choose.__name__
    overload(only_in_kernels, jit_options=OPTIONS, strict=False)(choose)
    return only_in_kernels


def _is_float(kind: Any) -> bool:
    return isinstance(kind, types.Float)


def _register_type(kind: Any) -> Any:
    if _is_float(kind):
        return np.float64 if kind.bitwidth == 64 else np.float32
    return np.int64 if kind.bitwidth == 64 else np.int32


@_primitive
def as16(x: Number) -> Callable[..., Number]:
    """As int16, or float32. Numba widens every result to 64 bits; a cast keeps vector lanes narrow."""
    return (lambda x: np.float32(x)) if _is_float(x) else (lambda x: np.int16(x))


@_primitive
def as32(x: Number) -> Callable[..., Number]:
    """As int32, or float32."""
    return (lambda x: np.float32(x)) if _is_float(x) else (lambda x: np.int32(x))


@_primitive
def as64(x: Number) -> Callable[..., Number]:
    """As int64, or float64."""
    return (lambda x: np.float64(x)) if _is_float(x) else (lambda x: np.int64(x))


def _in_own_width(operation: str) -> Any:
    """An integer instruction in the type of its first operand, which Numba's operators would widen."""

    @intrinsic
    def instruction(context: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            return getattr(builder, operation)(operands[0], context.cast(builder, operands[1], b, a))

        return a(a, b), emit

    return instruction


_add, _subtract, _multiply, _mask, _shift_left, _shift_right = map(
    _in_own_width, ("add", "sub", "mul", "and_", "shl", "ashr")
)


@_primitive
def multiply_add(total: Number, a: Number, b: Number) -> Callable[..., Number]:
    """total + a × b, all as int32 or float32."""
    if _is_float(total):
        return lambda total, a, b: np.float32(total) + np.float32(a) * np.float32(b)
    return lambda total, a, b: _add(np.int32(total), _multiply(np.int32(a), b))


@_primitive
def like(example: Number, x: Number) -> Callable[..., Number]:
    """`x` in the type of `example`, or of its elements if it is an array."""
    kind: Any = getattr(example, "dtype", example)
    return lambda example, x: kind(x)


@_primitive
def narrow(x: Number, rule: Any) -> Callable[..., Number]:
    """Bring `x` into a signal's format by `FormatTable.rule`; return it and whether it overflowed.

    This is the one rounding rule: add half of the last kept bit (or nothing, for `floor`), shift
    right arithmetically, then saturate or wrap. Floats are only scaled and saturated.
    """
    cast = _register_type(x)
    shifts = np.dtype(cast).itemsize * 8 - 1

    def floats(x: Number, rule: Any) -> Number:
        scaled = x * cast(rule.left)
        kept = min(max(scaled, cast(rule.lowest)), cast(rule.highest))
        return kept, kept != scaled

    def integers(x: Number, rule: Any) -> Number:
        lowest = cast(rule.lowest)
        scaled = _shift_right(_add(_shift_left(cast(x), rule.left & shifts), rule.bias), rule.right & shifts)
        wrapped = _add(_mask(_subtract(scaled, lowest), rule.mask), lowest)
        kept = min(max(wrapped, lowest), cast(rule.highest))
        return kept, kept != scaled

    return floats if _is_float(x) else integers


@_primitive
def drop(x: Number, bits: Number) -> Callable[..., Number]:
    """Truncate guard bits (`FormatTable.guard`), which floats do not have."""
    cast = _register_type(x)
    shifts = np.dtype(cast).itemsize * 8 - 1
    return (lambda x, bits: x) if _is_float(x) else (lambda x, bits: _shift_right(cast(x), bits & shifts))


@_primitive
def quotient(a: Number, b: Number) -> Callable[..., Number]:
    """a / b, toward zero for integers.

    Below 2**53 a correctly rounded float division truncates to the integer quotient on every
    machine, and unlike integer division it vectorises.
    """
    cast = _register_type(a)
    if _is_float(a):
        return lambda a, b: a / cast(b)
    if cast is np.int64:
        return lambda a, b: a // b if a >= 0 else -(-a // b)
    return lambda a, b: np.int32(np.float64(a) / np.float64(b))


@_primitive
def root(x: Number) -> Callable[..., Number]:
    """The square root, rounded down for integers: exact below 2**52, as for `quotient`."""
    cast = _register_type(x)
    return (lambda x: np.sqrt(x)) if _is_float(x) else (lambda x: cast(np.sqrt(np.float64(x))))


@_primitive
def lookup(table: Any, x: Number) -> Callable[..., Number]:
    """A curve's value: the table has an entry per code, or for floats evenly from 0 to 1."""
    if _is_float(x):
        return lambda table, x: table[np.uint32(min(x, np.float32(1)) * (len(table) - 1) + 0.5)]
    return lambda table, x: table[np.uint16(x)]


def _flatten(context: Any, array: Any) -> Any:
    """A contiguous array as one row, in the same memory. Numba's own `ravel` needs its allocator."""
    flat = array.copy(ndim=1)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        row = context.make_array(flat)(context, builder)
        size = source.itemsize
        context.populate_array(
            row, data=source.data, shape=[source.nitems], strides=[size], itemsize=size, meminfo=None
        )
        return row._getvalue()

    return (flat(array), emit) if array.layout == "C" else None


flatten: Any = intrinsic(_flatten)


@_primitive
def unit(example: Number) -> Callable[..., Number]:
    """The scalar 1."""
    return (lambda example: 1.0) if _is_float(example) else (lambda example: _SCALAR_ONE)


@_primitive
def times(a: Number, b: Number) -> Callable[..., Number]:
    """The product of two scalars, rounded half up. It must lie within ±2**15."""
    if _is_float(a):
        return lambda a, b: a * b
    return lambda a, b: (a * b + _SCALAR_ONE // 2) >> _SCALAR_FRACTION


@_primitive
def over(a: Number, b: Number) -> Callable[..., Number]:
    """a / b as a scalar, rounded half up, for a and b of one format, |a| < 2**39 and b > 0."""
    if _is_float(a):
        return lambda a, b: a / b
    return lambda a, b: (a * _SCALAR_ONE + b // 2) // b


@_primitive
def log2(x: Number) -> Callable[..., Number]:
    """The base-2 logarithm of a positive scalar, a bit at a time by squaring; within 2**-23."""

    def integers(x: Number) -> Number:
        mantissa: Number = max(np.int64(x), 1)
        exponent = 30 - _SCALAR_FRACTION
        while mantissa >= 2 << 30:
            exponent, mantissa = exponent + 1, mantissa >> 1
        while mantissa < 1 << 30:
            exponent, mantissa = exponent - 1, mantissa << 1
        for _ in range(_SCALAR_FRACTION):
            mantissa = (mantissa * mantissa) >> 30
            carry = mantissa >> 31
            exponent, mantissa = 2 * exponent + carry, mantissa >> carry
        return exponent

    return (lambda x: np.log2(max(x, 1e-30))) if _is_float(x) else integers


@_primitive
def exp2(x: Number) -> Callable[..., Number]:
    """2 to the power of a scalar below 30, by a Taylor series in UQ1.30; within 2**-23 relative or 1 LSB."""

    def integers(x: Number) -> Number:
        part = ((x & (_SCALAR_ONE - 1)) * _LN2_Q30) >> _SCALAR_FRACTION
        series = np.int64(1 << 30)
        for n in range(8, 0, -1):
            series = (1 << 30) + ((((series * part) >> 30) * ((1 << 30) // n)) >> 30)
        shift = min(60 - _SCALAR_FRACTION - (x >> _SCALAR_FRACTION), 62)
        return ((series << 30) + (1 << (shift - 1))) >> shift

    return (lambda x: np.exp2(x)) if _is_float(x) else integers
