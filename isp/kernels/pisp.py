"""Decoding the Pi 5's lossy raw format, PISP_COMP1."""

import numpy as np

from isp.fixed.jit import kernel

_OFFSET = 2048


@kernel
def _sample(mode: int, code: int) -> int:
    """A code to UQ16.0 with black included, saturated. The step is 16 to 512, and nothing is rounded."""
    if mode == 0:
        value = max(16 * code, 32 * (code - 160))
    elif mode == 3:
        value = max(256 * code, 512 * (code - 47))
    else:
        value = 64 * mode * code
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
    if mode == 2 and base >= 384:
        second, third = base, 384 + difference
    else:
        second, third = base + max(64 - difference, 0), base + max(difference - 64, 0)
    cap = 384 if mode == 2 else 1024
    first = min(max(second - 64, 0), cap) + ((word >> 18) & 127)
    return first, second, third, min(max(third - 64, 0), cap) + (word >> 25)


@kernel
def decompress(packed: np.ndarray, samples: np.ndarray) -> None:
    """Rows of bytes to uint16 rows of whole groups: two words hold the even and the odd of 8 samples."""
    for y in range(len(samples)):
        row, out = packed[y], samples[y]
        for number in range(len(out) // 4):
            word = 0
            for byte in range(4):
                word |= int(np.int64(row[4 * number + byte])) << (8 * byte)
            codes = _codes(word)
            for i in range(4):
                out[8 * (number // 2) + number % 2 + 2 * i] = _sample(word & 3, codes[i])
