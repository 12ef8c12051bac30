"""One frame as it came from the sensor, with what is needed to interpret its bytes."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import NO_MEMORY, IspError
from isp.layout import Layout, Size, parse_size
from isp.pixels import as_array, justified_white, quantise, store, too_large
from isp.sensor import SRGB, Levels, Sensor, SensorLike, as_levels, as_sensor, at_depth, show_levels
from isp.shading import Window
from isp.srgb import linearise

_U8 = np.dtype(np.uint8)
_WHOLE_SENSOR = Window()
COMPRESSED_STEP = 512  # between the top codes of PISP_COMP1, so a clipped sample may decode that much too low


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
            array = as_array(pixels, format)
            if array.dtype.kind == "f":
                array, black, white = quantise(array, black, white)
            elif array.ndim == 3 and array.dtype == _U8 and sensor == SRGB and black is white is None:
                array = linearise(array)
            layout, *levels = _interpret(
                None if array.ndim == 3 else str(format),
                array.dtype == _U8,
                sensor.black_level,
                sensor.black_16bit,
                sensor.white_level,
                _hashable(black, "black"),
                _hashable(white, "white"),
            )
            array, size = store(array, layout, None if size is None else parse_size(size))
            if was_big_endian := layout.packing == "u16be":
                layout = layout.byte_swapped
            is_open = levels[3] == "default" and layout.bits == 16 and layout.packing == "u16"
            if is_open and (top := justified_white(array[:, : size[0]])) > max(levels[0]):
                levels[1], levels[3] = (top, top, top, top), "samples"
        except IspError as error:
            raise IspError(f"{name}: {error}") from None
        except MemoryError:
            raise IspError(f"{name}: {NO_MEMORY}") from None
        described = levels[0], levels[1], sensor, levels[2], levels[3], name
        return Frame(array, size, layout, *described, was_big_endian=was_big_endian)

    @property
    def stated_layout(self) -> Layout:
        """The layout in the byte order that the format stated, for messages that suggest another format."""
        return self.layout.byte_swapped if self.was_big_endian else self.layout

    def check_peak(self, peak: int) -> None:
        """Raise if `peak`, the largest sample, is too large for the stated depth."""
        if peak >> self.layout.bits:
            words = self.pixels[:, : self.size[0]] if self.layout.word_type else None
            raise IspError(f"{self.name}: {too_large(int(peak), self.stated_layout, words)}")


def depth_of(white: Levels | None) -> int:
    """The fewest bits that hold the white level; 16 when it is unknown."""
    return max(8, math.ceil(max(white)).bit_length()) if white else 16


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
