"""Descriptors to visual words. Points are columns: arrays are (dimensions, patches).

Dimensions and words come in multiples of 4, and patches in multiples of 32.
"""

import numpy as np

from isp.fixed.arithmetic import Number, multiply_add, narrow, word
from isp.fixed.jit import kernel
from isp.precision import Rule

TILE = 512  # patches at a time, so that their coordinates stay in the first-level cache


@kernel
def _add_four(total: Number, a: tuple[Number, ...], x: tuple[Number, ...]) -> Number:
    total = multiply_add(multiply_add(total, a[0], x[0]), a[1], x[1])
    return multiply_add(multiply_add(total, a[2], x[2]), a[3], x[3])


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
        a = rows[0, k], rows[0, k + 1], rows[0, k + 2], rows[0, k + 3]
        b = rows[1, k], rows[1, k + 1], rows[1, k + 2], rows[1, k + 3]
        c = rows[2, k], rows[2, k + 1], rows[2, k + 2], rows[2, k + 3]
        d = rows[3, k], rows[3, k + 1], rows[3, k + 2], rows[3, k + 3]
        for i in range(min(stop - start, TILE)):
            x = p0[i], p1[i], p2[i], p3[i]
            sums[i] = _add_four(sums[i], a, x)
            sums[TILE + i] = _add_four(sums[TILE + i], b, x)
            sums[2 * TILE + i] = _add_four(sums[2 * TILE + i], c, x)
            sums[3 * TILE + i] = _add_four(sums[3 * TILE + i], d, x)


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
def _closer(lead: tuple[Number, Number], closeness: Number, index: int) -> tuple[Number, Number]:
    return max(lead[0], closeness), np.int32(index) if closeness > lead[0] else lead[1]


@kernel
def nearest(
    points: np.ndarray, words: np.ndarray, offsets: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> None:
    """The index of each point's nearest word; the lowest on a tie.

    It maximises point · word + offset in 32 bits, where the offset is -|word|² / 2, rounded down.
    """
    for start in range(0, len(out), TILE):
        chosen = out[start : start + TILE]
        scratch[4 * TILE : 5 * TILE] = -(2**31)  # the best closeness so far
        for first in range(0, len(words), 4):
            scratch[: 4 * TILE] = 0
            _four_products(points, start, start + len(chosen), words[first:], scratch)
            o0, o1, o2, o3 = offsets[first], offsets[first + 1], offsets[first + 2], offsets[first + 3]
            for i in range(min(len(chosen), TILE)):
                lead = scratch[4 * TILE + i], chosen[i]
                lead = _closer(lead, word(scratch[i] + o0), first)
                lead = _closer(lead, word(scratch[TILE + i] + o1), first + 1)
                lead = _closer(lead, word(scratch[2 * TILE + i] + o2), first + 2)
                scratch[4 * TILE + i], chosen[i] = _closer(lead, word(scratch[3 * TILE + i] + o3), first + 3)


@kernel
def count_words(
    chosen: np.ndarray, patches: np.ndarray, bin_values: np.ndarray, histogram: np.ndarray
) -> None:
    """How many of `patches` chose each word, looked up in `bin_values`."""
    histogram[:] = 0
    for patch in patches:
        histogram[np.uint32(chosen[patch])] += 1
    for i in range(len(histogram)):
        histogram[i] = bin_values[np.uint32(histogram[i])]
