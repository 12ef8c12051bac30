"""Translated expressions, and C's operators on them with Numba's results.

Numba computes every operator in 64 bits. The C does so too, unless the operands' ranges show that 32 suffice.
"""

import ast
import operator
from dataclasses import dataclass, replace
from itertools import product

from isp.translator.kinds import (
    BOOL,
    INT8,
    INT32,
    INT64,
    UINT32,
    UINT64,
    Integer,
    Kind,
    Refusal,
    smallest,
    unify,
)

# How tightly C binds. All operators but + - * / get brackets round each other, as compilers ask.
CHOICE, OTHER, SUM, PRODUCT, PREFIX, ATOM = range(6)
_RING = {ast.Add: ("+", operator.add), ast.Sub: ("-", operator.sub), ast.Mult: ("*", operator.mul)}
_BITWISE = {ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"}


@dataclass(frozen=True)
class Value:
    code: str
    kind: Kind
    binding: int = ATOM
    lowest: int = INT64.lowest
    highest: int = INT64.highest
    is_wide: bool = False  # whether C computes with it in 64 bits
    items: "tuple[Value, ...]" = ()  # of a tuple that is written out

    @property
    def is_constant(self) -> bool:
        return self.lowest == self.highest

    @property
    def fits_32_bits(self) -> bool:
        return INT32.holds(self.lowest, self.highest)

    @property
    def integer(self) -> Integer:
        if not isinstance(self.kind, Integer):
            raise Refusal("an array or a tuple stands where a number must. Write the loop out")
        return self.kind

    def inside(self, binding: int) -> str:
        return self.code if self.binding >= binding else f"({self.code})"


def stored(code: str, kind: Kind) -> Value:
    """Return a variable, an element or a call's result."""
    if not isinstance(kind, Integer):
        return Value(code, kind)
    if kind == UINT32:  # C's own arithmetic on it would be unsigned
        return Value(f"(int64_t){code}", kind, PREFIX, kind.lowest, kind.highest, True)
    return Value(code, kind, ATOM, kind.lowest, kind.highest, kind.is_64_bits)


def index(code: str, lowest: int = 0) -> Value:
    """Return a length or a loop's counter, which must fit 32 bits."""
    return Value(code, INT64, ATOM, lowest, INT32.highest)


def literal(number: int) -> Value:
    if isinstance(number, bool):
        return Value(str(number).lower(), BOOL, ATOM, number, number)
    is_wide = abs(number) > INT32.highest
    code = f"INT64_C({number})" if is_wide else str(number)
    return Value(code, INT64, PREFIX if number < 0 else ATOM, number, number, is_wide)


def widened(value: Value) -> Value:
    return (
        value
        if value.is_wide
        else replace(value, code=f"(int64_t){value.inside(PREFIX)}", binding=PREFIX, is_wide=True)
    )


def cast(value: Value, kind: Integer) -> Value:
    """Return `value` wrapped to another integer, or for `bool`, compared with 0."""
    is_narrow = not value.integer.is_64_bits  # this refuses an array or a tuple
    if kind.holds(value.lowest, value.highest) and (kind.is_64_bits or value.is_constant or is_narrow):
        return replace(value, kind=kind)
    if kind == BOOL:
        return Value(f"{value.inside(SUM)} != 0", BOOL, OTHER, 0, 1)
    result = stored(f"({kind.c_type}){value.inside(PREFIX)}", kind)
    return replace(result, binding=PREFIX)


def _ranged(code: str, kind: Integer, binding: int, ends: list[int], is_wide: bool) -> Value:
    lowest, highest = (
        (min(ends), max(ends)) if INT64.holds(min(ends), max(ends)) else (INT64.lowest, INT64.highest)
    )
    return Value(code, kind, binding, lowest, highest, is_wide)


def binary(op: ast.operator, a: Value, b: Value, is_index: bool = False, is_cast: bool = False) -> Value:
    """`is_index` says that the result is a place in an array, and `is_cast` that it is wrapped at once."""
    signs = [each.integer.is_unsigned for each in (a, b)]
    is_unsigned = signs[0] if isinstance(op, ast.LShift | ast.RShift) else all(signs)
    kind, is_wide = UINT64 if is_unsigned else INT64, a.is_wide or b.is_wide
    corners = list(product((a.lowest, a.highest), (b.lowest, b.highest)))
    if type(op) in _RING:
        sign, apply = _RING[type(op)]
        if sign == "-" and is_unsigned and not is_cast:
            raise Refusal("Numba wraps a difference of unsigned numbers at 2**64. Cast it, or one of them")
        ends, binding = [apply(*corner) for corner in corners], PRODUCT if sign == "*" else SUM
        if not (is_wide or is_index or INT32.holds(min(ends), max(ends))):
            a, b, is_wide = (a, widened(b), True) if a.is_constant else (widened(a), b, True)
        return _ranged(f"{a.inside(binding)} {sign} {b.inside(binding + 1)}", kind, binding, ends, is_wide)
    if type(op) in _BITWISE:
        both = smallest(min(a.lowest, b.lowest), max(a.highest, b.highest))
        masks = [each.highest for each in (a, b) if each.lowest >= 0 and isinstance(op, ast.BitAnd)]
        ends = [0, min(masks)] if masks else [both.lowest, both.highest]
        code = f"{a.inside(PREFIX)} {_BITWISE[type(op)]} {b.inside(PREFIX)}"
        return _ranged(code, BOOL if a.kind == b.kind == BOOL else kind, OTHER, ends, is_wide)
    if isinstance(op, ast.LShift):
        ends = [end << min(max(b.highest, 0), 64) for end in (a.lowest, a.highest)] + [min(a.lowest, 0)]
        ends = ends[:1] if a.is_constant and b.is_constant else ends
        if a.lowest < 0:  # C leaves that undefined
            return _ranged(f"isp_shift_left({a.code}, {b.code})", kind, ATOM, ends, True)
        a = a if INT32.holds(min(ends), max(ends)) else widened(a)
        return _ranged(f"{a.inside(PREFIX)} << {b.inside(PREFIX)}", kind, OTHER, ends, a.is_wide)
    if isinstance(op, ast.RShift):
        a = a if b.highest < 32 else widened(a)
        ends = [end >> min(max(shift, 0), 63) for end, shift in corners]
        return _ranged(f"{a.inside(PREFIX)} >> {b.inside(PREFIX)}", kind, OTHER, ends, a.is_wide)
    if isinstance(op, ast.FloorDiv | ast.Mod):
        return _divided(a, b, kind, isinstance(op, ast.Mod))
    raise Refusal(f"the operator {type(op).__name__} is outside the subset")


def _divided(a: Value, b: Value, kind: Integer, is_remainder: bool) -> Value:
    largest = max(map(abs, (b.lowest, b.highest) if is_remainder else (a.lowest, a.highest)))
    ends = [0 if b.lowest >= 0 and (is_remainder or a.lowest >= 0) else -largest, largest]
    if a.is_constant and b.is_constant:
        ends = [a.lowest % b.lowest if is_remainder else a.lowest // b.lowest]
    if a.lowest >= 0 and b.lowest > 0:
        code = f"{a.inside(PRODUCT)} {'%' if is_remainder else '/'} {b.inside(PREFIX)}"
        return _ranged(code, kind, PRODUCT, ends, a.is_wide or b.is_wide)
    code = f"isp_{'modulo' if is_remainder else 'floor_divide'}({a.code}, {b.code})"
    return _ranged(code, kind, ATOM, ends, True)


def negated(value: Value) -> Value:
    if value.integer.is_unsigned:
        raise Refusal("Numba wraps the negative of an unsigned number at 2**64. Cast it first")
    if value.is_constant and value.code.isdigit():
        return literal(-value.lowest)
    value = widened(value) if value.lowest <= INT32.lowest else value
    result = _ranged(f"-{value.inside(ATOM)}", INT64, PREFIX, [-value.lowest, -value.highest], value.is_wide)
    if value.kind == BOOL or result.highest <= value.integer.highest:
        return result
    return replace(cast(result, value.integer), kind=INT64)  # Numba negates before it widens


def absolute(value: Value) -> Value:
    """Numba keeps the type, so the lowest number of a signed one stays as it is."""
    highest = min(max(-value.lowest, value.highest), INT64.highest)
    kind, own = INT8 if value.integer == BOOL else value.integer, INT32 if highest <= INT32.highest else INT64
    result = Value(f"abs_{own.name}({value.code})", kind, ATOM, 0, highest, own.is_64_bits)
    return result if highest <= kind.highest else cast(result, kind)


def extreme(name: str, a: Value, b: Value) -> Value:
    """Return `min` or `max`, in the narrowest type, so that a loop's lanes stay narrow."""
    pick, own = min if name == "min" else max, smallest(min(a.lowest, b.lowest), max(a.highest, b.highest, 2))
    own = INT64 if own == UINT32 else own
    kind, ends = unify([a.integer, b.integer]), (pick(a.lowest, b.lowest), pick(a.highest, b.highest))
    return Value(f"{name}_{own.name}({a.code}, {b.code})", kind, ATOM, *ends, own.is_64_bits)
