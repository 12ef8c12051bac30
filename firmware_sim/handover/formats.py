"""An export's stored formats: the manifest, and vectors as little-endian bytes or `$readmemh` hex."""

import binascii
import hashlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from isp.errors import IspError, blame
from isp.io.documents import parse_json, require_version
from isp.io.files import read_limited

_RUN = 1 << 14  # values: their text stays in the cache
_COMMENT = re.compile(rb"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_UNKNOWN = re.compile(rb"[0-9a-f_xz]+", re.IGNORECASE)
_INSIDE = re.compile(r"(\w+/)*\w[\w.-]*")
FORMAT_VERSION = 2
MANIFEST = "manifest.json"
_MAX_BYTES = 1 << 20
_WAY_OUT = "Export again, to a new folder."
_TYPES = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


@dataclass(frozen=True)
class Entry:
    """What a manifest says of one vector."""

    name: str
    dtype: np.dtype
    shape: tuple[int, ...]
    sha256: str
    in_c: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def file_names(self) -> tuple[str, str]:
        return f"{self.name}.bin", f"{self.name}.hex"

    def matches(self, values: np.ndarray) -> bool:
        """Return whether these are the values that were exported."""
        return values.size == self.size and hashlib.sha256(values.data).hexdigest() == self.sha256


@dataclass(frozen=True)
class Manifest:
    input: Entry
    stages: list[Entry]
    has_weights: bool
    file_hashes: dict[str, str]  # of the files that are no vectors; release 0.1.0 wrote none

    @staticmethod
    def read(folder: Path) -> "Manifest":
        path = folder / MANIFEST
        with blame(path):
            fields = parse_json(read_limited(path, _MAX_BYTES), _WAY_OUT)
            try:
                require_version(fields["version"], FORMAT_VERSION)
                stages, hashes = [*map(_entry, fields["stages"])], dict(fields.get("files", {}))
                if not (stages and all(map(_INSIDE.fullmatch, hashes))):  # a later export deletes those files
                    raise ValueError
                return Manifest(_entry(fields["input"]), stages, bool(fields.get("weights")), hashes)
            except (ValueError, KeyError, TypeError, AttributeError):
                raise IspError(f"not the manifest of an export. {_WAY_OUT}") from None


def _entry(fields: dict[str, Any]) -> Entry:
    name, shape, digest = fields["name"], tuple(fields["shape"]), fields["sha256"]
    has_sides = 0 < len(shape) <= 8 and all(type(side) is int and 0 <= side < 1 << 31 for side in shape)
    is_named = name.isprintable() and "/" not in name and re.fullmatch("[0-9a-f]{64}", digest)
    if not (has_sides and is_named and fields["dtype"] in _TYPES):
        raise ValueError
    return Entry(name, np.dtype(fields["dtype"]).newbyteorder("<"), shape, digest, bool(fields["c"]))


def as_stored(array: np.ndarray) -> np.ndarray:
    """Return a copy in the type that both files hold."""
    return np.array(array, np.uint8 if array.dtype == np.bool_ else array.dtype.newbyteorder("<"), order="C")


def encode_hex(array: np.ndarray) -> Iterator[bytes]:
    """Yield chunks of text with a value on each line, in two's complement at the width of its type."""
    values = array.ravel()
    for start in range(0, len(values), _RUN):
        run = values[start : start + _RUN].astype(array.dtype.newbyteorder(">"))
        yield binascii.hexlify(run.data, "\n", array.itemsize) + b"\n"


def decode_hex(text: bytes, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Return the values, and which are known: a simulator writes x and z for bits that nothing drove."""
    values: list[int] = []
    unknown, limit = [], 1 << 8 * dtype.itemsize
    for word in _COMMENT.sub(b" ", text.removeprefix(b"\xef\xbb\xbf")).split():
        try:
            value = int(word.removeprefix(b"@"), 16)
        except ValueError:
            value = 0 if _UNKNOWN.fullmatch(word) else -1
            unknown.append(len(values))
        if word.startswith(b"@") and value == len(values):
            continue
        if word.startswith(b"@") or not 0 <= value < limit:
            shown = word[:40].decode("ascii", "backslashreplace")
            raise IspError(
                f"value {len(values)} is {shown!r}. Give {8 * dtype.itemsize}-bit hex words in their order."
            )
        values.append(value)
    known = np.ones(len(values), np.bool_)
    known[unknown] = False
    return np.array(values, f"<u{dtype.itemsize}").view(dtype), known
