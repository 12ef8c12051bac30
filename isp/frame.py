"""One frame as it came from the sensor, with what is needed to interpret its bytes."""

import math
import operator
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import IspError
from isp.sensor import Levels, Sensor, SensorLike, as_levels, as_sensor, at_depth, show_levels
from isp.shading import Window

Size = tuple[int, int]  # width, height

ORDERS = ("RGGB", "GRBG", "GBRG", "BGGR")
MAX_PIXELS = 250_000_000

# Pixels and bytes in the smallest whole group of each packing.
GROUPS = {"u8": (1, 1), "u16": (1, 2), "csi2p10": (4, 5), "csi2p12": (2, 3), "pisp": (8, 8), "rgb": (1, 6)}

_U8, _U16 = np.dtype(np.uint8), np.dtype(np.uint16)
_FORMAT_NAME = re.compile(rf"S?({'|'.join(ORDERS)})(?:(8|9|1[0-6])|(10|12)(?:_CSI2P|P)|(_PISP_COMP1))?")
_WHOLE_SENSOR = Window()
# The top step of PISP_COMP1 is 512 wide, so a clipped sample may decode this low.
_COMPRESSED_WHITE = 65024.0


@dataclass(frozen=True)
class Layout:
    """How samples lie in memory.

    Attributes
    ----------
    order
        The top-left 2×2 by rows, or None for linear RGB.
    bits
        8 to 16, in the low bits of an unpacked sample.
    packing
        "u8", "u16", "csi2p10", "csi2p12", "pisp" (the Pi 5's lossy PISP_COMP1, which decodes to 16 bits)
        or "rgb".
    """

    order: str | None
    bits: int
    packing: str

    @staticmethod
    @lru_cache(maxsize=256)
    def parse(name: str, bare_bits: int = 16) -> "Layout":
        """Read one of libcamera's format names. A bare order such as "RGGB" gets `bare_bits`."""
        match = _FORMAT_NAME.fullmatch(str(name).strip().upper())
        if not match:
            raise IspError(
                f"unknown format {name!r}. Give S, the order ({', '.join(ORDERS)}) and 8 to 16 bits, "
                "with _CSI2P after a packed 10 or 12: SGRBG8, SRGGB14, SBGGR10_CSI2P; or BGGR_PISP_COMP1."
            )
        order, plain_bits, packed_bits, compressed = match.groups()
        if compressed:
            return Layout(order, 16, "pisp")
        if packed_bits:
            return Layout(order, int(packed_bits), f"csi2p{packed_bits}")
        bits = int(plain_bits or bare_bits)
        return Layout(order, bits, "u8" if bits == 8 else "u16")

    @property
    def name(self) -> str:
        """libcamera's name for a mosaic; "RGB16" or "RGB8" for linear RGB."""
        if self.order is None:
            return f"RGB{self.bits}"
        if self.packing == "pisp":
            return f"{self.order}_PISP_COMP1"
        return f"S{self.order}{self.bits}{'_CSI2P' if self.is_packed else ''}"

    @property
    def is_packed(self) -> bool:
        """Whether samples share bytes."""
        return self.packing in ("csi2p10", "csi2p12", "pisp")

    def row_bytes(self, width: int) -> int:
        """The length of a row without padding."""
        group_pixels, group_bytes = GROUPS[self.packing]
        return -(-width // group_pixels) * group_bytes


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
        "argument", "sensor", "file", "camera" or "default".
    window
        The crop and flips through which the sensor's shading table is mapped.
    metadata
        What a camera reported with these pixels, under libcamera's names. Any key may be absent.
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

        A contiguous uint8 or uint16 mosaic is neither copied nor read, so the frame shares its memory.

        Parameters
        ----------
        pixels
            (H, W) integers; uint8 (H, stride) rows of bytes, with `size`; or (H, W, 3) linear RGB,
            as integers or as floats from 0 to 1.
        format
            For a mosaic: "SBGGR10_CSI2P", "SRGGB14", or a bare "RGGB" for the depth of the dtype
            or the white level.
        black, white
            1, 3 or 4 numbers in the units of `pixels`. They override the sensor's.
        """
        sensor = as_sensor(sensor)
        try:
            array = _as_array(pixels, format)
            if array.dtype.kind == "f":
                array, black, white = _quantise(array, black, white)
            layout, *levels = _interpret(
                None if array.ndim == 3 else str(format),
                array.dtype == _U8,
                sensor.black_level,
                sensor.black_16bit,
                sensor.white_level,
                _hashable(black, "black"),
                _hashable(white, "white"),
            )
            array, size = _store(array, layout, None if size is None else parse_size(size))
        except IspError as error:
            raise IspError(f"{name}: {error}") from None
        return Frame(array, size, layout, levels[0], levels[1], sensor, levels[2], levels[3], name)

    def check_peak(self, peak: int) -> None:
        """Raise if `peak`, the largest sample, is too large for the stated depth."""
        if peak >> self.layout.bits:
            raise IspError(f"{self.name}: {_too_large(int(peak), self.layout)}")


def parse_size(size: Size | str) -> Size:
    """Read (width, height) or "WxH"."""
    try:
        if isinstance(size, str):
            width, height = map(int, re.split("[xX×]", size))
        else:
            width, height = map(operator.index, size)
    except (TypeError, ValueError):
        raise IspError(f"size is {size!r}. Give whole numbers as WxH, such as 1920x1080.") from None
    check_size(width, height)
    return width, height


def check_size(width: int, height: int) -> None:
    """Raise if no frame may have this size."""
    if width < 2 or height < 2:
        raise IspError(f"{width}x{height} is too small. Give a frame of at least 2x2.")
    if width * height > MAX_PIXELS:
        raise IspError(
            f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels. Crop or bin it."
        )


def depth_of(white: Levels | None) -> int:
    """The fewest bits that hold the white level; 16 when it is unknown."""
    return max(8, math.ceil(max(white)).bit_length()) if white else 16


def _as_array(pixels: ArrayLike, format: str | None) -> np.ndarray:
    try:
        array = np.asarray(pixels)
    except ValueError:
        raise IspError("the rows differ in length. Give a rectangular array.") from None
    if array.ndim == 2:
        if format is None:
            raise IspError("one channel, but no Bayer format. Give --format, such as SRGGB10.")
        if array.dtype.kind not in "ui":
            raise IspError(f"a mosaic of {array.dtype}. Give the sensor's integer codes.")
    elif array.ndim != 3 or array.shape[2] != 3:
        raise IspError(f"the shape is {array.shape}. Give a mosaic (H, W) or linear RGB (H, W, 3).")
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
) -> tuple:
    """The layout, the black and white levels, and their sources."""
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
    top = _COMPRESSED_WHITE if layout.packing == "pisp" else full_scale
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


def _store(array: np.ndarray, layout: Layout, size: Size | None) -> tuple[np.ndarray, Size]:
    """Bring `array` to the form of `Frame.pixels`, copying only if it has another."""
    rows, columns = array.shape[:2]
    packing = layout.packing
    if layout.is_packed or (packing == "u16" and array.dtype == _U8):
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
        if packing == "u16":
            array = np.ascontiguousarray(array[:, :needed] if columns % 2 else array).view("<u2")
    elif size is None:
        check_size(columns, rows)
        size = columns, rows
    elif rows != size[1] or columns < size[0] or (packing == "rgb" and columns != size[0]):
        raise IspError(
            f"the size is {size[0]}x{size[1]}, but the pixels are {columns}x{rows}. Check the size."
        )

    dtype = _U16 if packing in ("u16", "rgb") else _U8
    flags = array.flags
    if array.dtype == dtype and flags.c_contiguous and flags.aligned:
        return array, size
    if not np.can_cast(array.dtype, dtype):
        samples = array[:, : size[0]]
        if (lowest := samples.min()) < 0:
            raise IspError(f"the smallest value is {lowest}. Give the codes before black is subtracted.")
        if (peak := int(samples.max())) >> layout.bits:
            raise IspError(_too_large(peak, layout))
    return np.array(array, dtype, order="C"), size


def _too_large(peak: int, layout: Layout) -> str:
    way_out = (
        f"Give --format S{layout.order}{peak.bit_length()} (16 if left-justified), or check the byte order."
        if layout.order and peak <= 65535
        else "Scale the values to 16 bits."
    )
    return f"the largest value is {peak}, but {layout.name} ends at {2**layout.bits - 1}. {way_out}"
