"""Descriptors to visual words. Points are columns: arrays are (dimensions, patches).

Dimensions come in multiples of 8, words in multiples of 4 and patches in multiples of 32.
"""

import numpy as np

from isp.kernels.arithmetic import narrow, word
from isp.kernels.jit import kernel
from isp.precision import Rule

TILE = 256  # patches at a time, so that their coordinates stay in the first-level cache


@kernel
def _four_products(points: np.ndarray, start: int, stop: int, rows: np.ndarray, sums: np.ndarray) -> None:
    """Add the products of four `rows` with points `start` to `stop` to four runs of `sums`, in 32 bits."""
    for k in range(0, len(points), 4):
        p0, p1, p2, p3 = (
            points[k, start:],
            points[k + 1, start:],
            points[k + 2, start:],
            points[k + 3, start:],
        )
        a0, a1, a2, a3 = rows[0, k], rows[0, k + 1], rows[0, k + 2], rows[0, k + 3]
        b0, b1, b2, b3 = rows[1, k], rows[1, k + 1], rows[1, k + 2], rows[1, k + 3]
        c0, c1, c2, c3 = rows[2, k], rows[2, k + 1], rows[2, k + 2], rows[2, k + 3]
        d0, d1, d2, d3 = rows[3, k], rows[3, k + 1], rows[3, k + 2], rows[3, k + 3]
        for i in range(min(stop - start, TILE)):
            x0, x1, x2, x3 = p0[i], p1[i], p2[i], p3[i]
            sums[i] += word(a0 * x0 + a1 * x1 + a2 * x2 + a3 * x3)
            sums[TILE + i] += word(b0 * x0 + b1 * x1 + b2 * x2 + b3 * x3)
            sums[2 * TILE + i] += word(c0 * x0 + c1 * x1 + c2 * x2 + c3 * x3)
            sums[3 * TILE + i] += word(d0 * x0 + d1 * x1 + d2 * x2 + d3 * x3)


@kernel
def project(
    descriptors: np.ndarray,
    basis: np.ndarray,
    offsets: np.ndarray,
    rule: Rule,
    scratch: np.ndarray,
    out: np.ndarray,
) -> int:
    """`basis` × `descriptors` + `offsets`, summed in 32 bits and narrowed to `word`."""
    saturations = np.int32(0)
    for start in range(0, out.shape[1], TILE):
        stop = min(start + TILE, out.shape[1])
        for first in range(0, len(basis), 4):
            scratch[: 4 * TILE] = 0
            _four_products(descriptors, start, stop, basis[first:], scratch)
            for k in range(4):
                sums, row, offset = scratch[k * TILE :], out[first + k, start:stop], offsets[first + k]
                for i in range(len(row)):
                    row[i], overflowed = narrow(word(sums[i] + offset), rule)
                    saturations = np.int32(saturations + overflowed)
    return int(saturations)


@kernel
def nearest(
    points: np.ndarray, words: np.ndarray, offsets: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> None:
    """The index of each point's nearest word; the lowest on a tie.

    It maximises point · word + offset in 32 bits, where the offset is -|word|² / 2, rounded down.
    """
    best = scratch[4 * TILE :]
    for start in range(0, len(out), TILE):
        chosen = out[start : start + TILE]
        best[:] = -(2**31)
        for first in range(0, len(words), 4):
            scratch[: 4 * TILE] = 0
            _four_products(points, start, start + len(chosen), words[first:], scratch)
            for k in range(4):
                sums, offset, index = scratch[k * TILE :], offsets[first + k], np.int32(first + k)
                for i in range(len(chosen)):
                    closeness, leader = word(sums[i] + offset), best[i]
                    chosen[i] = index if closeness > leader else chosen[i]
                    best[i] = max(closeness, leader)


@kernel
def count_words(chosen: np.ndarray, patches: np.ndarray, histogram: np.ndarray) -> None:
    """How many of `patches` chose each word."""
    histogram[:] = 0
    for patch in patches:
        histogram[np.uint32(chosen[patch])] += 1
