"""Descriptors of colour: the tone image, and the colour of small cells."""

import numpy as np

from isp.fixed.arithmetic import Number, narrow, quotient, root, word
from isp.fixed.jit import kernel
from isp.precision import Rule

CELL = 5  # pixels on a side; it divides 240 and 320


@kernel
def tone_plane(
    balanced: np.ndarray, mix: tuple[int, int, int], scale: Number, rule: Rule, out: np.ndarray
) -> int:
    """The square root of `mix` · pixel, with `mix` in quarters, narrowed to `tone`.

    `scale` brings the sum to 24 fraction bits, so the root, rounded down, has 12.
    """
    red, green, blue = balanced[0], balanced[1], balanced[2]
    from_r, from_g, from_b = word(mix[0] * scale), word(mix[1] * scale), word(mix[2] * scale)
    saturations = np.int32(0)
    for i in range(len(out)):
        out[i], overflowed = narrow(root(word(from_r * red[i] + from_g * green[i] + from_b * blue[i])), rule)
        saturations = np.int32(saturations + overflowed)
    return int(saturations)


@kernel
def cell_means(planes: np.ndarray, columns: int, sums: np.ndarray, out: np.ndarray) -> None:
    """Means of CELL × CELL squares of (3, pixels), rounded down. `sums` holds a row of cells' pixels."""
    for c in range(3):
        for first in range(0, planes.shape[1], CELL * columns):
            rows, means = planes[c, first:], out[c, first // CELL**2 :]
            r0, r1, r2, r3, r4 = (
                rows,
                rows[columns:],
                rows[2 * columns :],
                rows[3 * columns :],
                rows[4 * columns :],
            )
            for x in range(columns):
                sums[x] = word(r0[x] + r1[x] + r2[x] + r3[x] + r4[x])
            for x in range(columns // CELL):
                total = sums[5 * x] + sums[5 * x + 1] + sums[5 * x + 2] + sums[5 * x + 3] + sums[5 * x + 4]
                means[x] = quotient(word(total), CELL**2)


@kernel
def colour_cells(
    linear: np.ndarray,
    columns: int,
    scale: Number,
    one: Number,
    rule: Rule,
    tones: np.ndarray,
    out: np.ndarray,
) -> int:
    """Describe each cell by two chroma contrasts, its lightness, and its contrast across and down.

    All come from square roots with 12 fraction bits (`scale` as in `tone_plane`, `one` their 1).
    Quotients are rounded toward zero, and results are narrowed to `descriptor`.
    """
    count = linear.shape[1]
    one, haze = word(one), quotient(word(one * one), 256)  # keeps noise in the shadows from being colour
    red, green, blue, lightness = linear[0], linear[1], linear[2], tones[columns : columns + count]
    saturations = np.int32(0)
    for i in range(count):
        r, g = root(word(red[i] * scale + haze)), root(word(green[i] * scale + haze))
        b = root(word(blue[i] * scale + haze))
        total, middle = word(r + g + b), quotient(one, 2)
        lightness[i] = total
        out[0, i], first = narrow(word(middle + quotient(word(3 * (r - g) * middle), total)), rule)
        out[1, i], second = narrow(word(middle + quotient(word((2 * b - r - g) * middle), total)), rule)
        out[2, i], third = narrow(quotient(total, 10), rule)
        saturations = np.int32(saturations + first + second + third)
    for x in range(columns):
        tones[x], tones[columns + count + x] = lightness[x], lightness[count - columns + x]
    above, left, right, below = tones, tones[columns - 1 :], tones[columns + 1 :], tones[2 * columns :]
    across, down = out[3], out[4]
    for i in range(count):
        across[i] = narrow(_contrast(lightness[i], left[i], right[i], one), rule)[0]
    for i in range(count):
        down[i] = narrow(_contrast(lightness[i], above[i], below[i], one), rule)[0]
    for start in range(0, count, columns):  # at the ends of a row, a cell stands in for its neighbour
        for i, inner in (start, start + 1), (start + columns - 1, start + columns - 2):
            across[i] = narrow(_contrast(lightness[i], lightness[i], lightness[inner], one), rule)[0]
    return int(saturations)


@kernel
def _contrast(centre: Number, before: Number, after: Number, one: Number) -> Number:
    """The root of the summed differences relative to the sum, over 4: it never saturates."""
    difference = word(abs(centre - before) + abs(centre - after))
    sixteenfold = quotient(word(16 * difference * one), word(2 * centre + before + after))  # below 2**31
    return root(word(sixteenfold * quotient(one, 256)))


@kernel
def valid_cells(valid: np.ndarray, run: np.ndarray, out: np.ndarray) -> None:
    """Which CELL × CELL squares are wholly valid. `run` holds a row."""
    for y in range(len(out)):
        r0, r1, r2, r3, r4 = (
            valid[5 * y],
            valid[5 * y + 1],
            valid[5 * y + 2],
            valid[5 * y + 3],
            valid[5 * y + 4],
        )
        for x in range(len(run)):
            run[x] = r0[x] & r1[x] & r2[x] & r3[x] & r4[x]
        for x in range(out.shape[1]):
            out[y, x] = run[5 * x] & run[5 * x + 1] & run[5 * x + 2] & run[5 * x + 3] & run[5 * x + 4]
