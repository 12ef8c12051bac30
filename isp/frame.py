"""One frame as it came from the sensor, with what is needed to interpret its bytes."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import NO_MEMORY, IspError
from isp.layout import Layout, Size, check_size, parse_size
from isp.sensor.description import (
    SRGB,
    Levels,
    Sensor,
    SensorLike,
    as_levels,
    as_sensor,
    at_depth,
    show_levels,
)
from isp.sensor.srgb import linearise
from isp.shading import Window

_U8, _U16 = np.dtype(np.uint8), np.dtype(np.uint16)
JUSTIFIED_STEPS = (4, 16, 64, 256)  # one code of 14, 12, 10 and 8 bits, at the top of 16
_ROWS_SAMPLED = 16
_WHOLE_SENSOR = Window()
COMPRESSED_STEP = 512  # between the top codes of PISP_COMP1, so a clipped sample may decode that much too low


class LevelSources(TypedDict, total=False):
    """The fields of `Frame` that say where its levels come from."""

    black_source: str
    white_source: str


@dataclass(frozen=True, eq=False)
class Frame:
    """A Bayer mosaic or a linear RGB image. Make one with `from_array` or `isp.read`.

    Attributes
    ----------
    pixels
        C-contiguous, aligned and native-endian, with any row padding left in: uint16 (H, ≥W) for
        "u16", uint16 (H, W, 3) for "rgb", uint8 (H, stride) for the other packings.
    black, white
        R, Gr, Gb, B in the codes of `pixels`; 0 ≤ black < white ≤ 2**bits − 1.
    black_source, white_source
        "argument", "sensor", "file", "camera", "samples" or "default".
    window
        The crop and flips through which the sensor's shading table is mapped.
    metadata
        What a camera reported with these pixels, under libcamera's names. Any key may be absent.
    was_big_endian
        Whether the format ended in _BE. `pixels` and `layout` are native-endian all the same.
    baseline_exposure
        A DNG's BaselineExposure: by how many stops the picture should be brighter than the samples say.
    """

    pixels: np.ndarray
    size: Size
    layout: Layout
    black: Levels
    white: Levels
    sensor: Sensor
    black_source: str = "argument"
    white_source: str = "argument"
    name: str = "array"
    warnings: tuple[str, ...] = ()
    window: Window = _WHOLE_SENSOR
    metadata: dict[str, Any] = field(default_factory=dict, repr=False)
    was_big_endian: bool = False
    baseline_exposure: float = 0.0

    @staticmethod
    def from_array(
        pixels: ArrayLike,
        format: str | None = None,
        sensor: SensorLike = None,
        size: Size | str | None = None,
        black: ArrayLike | None = None,
        white: ArrayLike | None = None,
        *,
        name: str = "array",
    ) -> "Frame":
        """Wrap a mosaic, rows of bytes or linear RGB.

        A contiguous uint8 or uint16 mosaic is not copied, so the frame shares its memory.

        Parameters
        ----------
        pixels
            (H, W) integers; uint8 (H, stride) rows of bytes, with `size`; or (H, W, 3) linear RGB,
            as integers or as floats from 0 to 1. uint8 RGB with the sensor "srgb" is a photograph.
        format
            For a mosaic: "SBGGR10_CSI2P", "SRGGB14", V4L2's "pRAA", or a bare "RGGB" for the depth of the
            dtype or the white level. With "SRGGB14_BE" the array's memory holds big-endian samples.
        black, white
            1, 3 or 4 numbers in the units of `pixels`. They override the sensor's.
        """
        sensor = as_sensor(sensor)
        try:
            array = _as_array(pixels, format)
            if array.dtype.kind == "f":
                array, black, white = _quantise(array, black, white)
            elif array.ndim == 3 and array.dtype == _U8 and sensor == SRGB and black is white is None:
                array = linearise(array)
            layout, black_levels, white_levels, black_source, white_source = _interpret(
                None if array.ndim == 3 else str(format),
                array.dtype == _U8,
                sensor.black_level,
                sensor.black_16bit,
                sensor.white_level,
                _hashable(black, "black"),
                _hashable(white, "white"),
            )
            array, size = _store(array, layout, None if size is None else parse_size(size))
            if was_big_endian := layout.packing == "u16be":
                layout = layout.byte_swapped
            may_be_justified = white_source == "default" and layout.bits == 16 and layout.packing == "u16"
            if may_be_justified and (top := justified_white(array[:, : size[0]])) > max(black_levels):
                white_levels, white_source = (top, top, top, top), "samples"
        except IspError as error:
            raise IspError(f"{name}: {error}") from None
        except MemoryError:
            raise IspError(f"{name}: {NO_MEMORY}") from None
        if sensor.defects and sensor.defects.order not in (None, layout.order):
            sensor = _with_flipped_defects(sensor, layout.order)
        described = black_levels, white_levels, sensor, black_source, white_source, name
        return Frame(array, size, layout, *described, was_big_endian=was_big_endian)

    @property
    def stated_layout(self) -> Layout:
        """The layout in the byte order that the format stated, for messages that suggest another format."""
        return self.layout.byte_swapped if self.was_big_endian else self.layout

    def check_peak(self, peak: int) -> None:
        """Raise if `peak`, the largest sample, is too large for the stated depth."""
        if peak >> self.layout.bits:
            words = self.pixels[:, : self.size[0]] if self.layout.word_type else None
            raise IspError(f"{self.name}: {_too_large(int(peak), self.stated_layout, words)}")


def depth_of(white: Levels | None) -> int:
    """The fewest bits that hold the white level; 16 when it is unknown."""
    return max(8, math.ceil(max(white)).bit_length()) if white else 16


@lru_cache(maxsize=8)
def _with_flipped_defects(sensor: Sensor, order: str | None) -> Sensor:
    return replace(sensor, defects=sensor.defects.flipped_to(order)) if sensor.defects and order else sensor


def _hashable(levels: ArrayLike | None, what: str) -> float | tuple | None:
    """A cache key for `levels`, without the cost of validation in the usual cases."""
    if levels is None or isinstance(levels, int | float):
        return levels
    if isinstance(levels, tuple | list) and {*map(type, levels)} <= {int, float}:
        return tuple(levels)
    return as_levels(levels, what)


@lru_cache(maxsize=256)
def _interpret(
    format: str | None,
    is_bytes: bool,
    sensor_black: Levels | None,
    sensor_black_16bit: Levels | None,
    sensor_white: Levels | None,
    given_black: float | tuple | None,
    given_white: float | tuple | None,
) -> tuple[Layout, Levels, Levels, str, str]:
    """Return the layout, the black and white levels, and their sources."""
    white, white_source = _choose_levels(given_white, sensor_white, "white")
    if format is None:
        layout = Layout(None, 8 if is_bytes else 16, "rgb")
    else:
        layout = Layout.parse(format, 8 if is_bytes else depth_of(white))
        if layout.packing == "u8" and not is_bytes:
            layout = Layout(layout.order, 8, "u16")
    sensor_black = sensor_black or (sensor_black_16bit and at_depth(sensor_black_16bit, layout.bits))
    black, black_source = _choose_levels(given_black, sensor_black, "black")
    if layout.order and black is None:
        raise IspError("the black level is unknown. Give --black (0 if already subtracted) or --sensor.")
    full_scale = 2.0**layout.bits - 1
    top = 65536.0 - COMPRESSED_STEP if layout.packing == "pisp" else full_scale
    black = black or (0.0, 0.0, 0.0, 0.0)
    white = white or (top, top, top, top)
    if max(white) > full_scale:
        raise IspError(
            f"the white level {show_levels(white)} ({white_source}) is above {full_scale:g}, the most that "
            f"{layout.name} holds. Give --white in the frame's own codes, or check --format."
        )
    if any(low >= high for low, high in zip(black, white, strict=True)):
        raise IspError(
            f"the black level {show_levels(black)} ({black_source}) is not below the white level "
            f"{show_levels(white)} ({white_source}). Give --black and --white in the frame's own codes."
        )
    return layout, black, white, black_source, white_source


def _choose_levels(
    given: float | tuple | None, of_sensor: Levels | None, what: str
) -> tuple[Levels | None, str]:
    if given is not None:
        return as_levels(given, what), "argument"
    return of_sensor, "sensor" if of_sensor else "default"


def _as_array(pixels: ArrayLike, format: str | None) -> np.ndarray:
    """Return `pixels` as an array, raising unless it is an integer mosaic or numeric RGB."""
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


def _quantise(
    rgb: np.ndarray, black: ArrayLike | None, white: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Scale float RGB and its levels from 0..1 to 16 bits. The sensor's levels do not apply to floats."""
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


def _store(array: np.ndarray, layout: Layout, size: Size | None) -> tuple[np.ndarray, Size]:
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
            raise IspError(_too_large(peak, layout))
    return np.array(array, dtype, order="C"), size


def stored_type(layout: Layout) -> np.dtype:
    """The type of `Frame.pixels` for a layout."""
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
    return 65536.0 - step if (step := used & -used) in JUSTIFIED_STEPS else 0


def _too_large(peak: int, layout: Layout, words: np.ndarray | None = None) -> str:
    """Why samples up to `peak` are refused. The uint16 `words` show whether the byte order is the cause."""
    if not layout.order or peak > 65535:
        advice = "Scale the values to 16 bits."
    elif (
        words is not None
        and layout.bits > 8
        and not int(words.view(words.dtype.newbyteorder()).max()) >> layout.bits
    ):
        advice = f"In the other byte order they all fit. Give --format {layout.byte_swapped.name}."
    else:
        deeper = layout._replace(bits=peak.bit_length())
        advice = f"Give --format {deeper.name} (16 if left-justified), or check the byte order."
    return f"the largest value is {peak}, but {layout.name} ends at {2**layout.bits - 1}. {advice}"


def wrong_shape(shape: tuple[int, ...]) -> IspError:
    """The error for an array that is neither a mosaic nor RGB."""
    return IspError(f"the shape is {shape}. Give a mosaic (H, W) or linear RGB (H, W, 3).")
