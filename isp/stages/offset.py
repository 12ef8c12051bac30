"""The offset stage: the black level is taken off, and clipped samples are flagged.

Row y of a buffer lives at `y % len(buffer)`, so the same kernels fill whole images or small rings.
"""

from typing import Any

import numpy as np

from isp.context import BORDER, FrameContext, Mode
from isp.fixed.arithmetic import Number, as32, like, narrow
from isp.fixed.formats import Format, FormatTable, Rule, Signal
from isp.fixed.jit import kernel
from isp.fixed.memory import read_only
from isp.stage import Image, Output, Phase, Stage
from isp.stages.unpack import is_in_bytes, samples_of, unpack_rows, unpacked_width

_NO_BYTES = read_only(np.empty((0, 0), np.uint8))


def _raw_codes(context: FrameContext, precision: FormatTable) -> tuple[np.ndarray, float, float]:
    return samples_of(context.frame), 0, max(context.levels.white)


def _offset_codes(context: FrameContext, precision: FormatTable) -> tuple[np.ndarray, float, np.ndarray]:
    is_mosaic = bool(context.mode.layout.order)
    codes = context.mosaic[:, BORDER:-BORDER] if is_mosaic else context.rgb.transpose(0, 2, 1)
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
            self.name, (rows, width + 2 * BORDER) if layout.order else (rows, 3, width), np.int32, "pixel"
        )
        self.clipped = memory.buffer("clipped", (rows, width), np.uint8)
        self.unpacked = memory.buffer("unpacked", (int(self.is_in_bytes), unpacked_width(mode)), np.uint16)

    def arguments(self, context: FrameContext) -> tuple[Any, ...]:
        """Return all that the kernel takes after the first and the last row."""
        pixels, mode, levels = read_only(context.frame.pixels), context.mode, context.levels.for_offset
        if not self.is_mosaic:
            return pixels.reshape(len(pixels), -1), levels, self.out, self.clipped
        packed, samples = (pixels, read_only(self.unpacked)) if self.is_in_bytes else (_NO_BYTES, pixels)
        source = packed, mode.layout.bits, self.unpacked, samples
        return source, levels, self.out, self.clipped

    def run(self, context: FrameContext) -> Output:
        offset = offset_mosaic if self.is_mosaic else offset_rgb
        saturations, peak = offset(0, len(self.out), *self.arguments(context))
        context.frame.check_peak(peak)
        context.clipped = self.clipped
        if self.is_mosaic:
            context.mosaic = self.out
            return self.out[:, BORDER:-BORDER], saturations
        context.rgb = self.out
        return self.out.transpose(1, 0, 2), saturations


@kernel
def offset_mosaic(
    start: int,
    stop: int,
    source: tuple[np.ndarray, int, np.ndarray, np.ndarray],
    levels: tuple[Any, ...],
    pixels: np.ndarray,
    clipped: np.ndarray,
) -> tuple[int, int]:
    """Unpack and offset some rows of a mosaic; return the saturations and the largest sample.

    `source` holds the rows of bytes, if there are any, their bits, a ring to unpack them into, and the
    samples: that ring or the frame. `levels` are `InputLevels.for_offset`, whose `white` and `black` are
    (2, width), for even and odd rows. `pixels` has `BORDER` spare columns on either side.
    """
    (packed, bits, ring, samples), (white, justify, black, rule) = source, levels
    saturations, peak = np.int32(0), np.uint16(0)
    for y in range(start, stop):
        if len(packed):
            unpack_rows(packed, y, y + 1, bits, ring)
        row, padded, flags = samples[y % len(samples)], pixels[y % len(pixels)], clipped[y % len(clipped)]
        out, whites, blacks = padded[BORDER:], white[y & 1], black[y & 1]
        for x in range(len(flags)):
            peak = max(peak, row[x])
            flags[x] = row[x] >= whites[x]
            out[x], overflowed = _offset(row[x], whites[x], as32(justify), blacks[x], rule)
            saturations = np.int32(saturations + overflowed)
    return int(saturations), int(peak)


@kernel
def _offset(sample: Number, white: Number, justify: Number, black: Number, rule: Rule) -> Number:
    """UQ16.0 held at `white`, left-justified to UQ0.16, less `black` (UQ0.16), narrowed to `pixel`."""
    return narrow(as32(like(black, min(sample, white)) * justify - black), rule)


@kernel
def offset_rgb(
    start: int, stop: int, samples: np.ndarray, levels: tuple[Any, ...], rgb: np.ndarray, clipped: np.ndarray
) -> tuple[int, int]:
    """As `offset_mosaic`, from rows of interleaved RGB into planes. Blanked pixels count as clipped."""
    white, justify, black, rule = levels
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
