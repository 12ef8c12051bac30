"""A caller's array to the form that kernels take: that of `Frame.pixels`."""

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import IspError
from isp.layout import Layout, Size, check_size
from isp.sensor import as_levels

_U8, _U16 = np.dtype(np.uint8), np.dtype(np.uint16)
_JUSTIFIED_STEPS = (4, 16, 64, 256)  # one code of 14, 12, 10 and 8 bits, at the top of 16
_ROWS_SAMPLED = 16


def as_array(pixels: ArrayLike, format: str | None) -> np.ndarray:
    try:
        array = np.asarray(pixels)
    except ValueError:
        raise IspError("the rows differ in length. Give a rectangular array.") from None
    except TypeError:
        raise IspError(f"{type(pixels).__name__} is no array. Convert it to a NumPy array.") from None
    if array.ndim == 2:
        if format is None:
            raise IspError("one channel, but no Bayer format. Give --format, such as SRGGB10.")
        if array.dtype.kind not in "ui":
            raise IspError(f"a mosaic of {array.dtype}. Give the sensor's integer codes.")
    elif array.ndim != 3 or array.shape[2] != 3:
        raise wrong_shape(array.shape)
    elif format is not None:
        raise IspError(f"three channels, but {format} is a Bayer format. Leave --format out for RGB.")
    elif array.dtype.kind not in "uif":
        raise IspError(f"RGB of {array.dtype}. Give integers, or floats from 0 to 1.")
    if not array.size:
        raise IspError(f"the shape {array.shape} holds no pixels. Give a frame of at least 2x2.")
    return array


def quantise(
    rgb: np.ndarray, black: ArrayLike | None, white: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Floats run from 0 to 1 whatever the sensor's codes are, so its levels do not apply."""
    check_size(rgb.shape[1], rgb.shape[0])
    low, high = rgb.min(), rgb.max()
    if np.isnan(high):
        raise IspError("some pixels are NaN. Replace them, with 0 to leave them out of the statistics.")
    if low < 0 or high > 1:
        raise IspError(f"floats run from {low:g} to {high:g}. Scale or clip them to 0..1.")
    levels = np.array(
        [as_levels(0 if black is None else black, "black"), as_levels(1 if white is None else white, "white")]
    )
    if levels.max() > 1:
        raise IspError(f"a level of {levels.max():g} for floats. Give black and white from 0 to 1 too.")
    codes = np.rint(np.multiply(rgb, 65535, dtype=np.float32)).astype(np.uint16)
    return codes, levels[0] * 65535, np.ceil(levels[1] * 65535)


def store(array: np.ndarray, layout: Layout, size: Size | None) -> tuple[np.ndarray, Size]:
    """Bring `array` to the form of `Frame.pixels`, copying only if it has another."""
    rows, columns = array.shape[:2]
    packing = layout.packing
    if layout.is_packed or (layout.word_type and array.dtype == _U8):
        if size is None or array.dtype != _U8:
            raise IspError(
                f"{layout.name} in {array.dtype} {'with' if size else 'without'} a size. Give uint8 rows of "
                f"bytes with size=(width, height), or uint16 samples as S{layout.order}{layout.bits}."
            )
        needed = layout.row_bytes(size[0])
        if rows != size[1] or columns < needed:
            raise IspError(
                f"{size[0]}x{size[1]} {layout.name} needs {size[1]} rows of at least {needed} bytes, "
                f"but there are {rows} of {columns}. Check the size and the format."
            )
        if layout.word_type:
            array = np.ascontiguousarray(array[:, :needed] if columns % 2 else array).view(layout.word_type)
    elif size is None:
        check_size(columns, rows)
        size = columns, rows
    elif rows != size[1] or columns < size[0] or (packing == "rgb" and columns != size[0]):
        raise IspError(
            f"the size is {size[0]}x{size[1]}, but the pixels are {columns}x{rows}. Check the size."
        )

    if packing == "u16be":
        if array.itemsize != 2:
            raise IspError(f"{layout.name} in {array.dtype}. Give 16-bit words, or uint8 rows of bytes.")
        array = array.view(">u2")
    if is_plain(array, dtype := stored_type(layout)):
        return array, size
    if not np.can_cast(array.dtype, dtype):
        samples = array[:, : size[0]]
        if (lowest := samples.min()) < 0:
            raise IspError(f"the smallest value is {lowest}. Give the codes before black is subtracted.")
        if (peak := int(samples.max())) >> layout.bits:
            raise IspError(too_large(peak, layout))
    return np.array(array, dtype, order="C"), size


def stored_type(layout: Layout) -> np.dtype:
    return _U16 if layout.packing in ("u16", "u16be", "rgb") else _U8


def is_plain(array: np.ndarray, dtype: np.dtype) -> bool:
    """Whether a kernel can take it as `dtype`, with no copy."""
    if not isinstance(array, np.ndarray) or array.dtype != dtype:
        return False
    flags = array.flags
    return flags.c_contiguous and flags.aligned


def justified_white(mosaic: np.ndarray) -> float:
    """Where 16-bit samples clip if they are left-justified, which is below 65535; otherwise 0."""
    for rows in mosaic[:: len(mosaic) // _ROWS_SAMPLED | 1], mosaic:
        used = int(np.bitwise_or.reduce(rows, axis=None))
        # In a real frame, noise sets the lowest bit within a few rows.
        if used and (used & -used) <= 64:
            break
    return 65536.0 - step if (step := used & -used) in _JUSTIFIED_STEPS else 0


def too_large(peak: int, layout: Layout, words: np.ndarray | None = None) -> str:
    """Why samples up to `peak` are refused. The uint16 `words` show whether the byte order is the cause."""
    if not layout.order or peak > 65535:
        way_out = "Scale the values to 16 bits."
    elif (
        words is not None
        and layout.bits > 8
        and not int(words.view(words.dtype.newbyteorder()).max()) >> layout.bits
    ):
        way_out = f"In the other byte order they all fit. Give --format {layout.byte_swapped.name}."
    else:
        deeper = layout._replace(bits=peak.bit_length())
        way_out = f"Give --format {deeper.name} (16 if left-justified), or check the byte order."
    return f"the largest value is {peak}, but {layout.name} ends at {2**layout.bits - 1}. {way_out}"


def wrong_shape(shape: tuple[int, ...]) -> IspError:
    return IspError(f"the shape is {shape}. Give a mosaic (H, W) or linear RGB (H, W, 3).")
