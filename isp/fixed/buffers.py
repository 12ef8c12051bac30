"""Memory for kernels."""

import math

import numpy as np
from numpy.typing import DTypeLike

_CACHE_LINE = 64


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
