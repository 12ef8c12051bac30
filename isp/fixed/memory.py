"""Memory for kernels, and the record of it from which budgets and exported tables are made."""

import ctypes
import math
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from isp.fixed.formats import INTEGER, Form, FormatTable

TABLE, BUFFER = "table", "buffer"
_CACHE_LINE = 64
Shape = int | tuple[int, ...]


class Record:
    """Numbers that kernels and Python both read and write by name. A subclass lists them as annotations.

    A `bool` takes a byte and an `int` 32 bits. A `Number` takes 64, and is a float under a float table.
    """


RecordType = TypeVar("RecordType", bound=Record)


@cache
def _structure(kind: type[Record], floating: bool) -> Any:
    members = {bool: ctypes.c_bool, int: ctypes.c_int32, Any: ctypes.c_double if floating else ctypes.c_int64}
    fields = [(name, members[annotation]) for name, annotation in kind.__annotations__.items()]
    return type("Float" * floating + kind.__name__, (ctypes.Structure,), {"_fields_": fields})


@dataclass(frozen=True, eq=False)
class Allocation:
    """A table or a buffer that a stage holds.

    A buffer is scratch, which firmware lays over others: it holds anything at first, and lasts only from the
    first to the last call of a phase that takes it. One that `is_kept` starts as zeros, and lasts for good.
    """

    name: str
    kind: str
    values: np.ndarray
    form: Form
    meaning: str
    precision: FormatTable
    is_kept: bool = False

    @property
    def format(self) -> str:
        return self.precision.describe(self.form, self.values)["format"]

    @property
    def bits(self) -> int:
        """The bits that a value needs."""
        if self.values.dtype.kind in "bf":
            return 1 if self.values.dtype == np.bool_ else 8 * self.values.itemsize
        if isinstance(self.form, str) and self.form in self.precision.formats:
            return self.precision.width(self.form)
        if self.kind == TABLE and self.form == INTEGER:
            return max(int(self.values.max()).bit_length(), 1)
        return 8 * self.values.itemsize

    @property
    def packed_bytes(self) -> int:
        """The size with no bit to spare, as in silicon; `values.nbytes` is what the kernels allocate."""
        return -(-self.values.size * self.bits // 8)

    def as_dict(self) -> dict[str, Any]:
        sizes = {"values": self.values.size, "bytes": self.values.nbytes, "packed_bytes": self.packed_bytes}
        return {"name": self.name, "kind": self.kind, "format": self.format, "bits": self.bits, **sizes}


@dataclass(frozen=True)
class Memory:
    """Stages declare their tables and buffers here. A name that is declared again takes the new array."""

    precision: FormatTable
    prefix: str = ""
    allocations: dict[str, Allocation] = field(default_factory=dict)
    common: dict[Any, Any] = field(default_factory=dict)  # what all its stages share

    def within(self, name: str) -> "Memory":
        """Return the same record, with `name` before every name that is declared through it."""
        return replace(self, prefix=f"{self.prefix}{name}_")

    def table(self, name: str, values: np.ndarray, form: Form, meaning: str) -> np.ndarray:
        """Declare constants, and return them."""
        return self._declare(name, TABLE, values, form, meaning)

    def buffer(
        self, name: str, shape: Shape, dtype: DTypeLike, form: Form = INTEGER, is_kept: bool = False
    ) -> np.ndarray:
        """Declare and return scratch. Unless it holds plain integers, it holds floats under a float table."""
        values = buffer(shape, dtype if form == INTEGER else self.precision.dtype(dtype))
        return self._declare(name, BUFFER, values, form, is_kept=is_kept)

    def kept(self, name: str, shape: Shape, dtype: DTypeLike, form: Form = INTEGER) -> np.ndarray:
        """As `buffer`, for zeros that keep what is written to them across phases and frames."""
        return self.buffer(name, shape, dtype, form, is_kept=True)

    def shared(
        self, name: str, shape: Shape, dtype: DTypeLike, form: Form = INTEGER, is_kept: bool = False
    ) -> np.ndarray:
        """As `buffer`, but every stage that asks for this name and shape gets the same one."""
        key = self.prefix + name, shape
        if key not in self.common:
            self.common[key] = self.buffer(name, shape, dtype, form, is_kept)
        return self._declare(name, BUFFER, self.common[key], form, is_kept=is_kept)

    def record(self, name: str, kind: type[RecordType]) -> RecordType:
        """Declare and return a record of zeros, which is kept."""
        listed: type = kind  # mypy cannot tell that a class is hashable
        structure = _structure(listed, self.precision.floating)
        return structure.from_buffer(self.kept(name, ctypes.sizeof(structure), np.uint8))

    def _declare(
        self, name: str, kind: str, values: np.ndarray, form: Form, meaning: str = "", is_kept: bool = False
    ) -> np.ndarray:
        if values.size:
            name = self.prefix + name
            self.allocations[name] = Allocation(name, kind, values, form, meaning, self.precision, is_kept)
        return values


def buffer(shape: Shape, dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape if isinstance(shape, tuple) else (shape,)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def padded(array: np.ndarray, *multiples: int) -> np.ndarray:
    """A copy in a `buffer`, with zeros up to a multiple along each axis."""
    out = buffer(tuple(map(round_up, array.shape, multiples)), array.dtype)
    out[tuple(map(slice, array.shape))] = array
    return out


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba compiles anew for a read-only array, so arrays from outside all become that."""
    view = array.view()
    view.flags.writeable = False
    return view
