"""The generated C, as far as it has been built: its entries, and their arguments as rows of 64-bit words."""

import ctypes
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isp.translator.fingerprint import fingerprint

_MOST_RESULTS = 8
_NAMES = {
    np.dtype(name): name for name in ("bool", "uint8", "int8", "int16", "uint16", "int32", "uint32", "int64")
}


class Entry(NamedTuple):
    number: int
    signature: str
    results: str  # a letter each: i for an integer, b for a flag


@cache
def library() -> Any:
    """Return the extension; None if it is not built, or was made from kernels that have changed since."""
    try:
        from isp.fixed import _native  # type: ignore[attr-defined]

        made_from, *files = _native.ffi.string(_native.lib.isp_sources).decode().split()
        return _native if fingerprint(Path(__file__).parents[2], files) == made_from else None
    except (ImportError, AttributeError, OSError):
        return None


@cache
def instruction_sets() -> dict[str, Any]:
    """The table of entries for each variant that this CPU runs, the fastest last."""
    if not (built := library()):
        return {}
    tables = {name: built.lib.isp_entries(name.encode()) for name in ("scalar", "avx2", "avx512", "neon")}
    return {name: table for name, table in tables.items() if table}


@cache
def entries() -> dict[str, Entry]:
    lines = library().ffi.string(library().lib.isp_entry_list).decode().splitlines() if library() else []
    fields = (line.split(" ") for line in lines)
    return {name: Entry(number, *rest) for number, (name, *rest) in enumerate(fields)}


def flatten(value: Any, leaves: list[Any]) -> str:
    """Add the numbers, arrays and records of some arguments to `leaves`; return their signature."""
    if isinstance(value, tuple):
        return f"({','.join([flatten(item, leaves) for item in value])})"
    leaves.append(value)
    if isinstance(value, np.ndarray):
        return f"{_NAMES.get(value.dtype)}[{value.ndim}]" if value.flags.c_contiguous else "strided"
    if isinstance(value, ctypes.Structure):
        return type(value).__name__
    return "int" if isinstance(value, int | np.integer | np.bool_) else "other"


def call_words(name: str, arguments: tuple[Any, ...], pixels: np.ndarray | None = None) -> list[int] | None:
    """Return an entry's number, where `pixels` lies among its words or else -1, and then the words.

    An array's are its address and its shape. None means that there is no C for this name and these types.
    """
    leaves: list[Any] = []
    if name not in entries() or flatten(arguments, leaves) != entries()[name].signature:
        return None
    words = [entries()[name].number, -1]
    for leaf in leaves:
        if leaf is pixels:
            words[1] = len(words) - 2
        if isinstance(leaf, np.ndarray):
            words += address_of(leaf), *leaf.shape
        else:
            words.append(ctypes.addressof(leaf) if isinstance(leaf, ctypes.Structure) else int(leaf))
    return words


def address_of(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]


def call(name: str, arguments: tuple[Any, ...], instruction_set: str | None = None) -> Any:
    """Return what an entry does, by default on the fastest variant; `NotImplemented` if it has no C."""
    if (words := call_words(name, arguments)) is None:
        return NotImplemented
    tables, letters = instruction_sets(), entries()[name].results
    results = library().ffi.new("int64_t[]", _MOST_RESULTS)
    tables[instruction_set or next(reversed(tables))][words[0]](words[2:], results)
    found = tuple(bool(results[i]) if letter == "b" else results[i] for i, letter in enumerate(letters))
    return found if len(found) > 1 else found[0] if found else None


def chi2_floats(instruction_set: str, x: np.ndarray, y: np.ndarray, out: np.ndarray) -> Any:
    """The twin of the one kernel on floats; `NotImplemented` where the instruction set has none."""
    if instruction_set in ("host", "scalar"):
        return NotImplemented
    built = library()
    rows_x, rows_y, distances = (built.ffi.from_buffer("float[]", each) for each in (x, y, out))
    return bool(
        built.lib.isp_chi2_floats(
            instruction_set == "avx512", rows_x, len(x), rows_y, len(y), x.shape[1], distances
        )
    )
