"""The offset stage: the black level is taken off, and clipped samples are flagged.

Row y of a buffer lives at `y % len(buffer)`, so the same kernels fill whole images or small rings.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from isp.context import BORDER, Mode
from isp.fixed.arithmetic import (
    Number,
    as32,
    like,
    narrow,
)
from isp.fixed.arrays import (
    Int32_2D,
    Int32_3D,
    UInt8_2D,
    UInt16_1D,
    UInt16_2D,
)
from isp.fixed.formats import Format, Rule, Signal
from isp.fixed.kernels import PIXELS, Call, entry, kernel
from isp.stage import Image, Phase, Stage
from isp.stages.levels import Levels, ends_of
from isp.stages.unpack import packed_bits, samples_of, unpack_row, unpacked_width
from isp.workspace import FrameState, Workspace


def _raw_codes(work: Workspace) -> tuple[np.ndarray, float, float]:
    return samples_of(work.frame), 0, int(work.levels.white.max())


def _offset_codes(work: Workspace) -> tuple[np.ndarray, float, np.ndarray]:
    codes = work.mosaic[:, BORDER:-BORDER] if work.mode.layout.order else work.rgb.transpose(0, 2, 1)
    return codes, *ends_of(work, False)


def flag_as_clipped(work: Workspace, mask: np.ndarray) -> None:
    work.clipped |= mask


RAW, MOSAIC = Image("bayer", _raw_codes), Image("bayer", _offset_codes, flag_as_clipped)


class Offsetting(NamedTuple):
    """What the offset works with."""

    bits: int  # as `unpack_row` takes them
    samples: UInt16_1D  # a row
    levels: Levels
    whites: UInt16_2D  # those levels at each column, by the row's parity or by channel
    blacks: Int32_2D
    rule: Rule
    clipped: UInt8_2D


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

    def configure(self, mode: Mode) -> list[Call]:
        offsetting, work = self.prepare(mode, mode.size[1]), self.work
        if mode.layout.order:
            self.output = work.mosaic[:, BORDER:-BORDER]
            return [offset_mosaic.on(PIXELS, self.state, offsetting, work.mosaic)]
        self.output = work.rgb.transpose(1, 0, 2)
        return [offset_rgb.on(PIXELS, self.state, offsetting, work.rgb)]

    def prepare(self, mode: Mode, rows: int) -> Offsetting:
        """Make the workspace's images, of so many rows."""
        width, memory, work, kinds = mode.size[0], self.memory, self.work, 2 if mode.layout.order else 3
        if mode.layout.order:
            work.mosaic = memory.buffer(self.name, (rows, width + 2 * BORDER), np.int32, "pixel")
        else:
            work.rgb = memory.buffer(self.name, (rows, 3, width), np.int32, "pixel")
        work.clipped = memory.buffer("clipped", (rows, width), np.uint8)
        return Offsetting(
            packed_bits(mode.layout),
            memory.buffer("unpacked", unpacked_width(mode), np.uint16),
            work.levels,
            memory.buffer("offset_whites", (kinds, width), np.uint16),
            memory.buffer("offset_blacks", (kinds, width), np.int32, "UQ0.16"),
            self.precision.rule("pixel", 16),
            work.clipped,
        )

    def review(self) -> Iterable[str]:
        self.work.frame.check_peak(self.state.peak)
        return ()


@entry
def offset_mosaic(pixels: UInt8_2D, state: FrameState, offsetting: Offsetting, mosaic: Int32_2D) -> int:
    """Offset the rows that are fed; return the saturations."""
    saturations = 0
    for i in range(len(pixels)):
        saturations += offset_mosaic_row(pixels[i], state.first_row + i, state, offsetting, mosaic)
    return saturations


@entry
def offset_rgb(pixels: UInt8_2D, state: FrameState, offsetting: Offsetting, rgb: Int32_3D) -> int:
    """As `offset_mosaic`, from rows of interleaved RGB into planes."""
    saturations = 0
    for i in range(len(pixels)):
        saturations += offset_rgb_row(pixels[i], state.first_row + i, state, offsetting, rgb)
    return saturations


@kernel
def _begin(state: FrameState, offsetting: Offsetting) -> None:
    """Spread this frame's levels along the rows."""
    state.peak, kinds = 0, len(offsetting.whites)
    for kind in range(kinds):
        whites, blacks = offsetting.whites[kind], offsetting.blacks[kind]
        for x in range(len(whites)):
            place = 2 * kind + (x & 1) if kinds == 2 else kind
            whites[x], blacks[x] = offsetting.levels.white[place], offsetting.levels.black[place]


@kernel
def offset_mosaic_row(
    packed: np.ndarray, y: int, state: FrameState, offsetting: Offsetting, mosaic: np.ndarray
) -> int:
    """Unpack and offset row y, and note its largest sample; return the saturations.

    `mosaic` has `BORDER` spare columns on either side.
    """
    if y == 0:
        _begin(state, offsetting)
    row, rule, justify = (
        offsetting.samples,
        offsetting.rule,
        like(mosaic, 1 << offsetting.levels.scaling.justify),
    )
    unpack_row(packed, offsetting.bits, row)
    out, flags = mosaic[y % len(mosaic), BORDER:], offsetting.clipped[y % len(mosaic)]
    whites, blacks = offsetting.whites[y & 1], offsetting.blacks[y & 1]
    saturations = np.int32(0)
    peak: Number = np.uint16(0)
    for x in range(len(flags)):
        peak = max(peak, row[x])
        flags[x] = row[x] >= whites[x]
        out[x], overflowed = _offset(row[x], whites[x], justify, blacks[x], rule)
        saturations = np.int32(saturations + overflowed)
    state.peak = max(state.peak, peak)
    return int(saturations)


@kernel
def _offset(sample: Number, white: Number, justify: Number, black: Number, rule: Rule) -> Number:
    """UQ16.0 held at `white`, left-justified to UQ0.16, less `black` (UQ0.16), narrowed to `pixel`."""
    return narrow(as32(like(black, min(sample, white)) * justify - black), rule)


@kernel
def offset_rgb_row(
    packed: np.ndarray, y: int, state: FrameState, offsetting: Offsetting, rgb: np.ndarray
) -> int:
    """As `offset_mosaic_row`, into (rows, 3, width). Blanked pixels count as clipped."""
    if y == 0:
        _begin(state, offsetting)
    row, rule, justify = (
        packed.view(np.uint16),
        offsetting.rule,
        like(rgb, 1 << offsetting.levels.scaling.justify),
    )
    flags, whites = offsetting.clipped[y % len(rgb)], offsetting.whites
    white_r, white_g, white_b = whites[0, 0], whites[1, 0], whites[2, 0]
    saturations = np.int32(0)
    peak: Number = np.uint16(0)
    for x in range(len(flags)):
        r, g, b = row[3 * x], row[3 * x + 1], row[3 * x + 2]
        peak = max(peak, r, g, b)
        flags[x] = (r >= white_r) | (g >= white_g) | (b >= white_b) | ((r | g | b) == 0)
    for c in range(3):
        out, channel, top, bottom = rgb[y % len(rgb), c], row[c:], whites[c, 0], offsetting.blacks[c, 0]
        for x in range(len(flags)):
            out[x], overflowed = _offset(channel[3 * x], top, justify, bottom, rule)
            saturations = np.int32(saturations + overflowed)
    state.peak = max(state.peak, peak)
    return int(saturations)
