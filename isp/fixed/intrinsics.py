"""The intrinsics of `isp.fixed.arithmetic` for Numba: each gets the arguments' types and returns the code."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable

from isp.fixed import arithmetic
from isp.fixed.arithmetic import SCALAR_ONE, Number

Code = Callable[..., Number]


def is_float(kind: Any) -> bool:
    return isinstance(kind, types.Float)


def _register_type(kind: Any) -> Any:
    if is_float(kind):
        return np.float64 if kind.bitwidth == 64 else np.float32
    return np.int64 if kind.bitwidth == 64 else np.int32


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


def as16(x: Any) -> Code:
    return (lambda x: np.float32(x)) if is_float(x) else (lambda x: np.int16(x))


def as32(x: Any) -> Code:
    return (lambda x: np.float32(x)) if is_float(x) else (lambda x: np.int32(x))


def as64(x: Any) -> Code:
    return (lambda x: np.float64(x)) if is_float(x) else (lambda x: np.int64(x))


def multiply_add(total: Any, a: Any, b: Any) -> Code:
    if is_float(total):
        return lambda total, a, b: np.float32(total) + np.float32(a) * np.float32(b)
    return lambda total, a, b: _add(np.int32(total), _multiply(np.int32(a), b))


def like(example: Any, x: Any) -> Code:
    kind: Any = getattr(example, "dtype", example)
    return lambda example, x: kind(x)


def narrow(x: Any, rule: Any) -> Code:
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

    return floats if is_float(x) else integers


def drop(x: Any, bits: Any) -> Code:
    cast = _register_type(x)
    shifts = np.dtype(cast).itemsize * 8 - 1
    return (lambda x, bits: x) if is_float(x) else (lambda x, bits: _shift_right(cast(x), bits & shifts))


def quotient(a: Any, b: Any) -> Code:
    """Below 2**53 a correctly rounded float division truncates to the integer quotient, and it vectorises."""
    cast = _register_type(a)
    if is_float(a):
        return lambda a, b: a / cast(b)
    if cast is np.int64:
        return lambda a, b: a // b if a >= 0 else -(-a // b)
    return lambda a, b: np.int32(np.float64(a) / np.float64(b))


def root(x: Any) -> Code:
    def of_64_bits(x: Number) -> Number:
        near = np.int64(np.sqrt(np.float64(x)))  # above 2**52 it may be one too high
        return near - (near * near > x)

    if is_float(x):
        return lambda x: np.sqrt(x)
    return of_64_bits if x.bitwidth == 64 else lambda x: np.int32(np.sqrt(np.float64(x)))


def lookup(table: Any, x: Any) -> Code:
    if is_float(x):
        return lambda table, x: table[np.uint32(min(x, np.float32(1)) * (len(table) - 1) + 0.5)]
    return lambda table, x: table[np.uint16(x)]


@type_callable(arithmetic.flatten)
def _type_of_flattened(context: Any) -> Code:
    return lambda array: array.copy(ndim=1) if array.layout == "C" else None


@lower_builtin(arithmetic.flatten, types.Array)
def _flatten(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A function may not return a new view, and Numba's own `ravel` needs its allocator."""
    source = context.make_array(signature.args[0])(context, builder, arguments[0])
    row, size = context.make_array(signature.return_type)(context, builder), source.itemsize
    context.populate_array(
        row, data=source.data, shape=[source.nitems], strides=[size], itemsize=size, meminfo=None
    )
    return row._getvalue()


def unit(example: Any) -> Code:
    return (lambda example: 1.0) if is_float(example) else (lambda example: SCALAR_ONE)
