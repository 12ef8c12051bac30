"""The log-chroma histograms of an image, in a colour space that is much the same for every sensor.

A colour lies at u = log2(R/B), along the line from shade to lamplight, and v = log2(G²/RB), across it.
Both count in eighths of a stop. A change of light moves every colour alike, so a filter can find it.

Bin (u, v) is entry (u × ROW + v) mod BINS of a flat histogram. Rows thus join end to end as on a
helix, and the two-dimensional convolution becomes one long loop. All is in scalars.
"""

import math
from typing import NamedTuple

import numpy as np

from isp.awb.estimator import daylight_white
from isp.context import Mode
from isp.fixed.arithmetic import (
    Number,
    drop,
    like,
    log2,
    lookup,
    narrow,
    over,
    quotient,
    root,
    times,
    unit,
)
from isp.fixed.arrays import (
    Bool_2D,
    Int16_2D,
    Scalars,
    Scalars_2D,
)
from isp.fixed.curves import invert
from isp.fixed.formats import SCALAR, Format, Rule, Signal
from isp.fixed.kernels import Call, entry, gated, kernel
from isp.fixed.memory import Record
from isp.sensor.description import Matrix, Sensor
from isp.stage import Phase, Setup, Stage
from isp.stages.cells import CELL_COUNT, cell_buffers, shrink
from isp.workspace import FrameState

BINS_PER_STOP, ROW, BINS = 8, 32, 2048
HISTOGRAMS = 11
BRIGHT, HIGHLIGHTS, SMOOTH, TEXTURED, SHADED = range(5)  # of cells
EDGES, STRONG_EDGES, PEAKS, FAR_EDGES = range(5, 9)  # of differences between cells
GRAY_WORLD, WHITE = range(9, HISTOGRAMS)  # of one colour each
LOG_STEPS = 8192
_LOG_DROP = 11  # from a scalar in 0 to 1 to its step
_FAR = 3  # cells
_USUAL_JITTER = 512  # the filters were learned from frames whose cells lay one over this apart already
_JITTER = 5  # noise sets two cells apart by about a pixel's deviation over this
# The colour matrix of a typical camera. Unlike sRGB, its RGB has no real colours with a channel below 0.
_TYPICAL_CCM = ((1.8, -0.75, -0.05), (-0.2, 1.65, -0.45), (0.0, -0.5, 1.5))
_TO_TYPICAL = invert(_TYPICAL_CCM)
_FLAT = 256  # a step of 1% has a contrast of about the mean brightness over this


def to_standard(ccm: Matrix | None) -> np.ndarray:
    """From a sensor's balanced RGB half-way to the typical camera's.

    Matrices differ by their makers' taste as well as by their sensors, so half-way does better than all
    the way. A sensor with no matrix, or with one unlike any camera's, is taken as typical.
    """
    if ccm:
        columns = np.array(ccm).T
        whole_way = [[math.fsum(row * column) for column in columns] for row in _TO_TYPICAL]
        half_way = (np.eye(3) + whole_way) / 2
        # A dominant diagonal bounds the inverse.
        if all(2 * row[c] - math.fsum(np.abs(row)) > 0.05 for c, row in enumerate(half_way)):
            return half_way
    return np.eye(3)


class Counting(NamedTuple):
    """The constants and the scratch of the histograms."""

    logs: Scalars
    fraction: int  # of `viewfinder`
    guard: Number
    rule: Rule
    image: Scalars_2D
    jitter: Scalars
    counts: Scalars_2D


class Texture(Record):
    """What the histograms have seen."""

    has_edges: bool


class Histograms(Stage):
    """Gives `shares`, (HISTOGRAMS, BINS), about the sensor's daylight white or else the gray-world light."""

    name, phase, output_form = "histograms", Phase.WHITE_BALANCE, "histogram"
    signals = {
        "histogram": Signal(False, 15, Format(13, 12), "the root of a bin's share, in the learned estimator")
    }
    configured_by = ("sensor", "image_size")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        precision, memory = self.precision, self.memory.within(self.name)
        logs = precision.scalars(np.zeros(LOG_STEPS + 1))
        fill_logs(logs)
        self.counting = Counting(
            self.memory.table("estimator_logs", logs, SCALAR, "8 log2(x), for x from 0 to 1"),
            precision.fraction("viewfinder"),
            precision.scalar(1),
            precision.rule("histogram", precision.scalar_fraction),
            memory.buffer("image", (CELL_COUNT, 3), np.int64, SCALAR),
            memory.buffer("jitter", 3, np.int64, SCALAR),
            memory.buffer("counts", (HISTOGRAMS, BINS), np.int64, SCALAR),
        )
        self.output = self.shares = self.memory.buffer(self.name, (HISTOGRAMS, BINS), np.int16, "histogram")
        self.texture = memory.record("texture", Texture)

    def configure(self, mode: Mode) -> list[Call]:
        cells, (planes, valid, _) = (
            cell_buffers(mode.image_shape, self.memory.within(self.name)),
            self.work.viewfinder(mode),
        )
        calls = [
            shrink.on(planes.reshape(3, -1), valid, cells),
            self.call_on(cells.planes, cells.valid, mode.sensor),
        ]
        return gated(calls, self.state, "is_measurable")

    def call_on(self, cells: np.ndarray, valid: np.ndarray, sensor: Sensor) -> Call:
        """Return the call that counts (3, cells) under the workspace's statistics, and set `white`."""
        matrix, daylight = (
            self.precision.scalars(to_standard(sensor.ccm)),
            daylight_white(sensor, self.memory),
        )
        self.memory.table("estimator_matrix", matrix, SCALAR, "balanced sensor RGB to the histograms'")
        self.white = daylight if len(daylight) else self.work.grey_light
        frame = self.work.means, self.state, self.white, matrix
        return fill_histograms.on(cells, valid, *frame, self.counting, self.texture, self.shares)


@entry
def fill_histograms(
    cells: Int16_2D,
    valid: Bool_2D,
    means: Scalars,
    state: FrameState,
    white: Scalars,
    matrix: Scalars_2D,
    counting: Counting,
    texture: Texture,
    shares: Int16_2D,
) -> int:
    """Fill `shares` about the light `white`, and note whether it saw an edge; return the saturations."""
    logs, fraction, guard, rule, image, jitter, counts = counting
    standardise(cells, fraction, means, white, matrix, state.noise, image[: valid.size], jitter)
    contrast = count_colours(image, valid, jitter, logs, counts)
    texture.has_edges = contrast * _FLAT > unit(contrast)
    return root_shares(counts, guard, rule, shares)


@entry
def fill_logs(logs: Scalars) -> None:
    """BINS_PER_STOP × log2 of LOG_STEPS + 1 values evenly from 0 to 1; 0 counts as one step."""
    for i in range(len(logs)):
        logs[i] = BINS_PER_STOP * log2(quotient(max(i, 1) * unit(logs[0]), LOG_STEPS))


@kernel
def standardise(
    cells: np.ndarray,
    fraction: int,
    means: np.ndarray,
    white: np.ndarray,
    matrix: np.ndarray,
    noise: Number,
    out: np.ndarray,
    jitter: np.ndarray,
) -> None:
    """`matrix` × `cells` / `white`, scaled so that R + G + B averages 1, into (cells, 3).

    `cells` are planar codes with `fraction` bits. Sums are exact, rounded down, and held in 0 to 64.
    `jitter` gets how much further than usual a pixel's `noise` sets two cells apart, from 0 to 1.
    """
    one, zero = unit(means[0]), like(means, 0)
    level = over(means[0], white[0]) + over(means[1], white[1]) + over(means[2], white[2])
    least = quotient(one, 4096)
    for c in range(3):
        from_r = over(matrix[c, 0], max(times(level, white[0]), least))
        from_g = over(matrix[c, 1], max(times(level, white[1]), least))
        from_b = over(matrix[c, 2], max(times(level, white[2]), least))
        apart = quotient(times(min(noise, one), abs(from_r) + abs(from_g) + abs(from_b)), _JITTER)
        jitter[c] = min(max(apart - quotient(one, _USUAL_JITTER), zero), one)
        for i in range(len(out)):
            total = drop(from_r * cells[0, i] + from_g * cells[1, i] + from_b * cells[2, i], fraction)
            out[i, c] = min(max(total, zero), 64 * one)


@kernel
def _locate(r: Number, g: Number, b: Number, floor: Number, logs: np.ndarray) -> tuple[Number, Number]:
    """u and v, each a whole turn of the helix on so as to be positive. `floor` pulls dark colours to grey."""
    turn, largest = BINS * unit(r), max(r, g, b) + floor
    log_r = lookup(logs, drop(over(r + floor, largest), _LOG_DROP))
    log_g = lookup(logs, drop(over(g + floor, largest), _LOG_DROP))
    log_b = lookup(logs, drop(over(b + floor, largest), _LOG_DROP))
    return log_r - log_b + turn, 2 * log_g - log_r - log_b + turn


@kernel
def _add(histogram: np.ndarray, place: tuple[Number, Number], weight: Number) -> None:
    """Share `weight` between the four bins around a place, so that no small change makes a jump."""
    one = unit(weight)
    row, column = np.int64(quotient(place[0], one)), np.int64(quotient(place[1], one))
    start, past_u, past_v = row * ROW + column, place[0] - row * one, place[1] - column * one
    above = times(weight, past_u)
    beside, corner = times(weight - above, past_v), times(above, past_v)
    histogram[start & (BINS - 1)] += weight - above - beside
    histogram[(start + 1) & (BINS - 1)] += beside
    histogram[(start + ROW) & (BINS - 1)] += above - corner
    histogram[(start + ROW + 1) & (BINS - 1)] += corner


@kernel
def count_colours(
    image: np.ndarray, valid: np.ndarray, jitter: np.ndarray, logs: np.ndarray, counts: np.ndarray
) -> Number:
    """Fill (HISTOGRAMS, BINS) from a standardised (cells, 3); return the strongest contrast.

    Invalid cells are left out, also as neighbours. No weight exceeds 64, so sums stay below 2**42.
    Differences lose their `jitter` first, or noise would give every plain surface edges of its own colour.
    """
    one, zero = unit(logs[0]), like(logs, 0)
    noise = quotient(one, 1024)  # about one code of a dim viewfinder
    rows, columns = valid.shape
    counts[:] = 0
    sum_r = sum_g = sum_b = strongest = zero
    for y in range(rows):
        for x in range(columns):
            if not valid[y, x]:
                continue
            r, g, b = image[y * columns + x, 0], image[y * columns + x, 1], image[y * columns + x, 2]
            sum_r, sum_g, sum_b = sum_r + r, sum_g + g, sum_b + b

            # An edge is the mean absolute difference to the neighbours; a peak, the mean signed one.
            edge_r = edge_g = edge_b = peak_r = peak_g = peak_b = zero
            neighbours = 0
            for j in range(max(y - 1, 0), min(y + 2, rows)):
                for i in range(max(x - 1, 0), min(x + 2, columns)):
                    if valid[j, i]:
                        dr = r - image[j * columns + i, 0]
                        dg = g - image[j * columns + i, 1]
                        db = b - image[j * columns + i, 2]
                        edge_r, edge_g, edge_b = edge_r + abs(dr), edge_g + abs(dg), edge_b + abs(db)
                        peak_r, peak_g, peak_b = peak_r + dr, peak_g + dg, peak_b + db
                        neighbours += 1
            edge_r = max(edge_r - (neighbours - 1) * jitter[0], zero)
            edge_g = max(edge_g - (neighbours - 1) * jitter[1], zero)
            edge_b = max(edge_b - (neighbours - 1) * jitter[2], zero)
            brightness, contrast = r + g + b + 3 * noise, quotient(edge_r + edge_g + edge_b, neighbours)
            texture, strongest = min(over(contrast, brightness), quotient(one, 2)), max(strongest, contrast)

            colour, held = _locate(r, g, b, noise, logs), min(brightness, 8 * one)
            square = times(held, held)
            cube = quotient(times(square, held), 64)
            _add(counts[BRIGHT], colour, square)
            _add(counts[HIGHLIGHTS], colour, times(cube, cube))
            _add(counts[SMOOTH], colour, times(min(brightness, one), max(one - 12 * texture, zero)))
            _add(counts[TEXTURED], colour, times(min(4 * brightness, one), texture))

            floor = neighbours * noise
            edge, held = _locate(edge_r, edge_g, edge_b, floor, logs), min(contrast, 4 * one)
            # Where an edge has its cell's own colour, it is shading on one surface.
            alike = max(one - quotient(abs(edge[0] - colour[0]) + abs(edge[1] - colour[1]), 3), zero)
            _add(counts[SHADED], colour, times(min(8 * contrast, one), alike))
            _add(counts[EDGES], edge, min(30 * contrast, one))
            _add(counts[STRONG_EDGES], edge, times(2 * held, 2 * held))
            height = quotient(min(peak_r, peak_g, peak_b), neighbours) - noise - max(jitter[0], jitter[2])
            if height > 0:
                _add(counts[PEAKS], _locate(peak_r, peak_g, peak_b, floor, logs), height)
            if y + _FAR < rows and x + _FAR < columns and valid[y + _FAR, x + _FAR]:
                far = image[(y + _FAR) * columns + x + _FAR]
                dr, dg = max(abs(r - far[0]) - jitter[0], zero), max(abs(g - far[1]) - jitter[1], zero)
                db = max(abs(b - far[2]) - jitter[2], zero)
                _add(counts[FAR_EDGES], _locate(dr, dg, db, noise, logs), min(dr + dg + db, 64 * one))
    sum_r = quotient(sum_r, valid.size)
    sum_g = quotient(sum_g, valid.size)
    sum_b = quotient(sum_b, valid.size)
    _add(counts[GRAY_WORLD], _locate(sum_r, sum_g, sum_b, noise, logs), one)
    counts[WHITE, 0] = one
    return strongest


@kernel
def root_shares(counts: np.ndarray, guard: Number, rule: Rule, out: np.ndarray) -> int:
    """The root of each bin's share of its histogram, narrowed to `histogram`.

    The share is a scalar; times `guard` it has 48 fraction bits, and the root, rounded down, 24.
    A histogram that weighs less than 1 is not scaled up, since it holds little but noise. That of
    gray-world keeps its plain shares: the root of a single colour's spill would magnify rounding.
    """
    saturations = 0
    for k in range(len(counts)):
        row, total = counts[k], like(counts, 0)
        for i in range(BINS):
            total += row[i]
        total = drop(max(total, unit(total)), 4)  # `over` takes 38 bits
        for i in range(BINS):
            out[k, i] = 0
            if row[i] > 0:
                share = over(drop(row[i], 4), total)
                out[k, i], overflowed = narrow(share if k == GRAY_WORLD else root(share * guard), rule)
                saturations += overflowed
    return saturations
