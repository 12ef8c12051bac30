""".npy files."""

import math
import warnings
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from isp.errors import IspError
from isp.frame import wrong_shape
from isp.layout import MAX_ELEMENTS, check_size

SUFFIX = ".npy"

_NOT_AN_ARRAY = "not a .npy array of numbers, or truncated. Save it again with numpy.save."


def load(path: Path, length: int, may_be_rows: bool) -> np.ndarray:
    """The header is checked before any data is read. `may_be_rows` allows bytes that outnumber the pixels."""
    with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            is_first_version = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            shape, by_columns, dtype = read_header(file)
        except OSError:
            raise
        except Exception:  # NumPy's header parser lets tokenizer errors through.
            raise IspError(_NOT_AN_ARRAY) from None
        if len(shape) < 2 or shape[2:] not in ((), (3,)) or min(shape) < 1:
            raise wrong_shape(shape)
        count = math.prod(shape)
        if not (may_be_rows and dtype == np.uint8 and len(shape) == 2 and count <= MAX_ELEMENTS):
            check_size(shape[1], shape[0])
        if dtype.kind not in "buifc" or count * dtype.itemsize > length - file.tell():
            raise IspError(_NOT_AN_ARRAY)
        return np.fromfile(file, dtype, count).reshape(shape, order="F" if by_columns else "C")
