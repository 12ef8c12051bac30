"""Unpack, offset, demosaic and downscale, a range of rows at a time.

Row y of a buffer lives at `y % len(buffer)`, so the same kernels fill whole images or small rings.
"""

import numpy as np

from isp.kernels.arithmetic import Number, drop, like, long, narrow, word
from isp.kernels.jit import kernel
from isp.precision import Rule


@kernel
def unpack_rows(packed: np.ndarray, start: int, stop: int, bits: int, samples: np.ndarray) -> None:
    """Bytes (8 bits, or CSI-2 packed 10 or 12) to uint16 samples. `samples` holds whole groups."""
    for y in range(start, stop):
        row, out = packed[y], samples[y % len(samples)]
        if bits == 8:
            for x in range(min(len(row), len(out))):
                out[x] = row[x]
        elif bits == 10:
            for group in range(min(len(row) // 5, len(out) // 4)):
                for i in range(4):
                    out[4 * group + i] = (row[5 * group + i] << 2) | ((row[5 * group + 4] >> (2 * i)) & 3)
        else:
            for group in range(min(len(row) // 3, len(out) // 2)):
                for i in range(2):
                    out[2 * group + i] = (row[3 * group + i] << 4) | ((row[3 * group + 2] >> (4 * i)) & 15)


@kernel
def _offset(sample: Number, white: Number, justify: Number, black: Number, rule: Rule) -> Number:
    """UQ16.0 held at `white`, left-justified to UQ0.16, less `black` (UQ0.16), narrowed to `pixel`."""
    return narrow(word(like(black, min(sample, white)) * justify - black), rule)


@kernel
def offset_rows(
    samples: np.ndarray,
    start: int,
    stop: int,
    white: np.ndarray,
    justify: Number,
    black: np.ndarray,
    rule: Rule,
    pixels: np.ndarray,
    clipped: np.ndarray,
) -> tuple[int, int]:
    """Subtract the black level from a mosaic; return the saturations and the largest sample.

    `white` and `black` are (2, width), for even and odd rows. `pixels` has a mirrored column on
    either side for the demosaic.
    """
    width = clipped.shape[1]
    saturations, peak = np.int32(0), np.uint16(0)
    for y in range(start, stop):
        row, padded, flags = samples[y % len(samples)], pixels[y % len(pixels)], clipped[y % len(clipped)]
        out, whites, blacks = padded[1:], white[y & 1], black[y & 1]
        for x in range(width):
            peak = max(peak, row[x])
            flags[x] = row[x] >= whites[x]
            out[x], overflowed = _offset(row[x], whites[x], word(justify), blacks[x], rule)
            saturations = np.int32(saturations + overflowed)
        padded[0], padded[width + 1] = padded[2], padded[width - 1]
    return int(saturations), int(peak)


@kernel
def offset_rgb_rows(
    samples: np.ndarray,
    start: int,
    stop: int,
    white: np.ndarray,
    justify: Number,
    black: np.ndarray,
    rule: Rule,
    rgb: np.ndarray,
    clipped: np.ndarray,
) -> tuple[int, int]:
    """As `offset_rows` for rows of interleaved RGB, into planes. Blanked pixels count as clipped."""
    saturations, peak = np.int32(0), np.uint16(0)
    for y in range(start, stop):
        row, flags = samples[y], clipped[y % len(clipped)]
        for x in range(len(flags)):
            r, g, b = row[3 * x], row[3 * x + 1], row[3 * x + 2]
            peak = max(peak, r, g, b)
            flags[x] = (r >= white[0]) | (g >= white[1]) | (b >= white[2]) | ((r | g | b) == 0)
        for c in range(3):
            out, channel, top, bottom = rgb[y % len(rgb), c], row[c:], white[c], black[c]
            for x in range(len(flags)):
                out[x], overflowed = _offset(channel[3 * x], top, word(justify), bottom, rule)
                saturations = np.int32(saturations + overflowed)
    return int(saturations), int(peak)


@kernel
def demosaic_rows(
    pixels: np.ndarray, start: int, stop: int, height: int, red_site: int, rule: Rule, rgb: np.ndarray
) -> int:
    """Bilinear demosaic into (rows, 3, width). `red_site` is 2y + x of red in the top-left 2×2.

    Sums are in quarters, so they have two more fraction bits than `pixels`; `rule` narrows them.
    """
    saturations = np.int32(0)
    for y in range(start, stop):
        above = pixels[abs(y - 1) % len(pixels)]
        here = pixels[y % len(pixels)]
        below = pixels[(height - 1 - abs(height - 2 - y)) % len(pixels)]
        blue_row = (y ^ (red_site >> 1)) & 1
        planes = rgb[y % len(rgb)]
        own, green, other = planes[2 * blue_row], planes[1], planes[2 - 2 * blue_row]
        site = (red_site & 1) ^ blue_row
        for x in range(len(green)):
            centre = word(4 * here[x + 1])
            across, upright = word(here[x] + here[x + 2]), word(above[x + 1] + below[x + 1])
            corners = word(above[x] + above[x + 2] + below[x] + below[x + 2])
            on_site = np.int32(x & 1) == np.int32(site)
            own[x], first = narrow(centre if on_site else word(across + across), rule)
            green[x], second = narrow(word(across + upright) if on_site else centre, rule)
            other[x], third = narrow(corners if on_site else word(upright + upright), rule)
            saturations = np.int32(saturations + first + second + third)
    return int(saturations)


@kernel
def downscale_rows(
    rgb: np.ndarray,
    clipped: np.ndarray,
    start: int,
    stop: int,
    areas: tuple[np.ndarray, ...],
    guard: int,
    scales: np.ndarray,
    rule: Rule,
    scratch: tuple[np.ndarray, ...],
    view: np.ndarray,
    valid: np.ndarray,
) -> int:
    """Area-average into output rows `start` to `stop`. `areas` is the rows' `AreaWeights`, then the columns'.

    Column sums are unsigned 32-bit and totals 64-bit, both exact. A total is cut to 31 bits by
    `guard`, multiplied by its channel's 31-bit scale, and rounded once, by `rule`.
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
            out, total, scale = view[c, out_y], totals[c], scales[c]
            for out_x in range(len(out)):
                out[out_x], overflowed = narrow(drop(total[out_x], guard) * scale, rule)
                saturations += overflowed
    return saturations


@kernel
def demosaic_image(
    mosaic: np.ndarray, red_site: int, pixels: np.ndarray, rgb: np.ndarray, out: np.ndarray
) -> None:
    """uint16 to rows of interleaved uint16, rounded half up. `pixels` is a ring of three rows."""
    height, width = mosaic.shape
    for y in range(height + 1):
        if y < height:
            padded, row = pixels[y % 3], mosaic[y]
            for x in range(width):
                padded[x + 1] = row[x]
            padded[0], padded[width + 1] = row[1], row[width - 2]
        if y:
            demosaic_rows(pixels, y - 1, y, height, red_site, (0, 2, 2, 0, 65535, -1), rgb)
            red, green, blue, line = rgb[0, 0], rgb[0, 1], rgb[0, 2], out[y - 1]
            for x in range(width):
                line[3 * x], line[3 * x + 1], line[3 * x + 2] = red[x], green[x], blue[x]
