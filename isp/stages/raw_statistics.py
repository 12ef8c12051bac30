"""What the front end must know of a frame before it starts: where its samples clip, and their noise."""

import math

import numpy as np

from isp.errors import IspError
from isp.fixed.backend import Backend
from isp.fixed.buffers import buffer, read_only, round_up
from isp.frame import COMPRESSED_STEP, Frame, justified_white
from isp.kernels import raw_statistics as kernels
from isp.layout import GROUPS
from isp.result import RawStatistics

_ROWS = 64  # that are read; a clipped area is seen when it is as tall as the frame over this
_PAIRS = 16  # of neighbouring rows, which show the Bayer phase


class RawMeter:
    """Measures frames of one size, format and stated levels."""

    def __init__(self, frame: Frame, backend: Backend) -> None:
        (width, height), layout = frame.size, frame.layout
        period, self.length = (2, width) if layout.order else (3, 3 * width)
        self.pattern = period, str(layout.order).startswith("G")
        self.black, self.white = math.ceil(max(frame.black)), math.ceil(max(frame.white))
        self.lowest_black = math.floor(min(frame.black))
        self.top_step = COMPRESSED_STEP if frame.white[0] == 65536 - COMPRESSED_STEP else 1
        self.may_be_justified = bool(layout.order) and self.white == 65535

        count = min(height // 2 * 2, _ROWS)
        turns = np.arange(count)
        picked = (2 * turns + 1) * (height // 2) // (2 * count) * 2 + turns % 2
        evens = picked[:: _ROWS // _PAIRS] if layout.order and count == _ROWS else picked[:0]
        self.rows = picked, np.stack([evens, evens + 1], axis=1)
        self.unpack = None
        if layout.packing not in ("u16", "rgb"):
            self.unpack, self.packed_rows = backend.kernels.unpack_rows, np.union1d(picked, evens + 1)
            self.rows = (
                np.searchsorted(self.packed_rows, picked),
                np.searchsorted(self.packed_rows, self.rows[1]),
            )
            self.samples = buffer(
                (len(self.packed_rows), round_up(width, GROUPS[layout.packing][0])), np.uint16
            )

        masks = buffer((3, self.length), np.uint16)
        for place in range(period):
            masks[place, place::period] = 0xFFFF
        tops, roughness = (
            buffer((count, kernels.PEAK + 1), np.uint16),
            buffer(count * kernels.BLOCKS, np.int32),
        )
        self.scratch = masks, tops, roughness

    def measure(self, frame: Frame, warnings: list[str]) -> RawStatistics:
        """Add to `warnings` where the samples put the format in doubt; raise if their bytes are swapped."""
        samples, white = frame.pixels, self.white
        if self.unpack:
            packed = read_only(samples.take(self.packed_rows, 0))
            self.unpack(packed, 0, len(packed), frame.layout.bits, self.samples)
            samples = self.samples
        elif samples.ndim == 3:
            samples = samples.reshape(len(samples), -1)
        if self.may_be_justified and (top := justified_white(samples[:, : self.length])) > self.black:
            white = int(top)
        level, noise, brightest, doubt = kernels.measure_samples(
            read_only(samples),
            self.rows,
            self.pattern,
            (self.lowest_black, self.black, white, self.top_step),
            self.scratch,
        )
        if doubt:
            warnings.append(_explain(doubt, frame, white))
        return RawStatistics(level, noise / (1 << kernels.NOISE_FRACTION), brightest)


def _explain(doubt: int, frame: Frame, white: int) -> str:
    layout = frame.stated_layout
    if doubt == kernels.SWAPPED_BYTES:
        raise IspError(
            f"{frame.name}: the samples are noise, but in the other byte order they are a picture. "
            f"Give --format {layout.byte_swapped.name}."
        )
    if doubt == kernels.FEWER_BITS:
        return (
            f"No sample is above {kernels.TEN_BITS}, though the white level is {white}, so they were "
            f"taken as 10 bits. If they are, give --white {kernels.TEN_BITS}; if not, give more light."
        )
    # Which of the other two sites is red, the samples cannot tell.
    orders = ("RGGB", "BGGR") if str(layout.order).startswith("G") else ("GRBG", "GBRG")
    first, second = (layout._replace(order=order).name for order in orders)
    return (
        f"The two greens of {layout.order} differ while its red and blue agree, so the Bayer order is wrong. "
        f"Give --format {first} or {second}, whichever makes a blue sky blue."
    )
