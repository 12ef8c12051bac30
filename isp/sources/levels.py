"""What a mosaic's samples say about its stated depth, levels and order."""

from dataclasses import replace

import numpy as np

from isp.errors import IspError
from isp.frame import Frame
from isp.layout import GROUPS
from isp.sensor.description import show_levels

# Noise does not put this share of the samples under this fraction of a true black level.
_FAR_BELOW_BLACK_SHARE = 0.05
_FAR_BELOW_BLACK = 0.7
_PAIRS, _BLOCKS, _FEWEST_CELLS = 16, 8, 4  # pairs of rows that are compared, in blocks of 2×2 cells
_DARKEST = 1 / 50  # of the range: below it a wrong black level can part the greens
_MOST_IMBALANCE = 0.1  # between the greens of any sensor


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
        samples = _decoded(frame, frame.pixels[::step].copy())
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


def check_greens(frame: Frame) -> None:
    """Refuse a Bayer order whose greens differ as no sensor's do, while its red and blue agree."""
    layout = frame.layout
    if layout.order is None or (height := frame.size[1]) < 2 * _PAIRS:
        return
    tops = np.arange(_PAIRS) * (height // 2) // _PAIRS * 2
    cells = _cells(frame, np.ravel([tops, tops + 1], "F"))
    if (length := cells.shape[1] // _BLOCKS) < _FEWEST_CELLS:
        return
    means = cells[:, : _BLOCKS * length].reshape(_PAIRS, 2, _BLOCKS, length, 2).mean(axis=3)
    sites = means.transpose(1, 3, 0, 2).reshape(4, -1)[np.arange(4) ^ layout.order.index("R")]
    red, green, other_green, blue = sites - np.array(frame.black)[:, None]
    level, apart = (green + other_green) / 2, np.abs(green - other_green)
    is_lit = (level > _DARKEST * min(frame.white)) & (sites.max(axis=0) < min(frame.white))
    is_wrong = is_lit & (apart > np.maximum(_MOST_IMBALANCE * level, 4 * np.abs(red - blue)))
    if is_wrong.sum() > max(2 / 3 * is_lit.sum(), _PAIRS):
        orders = ("RGGB", "BGGR") if layout.order.startswith("G") else ("GRBG", "GBRG")
        first, second = (frame.stated_layout._replace(order=order).name for order in orders)
        raise IspError(
            f"the Bayer order is not {layout.order}: its two greens differ, while its red and blue agree. "
            f"Give --format {first} or {second}, whichever makes a blue sky blue."
        )


def _cells(frame: Frame, rows: np.ndarray) -> np.ndarray:
    """Return (rows, cells, 2): an even and an odd sample. Of CSI-2 packing, the high bits of each group's."""
    layout, width, pixels = frame.layout, frame.size[0], frame.pixels[rows]
    if layout.packing.startswith("csi2p"):
        groups = pixels[:, : layout.row_bytes(width)].reshape(len(rows), -1, GROUPS[layout.packing][1])
        return (groups[..., :2] + 0.5) * 2 ** (layout.bits - 8)
    samples = _decoded(frame, pixels) if layout.packing == "pisp" else pixels
    return samples[:, : width // 2 * 2].reshape(len(rows), -1, 2)


def _decoded(frame: Frame, rows: np.ndarray) -> np.ndarray:
    from isp.stages.unpack import samples_of

    return samples_of(replace(frame, pixels=rows, size=(frame.size[0], len(rows))))


def with_warning(frame: Frame, warning: str | None) -> Frame:
    """Return the frame with `warning` added, if there is one."""
    return replace(frame, warnings=(*frame.warnings, warning)) if warning else frame
