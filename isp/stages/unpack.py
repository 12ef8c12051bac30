"""A frame's bytes as plain samples: CSI-2 packing, and the Pi 5's lossy PISP_COMP1."""

from dataclasses import replace

import numpy as np

from isp.context import Mode
from isp.fixed.arrays import (
    UInt8_1D,
    UInt8_2D,
    UInt16_1D,
    UInt16_2D,
)
from isp.fixed.kernels import entry, kernel, twinned
from isp.fixed.memory import read_only, round_up
from isp.frame import Frame
from isp.layout import GROUPS, Layout

LOSSY = "PISP_COMP1 is lossy. For exact samples, capture an unpacked format (rpicam-raw --mode W:H:BITS:U)."
_OFFSET = 2048


def samples_of(frame: Frame) -> np.ndarray:
    """uint16 (H, W) without padding, or (H, W, 3) for linear RGB. It may share the frame's memory."""
    return unpacked(frame).pixels[:, : frame.size[0]]


def unpacked(frame: Frame) -> Frame:
    """The same frame with a uint16 for each sample."""
    layout, (width, height) = frame.layout, frame.size
    if layout.packing in ("u16", "rgb"):
        return frame
    samples = np.empty((height, round_up(width, GROUPS[layout.packing][0])), np.uint16)
    if layout.packing == "pisp":
        decompress(read_only(frame.pixels), samples)
        frame = replace(frame, warnings=(*frame.warnings, LOSSY))
    else:
        unpack_rows(read_only(frame.pixels), layout.bits, samples)
    return replace(frame, pixels=samples, layout=Layout(layout.order, layout.bits, "u16"))


def packed_bits(layout: Layout) -> int:
    """Return the bits of a sample for `unpack_row`: 0 where each has a word of its own."""
    return 0 if layout.packing in ("u16", "rgb") else layout.bits


def unpacked_width(mode: Mode) -> int:
    """Return the length of a row of samples that holds whole groups."""
    return round_up(mode.size[0], GROUPS[mode.layout.packing][0])


@entry
def unpack_rows(packed: UInt8_2D, bits: int, samples: UInt16_2D) -> None:
    for y in range(len(samples)):
        unpack_row(packed[y], bits, samples[y])


@twinned
def unpack_row(row: UInt8_1D, bits: int, out: UInt16_1D) -> None:
    """Bytes (8 bits, CSI-2 packed 10, 12 or 14, or for 0 plain words) to samples.

    `out` holds whole groups.
    """
    if bits == 0:
        words = row.view(np.uint16)
        for x in range(len(out)):
            out[x] = words[x]
    elif bits == 8:
        for x in range(min(len(row), len(out))):
            out[x] = row[x]
    elif bits == 10:
        for group in range(min(len(row) // 5, len(out) // 4)):
            for i in range(4):
                out[4 * group + i] = (row[5 * group + i] << 2) | ((row[5 * group + 4] >> (2 * i)) & 3)
    elif bits == 14:
        for group in range(min(len(row) // 7, len(out) // 4)):
            low = row[7 * group + 4] | (row[7 * group + 5] << 8) | (row[7 * group + 6] << 16)
            for i in range(4):
                out[4 * group + i] = (row[7 * group + i] << 6) | ((low >> (6 * i)) & 63)
    else:
        for group in range(min(len(row) // 3, len(out) // 2)):
            for i in range(2):
                out[2 * group + i] = (row[3 * group + i] << 4) | ((row[3 * group + 2] >> (4 * i)) & 15)


@kernel
def _sample(mode: int, code: int) -> int:
    """A code to UQ16.0 with black included, saturated. The step is 16 to 512, and nothing is rounded."""
    value = 64 * mode * code
    if mode == 0:
        value = max(16 * code, 32 * (code - 160))
    elif mode == 3:
        value = max(256 * code, 512 * (code - 47))
    return min(value + _OFFSET, 65535)


@kernel
def _codes(word: int) -> tuple[int, int, int, int]:
    """The four codes of a 32-bit word, whose low two bits are its mode."""
    mode = word & 3
    if mode == 3:
        left, right = (word >> 2) & 32767, word >> 17
        return (
            left % 16 + left // 2816 * 16,
            left // 16 % 176,
            right % 16 + right // 2816 * 16,
            right // 16 % 176,
        )
    base, difference = (word >> 2) & 511, (word >> 11) & 127
    second, third = base + max(64 - difference, 0), base + max(difference - 64, 0)
    if mode == 2 and base >= 384:
        second, third = base, 384 + difference
    cap = 384 if mode == 2 else 1024
    first = min(max(second - 64, 0), cap) + ((word >> 18) & 127)
    return first, second, third, min(max(third - 64, 0), cap) + (word >> 25)


@entry
def decompress(packed: UInt8_2D, samples: UInt16_2D) -> None:
    """Rows of bytes to uint16 rows of whole groups: two words hold the even and the odd of 8 samples."""
    for y in range(len(samples)):
        row, out = packed[y], samples[y]
        for number in range(len(out) // 4):
            word = 0
            for byte in range(4):
                word |= int(np.int64(row[4 * number + byte])) << (8 * byte)
            first, second, third, fourth = _codes(word)
            place = 8 * (number // 2) + number % 2
            for code in first, second, third, fourth:
                out[place], place = _sample(word & 3, code), place + 2
