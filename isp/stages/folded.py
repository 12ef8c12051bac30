"""A mosaic's viewfinder with no demosaiced row at all, and the same bits as the four stages give.

In quarters, bilinear red and blue are their samples filtered by [1 2 1] both ways, and green is its samples
filtered by [1 2 1] down plus [1 2 1] across. Nothing is rounded before the downscale, so those filters are
folded into the area weights. Columns are summed in Bayer *pairs*, the even and the odd ones apart.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from isp.context import Mode
from isp.fixed.arithmetic import (
    Number,
    as64,
    drop,
    flatten,
    multiply_add,
    narrow,
)
from isp.fixed.arrays import (
    Bool_1D,
    Bool_2D,
    Int16_1D,
    Int16_2D,
    Int16_3D,
    Int16_4D,
    Int32_1D,
    Int32_2D,
    Int64_1D,
    UInt8_1D,
    UInt8_2D,
    UInt16_1D,
    UInt16_3D,
    UInt32_3D,
    UInt32_4D,
)
from isp.fixed.formats import INTEGER, FormatTable, Rule
from isp.fixed.kernels import entry, kernel, twinned
from isp.fixed.memory import Memory, Record, padded, round_up
from isp.stages.defects import (
    REACH,
    STRETCH,
    DefectLimits,
    Mending,
    find_at_end,
    find_in_stretch,
    limits_of,
    mend_listed,
    mend_suspect,
    rows_around,
)
from isp.stages.geometry import AreaWeights, Geometry, geometry_of
from isp.stages.levels import Levels, guard_of, viewfinder_rule
from isp.stages.unpack import packed_bits, unpack_row, unpacked_width
from isp.workspace import FrameState

BIAS = 32768  # the ring holds codes of `pixel` less this, since SIMD multiplies signed numbers
LEAD = 16  # spare pairs before the first of the sums, and at least as many after the last
GROUP, WINDOW = 8, 4  # the columns' weights lie in blocks of so many outputs, with so many pairs for each
# The sums of a column: its red or blue, its green, and the green that it gives to the columns beside it.
CHROMA, GREEN, BESIDE = range(3)
_RING_ROW = 3  # in the table of taps, after the weights of those


class Progress(Record):
    """How far the front end has come in a frame, in rows, and its saturations so far."""

    mended: int
    given: int
    below_black: int
    overflowed: int
    saturated: int


class Columns(NamedTuple):
    """The weights across."""

    starts: Int32_2D  # by output: the place of its first pair in the sums of the even and of the odd columns
    blocks: Int32_1D  # by group of outputs: which block of weights it has
    weights: UInt32_4D  # block, window; even chroma, even green, odd chroma, odd green; output and pair
    guard: int
    even_channel: int  # that of the even columns' chroma


class Folding(NamedTuple):
    """The tables and scratch of one size and format of frame."""

    bits: int  # as `unpack_row` takes them
    red_site: int
    row_spans: Int32_2D
    column_spans: Int32_2D
    taps: Int16_4D  # output row, parity of the rows; weights for each sum, and the place in the ring; row
    tap_counts: Int16_2D  # even
    columns: Columns
    rule: Rule
    samples: UInt16_1D  # an unpacked row
    ring: Int16_2D
    # For each row of the ring and each stretch: no pixel lies below the first or above the second.
    extremes: Int16_3D
    limits: Int32_1D  # the defects', for the ring
    # Along a stretch of an even and of an odd row, since a choice by the column's parity would not vectorise.
    levels: UInt16_3D  # the samples' white, and their black as UQ0.16
    whites: Int16_2D  # in the ring's codes
    sums: UInt32_3D  # parity of the column, sum, pair
    marks: UInt8_1D  # of the clipped columns


def can_fold(mode: Mode, precision: FormatTable) -> bool:
    """Return whether this is a mosaic's viewfinder, under a table that rounds nothing on the way to it."""
    is_exact = all(
        precision.formats[name] == signal.default
        for name, signal in precision.signals.items()
        if signal.fused
    )
    return bool(mode.layout.order) and mode.is_viewfinder and is_exact and not precision.floating


def folding_for(mode: Mode, memory: Memory) -> Folding:
    geometry, precision, pairs = geometry_of(mode), memory.precision, round_up((mode.size[0] + 1) // 2, 32)
    ring, taps, tap_counts = _row_taps(geometry)
    starts, blocks, weights = _column_weights(geometry)

    def table(name: str, values: np.ndarray) -> np.ndarray:
        return memory.table(name, values, INTEGER, "of the folded front end")

    across = table("starts", starts), table("blocks", blocks), table("weights", weights)
    return Folding(
        packed_bits(mode.layout),
        geometry.red_site,
        table("row_spans", geometry.rows.spans),
        table("column_spans", geometry.columns.spans),
        table("taps", taps),
        table("tap_counts", tap_counts),
        Columns(*across, guard_of(mode, precision), 2 * (geometry.red_site & 1)),
        precision.rule("viewfinder", precision.fraction("viewfinder")),
        memory.buffer("samples", unpacked_width(mode), np.uint16),
        memory.buffer("ring", (ring, 2 * pairs + 2 * LEAD), np.int16, "pixel"),
        memory.buffer("extremes", (ring, -(-mode.size[0] // STRETCH), 2), np.int16, "pixel"),
        memory.buffer("limits", 6, np.int32, "pixel"),
        memory.buffer("levels", (2, 2, STRETCH), np.uint16),
        memory.buffer("whites", (2, STRETCH), np.int16, "pixel"),
        memory.buffer(
            "sums", (2, 3, pairs + 2 * LEAD + round_up(WINDOW * weights.shape[1], LEAD)), np.uint32
        ),
        memory.buffer("marks", 2 * pairs + 2 * LEAD, np.uint8),
    )


def _smoothed_and_plain(area: AreaWeights, inputs: int) -> tuple[np.ndarray, ...]:
    """Return each weight that counts: its output, its input, and its value with and without [1 2 1]."""
    plain = np.pad(area.weights, ((0, 0), (1, 1)))
    smoothed = 2 * plain + np.roll(plain, 1, axis=1) + np.roll(plain, -1, axis=1)
    positions = area.spans[:, :1] - 1 + np.arange(plain.shape[1])
    for outside, mirror in ((-1, 2), (inputs, -2)):
        output, tap = np.nonzero(positions == outside)
        smoothed[output, tap + mirror] += smoothed[output, tap]
        smoothed[output, tap] = 0
    counts = smoothed > 0
    return np.nonzero(counts)[0], positions[counts], smoothed[counts], plain[counts]


@lru_cache(8)
def _row_taps(geometry: Geometry) -> tuple[int, np.ndarray, np.ndarray]:
    """Return the rows of the ring, and the taps of `Folding` with their counts."""
    output, row, smoothed, plain = _smoothed_and_plain(geometry.rows, geometry.height)
    ring, spans = geometry.rows.weights.shape[1] + 2 + REACH, geometry.rows.spans
    tap = (row - np.maximum(spans[output, 0] - 1, 0)) // 2
    taps = np.zeros((len(spans), 2, _RING_ROW + 1, round_up(int(tap.max()) + 1, 2)), np.int16)
    taps[output, row % 2, :, tap] = np.stack([smoothed, smoothed + 2 * plain, plain, row % ring], axis=1)
    counts = np.zeros((len(spans), 2), np.int16)
    np.maximum.at(counts, (output, row % 2), tap // 2 * 2 + 2)
    return ring, taps, counts


@lru_cache(8)
def _column_weights(geometry: Geometry) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the tables of `Columns`, with each distinct block once."""
    output, column, smoothed, plain = _smoothed_and_plain(geometry.columns, geometry.width)
    first = np.maximum(geometry.columns.spans[:, 0] - 1, 0)
    starts = np.stack([(first + 1) // 2, first // 2], axis=1)
    window, pair = np.divmod(column // 2 - starts[output, column % 2], WINDOW)
    table = np.zeros((len(first) // GROUP, window.max() + 1, 4, GROUP * WINDOW), np.uint32)
    for kind, weights in (CHROMA, smoothed), (GREEN, plain):
        table[output // GROUP, window, 2 * (column % 2) + kind, output % GROUP * WINDOW + pair] = weights
    distinct, blocks = np.unique(table, axis=0, return_inverse=True)
    return (starts + LEAD).astype(np.int32), blocks.ravel().astype(np.int32), padded(distinct, 1, 1, 1, 1)


@kernel
def begin_frame(state: FrameState, progress: Progress) -> None:
    if state.first_row == 0:
        state.peak = progress.mended = progress.given = 0
        progress.below_black = progress.overflowed = progress.saturated = 0


@entry
def fold_rows(
    pixels: UInt8_2D,
    state: FrameState,
    progress: Progress,
    levels: Levels,
    mending: Mending,
    folding: Folding,
    view: Int16_3D,
    valid: Bool_2D,
) -> None:
    """Take the next rows of a frame, and give each of the viewfinder once all under it are mended."""
    begin_frame(state, progress)
    if state.first_row == 0:
        _bias_levels(levels, folding)
    width, height, spans, ring = mending.width, mending.height, folding.row_spans, folding.ring
    for i in range(len(pixels)):
        y = state.first_row + i
        place, justify = y % len(ring), levels.scaling.justify
        white, black = folding.levels[y & 1, 0], folding.levels[y & 1, 1]
        row, extremes = ring[place], folding.extremes[place]
        if folding.bits:
            unpack_row(pixels[i], folding.bits, folding.samples)
            offset_row(folding.samples[:width], white, black, justify, row, extremes, progress, state)
        else:
            offset_row(
                pixels[i].view(np.uint16)[:width], white, black, justify, row, extremes, progress, state
            )
        while progress.mended <= (y if y == height - 1 else y - REACH):
            if mending.is_on:
                _mend_row(progress.mended, mending, folding)
            progress.mended += 1
            while (
                progress.given < len(valid) and min(spans[progress.given, 1] + 1, height) <= progress.mended
            ):
                coming = flatten(pixels[i + 1 : i + 2 + height // len(valid)])
                progress.saturated += _give_row(progress.given, width, levels, folding, coming, view)
                _find_valid(progress.given, width, folding, valid[progress.given])
                progress.given += 1


@kernel
def _bias_levels(levels: Levels, folding: Folding) -> None:
    """Lay out the frame's levels, and bias its limits as the ring is. Steps are differences, and stay."""
    limits = limits_of(levels.limits)
    folding.limits[0], folding.limits[1], folding.limits[2] = (
        limits.black - BIAS,
        limits.least_step,
        limits.dead - BIAS,
    )
    folding.limits[3], folding.limits[4], folding.limits[5] = (
        limits.high - BIAS,
        limits.high_step,
        limits.faint_step,
    )
    for site in range(4):
        white = (levels.white[site] << levels.scaling.justify) - levels.black[site] - BIAS
        for x in range(site & 1, STRETCH, 2):
            folding.whites[site >> 1, x] = white
            folding.levels[site >> 1, 0, x] = levels.white[site]
            folding.levels[site >> 1, 1, x] = levels.black[site]


@twinned
def offset_row(
    samples: UInt16_1D,
    white: UInt16_1D,
    black: UInt16_1D,
    justify: int,
    out: Int16_1D,
    extremes: Int16_2D,
    progress: Progress,
    state: FrameState,
) -> None:
    """Samples, held at white and justified to UQ0.16, less black and held at 0, less `BIAS`. Exact.

    The levels alternate along a stretch. It notes each stretch's extremes, the saturations and the peak.
    """
    shift = np.uint16(justify & 15)  # the mask lets a compiler shift in 16-bit lanes
    peak: Number = np.uint16(0)
    for stretch in range(len(extremes)):
        run, pixels = samples[stretch * STRETCH : (stretch + 1) * STRETCH], out[stretch * STRETCH :]
        lowest, highest, below = np.int16(BIAS - 1), np.int16(-BIAS), np.int16(0)
        for x in range(len(run)):
            level, floor = np.uint16(min(run[x], white[x]) << shift), black[x]
            pixels[x] = pixel = np.int16(np.uint16(max(level, floor) - floor) - BIAS)
            peak, below = max(peak, run[x]), np.int16(below + (level < floor))
            lowest, highest = min(lowest, pixel), max(highest, pixel)
        extremes[stretch, 0], extremes[stretch, 1] = lowest, highest
        progress.below_black += int(below)
    state.peak = max(state.peak, peak)


@kernel
def _mend_row(y: int, mending: Mending, folding: Folding) -> None:
    """Mend row y of the ring. Only the stretches that have a high or a dead pixel are searched."""
    ring, width, suspects, limits = folding.ring, mending.width, mending.suspects, limits_of(folding.limits)
    place = y % len(ring)
    here, extremes, count = ring[place], folding.extremes[place], 0
    if len(mending.starts):
        listed = mend_listed(rows_around(flatten(ring), len(ring), 0, y, mending.height), y, mending, limits)
        _widen_extremes(here, suspects[:listed], extremes)
    if _may_have_stuck(extremes[0], limits):
        count = find_at_end(here, 0, width, True, limits, suspects, count)
    count = find_stuck(here, width, extremes, folding.limits, mending.marks, suspects, count)
    count = find_at_end(here, width - 4, width, True, limits, suspects, count)
    if count:
        rows = rows_around(flatten(ring), len(ring), 0, y, mending.height)
        for x in suspects[:count]:
            mend_suspect(rows, x, width, True, limits)
        _widen_extremes(here, suspects[:count], extremes)


@kernel
def _may_have_stuck(extremes: np.ndarray, limits: DefectLimits) -> bool:
    return bool(extremes[0] <= limits.dead or extremes[1] >= limits.high)


@twinned
def find_stuck(
    here: Int16_1D,
    width: int,
    extremes: Int16_2D,
    codes: Int32_1D,
    marks: UInt8_1D,
    suspects: Int32_1D,
    count: int,
) -> int:
    """As `find_in_stretch` for the viewfinder, in all of a row but four pixels at either end.

    `codes` are the limits. A twin may read 35 pixels past the row's end.
    """
    limits = limits_of(codes)
    for stretch in range(len(extremes)):
        start, stop = max(stretch * STRETCH, 4), min((stretch + 1) * STRETCH, width - 4)
        if start < stop and _may_have_stuck(extremes[stretch], limits):
            count = find_in_stretch(here, start, stop, True, limits, marks, suspects, count)
    return count


@kernel
def _widen_extremes(here: np.ndarray, changed: np.ndarray, extremes: np.ndarray) -> None:
    for x in changed:
        own = extremes[x // STRETCH]
        own[0], own[1] = min(own[0], here[x]), max(own[1], here[x])


@kernel
def _give_row(
    out_y: int, width: int, levels: Levels, folding: Folding, coming: np.ndarray, view: np.ndarray
) -> int:
    """Sum down and then across into one row of the viewfinder; return the saturations.

    `coming` are the bytes that will be read next. Twins may fetch them meanwhile, since these sums leave the
    memory idle.
    """
    sums, pairs, red_site, third = folding.sums, (width + 1) // 2, folding.red_site, len(coming) // 3
    for parity in range(2):
        site = (red_site ^ (red_site >> 1) ^ parity) & 1  # the parity of these rows' red or blue columns
        taps, count = folding.taps[out_y, parity], folding.tap_counts[out_y, parity]
        sum_rows(folding.ring, taps, count, site, pairs, coming[parity * third : (parity + 1) * third], sums)
    # Columns -1 and width mirror columns 1 and width - 2.
    sums[1, BESIDE, LEAD - 1] = sums[1, BESIDE, LEAD]
    sums[width & 1, BESIDE, LEAD + width // 2] = sums[width & 1, BESIDE, LEAD + width // 2 - 1]
    for parity in range(2):
        green, left = sums[parity, GREEN, LEAD : LEAD + pairs], sums[1 - parity, BESIDE, LEAD - 1 + parity :]
        for p in range(len(green)):
            green[p] += left[p] + left[p + 1]
    rule = viewfinder_rule(folding.rule, levels)
    return sum_columns(
        sums, folding.columns, levels.scales, levels.offsets, rule, coming[2 * third :], view, out_y
    )


@twinned
def sum_rows(
    ring: Int16_2D, taps: Int16_2D, count: int, site: int, pairs: int, coming: UInt8_1D, sums: UInt32_3D
) -> None:
    """The three weighted sums of `count` rows of one parity, without the ring's bias: exact in 32 bits.

    Their red or blue lies in the columns of parity `site`. A twin may go on to a multiple of 32 pairs.
    """
    chroma, green, beside = (
        sums[site, CHROMA, LEAD:],
        sums[1 - site, GREEN, LEAD:],
        sums[1 - site, BESIDE, LEAD:],
    )
    chroma[:pairs], green[:pairs], beside[:pairs] = 0, 0, 0
    for tap in range(0, count, 2):
        upper, lower = ring[taps[_RING_ROW, tap]], ring[taps[_RING_ROW, tap + 1]]
        _add_rows(upper[site:], lower[site:], taps[CHROMA, tap:], chroma[:pairs])
        _add_rows(upper[1 - site :], lower[1 - site :], taps[GREEN, tap:], green[:pairs])
        _add_rows(upper[1 - site :], lower[1 - site :], taps[BESIDE, tap:], beside[:pairs])


@kernel
def _add_rows(upper: np.ndarray, lower: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    first, second = weights[0], weights[1]
    unbias = np.int32((first + second) * BIAS)
    for p in range(len(sums)):
        sums[p] += np.uint32(multiply_add(multiply_add(unbias, first, upper[2 * p]), second, lower[2 * p]))


@twinned
def sum_columns(
    sums: UInt32_3D,
    columns: Columns,
    scales: Int64_1D,
    offsets: Int64_1D,
    rule: Rule,
    coming: UInt8_1D,
    view: Int16_3D,
    out_y: int,
) -> int:
    """Weigh the sums across in 64 bits, scale and narrow them as the downscale does; count saturations."""
    even, odd, saturations = columns.even_channel, 2 - columns.even_channel, 0
    even_chroma, even_green, odd_chroma, odd_green = (
        sums[0, CHROMA],
        sums[0, GREEN],
        sums[1, CHROMA],
        sums[1, GREEN],
    )
    for x in range(len(columns.starts)):
        weights, first = flatten(columns.weights[columns.blocks[x // GROUP]]), np.uint32(x % GROUP * WINDOW)
        left, right = np.uint32(columns.starts[x, 0]), np.uint32(columns.starts[x, 1])
        of_even = of_green = of_odd = 0
        for window in range(columns.weights.shape[1]):
            for pair in range(WINDOW):
                tap, at = (
                    np.uint32(window * WINDOW + pair),
                    np.uint32(first + window * 4 * GROUP * WINDOW + pair),
                )
                of_even += as64(even_chroma[left + tap]) * weights[at]
                of_green += as64(even_green[left + tap]) * weights[np.uint32(at + GROUP * WINDOW)]
                of_odd += as64(odd_chroma[right + tap]) * weights[np.uint32(at + 2 * GROUP * WINDOW)]
                of_green += as64(odd_green[right + tap]) * weights[np.uint32(at + 3 * GROUP * WINDOW)]
        view[even, out_y, x], first_over = narrow(
            drop(of_even, columns.guard) * scales[even] - offsets[even], rule
        )
        view[1, out_y, x], second_over = narrow(drop(of_green, columns.guard) * scales[1] - offsets[1], rule)
        view[odd, out_y, x], third_over = narrow(
            drop(of_odd, columns.guard) * scales[odd] - offsets[odd], rule
        )
        saturations += first_over + second_over + third_over
    return saturations


@kernel
def _find_valid(out_y: int, width: int, folding: Folding, valid: np.ndarray) -> None:
    """Tell which pixels of a row have no clipped sample under them.

    Only stretches that reach white are read.
    """
    marks, first, last = folding.marks, width, 0
    for y in range(folding.row_spans[out_y, 0], folding.row_spans[out_y, 1]):
        place, whites = y % len(folding.ring), folding.whites[y & 1]
        for stretch in range(folding.extremes.shape[1]):
            if folding.extremes[place, stretch, 1] >= min(whites[0], whites[1]):
                if not last:
                    marks[:] = 0
                start, stop = stretch * STRETCH, min((stretch + 1) * STRETCH, width)
                first, last = min(first, start), max(last, stop)
                pixels, flags = folding.ring[place, start:stop], marks[start:]
                for x in range(len(pixels)):
                    flags[x] |= pixels[x] >= whites[x]
    valid[:] = True
    if last:
        start, stop = first * len(valid) // width, (last * len(valid) + width - 1) // width
        find_unmarked(marks, folding.column_spans[start:stop], valid[start:])


@twinned
def find_unmarked(marks: UInt8_1D, spans: Int32_2D, out: Bool_1D) -> None:
    """Tell which spans have no mark. A twin may read 32 marks past the end of one."""
    for i in range(len(spans)):
        marked = np.uint8(0)
        for x in range(np.uint32(spans[i, 0]), np.uint32(spans[i, 1])):
            marked = np.uint8(marked | marks[x])
        out[i] = marked == 0
