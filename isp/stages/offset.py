"""The offset stage: the black level is taken off, clipped samples are flagged, and hot pixels are mended.

Row y of a buffer lives at `y % len(buffer)`, so the same kernels fill whole images or small rings.

A highlight is blurred by the lens over many samples, and a stuck sample is not. So a sample that is *high*,
near the clip level or far above every surface, is *hot* when hardly any of those around it is high too.
"""

from typing import Any

import numpy as np

from isp.context import FrameContext, Mode
from isp.fixed.arithmetic import Number, as32, like, narrow
from isp.fixed.formats import Format, FormatTable, Rule, Signal
from isp.fixed.jit import kernel
from isp.fixed.memory import read_only, round_up
from isp.stage import Image, Output, Phase, Stage
from isp.stages.unpack import is_in_bytes, samples_of, unpack_rows, unpacked_width

REACH = 2  # rows above and below that are read
_NO_BYTES = read_only(np.empty((0, 0), np.uint8))


def _raw_codes(context: FrameContext, precision: FormatTable) -> tuple[np.ndarray, float, float]:
    return samples_of(context.frame), 0, max(context.levels.white)


def _offset_codes(context: FrameContext, precision: FormatTable) -> tuple[np.ndarray, float, np.ndarray]:
    is_mosaic = bool(context.mode.layout.order)
    codes = context.mosaic[:, 1:-1] if is_mosaic else context.rgb.transpose(0, 2, 1)
    return codes, *context.levels.ends("pixel", is_mosaic)


def flag_as_clipped(context: FrameContext, mask: np.ndarray) -> None:
    context.clipped |= mask


RAW, MOSAIC = Image("bayer", _raw_codes), Image("bayer", _offset_codes, flag_as_clipped)


class Offset(Stage):
    """Gives the mosaic on a pedestal, or for a frame that is RGB already, its planes."""

    name, phase, output_form = "offset", Phase.FRONT_END, "pixel"
    signals = {
        "pixel": Signal(
            False,
            16,
            Format(16, 16),
            "a sample less its black level, left-justified, on a pedestal",
            fused=True,
        )
    }
    reads, writes = RAW, MOSAIC
    configured_by = ("size", "layout")

    def configure(self, mode: Mode, rows: int | None = None) -> None:
        """With `rows`, the buffers are rings of so many."""
        (width, height), memory, layout = mode.size, self.memory, mode.layout
        rows = rows or height
        self.is_mosaic, self.is_in_bytes = bool(layout.order), is_in_bytes(layout)
        self.out = memory.buffer(
            self.name, (rows, width + 2) if layout.order else (rows, 3, width), np.int32, "pixel"
        )
        self.clipped = memory.buffer("clipped", (rows, width), np.uint8)
        ring = rows + 2 * REACH if self.is_in_bytes else 0
        self.unpacked = memory.buffer("unpacked", (ring, unpacked_width(mode)), np.uint16)
        self.suspects = memory.buffer("suspects", round_up(width, 8), np.uint8)

    def arguments(self, context: FrameContext) -> tuple[Any, ...]:
        """Return all that the kernel takes after the first and the last row."""
        pixels, mode, levels = read_only(context.frame.pixels), context.mode, context.levels.for_offset
        if not self.is_mosaic:
            return pixels.reshape(len(pixels), -1), levels, self.out, self.clipped
        packed, samples = (pixels, read_only(self.unpacked)) if self.is_in_bytes else (_NO_BYTES, pixels)
        source = packed, mode.layout.bits, self.unpacked, samples
        return source, mode.size, levels, self.suspects, self.out, self.clipped

    def run(self, context: FrameContext) -> Output:
        offset = offset_mosaic if self.is_mosaic else offset_rgb
        saturations, peak = offset(0, len(self.out), *self.arguments(context))
        context.frame.check_peak(peak)
        context.clipped = self.clipped
        if self.is_mosaic:
            context.mosaic = self.out
            return self.out[:, 1:-1], saturations
        context.rgb = self.out
        return self.out.transpose(1, 0, 2), saturations


@kernel
def offset_mosaic(
    start: int,
    stop: int,
    source: tuple[np.ndarray, int, np.ndarray, np.ndarray],
    size: tuple[int, int],
    levels: tuple[Any, ...],
    suspects: np.ndarray,
    pixels: np.ndarray,
    clipped: np.ndarray,
) -> tuple[int, int]:
    """Unpack, offset and mend some rows of a mosaic; return the saturations and the largest sample.

    `source` holds the rows of bytes, if there are any, their bits, a ring to unpack them into, and the
    samples: that ring or the frame. `levels` are `InputLevels.for_offset`.
    """
    (packed, bits, ring, samples), (white, high, justify, black, rule) = source, levels
    if len(packed):
        unpack_rows(packed, start + REACH if start else 0, min(stop + REACH, size[1]), bits, ring)
    saturations, peak = _offset_rows(samples, start, stop, white, justify, black, rule, pixels, clipped)
    if high[0, 0] and peak >= min(high[0, 0], high[0, 1], high[1, 0], high[1, 1]):
        _mend_rows(samples, start, stop, size, high, suspects, pixels, clipped)
    return saturations, peak


@kernel
def offset_rgb(
    start: int, stop: int, samples: np.ndarray, levels: tuple[Any, ...], rgb: np.ndarray, clipped: np.ndarray
) -> tuple[int, int]:
    """As `offset_mosaic`, from rows of interleaved RGB into planes."""
    white, high, justify, black, rule = levels
    saturations, peak = _offset_rgb_rows(samples, start, stop, white, justify, black, rule, rgb, clipped)
    if high[0, 0, 0] and peak >= min(high[0, 0, 0], high[1, 0, 0], high[2, 0, 0]):
        _mend_rgb_rows(samples, start, stop, (rgb.shape[2], len(samples)), white, high, rgb, clipped)
    return saturations, peak


@kernel
def _offset(sample: Number, white: Number, justify: Number, black: Number, rule: Rule) -> Number:
    """UQ16.0 held at `white`, left-justified to UQ0.16, less `black` (UQ0.16), narrowed to `pixel`."""
    return narrow(as32(like(black, min(sample, white)) * justify - black), rule)


@kernel
def _offset_rows(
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

    `white` and `black` are (2, width), for even and odd rows. `pixels` has a spare column on either side.
    """
    width = pixels.shape[1] - 2
    saturations, peak = np.int32(0), np.uint16(0)
    for y in range(start, stop):
        row, padded, flags = samples[y % len(samples)], pixels[y % len(pixels)], clipped[y % len(clipped)]
        out, whites, blacks = padded[1:], white[y & 1], black[y & 1]
        for x in range(width):
            peak = max(peak, row[x])
            flags[x] = row[x] >= whites[x]
            out[x], overflowed = _offset(row[x], whites[x], as32(justify), blacks[x], rule)
            saturations = np.int32(saturations + overflowed)
    return int(saturations), int(peak)


@kernel
def _offset_rgb_rows(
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
    """As `_offset_rows` for rows of interleaved RGB, into planes. Blanked pixels count as clipped."""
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
                out[x], overflowed = _offset(channel[3 * x], top, as32(justify), bottom, rule)
                saturations = np.int32(saturations + overflowed)
    return int(saturations), int(peak)


@kernel
def _beside(x: int, distance: int, width: int) -> tuple[int, int]:
    """The columns on either side of x. One beyond the frame is replaced by the other."""
    return (
        x - distance if x >= distance else x + distance,
        x + distance if x + distance < width else x - distance,
    )


@kernel
def _is_hot(samples: np.ndarray, y: int, x: int, size: tuple[int, int], step: int, high: np.ndarray) -> bool:
    """Whether at most one of the samples 2 and 4 columns away is high, and at most two others in the 5×5.

    Column x is `samples[:, step * x]`. `high` starts with the levels of the top-left 2×2.
    """
    width, height = size
    row, level = samples[y % len(samples)], high[y & 1, x & 1]
    (left, right), (far_left, far_right) = _beside(x, 2, width), _beside(x, 4, width)
    in_row = 0
    for column in left, right, far_left, far_right:
        in_row += row[step * column] >= level
    if in_row > 1:
        return False
    around = 0
    for j in range(max(y - REACH, 0), min(y + REACH + 1, height)):
        row = samples[j % len(samples)]
        for i in range(max(x - REACH, 0), min(x + REACH + 1, width)):
            around += row[step * i] >= high[j & 1, i & 1]
    return around <= 3


@kernel
def _mend(
    pixels: np.ndarray,
    is_clipped: bool,
    samples: np.ndarray,
    y: int,
    x: int,
    size: tuple[int, int],
    step: int,
    high: np.ndarray,
) -> bool:
    """Replace a high sample in its row of `pixels` if it is hot; return whether it was.

    It takes the darker of the two neighbours of its colour, since the other may be hot too. Unless it is
    clipped it must be over twice as bright as that, which noise on a bright surface never is.
    """
    left, right = _beside(x, 2, size[0])
    darker = min(pixels[left], pixels[right])
    if (is_clipped or 2 * darker < pixels[x]) and _is_hot(samples, y, x, size, step, high):
        pixels[x] = darker
        return True
    return False


@kernel
def _mend_rows(
    samples: np.ndarray,
    start: int,
    stop: int,
    size: tuple[int, int],
    high: np.ndarray,
    suspects: np.ndarray,
    pixels: np.ndarray,
    clipped: np.ndarray,
) -> None:
    """Replace a mosaic's hot samples in the `pixels` of `_offset_rows`, and clear their flags. Exact.

    `high` is (2, width) like that function's `white`. `suspects` holds a row, up to a multiple of 8: one
    flat loop marks the few samples that need a closer look, and they are then searched 8 at a time.
    """
    width, groups = size[0], suspects.view(np.uint64)
    for y in range(start, stop):
        row, levels, padded = samples[y % len(samples)], high[y & 1], pixels[y % len(pixels)]
        middle, right, inner, flags = row[2:], row[4:], suspects[2:], clipped[y % len(clipped)]
        for x in range(width - 4):
            inner[x] = (middle[x] >= levels[x]) & (min(row[x], right[x]) < levels[x])
        for x in 0, 1, width - 2, width - 1:
            suspects[x] = row[x] >= levels[x]
        for group in range(len(groups)):
            for x in range(8 * group, 8 * group + 8 if groups[group] else 0):
                if suspects[x] and _mend(padded[1:], flags[x] != 0, samples, y, x, size, 1, high):
                    flags[x] = 0


@kernel
def _mend_rgb_rows(
    samples: np.ndarray,
    start: int,
    stop: int,
    size: tuple[int, int],
    white: np.ndarray,
    high: np.ndarray,
    rgb: np.ndarray,
    clipped: np.ndarray,
) -> None:
    """As `_mend_rows` after `_offset_rgb_rows`, for each channel on its own. `high` is (3, 2, 2)."""
    for y in range(start, stop):
        row, flags = samples[y], clipped[y % len(clipped)]
        for x in range(size[0]):
            if (
                (row[3 * x] >= high[0, 0, 0])
                | (row[3 * x + 1] >= high[1, 0, 0])
                | (row[3 * x + 2] >= high[2, 0, 0])
            ):
                flags[x] = 0
                for c in range(3):
                    sample, pixels = row[3 * x + c], rgb[y % len(rgb), c]
                    is_clipped = sample >= white[c]
                    if sample < high[c, 0, 0] or not _mend(
                        pixels, is_clipped, samples[:, c:], y, x, size, 3, high[c]
                    ):
                        flags[x] |= is_clipped
