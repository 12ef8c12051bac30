"""The black level's removal, a range of rows at a time.

Row y of a buffer lives at `y % len(buffer)`, so the same kernels fill whole images or small rings.
"""

import numpy as np

from isp.fixed.arithmetic import Number, like, narrow, word
from isp.fixed.jit import kernel
from isp.precision import Rule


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
    width = pixels.shape[1] - 2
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
