"""The first stage: where a frame's samples clip and how noisy they are, from some of its rows.

All is in the frame's own codes, under every precision table. `samples[picked[i]]` are the rows, an even and
an odd one in turn. A colour repeats along a row every `period` samples: 2 in a mosaic and 3 in RGB. A *site*
is one place in that pattern, in the even or in the odd rows. `masks[k]` is all ones at place k, else zero.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from isp.context import Mode
from isp.errors import IspError
from isp.fixed.arithmetic import (
    Number,
    flatten,
)
from isp.fixed.arrays import (
    Int32_1D,
    Int32_2D,
    UInt8_2D,
    UInt16_2D,
)
from isp.fixed.formats import INTEGER
from isp.fixed.kernels import PIXELS, Call, entry, gated, kernel
from isp.fixed.memory import Record
from isp.frame import COMPRESSED_STEP, Frame
from isp.stage import Phase, Stage
from isp.stages.levels import is_justified_step
from isp.stages.unpack import packed_bits, unpack_row, unpacked_width
from isp.workspace import NOISE_FRACTION, FrameState

_ROWS = 64  # that are read; a clipped area is seen when it is as tall as the frame over this
_PAIRS = 16  # of neighbouring rows, which show the Bayer phase
_DEMOSAIC_SAMPLES = 2.25  # the demosaic smooths about as much as averaging so many more samples
BLOCKS, BLOCK = 2, 60  # so many stretches of each row measure the noise, of so many samples
PEAK = 3  # the row of `tops` after those of the places
TEN_BITS = 1023
SWAPPED_BYTES, WRONG_PHASE, FEWER_BITS = 1, 2, 3  # doubts about the format
_RUN = 4  # so many samples of a site in a row are no hot pixels
_BEYOND = 5  # periods that are read past the end of a block
_ROWS_COUNTED = 8
_SMALLEST_PILE = 8  # samples
_STUCK_ROWS = 4
_UNUSED = 1 << 30


class Sampling(NamedTuple):
    """Which rows are measured, and what the frame's format states."""

    rows: Int32_1D  # those of the frame that are kept, rising
    picked: Int32_1D  # among the kept ones
    pairs: Int32_2D  # likewise: an even row and the one below it
    bits: int  # of packed samples; 0 for words
    period: int
    green_first: bool
    lowest_black: int
    black: int  # the highest
    white: int
    top_step: int  # between the format's top codes
    may_be_justified: bool


class Doubt(Record):
    """What the samples say against the stated format."""

    kind: int  # 0 for nothing
    white: int  # the level that they were judged by


class MeasureRaw(Stage):
    """Measures the raw statistics, unless the caller gave them. It has no output of its own."""

    name, phase = "raw_statistics", Phase.FRONT_END
    configured_by = ("size", "layout", "black", "white", "is_photograph")

    def configure(self, mode: Mode) -> list[Call]:
        (width, height), layout, memory = mode.size, mode.layout, self.memory.within(self.name)
        period, length = (2, width) if layout.order else (3, 3 * width)
        white, self.doubt = math.ceil(max(mode.white)), memory.record("doubt", Doubt)
        if mode.is_photograph:
            return gated([assume_statistics.on(white, self.state)], self.state, "measures_raw")

        count = min(height // 2 * 2, _ROWS)
        turns = np.arange(count)
        picked = (2 * turns + 1) * (height // 2) // (2 * count) * 2 + turns % 2
        evens = picked[:: _ROWS // _PAIRS] if layout.order and count == _ROWS else picked[:0]
        rows = np.union1d(picked, evens + 1)
        sampling = Sampling(
            rows.astype(np.int32),
            np.searchsorted(rows, picked).astype(np.int32),
            np.searchsorted(rows, np.stack([evens, evens + 1], axis=1)).astype(np.int32),
            packed_bits(layout),
            period,
            str(layout.order).startswith("G"),
            math.floor(min(mode.black)),
            math.ceil(max(mode.black)),
            white,
            COMPRESSED_STEP if mode.white[0] == 65536 - COMPRESSED_STEP else 1,
            bool(layout.order) and white == 65535,
        )
        masks = np.where(np.arange(length) % period == np.arange(3)[:, None], 0xFFFF, 0).astype(np.uint16)
        memory.table("masks", masks, INTEGER, "all ones at one place of the colours' pattern")
        samples = memory.buffer("samples", (len(rows), unpacked_width(mode) * length // width), np.uint16)
        tops = memory.buffer("tops", (PEAK + 1, count), np.uint16)
        roughness = memory.buffer("roughness", count * BLOCKS, np.int32)
        calls = [
            keep_rows.on(PIXELS, self.state, sampling, samples),
            measure_samples.on(samples, sampling, masks, tops, roughness, self.state, self.doubt),
        ]
        return gated(calls, self.state, "measures_raw")

    def review(self) -> Iterable[str]:
        """Warn where the samples put the format in doubt; raise if their bytes are swapped."""
        is_in_doubt = self.doubt.kind and self.state.measures_raw
        return [_explain(self.doubt.kind, self.work.frame, self.doubt.white)] if is_in_doubt else ()


def _explain(doubt: int, frame: Frame, white: int) -> str:
    layout = frame.stated_layout
    if doubt == SWAPPED_BYTES:
        raise IspError(
            f"{frame.name}: the samples are noise, but in the other byte order they are a picture. "
            f"Give --format {layout.byte_swapped.name}."
        )
    if doubt == FEWER_BITS:
        return (
            f"No sample is above {TEN_BITS}, though the white level is {white}, so they were "
            f"taken as 10 bits. If they are, give --white {TEN_BITS}; if not, give more light."
        )
    # Which of the other two sites is red, the samples cannot tell.
    orders = ("RGGB", "BGGR") if str(layout.order).startswith("G") else ("GRBG", "GBRG")
    first, second = (layout._replace(order=order).name for order in orders)
    return (
        f"The two greens of {layout.order} differ while its red and blue agree, so the Bayer order is wrong. "
        f"Give --format {first} or {second}, whichever makes a blue sky blue."
    )


@entry
def assume_statistics(white: int, state: FrameState) -> None:
    """A photograph's white is its last code, and its noise has been removed or shaped."""
    state.clip_level, state.raw_noise, state.brightest = white, 0, 65535


@entry
def keep_rows(pixels: UInt8_2D, state: FrameState, sampling: Sampling, samples: UInt16_2D) -> None:
    """Keep the samples of those rows that are to be measured."""
    for i in range(len(samples)):
        y = sampling.rows[i] - state.first_row
        if 0 <= y < len(pixels):
            unpack_row(pixels[y], sampling.bits, samples[i])


@kernel
def _row_tops(
    samples: np.ndarray, picked: np.ndarray, period: int, masks: np.ndarray, tops: np.ndarray
) -> None:
    """For each row, the highest code that four in a run reach at each place, then its largest sample."""
    first, second, third = masks[0], masks[1], masks[2]
    for i in range(len(picked)):
        a = samples[picked[i]]
        b, c, d = a[period:], a[2 * period :], a[3 * period :]
        top_0 = top_1 = top_2 = peak = np.uint16(0)
        for x in range(len(first) - (_RUN - 1) * period):
            least = min(min(a[x], b[x]), min(c[x], d[x]))
            top_0 = max(top_0, np.uint16(least & first[x]))
            top_1 = max(top_1, np.uint16(least & second[x]))
            top_2 = max(top_2, np.uint16(least & third[x]))
            peak = max(peak, a[x])
        tops[0, i], tops[1, i], tops[2, i], tops[PEAK, i] = top_0, top_1, top_2, peak


@kernel
def _largest(codes: np.ndarray, start: int, step: int) -> int:
    largest = np.uint16(0)
    for i in range(start, len(codes), step):
        largest = max(largest, codes[i])
    return int(np.int64(largest))


@kernel
def _count(row: np.ndarray, mask: np.ndarray, lowest: int, highest: int) -> int:
    """How many samples of one place lie from `lowest`, or from 1, to `highest`."""
    if highest < max(lowest, 1):
        return 0
    start, span, count = np.uint16(max(lowest, 1)), np.uint16(highest - max(lowest, 1)), np.int32(0)
    for x in range(len(mask)):
        count = np.int32(count + (np.uint16((row[x] & mask[x]) - start) <= span))
    return int(count)


@kernel
def _highest_below(row: np.ndarray, mask: np.ndarray, limit: int) -> int:
    """The highest sample of one place under `limit`, or 0. Less `limit`, those wrap to the top of 16 bits."""
    highest, bound = np.uint16(0), np.uint16(limit)
    for x in range(len(mask)):
        highest = max(highest, np.uint16((row[x] & mask[x]) - bound))
    return int(np.int64(np.uint16(highest + bound))) if limit else 0


@kernel
def _is_pile(
    samples: np.ndarray,
    picked: np.ndarray,
    parity: int,
    tops: np.ndarray,
    mask: np.ndarray,
    top: int,
    spread: int,
    white: int,
) -> bool:
    """Whether one site's samples end in a heap within `spread` of `top`.

    `tops` are those of the site's place, and its rows have `parity`. Noise thins an even surface out toward
    its top, so there the next lower code in use has more samples, and some lie just above. That code is
    searched for, since left-justified and compressed samples skip codes.
    """
    reach = top // 16 + 1 + spread
    heap = below = above = rows = 0
    for i in range(parity, len(picked), 2):
        if tops[i] >= top - spread and rows < _ROWS_COUNTED:
            row, rows = samples[picked[i]], rows + 1
            heap += _count(row, mask, top - spread, min(top + spread, white))
            above += _count(row, mask, top + spread + 1, min(top + reach, white - 1))
            lower = _highest_below(row, mask, max(top - spread, 0))
            if lower >= top - reach:
                below += _count(row, mask, lower - 2 * spread, lower)
    return heap >= _SMALLEST_PILE and heap > 2 * below and heap > 16 * above


@kernel
def _is_near_full_scale(code: int, black: int, white: int) -> bool:
    """In the top third of the stated range, or the last code of 8 or more bits."""
    return 3 * (code - black) >= 2 * (white - black) or (code >= 255 and code & (code + 1) == 0)


@kernel
def _clip_level(
    samples: np.ndarray,
    picked: np.ndarray,
    period: int,
    masks: np.ndarray,
    tops: np.ndarray,
    levels: tuple[int, int, int, int],
    is_tinted: bool,
) -> int:
    """The lowest code at which samples are clipped; the stated white where they show no other.

    `levels` are the black, the stated white, the noise in UQ16.4, and the step between codes. Three
    things show a clip level, in this order: samples piled at one code; all sites piled around one code, as
    when noise follows the saturation; and lone samples stuck at one code, far above all else.
    """
    black, white, noise, step = levels
    highest = lowest_pile = piles = blurred_piles = 0
    lowest = white
    # A raw mosaic is tinted, so where its colours meet they have clipped. In other frames they may be grey.
    blur = min(3 * noise >> NOISE_FRACTION, (white - black) // 64) if is_tinted else 0
    for site in range(2 * period):
        parity, mask = site // period, masks[site % period]
        of_site = tops[site % period]
        top = min(_largest(of_site, parity, 2), white)
        highest, lowest = max(highest, top), min(lowest, top)
        if top <= black or top == white:
            continue
        if _is_pile(samples, picked, parity, of_site, mask, top, 0, white):
            lowest_pile, piles = min(lowest_pile, top) if piles else top, piles + 1
        blurred_piles += _is_pile(
            samples, picked, parity, of_site, mask, top, max((top - black) >> 9, blur), white
        )

    # Noise of half a step or more would have spread an even surface over several codes.
    if piles and 2 * noise >= step << NOISE_FRACTION:
        stands_out = (lowest_pile - black) << NOISE_FRACTION > 6 * noise
        if 8 * (highest - lowest_pile) <= highest - black and stands_out:
            return lowest_pile
    # Without such noise every even surface is a pile. Its colours lie apart, and clipped ones do not.
    elif (
        piles >= (2 if step == 1 else 3)
        and lowest_pile == highest
        and _is_near_full_scale(highest, black, white)
    ):
        return white if _is_even(samples, picked, masks.shape[1], highest, black) else highest

    spread = max((highest - black) >> 9, blur)
    if (
        blurred_piles == 2 * period
        and 2 * (highest - lowest) <= spread
        and _is_near_full_scale(lowest, black, white)
    ):
        level = max(lowest - 3 * spread // 2, black + 1)
        return white if _is_even(samples, picked, masks.shape[1], level, black) else level

    peak, stuck_rows = _largest(tops[PEAK], 0, 1), 0
    for reached in tops[PEAK]:
        stuck_rows += reached == peak
    is_stuck = stuck_rows >= _STUCK_ROWS and 16 * (peak - highest) > max(peak - black, 4 * noise)
    return peak if is_stuck and black < peak < white and _is_near_full_scale(peak, black, white) else white


@kernel
def _swapped(sample: int) -> int:
    return (sample >> 8) | (sample & 255) << 8


@kernel
def _bend(before: int, sample: int, after: int, swap: bool) -> Number:
    """The size of the second difference; with `swap`, in the other byte order."""
    if swap:
        return abs(np.int32(2 * _swapped(sample) - _swapped(before) - _swapped(after)))
    return abs(np.int32(2 * sample - before - after))


@kernel
def _lower_quartile(values: np.ndarray) -> int:
    """Of those in use, which are below 2**24; 0 if there are none. Found a bit at a time."""
    used = np.int32(0)
    for i in range(len(values)):
        used = np.int32(used + (values[i] < _UNUSED))
    found: Number = 0
    for bit in range(23, -1, -1):
        trial, below = np.int32(found | 1 << bit), np.int32(0)
        for i in range(len(values)):
            below = np.int32(below + (values[i] < trial))
        if 4 * below < used:
            found = trial
    return found


@kernel
def _block_start(row: int, block: int, length: int, period: int) -> int:
    """Blocks are staggered from row to row, so that they see every column. Each starts at place 0."""
    places = (length - BLOCK) // period - _BEYOND
    return (16 * block + 7 * row % 16) * places // (16 * BLOCKS) * period


@kernel
def _noise_level(
    samples: np.ndarray, picked: np.ndarray, period: int, length: int, swap: bool, roughness: np.ndarray
) -> int:
    """A sample's standard deviation in UQ16.4, rounded down; with `swap`, in the other byte order.

    A block's roughness sums the smaller of two second differences that lie side by side, which ignores ramps
    and single edges. The lower quartile of the blocks leaves texture out; there, Gaussian noise of σ gives
    σ a sample. Blocks that are blanked, or flat and as bright as any, may be clipped and do not count.
    """
    if length < BLOCK + _BEYOND * period:
        return 0
    brightest: Number = 0
    for i in range(len(picked)):
        for block in range(BLOCKS):
            a = samples[picked[i], _block_start(i, block, length, period) :]
            b, c, d, e, f = a[period:], a[2 * period :], a[3 * period :], a[4 * period :], a[5 * period :]
            total, peak = np.int32(0), np.uint16(0)
            for x in range(BLOCK):
                total = np.int32(total + min(_bend(a[x], b[x], c[x], swap), _bend(d[x], e[x], f[x], swap)))
                peak = max(peak, b[x])
            roughness[i * BLOCKS + block] = total if total else -np.int32(peak)
            brightest = max(brightest, np.int64(peak))
    for i in range(len(roughness)):
        if roughness[i] <= 0:
            roughness[i] = 0 if 0 < -4 * roughness[i] < 3 * brightest else _UNUSED
    return (_lower_quartile(roughness) << NOISE_FRACTION) // BLOCK


@kernel
def _compare_sites(
    samples: np.ndarray, pairs: np.ndarray, length: int, black: int, slack: int, green_first: bool
) -> tuple[bool, bool]:
    """Whether a mosaic's greens differ while its red and blue agree, and whether it is tinted at all.

    `pairs` has an even row and the one below it in each of its rows. Their blocks vote, so that an edge
    between two rows decides nothing. Sites that lie within `slack` codes of each other agree.
    """
    wrong = right = tint = signal = np.int64(0)
    for pair in range(len(pairs) if length >= BLOCK + 2 * _BEYOND else 0):
        for block in range(BLOCKS):
            start = _block_start(pair, block, length, 2)
            upper, lower = samples[pairs[pair, 0], start:], samples[pairs[pair, 1], start:]
            a = b = c = d = np.int64(0)
            for x in range(0, BLOCK, 2):
                a, b, c, d = a + upper[x], b + upper[x + 1], c + lower[x], d + lower[x + 1]
            greens, others = (abs(a - d), abs(b - c)) if green_first else (abs(b - c), abs(a - d))
            level = a + b + c + d - 2 * BLOCK * black
            least: Number = max(level // 128, slack * BLOCK // 2)
            wrong = wrong + (greens > max(2 * others, least))
            right = right + (others > max(2 * greens, least))
            tint, signal = tint + a + d - b - c, signal + level
    return bool(3 * wrong > len(pairs) * BLOCKS and wrong > 3 * right), bool(64 * abs(tint) > signal > 0)


@kernel
def _bits_in_use(samples: np.ndarray, picked: np.ndarray, length: int) -> int:
    """The bits that are 1 in some samples and 0 in others, of every fourth row. Saturated ones set none."""
    some, every = np.uint16(0), np.uint16(0xFFFF)
    for i in range(0, len(picked), 4):
        row = samples[picked[i]]
        for x in range(length):
            some = np.uint16(some | (row[x] if row[x] < 0xFFFF else np.uint16(0)))
            every = np.uint16(every & row[x])
    return int(np.int64(some & (every ^ 0xFFFF)))


@kernel
def _is_even(samples: np.ndarray, picked: np.ndarray, length: int, level: int, black: int) -> bool:
    """Whether the frame is one surface, within 1/16 of a `level` that is not a converter's last code."""
    for y in picked:
        for x in range(length):
            if abs(np.int64(samples[y, x]) - level) > (level - black) // 16:
                return False
    return level & (level + 1) != 0


@kernel
def _has_ten_bits(tops: np.ndarray, black: int, noise: int) -> bool:
    """Whether a lit picture, on a black level that suits 10 bits, stays within them.

    It may be a deep frame that is very dim, but the light is the same, and it could not be measured so.
    """
    is_lit = _largest(flatten(tops[:PEAK]), 0, 1) - black > max(32, 8 * noise >> NOISE_FRACTION)
    return noise > 0 and black <= 128 and is_lit and _largest(tops[PEAK], 0, 1) <= TEN_BITS


@kernel
def _justified_white(samples: np.ndarray, length: int) -> int:
    """Where 16-bit samples clip if they are left-justified from 14, 12, 10 or 8 bits; otherwise 0."""
    used = np.uint16(0)
    for y in range(len(samples)):
        row = samples[y]
        for x in range(length):
            used = np.uint16(used | row[x])
    step: Number = np.int64(used) & -np.int64(used)
    return 65536 - step if is_justified_step(step) else 0


@entry
def measure_samples(
    samples: UInt16_2D,
    sampling: Sampling,
    masks: UInt16_2D,
    tops: UInt16_2D,
    roughness: Int32_1D,
    state: FrameState,
    doubt: Doubt,
) -> None:
    """Set the clip level, the noise in UQ16.4, the brightest surface's code, and any doubt."""
    picked, period, black, white = sampling.picked, sampling.period, sampling.black, sampling.white
    length, is_mosaic = masks.shape[1], period == 2
    justified = _justified_white(samples, length) if sampling.may_be_justified else 0
    if justified > black:
        white = justified
    _row_tops(samples, picked, period, masks, tops)
    noise = _noise_level(samples, picked, period, length, False, roughness)
    in_use = _bits_in_use(samples, picked, length)
    state.clip_level, state.raw_noise, doubt.white = white, noise, white
    state.brightest = _largest(flatten(tops[:PEAK]), 0, 1)
    if is_mosaic and white > 32767:
        # Swapped, a shallow sample's high byte is a low byte with bits to spare. Left-justified bytes have no
        # low byte either, but then the black level has none.
        is_shallow = in_use & 0xFFC0 == 0xFF00 and (in_use & 63 > 0 or black & 255 > 0)
        # And a deep sample's noise is 256 times too large. Compressed samples have no low bits to judge by.
        is_rough = noise >= 64 << NOISE_FRACTION and in_use & 15 > 0 and sampling.top_step == 1
        if is_shallow or (
            is_rough and 8 * _noise_level(samples, picked, period, length, True, roughness) < noise
        ):
            doubt.kind = SWAPPED_BYTES
            return

    slack = black - sampling.lowest_black + (noise >> NOISE_FRACTION + 1)
    is_out_of_phase, is_tinted = _compare_sites(
        samples, sampling.pairs, length, black, slack, sampling.green_first
    )
    step = max(in_use & -in_use, sampling.top_step)
    level = _clip_level(samples, picked, period, masks, tops, (black, white, noise, step), is_tinted)
    if is_mosaic and level >= 16 * TEN_BITS and _has_ten_bits(tops, black, noise):
        state.clip_level, doubt.kind = TEN_BITS, FEWER_BITS
    else:
        state.clip_level, doubt.kind = level, WRONG_PHASE * is_out_of_phase
