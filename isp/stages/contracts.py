"""What the kernels take for granted, checked where a caller could break it: they check no bounds."""

import numpy as np

from isp.errors import IspError
from isp.frame import Frame, is_plain, stored_type
from isp.result import RawStatistics, Recognition
from isp.stages.viewfinder import LONG_SIDE, SHORT_SIDE, Viewfinder

_SHAPES = (SHORT_SIDE, LONG_SIDE), (LONG_SIDE, SHORT_SIDE)
_BOOL = np.dtype(np.bool_)


def check_frame(frame: Frame) -> None:
    """`from_array` makes only sound frames, but their arrays can be reshaped or replaced afterwards."""
    if not isinstance(frame, Frame):
        raise IspError(f"{type(frame).__name__} is not a Frame. Use isp.read or isp.Frame.from_array.")
    pixels, (width, height), layout = frame.pixels, frame.size, frame.layout
    if not is_plain(pixels, stored_type(layout)) or min(width, height) < 2:
        fits = False
    elif layout.packing == "rgb":
        fits = pixels.shape == (height, width, 3)
    else:
        fits = (
            pixels.ndim == 2 and len(pixels) == height and pixels.nbytes >= height * layout.row_bytes(width)
        )
    if not fits:
        raise IspError(
            f"{frame.name}: the pixels no longer fit {width}x{height} {layout.name}. "
            "Make a new frame with isp.Frame.from_array."
        )


def check_statistics(statistics: RawStatistics, frame: Frame) -> None:
    if not (
        isinstance(statistics, RawStatistics)
        and isinstance(statistics.clip_level, int)
        and max(frame.black) < statistics.clip_level
        and isinstance(statistics.brightest, int)
        and 0 <= statistics.noise < 1 << 20
    ):
        raise IspError(
            f"{frame.name}: {statistics!r} does not fit this frame. Give view.statistics of a frame like it."
        )


def check_view(view: Viewfinder, dtype: np.dtype, one: float) -> None:
    """`dtype` and `one` are those of the pipeline that is to go on with `view`."""
    if not (
        isinstance(view, Viewfinder)
        and is_plain(view.planes, dtype)
        and is_plain(view.valid, _BOOL)
        and view.valid.shape in _SHAPES
        and view.planes.shape == (3, *view.valid.shape)
        and view.one == one
    ):
        raise IspError("this is no viewfinder of the pipeline's precision. Take one from its front_end.")


def check_recognition(recognition: Recognition) -> None:
    if not isinstance(recognition, Recognition):
        raise IspError(
            f"{type(recognition).__name__} is not a recognition. Take one from Pipeline.recognise."
        )
