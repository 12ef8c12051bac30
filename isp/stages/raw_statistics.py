"""What the front end must know of a frame before it starts: where its samples clip, and their noise."""

import math

import numpy as np

from isp.errors import IspError
from isp.frame import Frame
from isp.kernels import raw_statistics as kernels
from isp.kernels.backend import Backend
from isp.kernels.buffers import buffer, read_only, round_up
from isp.layout import GROUPS
from isp.pixels import justified_white
from isp.result import RawStatistics
from isp.sensor import SRGB

_PAIRS = 64  # of rows; a clipped area is seen when it is as tall as the frame over this
_TEN_BITS = 1023


class RawMeter:
    """Measures frames of one size, format and stated levels."""

    def __init__(self, frame: Frame, backend: Backend) -> None:
        (width, height), layout = frame.size, frame.layout
        self.period, self.length = (2, width) if layout.order else (3, 3 * width)
        self.black, self.white = math.ceil(max(frame.black)), math.ceil(max(frame.white))
        pairs = min(height // 2, _PAIRS)
        evens = (2 * np.arange(pairs) + 1) * (height // 2) // (2 * pairs) * 2
        self.picked = self.rows = np.add.outer(evens, [0, 1]).ravel()
        self.masks = buffer((3, self.length), np.uint16)
        for place in range(self.period):
            self.masks[place, place :: self.period] = 0xFFFF
        self.tops = buffer((2 * pairs, kernels.PEAK + 1), np.uint16)
        self.roughness = buffer(pairs * kernels.BLOCKS, np.int32)
        self.unpack = None
        if layout.packing not in ("u16", "rgb"):
            self.unpack, self.picked = backend.kernels.unpack_rows, np.arange(2 * pairs)
            self.samples = buffer((2 * pairs, round_up(width, GROUPS[layout.packing][0])), np.uint16)

    def measure(self, frame: Frame, warnings: list[str]) -> RawStatistics:
        """Add to `warnings` where the samples put the format in doubt; raise if their bytes are swapped."""
        samples, layout = frame.pixels, frame.layout
        if self.unpack:
            self.unpack(read_only(samples.take(self.rows, 0)), 0, len(self.rows), layout.bits, self.samples)
            samples = self.samples
        rows = read_only(samples.reshape(len(samples), -1)), self.picked
        kernels.row_tops(*rows, self.period, self.masks, self.tops)
        noise = kernels.noise_level(*rows, self.period, self.length, False, self.roughness)
        white = self.white
        if layout.order and layout.bits == 16:
            self._check_byte_order(frame, rows, noise)
            if white == 65535 and (top := justified_white(samples[:, : self.length])) > self.black:
                white = int(top)
        # A photograph's white is 255 by definition, and what is flat in it was painted or denoised.
        if layout.order or frame.sensor != SRGB:
            level = kernels.clip_level(*rows, self.period, self.masks, self.tops, self.black, white, noise)
            # A frame of one code is a test pattern, unless that code is a converter's last.
            if (
                noise
                or level in (white, (1 << level.bit_length()) - 1)
                or np.ptp(rows[0][self.picked, : self.length])
            ):
                white = level
        if layout.order and (doubt := self._doubt_phase(frame, rows)):
            warnings.append(doubt)
        if layout.order and self._has_ten_bits(white, noise):
            warnings.append(
                f"No sample is above {_TEN_BITS}, though the white level is {white}, so they were taken as "
                f"10 bits. If they are, give --white {_TEN_BITS}; if not, give the sensor more light."
            )
            white = _TEN_BITS
        return RawStatistics(white, noise / (1 << kernels.NOISE_FRACTION))

    def _check_byte_order(self, frame: Frame, rows: tuple[np.ndarray, np.ndarray], noise: int) -> None:
        """With swapped bytes, the noise of the low byte is 256 times too large."""
        if noise < 64 << kernels.NOISE_FRACTION:
            return
        swapped = kernels.noise_level(*rows, self.period, self.length, True, self.roughness)
        if 8 * swapped < noise and (frame.pixels[self.rows, : self.length] & 0xFF).any():
            other = frame.layout if frame.was_big_endian else frame.layout.byte_swapped
            raise IspError(
                f"{frame.name}: the samples are noise, but in the other byte order they are a picture. "
                f"Give --format {other.name}."
            )

    def _doubt_phase(self, frame: Frame, rows: tuple[np.ndarray, np.ndarray]) -> str | None:
        """The greens of a mosaic agree. Which of the other two is red, the samples cannot tell."""
        order = str(frame.layout.order)
        falling, rising, total = kernels.diagonal_gaps(*rows, self.length)
        greens, others = (falling, rising) if order[0] == "G" else (rising, falling)
        signal = total - self.black * self.roughness.size * 2 * kernels.BLOCK
        if not (len(self.picked) >= 16 and greens > 4 * others and 64 * greens > signal > 0):
            return None
        orders = ("RGGB", "BGGR") if order[0] == "G" else ("GRBG", "GBRG")
        layout = frame.layout.byte_swapped if frame.was_big_endian else frame.layout
        first, second = (layout._replace(order=other).name for other in orders)
        return (
            f"The two greens of {order} differ while its red equals its blue, so the Bayer order is wrong. "
            f"Give --format {first} or {second}, whichever makes a blue sky blue."
        )

    def _has_ten_bits(self, white: int, noise: int) -> bool:
        """Whether a lit picture stays within the 10 low bits of 14 or more.

        It may be a deep frame that is very dim, but the light is the same, and it could not be measured so.
        """
        if white < 16 * _TEN_BITS or not noise:
            return False
        signal = int(self.tops[:, : kernels.PEAK].max()) - self.black
        is_lit = signal > max(32, 8 * noise >> kernels.NOISE_FRACTION)
        return is_lit and int(self.tops[:, kernels.PEAK].max()) <= _TEN_BITS
