"""The types of the kernels' subset. They are Numba's own, so that the C computes what Numba does."""

from collections.abc import Iterable
from dataclasses import dataclass


class Refusal(Exception):
    """A kernel has something outside the subset."""


@dataclass(frozen=True)
class Integer:
    name: str
    lowest: int
    highest: int

    def holds(self, lowest: int, highest: int) -> bool:
        return self.lowest <= lowest and highest <= self.highest

    @property
    def c_type(self) -> str:
        return {"bool": "bool", "uint64": "int64_t"}.get(self.name, f"{self.name}_t")

    @property
    def is_unsigned(self) -> bool:
        return self.name.startswith("uint")

    @property
    def is_64_bits(self) -> bool:
        return self.name.endswith("64")


@dataclass(frozen=True)
class Array:
    """Contiguous, by rows."""

    element: Integer
    rank: int

    @property
    def stored(self) -> Integer:
        return UINT8 if self.element == BOOL else self.element

    @property
    def c_type(self) -> str:
        return f"{self.stored.name}_{self.rank}d"


@dataclass(frozen=True)
class Tuple:
    """A plain or a named tuple, which C passes by value; or a record, which it passes by its address."""

    items: tuple["Kind", ...]
    name: str = ""
    fields: tuple[str, ...] = ()
    is_record: bool = False
    summary: str = ""

    def member(self, index: int) -> str:
        return self.fields[index] if self.fields else f"item{index}"


Kind = Integer | Array | Tuple

BOOL, UINT8, INT8 = Integer("bool", 0, 1), Integer("uint8", 0, 255), Integer("int8", -128, 127)
INT16, UINT16 = Integer("int16", -(2**15), 2**15 - 1), Integer("uint16", 0, 2**16 - 1)
INT32, UINT32 = Integer("int32", -(2**31), 2**31 - 1), Integer("uint32", 0, 2**32 - 1)
INT64 = Integer("int64", -(2**63), 2**63 - 1)
UINT64 = Integer("uint64", INT64.lowest, INT64.highest)  # no kernel needs its top bit, so C keeps it signed
INTEGERS = {kind.name: kind for kind in (BOOL, UINT8, INT8, INT16, UINT16, INT32, UINT32, INT64, UINT64)}


def smallest(lowest: int, highest: int) -> Integer:
    """Return the narrowest integer that holds a range."""
    return next((kind for kind in INTEGERS.values() if kind.holds(lowest, highest)), INT64)


def unify(kinds: Iterable[Kind]) -> Kind:
    """Return the kind of a variable that takes all of these."""
    first, *others = kinds = list(kinds)
    if all(kind == first for kind in others):
        return first
    if len(integers := [kind for kind in kinds if isinstance(kind, Integer)]) == len(kinds):
        if UINT64 in integers:
            if any(kind.lowest < 0 and kind != UINT64 for kind in integers):
                raise Refusal(
                    "Numba makes a float of a signed number and an unsigned result. Cast the result"
                )
            return UINT64
        return smallest(min(kind.lowest for kind in integers), max(kind.highest for kind in integers))
    tuples = [kind.items for kind in kinds if isinstance(kind, Tuple) and not kind.is_record]
    if len(tuples) == len(kinds) and len({*map(len, tuples)}) == 1:
        return Tuple(tuple(map(unify, zip(*tuples, strict=True))))
    raise Refusal(f"one name or result takes {' and '.join(map(signature, kinds))}. Use another name")


def signature(kind: Kind) -> str:
    """Return the text that `isp.fixed.native` also makes from the arguments of a call."""
    if isinstance(kind, Integer):
        return "int"
    if isinstance(kind, Array):
        return f"{kind.element.name}[{kind.rank}]"
    return kind.name if kind.is_record else f"({','.join(map(signature, kind.items))})"
