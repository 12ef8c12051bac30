"""An array as raw little-endian bytes, or as the hex that Verilog's `$readmemh` reads."""

import binascii
import re
from collections.abc import Iterator

import numpy as np

from isp.errors import IspError

_RUN = 1 << 14  # values: their text stays in the cache
_COMMENT = re.compile(rb"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_UNKNOWN = re.compile(rb"[0-9a-f_xz]+", re.IGNORECASE)


def as_stored(array: np.ndarray) -> np.ndarray:
    """A copy in the type that both files hold."""
    return np.array(array, np.uint8 if array.dtype == np.bool_ else array.dtype.newbyteorder("<"), order="C")


def encode_hex(array: np.ndarray) -> Iterator[bytes]:
    """A value on each line, in two's complement at the width of the array's type. It comes in runs."""
    values = array.ravel()
    for start in range(0, len(values), _RUN):
        run = values[start : start + _RUN].astype(array.dtype.newbyteorder(">"))
        yield binascii.hexlify(run.data, "\n", array.itemsize) + b"\n"


def decode_hex(text: bytes, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """The values, and which are known: a simulator writes x and z for bits that nothing drove."""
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
