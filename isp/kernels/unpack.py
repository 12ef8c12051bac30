"""Bytes to samples, a range of rows at a time. Rows lie as in `offset`."""

import numpy as np

from isp.fixed.jit import kernel


@kernel
def unpack_rows(packed: np.ndarray, start: int, stop: int, bits: int, samples: np.ndarray) -> None:
    """Bytes (8 bits, or CSI-2 packed 10, 12 or 14) to uint16 samples. `samples` holds whole groups."""
    for y in range(start, stop):
        row, out = packed[y], samples[y % len(samples)]
        if bits == 8:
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
