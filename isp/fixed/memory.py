"""Memory for kernels, and the record of it from which budgets and exported tables are made."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from isp.fixed.formats import INTEGER, Form, FormatTable

TABLE, BUFFER = "table", "buffer"
_CACHE_LINE = 64


@dataclass(frozen=True, eq=False)
class Allocation:
    """A table or a buffer that a stage holds."""

    name: str
    kind: str
    values: np.ndarray
    form: Form
    meaning: str
    precision: FormatTable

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

    def within(self, name: str) -> "Memory":
        """Return the same record, with `name` before every name that is declared through it."""
        return replace(self, prefix=f"{self.prefix}{name}_")

    def table(self, name: str, values: np.ndarray, form: Form, meaning: str) -> np.ndarray:
        """Declare constants, and return them."""
        return self.declare(name, TABLE, values, form, meaning)

    def buffer(
        self, name: str, shape: int | tuple[int, ...], dtype: DTypeLike, form: Form = INTEGER
    ) -> np.ndarray:
        """Declare and return zeros. Unless they are plain integers, they are floats under a float table."""
        values = buffer(shape, dtype if form == INTEGER else self.precision.dtype(dtype))
        return self.declare(name, BUFFER, values, form)

    def shared(self, name: str, shape: tuple[int, ...], dtype: DTypeLike, form: Form) -> np.ndarray:
        """Return the buffer of this name and shape, which stages use in turn. Declare it if it is new."""
        known = self.allocations.get(self.prefix + name)
        return (
            known.values if known and known.values.shape == shape else self.buffer(name, shape, dtype, form)
        )

    def output(
        self, name: str, shape: tuple[int, ...], dtype: DTypeLike, form: Form
    ) -> Callable[[], np.ndarray]:
        """Declare a buffer that callers may keep. Return the function that makes one for each frame."""
        example = np.empty(shape, dtype if form == INTEGER else self.precision.dtype(dtype))
        self.declare(name, BUFFER, np.broadcast_to(example.dtype.type(0), shape), form)
        return partial(np.empty, shape, example.dtype)

    def declare(self, name: str, kind: str, values: np.ndarray, form: Form, meaning: str = "") -> np.ndarray:
        """Declare an array of either kind, unless it is empty, and return it."""
        if values.size:
            name = self.prefix + name
            self.allocations[name] = Allocation(name, kind, values, form, meaning, self.precision)
        return values


def buffer(shape: int | tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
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
