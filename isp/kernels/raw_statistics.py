"""Where a frame's samples clip and how noisy they are, from some pairs of its rows.

All is in the frame's own codes, under every precision table. `samples[picked[i]]` are the rows, an even and
an odd one in turn. A colour repeats along a row every `period` samples: 2 in a mosaic and 3 in RGB. A *site*
is one place in that pattern, in the even or in the odd rows. `masks[k]` is all ones at place k, else zero.
"""

import numpy as np

from isp.kernels.arithmetic import Number
from isp.kernels.jit import kernel

NOISE_FRACTION = 4  # the noise is UQ16.4
BLOCKS, BLOCK = 4, 30  # so many stretches of each pair of rows measure the noise, of so many samples a row
PEAK = 3  # the column of `tops` after those of the places

_RUN = 4  # so many samples of a site in a row are no hot pixels
_ROWS_COUNTED = 8
_SMALLEST_PILE = 8  # samples
_STUCK_ROWS = 6
_UNUSED = 1 << 30


@kernel
def row_tops(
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
        tops[i, 0], tops[i, 1], tops[i, 2], tops[i, PEAK] = top_0, top_1, top_2, peak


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
    highest, bound = np.uint16(0), np.uint16(limit)
    for x in range(len(mask)):
        sample = np.uint16(row[x] & mask[x])
        highest = max(highest, sample if sample < bound else np.uint16(0))
    return int(highest)


@kernel
def _is_pile(
    samples: np.ndarray,
    picked: np.ndarray,
    tops: np.ndarray,
    mask: np.ndarray,
    top: int,
    spread: int,
    white: int,
) -> bool:
    """Whether one site's samples end in a heap within `spread` of `top`. `tops` are those of its rows.

    Noise thins an even surface out toward its top, so there the next lower code in use has more samples, and
    some lie just above. That code is searched for, since left-justified and compressed samples skip codes.
    """
    reach = top // 16 + 1
    heap = below = above = rows = 0
    for i in range(len(picked)):
        if tops[i] >= top - spread and rows < _ROWS_COUNTED:
            row, rows = samples[picked[i]], rows + 1
            heap += _count(row, mask, top - spread, min(top + spread, white))
            above += _count(row, mask, top + spread + 1, min(top + reach, white - 1))
            lower = _highest_below(row, mask, top - spread)
            if lower >= top - reach:
                below += _count(row, mask, lower - 2 * spread, lower)
    return heap >= _SMALLEST_PILE and heap > 2 * below and heap > 16 * above


@kernel
def _is_near_full_scale(code: int, black: int, white: int) -> bool:
    """In the top quarter of the stated range, or the last code of 8 or more bits."""
    return 4 * (code - black) >= 3 * (white - black) or (code >= 255 and code & (code + 1) == 0)


@kernel
def clip_level(
    samples: np.ndarray,
    picked: np.ndarray,
    period: int,
    masks: np.ndarray,
    tops: np.ndarray,
    black: int,
    white: int,
    noise: int,
) -> int:
    """The lowest code at which samples are clipped; the stated `white` where they show no other.

    `tops` come from `row_tops`, and `noise` is UQ16.4. Three things show a clip level, in this order:
    samples piled at one code; all sites piled within 1/512 of one code, as when a sensor's saturation
    varies from pixel to pixel; and lone samples stuck at one code, far above all else.
    """
    highest = lowest_pile = highest_pile = spread_piles = 0
    lowest = white
    for site in range(2 * period):
        rows, of_site, mask = (
            picked[site // period :: 2],
            tops[site // period :: 2, site % period],
            masks[site % period],
        )
        top: Number = 0
        for reached in of_site:
            top = max(top, min(np.int64(reached), white))
        highest, lowest = max(highest, top), min(lowest, top)
        if top <= black or top == white:
            continue
        if _is_pile(samples, rows, of_site, mask, top, 0, white):
            lowest_pile, highest_pile = min(lowest_pile or top, top), max(highest_pile, top)
        spread_piles += _is_pile(samples, rows, of_site, mask, top, (top - black) >> 9, white)

    # Without noise every even surface is a pile. Its colours lie apart, and clipped ones do not.
    is_noisy = 2 * noise >= 1 << NOISE_FRACTION
    apart = (highest - black) // 4 if is_noisy else 0
    stands_out = is_noisy and (lowest_pile - black) << NOISE_FRACTION > 32 * noise
    is_plausible = stands_out or _is_near_full_scale(lowest_pile, black, white)
    if lowest_pile and highest - lowest_pile <= apart and is_plausible:
        return lowest_pile

    spread = (highest - black) >> 9
    if (
        spread_piles == 2 * period
        and highest - lowest <= spread
        and _is_near_full_scale(lowest, black, white)
    ):
        return lowest - 2 * spread

    peak: Number = 0
    stuck_rows = 0
    for reached in tops[:, PEAK]:
        peak = max(peak, np.int64(reached))
    for reached in tops[:, PEAK]:
        stuck_rows += reached == peak
    is_stuck = stuck_rows >= _STUCK_ROWS and 16 * (peak - highest) > peak - black
    return peak if is_stuck and black < peak < white and _is_near_full_scale(peak, black, white) else white


@kernel
def _swapped(sample: int) -> int:
    return (sample >> 8) | (sample & 255) << 8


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
def _block_start(pair: int, block: int, length: int, period: int) -> int:
    """Blocks are staggered from pair to pair, so that they see every column. Each starts at place 0."""
    places = (length - BLOCK) // period - 2
    return (8 * block + 3 * pair % 8) * places // (8 * BLOCKS) * period


@kernel
def noise_level(
    samples: np.ndarray, picked: np.ndarray, period: int, length: int, swap: bool, roughness: np.ndarray
) -> int:
    """A sample's standard deviation in UQ16.4, rounded down; with `swap`, in the other byte order.

    A block's roughness is the sum of its second differences, which ignore ramps. The lower quartile of the
    blocks leaves texture and edges out. Blocks that are blanked, or flat and as bright as any, may be
    clipped and do not count. Gaussian noise of σ gives 1.8 σ a sample there. Rows have `length` samples.
    """
    if length < BLOCK + 2 * period:
        return 0
    brightest: Number = 0
    for pair in range(len(picked) // 2):
        for block in range(BLOCKS):
            start, total, peak = _block_start(pair, block, length, period), np.int32(0), np.uint16(0)
            for i in range(2 * pair, 2 * pair + 2):
                a = samples[picked[i], start:]
                b, c = a[period:], a[2 * period :]
                if swap:
                    for x in range(BLOCK):
                        total = np.int32(total + abs(2 * _swapped(b[x]) - _swapped(a[x]) - _swapped(c[x])))
                        peak = max(peak, b[x])
                else:
                    for x in range(BLOCK):
                        total = np.int32(total + abs(np.int32(2 * b[x] - a[x] - c[x])))
                        peak = max(peak, b[x])
            roughness[pair * BLOCKS + block] = total if total else -np.int32(peak)
            brightest = max(brightest, np.int64(peak))
    for i in range(len(roughness)):
        if roughness[i] <= 0:
            roughness[i] = 0 if 0 < -4 * roughness[i] < 3 * brightest else _UNUSED
    return (_lower_quartile(roughness) << NOISE_FRACTION) * 10 // (18 * 2 * BLOCK)


@kernel
def diagonal_gaps(samples: np.ndarray, picked: np.ndarray, length: int) -> tuple[int, int, int]:
    """How far apart the sites on each diagonal of a mosaic's 2×2 lie, and the sum of the samples seen.

    Each is summed over the blocks of `noise_level`. The diagonal through the top-left site comes first.
    """
    falling = rising = total = np.int64(0)
    for pair in range(len(picked) // 2 if length >= BLOCK + 4 else 0):
        for block in range(BLOCKS):
            start = _block_start(pair, block, length, 2)
            upper, lower = samples[picked[2 * pair], start:], samples[picked[2 * pair + 1], start:]
            down = up = np.int64(0)
            for x in range(0, BLOCK, 2):
                a, b, c, d = (
                    np.int64(upper[x]),
                    np.int64(upper[x + 1]),
                    np.int64(lower[x]),
                    np.int64(lower[x + 1]),
                )
                down, up, total = down + a - d, up + b - c, total + a + b + c + d
            falling, rising = falling + abs(down), rising + abs(up)
    return int(falling), int(rising), int(total)
