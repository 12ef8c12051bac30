"""White balance with gains that vary over the image."""

import numpy as np

from isp.fixed.arithmetic import Number, drop, like, long, narrow, over, word
from isp.fixed.jit import kernel
from isp.precision import Rule

WEIGHT_FRACTION = 7  # a 24-bit gain times a weight fits 32 bits


@kernel
def green_keeping_gains(lights: np.ndarray, rule: Rule, gains: np.ndarray) -> int:
    """Green over each channel of (regions, 3) settled lights, narrowed to `gain`; return the saturations."""
    saturations = 0
    for i in range(len(lights)):
        for c in range(3):
            gains[i, c], overflowed = narrow(over(lights[i, 1], lights[i, c]), rule)
            saturations += overflowed
    return saturations


@kernel
def _blend(first: Number, second: Number, weight: Number) -> Number:
    """`weight` (UQ0.7) of the way from one code of `gain` to another, rounded down."""
    return word(first + drop(word(word(second - first) * weight), WEIGHT_FRACTION))


@kernel
def spread_gains(
    gains: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
    lines: np.ndarray,
    out: np.ndarray,
) -> None:
    """Interpolate (grid rows, grid columns, 3) gains to (3, rows, columns): across into `lines`, then down.

    `rows` and `columns` hold the region whose centre precedes each pixel; the weights are the next one's.
    """
    last_row, last_column = gains.shape[0] - 1, gains.shape[1] - 1
    for c in range(3):
        for j in range(len(lines)):
            for x in range(len(columns)):
                left, right = gains[j, columns[x], c], gains[j, min(columns[x] + 1, last_column), c]
                lines[j, x] = _blend(left, right, column_weights[x])
        for y in range(len(rows)):
            above, below, weight = lines[rows[y]], lines[min(rows[y] + 1, last_row)], row_weights[y]
            row = out[c, y]
            for x in range(len(row)):
                row[x] = _blend(above[x], below[x], weight)


@kernel
def balance_pixels(
    view: np.ndarray, valid: np.ndarray, gains: np.ndarray, exposure: Number, rule: Rule, out: np.ndarray
) -> int:
    """max(pixel, 0) × its gain (31 bits) × `exposure` (30 bits), exact in 64 bits, narrowed to `balanced`.

    An invalid pixel is held at the level where it clipped, as in `colour.balance`.
    """
    red, green, blue, for_red, for_green, for_blue = view[0], view[1], view[2], gains[0], gains[1], gains[2]
    exposure, zero, saturations = word(exposure), like(view, 0), np.int32(0)
    for c in range(3):
        plane, factors, result = view[c], gains[c], out[c]
        for i in range(len(valid)):
            brightest = max(red[i], green[i], blue[i], zero)
            ceiling = word(brightest * min(for_red[i], for_green[i], for_blue[i]))
            gained = word(max(plane[i], zero) * factors[i])
            result[i], overflowed = narrow(
                long(gained if valid[i] else min(gained, ceiling)) * exposure, rule
            )
            saturations = np.int32(saturations + overflowed)
    return int(saturations)
