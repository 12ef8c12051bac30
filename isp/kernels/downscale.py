"""The area downscale, a range of rows at a time. Rows lie as in `offset`."""

import numpy as np

from isp.fixed.arithmetic import drop, like, long, narrow, word
from isp.fixed.jit import kernel
from isp.precision import Rule


@kernel
def downscale_rows(
    rgb: np.ndarray,
    clipped: np.ndarray,
    start: int,
    stop: int,
    areas: tuple[np.ndarray, ...],
    guard: int,
    scales: np.ndarray,
    offsets: np.ndarray,
    rule: Rule,
    scratch: tuple[np.ndarray, ...],
    view: np.ndarray,
    valid: np.ndarray,
) -> int:
    """Area-average into output rows `start` to `stop`. `areas` is the rows' `AreaWeights`, then the columns'.

    Column sums are unsigned 32-bit and totals 64-bit, both exact. A total is cut to 31 bits by
    `guard`, multiplied by its channel's 31-bit scale, freed of the pedestal by its offset, and rounded
    once, by `rule`.
    """
    row_spans, row_weights, column_spans, column_weights = areas
    sums, marks, totals = scratch
    red, green, blue = sums[0], sums[1], sums[2]
    saturations = 0
    for out_y in range(start, stop):
        red[:], green[:], blue[:], marks[:] = 0, 0, 0, 0
        for y in range(row_spans[out_y, 0], row_spans[out_y, 1]):
            weight = like(rgb, row_weights[out_y, y - row_spans[out_y, 0]])
            for c in range(3):
                total, row = sums[c], rgb[y % len(rgb), c]
                for x in range(len(total)):
                    total[x] += word(weight * row[x])
            flags = clipped[y % len(clipped)]
            for x in range(len(marks)):
                marks[x] |= flags[x]
        for out_x in range(valid.shape[1]):
            r = g = b = long(like(sums, 0))
            marked = 0
            first, weights = np.uint64(column_spans[out_x, 0]), column_weights[out_x]
            for tap in range(np.uint64(column_spans[out_x, 1] - column_spans[out_x, 0])):
                at, share = first + tap, like(r, weights[tap])
                r, g, b = r + share * long(red[at]), g + share * long(green[at]), b + share * long(blue[at])
                marked |= marks[at]
            valid[out_y, out_x] = marked == 0
            totals[0, out_x], totals[1, out_x], totals[2, out_x] = r, g, b
        for c in range(3):
            out, total, scale, offset = view[c, out_y], totals[c], scales[c], offsets[c]
            for out_x in range(len(out)):
                out[out_x], overflowed = narrow(drop(total[out_x], guard) * scale - offset, rule)
                saturations += overflowed
    return saturations
