"""Hot and dead samples and faulty columns, found from their neighbours or listed by the sensor, and mended.

A lens spreads every detail over neighbouring samples of all colours, and a defect has no such *echo*. So a
sample is mended when it *stands apart* from those of its colour around it, and the adjacent ones show nothing
of it. Rows are mended in place from the top, each from left to right. They lie as in `offset`.

The viewfinder saves time by looking only at samples that are stuck near black or white: its downscale
averages the milder ones away.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from isp.context import BORDER, Mode
from isp.fixed.arithmetic import (
    Number,
    as32,
    as64,
    flatten,
    half,
    like,
    multiply_add,
    narrow,
    quotient,
)
from isp.fixed.arrays import (
    Int32_1D,
    Int32_2D,
    Int32_3D,
    UInt8_1D,
    UInt8_2D,
)
from isp.fixed.formats import INTEGER, Rule
from isp.fixed.kernels import Call, entry, kernel
from isp.sensor.defects import DefectList
from isp.stage import Phase, Stage
from isp.stages.levels import Levels
from isp.stages.offset import MOSAIC

REACH = 2  # rows above and below that are read
SMALLEST_SIDE = 10
_LARGEST_BINNED = 640  # in RGB up to this size, each pixel is a mean of many samples already
# An echo is one part in so many of a level. A still keeps highlights with a fainter one, while in the
# viewfinder a hot sample that stays would move the light.
_ECHO_PARTS, _FAINT_PARTS = 4, 8
STRETCH = 256  # pixels that are searched at once; a multiple of 8
_NO_PLACES = np.empty(0, np.int32)


class DefectLimits(NamedTuple):
    """The levels and steps that tell a defect, as codes of `pixel`."""

    black: Number
    least_step: Number  # from a defect to its neighbours
    dead: Number  # a sample at or under it may be stuck at black
    high: Number  # and one at or over it at white: 15/16 of the range, or far above a dim frame's surfaces
    high_step: Number  # from such a sample to its neighbours
    faint_step: Number  # from a dead sample to its neighbours, in a still


class Mending(NamedTuple):
    """The size of the frame, the sensor's list of its defects, and scratch."""

    is_on: bool
    is_quick: bool  # only stuck samples are looked for
    width: int
    height: int
    columns: Int32_1D  # the faulty ones
    starts: (
        Int32_1D  # where each row's faulty samples start, and where the last row's end; none without a list
    )
    samples: Int32_1D  # the column of each
    marks: UInt8_1D  # a byte for each pixel of a stretch
    suspects: Int32_1D


class Defects(Stage):
    """Mends the mosaic, or each plane of a large linear RGB frame. A photograph passes it by."""

    name, phase, output_form, optional = "defects", Phase.FRONT_END, "pixel", True
    reads = writes = MOSAIC
    configured_by = ("size", "layout", "is_photograph", "is_viewfinder", "defects")
    needs_raw_levels = True

    def configure(self, mode: Mode) -> list[Call]:
        mending, work = self.prepare(mode), self.work
        arguments = (
            0,
            mode.size[1],
            mending,
            work.levels,
            self.precision.saturating_rule("pixel", 16),
            work.clipped,
        )
        if not mending.is_on:
            return []
        self.output = work.mosaic[:, BORDER:-BORDER] if mode.layout.order else work.rgb.transpose(1, 0, 2)
        return [
            mend_mosaic.on(*arguments, work.mosaic)
            if mode.layout.order
            else mend_rgb.on(*arguments, work.rgb)
        ]

    def prepare(self, mode: Mode, is_wanted: bool = True) -> Mending:
        self.warnings, memory = list_warnings(mode) if is_wanted else [], self.memory.within(self.name)
        columns, starts, samples = listed_tables(listed_defects(mode))
        return Mending(
            is_wanted and is_mended(mode),
            mode.is_viewfinder,
            *mode.size,
            memory.table("columns", columns, INTEGER, "the faulty columns"),
            memory.table("starts", starts, INTEGER, "where each row's faulty samples start"),
            memory.table("samples", samples, INTEGER, "the column of each faulty sample"),
            memory.buffer("marks", STRETCH, np.uint8),
            memory.buffer("suspects", mode.size[0] + len(columns) + 1, np.int32),
        )

    def review(self) -> Iterable[str]:
        return self.warnings


def is_mended(mode: Mode) -> bool:
    """Return whether frames of this mode have samples that can be told from their neighbours."""
    is_raw = mode.layout.order or (max(mode.size) > _LARGEST_BINNED and not mode.is_photograph)
    return bool(is_raw) and min(mode.size) >= SMALLEST_SIDE


def listed_defects(mode: Mode) -> DefectList | None:
    """Return the sensor's list, if it was made for mosaics of this size."""
    return mode.defects if mode.defects and mode.layout.order and mode.defects.size == mode.size else None


def list_warnings(mode: Mode) -> list[str]:
    """Return a warning if the sensor's list does not fit a mosaic."""
    if not (mode.defects and mode.layout.order) or listed_defects(mode):
        return []
    width, height = mode.defects.size
    return [
        f"The sensor's list of defects is for {width}x{height} frames, so only those that stand out are "
        "mended. Calibrate at this size."
    ]


def listed_tables(defects: DefectList | None) -> tuple[np.ndarray, ...]:
    """Return the three tables of `Mending`, which are empty without a list."""
    if not defects:
        return _NO_PLACES, _NO_PLACES, _NO_PLACES
    x, y = defects.samples.T
    starts = np.searchsorted(y, np.arange(defects.size[1] + 1))
    return tuple(np.array(table, np.int32) for table in (defects.columns, starts, x))


@entry
def mend_mosaic(
    start: int, stop: int, mending: Mending, levels: Levels, rule: Rule, clipped: UInt8_2D, mosaic: Int32_2D
) -> None:
    """Mend some rows in the format of `pixel`, and renew their flags. `REACH` more must lie below them.

    `rule` takes a level from UQ0.16 to `pixel`.
    """
    for y in range(start, stop):
        rows = rows_around(flatten(mosaic), len(mosaic), BORDER, y, mending.height)
        whites = white_of(levels, 2 * (y & 1), rule), white_of(levels, 2 * (y & 1) + 1, rule)
        _mend_row(rows, y, mending, limits_of(levels.limits), whites, clipped[y % len(clipped)])


@entry
def mend_rgb(
    start: int, stop: int, mending: Mending, levels: Levels, rule: Rule, clipped: UInt8_2D, rgb: Int32_3D
) -> None:
    """As `mend_mosaic`, for each plane of (rows, 3, width)."""
    for y in range(start, stop):
        flags = clipped[y % len(clipped)]
        for c in range(3):
            rows, white = (
                rows_around(flatten(rgb), len(rgb), c * len(flags), y, mending.height),
                white_of(levels, c, rule),
            )
            _mend_row(rows, y, mending, limits_of(levels.limits), (white, white), flags)
        for c in range(3):  # mending one plane has cleared the flags that the others set
            plane, white = rgb[y % len(rgb), c], white_of(levels, c, rule)
            for x in range(len(flags)):
                flags[x] |= plane[x] >= white


@kernel
def limits_of(codes: np.ndarray) -> DefectLimits:
    return DefectLimits(codes[0], codes[1], codes[2], codes[3], codes[4], codes[5])


@kernel
def white_of(levels: Levels, place: int, rule: Rule) -> Number:
    """Return the code of `pixel` that a clipped sample has at a place of the 2×2, or in a channel."""
    return narrow(
        as32(like(levels.black, levels.white[place] << levels.scaling.justify) - levels.black[place]), rule
    )[0]


@kernel
def rows_around(ring: np.ndarray, count: int, first: int, y: int, height: int) -> tuple[np.ndarray, ...]:
    """Return row y and two on either side, each from its element `first`, of a flat ring of `count` rows."""
    pitch = len(ring) // count
    return (
        ring[_beside(y, -2, height) % count * pitch + first :],
        ring[_beside(y, -1, height) % count * pitch + first :],
        ring[y % count * pitch + first :],
        ring[_beside(y, 1, height) % count * pitch + first :],
        ring[_beside(y, 2, height) % count * pitch + first :],
    )


@kernel
def _mend_row(
    rows: tuple[np.ndarray, ...],
    y: int,
    mending: Mending,
    limits: DefectLimits,
    whites: tuple[Number, Number],
    flags: np.ndarray,
) -> None:
    """Mend the middle row: first what is listed. `whites` are those of its even and odd columns."""
    here, width, is_quick, suspects = rows[2], mending.width, mending.is_quick, mending.suspects
    for x in suspects[: mend_listed(rows, y, mending, limits)]:
        flags[x] = here[x] >= (whites[1] if x & 1 else whites[0])
    count = find_at_end(here, 0, width, is_quick, limits, suspects, 0)
    for start in range(4, width - 4, STRETCH):
        stop = min(start + STRETCH, width - 4)
        if not is_quick or _has_stuck(here[start:stop], limits):
            count = find_in_stretch(here, start, stop, is_quick, limits, mending.marks, suspects, count)
    for x in suspects[: find_at_end(here, width - 4, width, is_quick, limits, suspects, count)]:
        if mend_suspect(rows, x, width, is_quick, limits):
            flags[x] = here[x] >= (whites[1] if x & 1 else whites[0])


@kernel
def mend_listed(rows: tuple[np.ndarray, ...], y: int, mending: Mending, limits: DefectLimits) -> int:
    """Mend what the sensor lists in the middle row.

    Put those columns in the suspects, and return their count.
    """
    here, count = rows[2], 0
    if len(mending.starts):
        for x in mending.columns:
            here[x] = _across(here, x, mending.width)
            mending.suspects[count], count = x, count + 1
        for x in mending.samples[mending.starts[y] : mending.starts[y + 1]]:
            here[x] = _replacement(rows, x, mending.width, mending.is_quick, limits)
            mending.suspects[count], count = x, count + 1
    return count


@kernel
def _beside(place: int, away: int, length: int) -> int:
    """Return the place `away` from another, or the one on the other side where the frame ends."""
    return place + away if 0 <= place + away < length else place - away


@kernel
def _is_suspect(pixel: Number, others: tuple[Number, ...], limits: DefectLimits) -> bool:
    """Return whether a pixel stands apart from the median of itself and four others of its colour.

    One of the two must be twice as far above black as the other, or be high. A dead one may be faint.
    """
    first, second = _middle_two(others[0], others[1], others[2], others[3])
    upper, lower = max(pixel, min(first, second)), min(pixel, max(first, second))
    needed = limits.high_step if upper >= limits.high else max(as32(lower - limits.black), limits.least_step)
    step = as32(upper - lower)
    return (step >= needed) | ((pixel <= limits.dead) & (step >= limits.faint_step))


@kernel
def _is_stuck_suspect(
    pixel: Number, others: tuple[Number, ...], adjacent: Number, limits: DefectLimits
) -> bool:
    """Return whether a pixel is high, over three of four others, or is dead, under the nearest two.

    A dead one must also lie under `adjacent`, the darker of the pixels beside it.
    """
    first, second = _middle_two(others[0], others[1], others[2], others[3])
    is_hot = (pixel >= limits.high) & (_rise(pixel, max(first, second)) >= limits.high_step)
    darkest = min(min(others[1], others[2]), adjacent)
    return is_hot | ((pixel <= limits.dead) & (_rise(darkest, pixel) >= limits.least_step))


@kernel
def _rise(upper: Number, lower: Number) -> Number:
    """Return the exact difference in 32 bits. With a plain minus, Numba makes vectors of 64-bit lanes."""
    return multiply_add(upper, -1, lower)


@kernel
def find_in_stretch(
    here: np.ndarray,
    start: int,
    stop: int,
    is_quick: bool,
    limits: DefectLimits,
    marks: np.ndarray,
    suspects: np.ndarray,
    count: int,
) -> int:
    """Add the columns that need a closer look to `count` suspects, from the left, and return the new count.

    The stretch lies at least 4 from the row's ends. The few marks are searched for 8 at a time.
    """
    length, groups = stop - start, marks.view(np.int64)
    if _mark_suspects(here[start - 4 :], length, is_quick, limits, marks):
        for group in range((length + 7) // 8):
            if groups[group]:
                for x in range(8 * group, min(8 * group + 8, length)):
                    suspects[count] = start + x
                    count += marks[x]
    return count


@kernel
def _has_stuck(pixels: np.ndarray, limits: DefectLimits) -> bool:
    found = np.int32(0)
    for x in range(len(pixels)):
        found = np.int32(found + ((pixels[x] >= limits.high) | (pixels[x] <= limits.dead)))
    return bool(found)


@kernel
def _mark_suspects(
    row: np.ndarray, length: int, is_quick: bool, limits: DefectLimits, marks: np.ndarray
) -> bool:
    """Mark the suspects among `length` pixels from the fifth on, and return whether there are any."""
    found = np.uint8(0)
    if is_quick:
        for x in range(length):
            others = row[x], row[x + 2], row[x + 6], row[x + 8]
            marks[x] = mark = _is_stuck_suspect(row[x + 4], others, min(row[x + 3], row[x + 5]), limits)
            found = np.uint8(found | mark)
    else:
        for x in range(length):
            marks[x] = mark = _is_suspect(row[x + 4], (row[x], row[x + 2], row[x + 6], row[x + 8]), limits)
            found = np.uint8(found | mark)
    return bool(found)


@kernel
def find_at_end(
    here: np.ndarray,
    start: int,
    width: int,
    is_quick: bool,
    limits: DefectLimits,
    suspects: np.ndarray,
    count: int,
) -> int:
    """Add those among four pixels at an end of the row to `count` suspects, and return the new count."""
    for x in range(start, start + 4):
        if is_quick and limits.dead < here[x] < limits.high:
            continue
        left, right = here[_beside(x, -2, width)], here[_beside(x, 2, width)]
        others = here[_beside(x, -4, width)], left, right, here[_beside(x, 4, width)]
        adjacent = min(here[_beside(x, -1, width)], here[_beside(x, 1, width)])
        suspects[count] = x
        if is_quick:
            count += _is_stuck_suspect(here[x], others, adjacent, limits)
        else:
            count += _is_suspect(here[x], others, limits)
    return count


@kernel
def mend_suspect(
    rows: tuple[np.ndarray, ...], x: int, width: int, is_quick: bool, limits: DefectLimits
) -> bool:
    """Replace a suspect if it is a lone defect or part of a faulty column; return whether it was."""
    here, median = rows[2], _median(rows, x, width)
    sign = 1 if here[x] > median else -1
    parts = _FAINT_PARTS if sign > 0 and not is_quick else _ECHO_PARTS
    is_faint = not is_quick and sign < 0 and median - here[x] < limits.least_step
    if _is_lone(rows, x, width, sign, parts, is_faint, limits):
        here[x] = _replacement(rows, x, width, is_quick, limits)
    elif _is_in_column(rows, x, width, sign, parts, limits):
        here[x] = _across(here, x, width)
    else:
        return False
    return True


@kernel
def _is_lone(
    rows: tuple[np.ndarray, ...],
    x: int,
    width: int,
    sign: int,
    parts: int,
    is_faint: bool,
    limits: DefectLimits,
) -> bool:
    """Return whether a sample lies above (`sign` 1) or below (−1) its eight neighbours as no detail does.

    One that is *stuck*, so high or dead, may have one echo or one neighbour like it, which is then taken for
    another defect. If it `is_faint`, as in a shadow, it must lie beyond all by their spread. Any other must
    do so by four times that, with no echo.
    """
    (top, above, here, below, bottom), least = rows, limits.least_step
    left, right, pixel = _beside(x, -2, width), _beside(x, 2, width), sign * here[x]
    nearest, second = max(sign * top[x], sign * bottom[x]), min(sign * top[x], sign * bottom[x])
    furthest = second
    for other in top[left], top[right], here[left], here[right], bottom[left], bottom[right]:
        second, nearest = max(second, min(nearest, sign * other)), max(nearest, sign * other)
        furthest = min(furthest, sign * other)
    is_stuck = not limits.dead < here[x] < limits.high
    if is_stuck:
        if 2 * (pixel - second) < least or 4 * (pixel - second) < second - furthest:
            return False
        if is_faint and pixel - nearest < nearest - furthest:
            return False
    elif pixel - nearest < max(least, 4 * (nearest - furthest)):
        return False
    level, doubts = max(here[x], sign * second), int(2 * (pixel - nearest) < pixel - second)
    for column in _beside(x, -1, width), _beside(x, 1, width):
        doubts += _is_echo(here[column], top[column], bottom[column], sign, level, parts, limits)
    for row in above, below:
        doubts += _is_echo(row[x], row[left], row[right], sign, level, parts, limits)
    return doubts <= is_stuck


@kernel
def _is_in_column(
    rows: tuple[np.ndarray, ...], x: int, width: int, sign: int, parts: int, limits: DefectLimits
) -> bool:
    """Return whether a sample lies far beyond six even neighbours beside its column, with no echo there.

    It must be stuck, or lie in the first or last column, or else it may be a thin pole.
    """
    top, above, here, below, bottom = rows
    left, right, pixel = _beside(x, -2, width), _beside(x, 2, width), sign * here[x]
    nearest = furthest = sign * here[left]
    for other in top[left], top[right], here[right], bottom[left], bottom[right]:
        nearest, furthest = max(nearest, sign * other), min(furthest, sign * other)
    if limits.dead < here[x] < limits.high and 0 < x < width - 1:
        return False
    if pixel - nearest < max(limits.least_step, 4 * (nearest - furthest)):
        return False
    level = max(here[x], sign * nearest)
    for away in -1, 1:
        column, far = _beside(x, away, width), _beside(x, 3 * away, width)
        for row in above, here, below:
            if _is_echo(row[column], row[far], row[far], sign, level, parts, limits):
                return False
    return True


@kernel
def _is_echo(
    pixel: Number, a: Number, b: Number, sign: int, level: Number, parts: int, limits: DefectLimits
) -> bool:
    """Return whether a pixel rises over one of two others, or with a `sign` of −1 dips under both.

    The step must be one in so many `parts` of the defect's `level`, or of the pixels' own if that is higher.
    """
    lower = min(a, b)
    step = sign * (pixel - lower)
    return step >= limits.least_step and parts * step >= max(pixel, lower, level) - limits.black


@kernel
def _across(here: np.ndarray, x: int, width: int) -> Number:
    """Return the mean of the two samples of one colour beside another, rounded down."""
    return like(here, half(here[_beside(x, -2, width)] + here[_beside(x, 2, width)]))


@kernel
def _replacement(
    rows: tuple[np.ndarray, ...], x: int, width: int, is_quick: bool, limits: DefectLimits
) -> Number:
    """Return what a faulty sample should have been.

    The viewfinder takes the median. A still takes the middle one of that and of two estimates that follow the
    detail in the other colours, up the column and along the row. They do not raise it past `high`.
    """
    (top, above, here, below, bottom), median = rows, _median(rows, x, width)
    if is_quick:
        return median
    west, east, left, right = (
        _beside(x, -1, width),
        _beside(x, 1, width),
        _beside(x, -2, width),
        _beside(x, 2, width),
    )
    upright = _guided(
        top[x] + bottom[x],
        here[west] + here[east],
        top[west] + top[east] + bottom[west] + bottom[east],
        limits,
    )
    across = _guided(
        here[left] + here[right],
        above[x] + below[x],
        above[left] + above[right] + below[left] + below[right],
        limits,
    )
    lower, upper = max(min(upright, across), 0), max(upright, across, 0)
    return like(here, max(min(lower, limits.high), min(upper, median)))


@kernel
def _guided(two: Number, adjacent: Number, four: Number, limits: DefectLimits) -> Number:
    """Return the mean of `two` samples, scaled as two `adjacent` ones are from the mean of their own `four`.

    The arguments are sums. `least_step` keeps noise out of the ratio. It is exact in 64 bits until the
    quotient, which is rounded toward zero.
    """
    black, damping = as64(limits.black), 4 * as64(limits.least_step)
    numerator = max(2 * adjacent - 4 * black, like(black, 0)) + damping
    denominator = max(four - 4 * black, like(black, 0)) + damping
    if denominator == 0:  # in a format so narrow that the step is lost
        return quotient(as64(two), 2)
    return black + quotient((two - 2 * black) * numerator, 2 * denominator)


@kernel
def _median(rows: tuple[np.ndarray, ...], x: int, width: int) -> Number:
    """Return the median of the four nearest samples of one colour in the row and the column, rounded down."""
    top, _, here, _, bottom = rows
    first, second = _middle_two(here[_beside(x, -2, width)], here[_beside(x, 2, width)], top[x], bottom[x])
    return like(here, half(first + second))


@kernel
def _middle_two(a: Number, b: Number, c: Number, d: Number) -> tuple[Number, Number]:
    """Return those of four numbers that are left without the least and the greatest, in either order."""
    return max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
