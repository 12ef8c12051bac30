"""What a mosaic's samples say about its stated depth and levels."""

from dataclasses import replace

import numpy as np

from isp.frame import Frame
from isp.layout import GROUPS
from isp.sensor.description import show_levels

# Noise does not put this share of the samples under this fraction of a true black level.
_FAR_BELOW_BLACK_SHARE = 0.05
_FAR_BELOW_BLACK = 0.7


def check_samples(frame: Frame) -> Frame:
    """Refuse values too large for the depth, and warn of levels that the samples contradict."""
    layout, (width, height) = frame.layout, frame.size
    if layout.order is None:
        return frame
    if layout.packing == "u16":
        frame.check_peak(int(frame.pixels[:, :width].max()))
    # An odd step visits all four channels.
    step = max(1, min(width, height) // 64) | 1
    if layout.packing == "pisp":
        from isp.stages.unpack import samples_of

        rows = frame.pixels[::step].copy()
        samples = samples_of(replace(frame, pixels=rows, size=(width, len(rows))))
    elif layout.is_packed:
        high_bytes = frame.pixels[::step, : layout.row_bytes(width) : GROUPS[layout.packing][1] * step]
        samples = (high_bytes + 1.0) * 2 ** (layout.bits - 8)
    else:
        samples = frame.pixels[::step, :width:step]
    share = np.mean(samples < _FAR_BELOW_BLACK * min(frame.black))
    if share > _FAR_BELOW_BLACK_SHARE:
        return with_warning(
            frame,
            f"{share:.0%} of the samples lie far below the black level {show_levels(frame.black)} "
            f"({frame.black_source}). Give --black in the frame's own codes: 4096 at 16 bits is 64 at 10.",
        )
    if samples.min() > 2 * max(frame.white):
        return with_warning(
            frame,
            f"The samples lie far above the white level {show_levels(frame.white)} ({frame.white_source}). "
            "Give levels in the frame's own codes: a Pi 5's are always 16 bits.",
        )
    return frame


def with_warning(frame: Frame, warning: str | None) -> Frame:
    """Return the frame with `warning` added, if there is one."""
    return replace(frame, warnings=(*frame.warnings, warning)) if warning else frame
