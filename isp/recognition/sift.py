"""Dense SIFT on a grid of patches, with one vector lane a patch.

The image goes by once, from the top. Each orientation's share of the gradients is summed down its column
twice over. A triangle of any size is then the second difference of three rows of those sums, so the sums
serve all radii, and only a ring of them is kept.
"""

from typing import NamedTuple

import numpy as np

from isp.fixed.arithmetic import (
    Number,
    as16,
    as32,
    as64,
    flatten,
    like,
    narrow,
    quotient,
    root,
    times,
    unit,
)
from isp.fixed.arrays import (
    Int16_1D,
    Int16_2D,
    Int16_3D,
    Int32_1D,
    Int32_3D,
)
from isp.fixed.formats import INTEGER, Format, Rule, Signal
from isp.fixed.kernels import Call, entry, kernel, twinned
from isp.fixed.memory import Memory, round_up
from isp.recognition.gradients import Gradients, Weighting, gradients_for, row_gradients, weighting_for
from isp.recognition.patches import FIRST_CENTRE, RADII, REACH, PatchGrid, tone_call
from isp.sensor.description import Sensor
from isp.workspace import FrameState

SIFT_SIGNALS = {
    "tone": Signal(False, 9, Format(9, 9), "the square root of a balanced value, which descriptors read"),
    "cell": Signal(False, 12, Format(12, 12), "a SIFT cell before normalisation"),
}
LENGTH = 128
FAINT = 128  # a patch whose cells are shorter than one over this is flat: its descriptor is zero
_NOISE_EIGHTHS = 5  # the length of the cells of a patch that holds only noise, for a relative noise of 1
LUMA = (1, 2, 1)
# The mean, over an outer and an inner cell, of a Gaussian window with a deviation of two cells.
_WINDOW = np.array([0.741, 0.932, 0.932, 0.741])
_ROOT_2 = 1.4142135623730951
_ORIENTATIONS, _SIDE = 8, 4  # a patch has so many cells on a side


class Pooling(NamedTuple):
    """Where the cells of the patches lie, their weights, and scratch."""

    # When each row of cells can be pooled: the image's row, the radius, the row in its patch, and the first
    # lane.
    schedule: Int16_2D
    sizes: Int32_1D  # a cell's side, by radius
    column_starts: Int32_1D  # where each column of a row of patches starts among the phases
    windows: Int32_3D  # by radius and row of cells: the weight of each cell and orientation
    patches: int  # in a row; the lanes after them get zeros
    columns: int  # lanes in a row
    rule: Rule
    ring: Int16_3D  # of the double sums: row, orientation, place
    strip: Int16_1D
    sums: Int32_1D


class Norms(NamedTuple):
    """The formats and scratch of `normalise`."""

    one: Number  # of `cell`
    span: Number
    rule: Rule
    limits: Int16_1D
    scales: Int32_1D


class SiftBlock:
    """One channel's 128 numbers a patch. Descriptors are doubled, so that they fill 0 to 1."""

    def __init__(self, grid: PatchGrid, memory: Memory) -> None:
        precision, length = memory.precision, round_up(grid.step * grid.columns, 16)
        self.gradients, self.count = gradients_for(grid, length, memory), len(RADII) * grid.lanes
        self.unweighted = weighting_for(precision)
        square, phase = np.divmod(FIRST_CENTRE + np.arange(-REACH, REACH + 1), grid.step)
        sizes, fraction = np.array(RADII, np.int32) // 2, precision.guard(30 - precision.formats["tone"].bits)
        windows = (
            np.multiply.outer(np.outer(_WINDOW, _WINDOW), [1, _ROOT_2] * 4).ravel() / sizes[:, None] ** 4
        )
        codes = precision.constants(windows, fraction).astype(precision.dtype(np.int32))
        schedule = sorted(
            (centre + (2 * j - 1) * size // 2 - 1, radius, j, radius * grid.lanes + row * grid.columns)
            for row, centre in enumerate(grid.centre_rows)
            for radius, size in enumerate(sizes)
            for j in range(_SIDE)
        )
        ring_type = (
            np.int64 if precision.floating else np.int16
        )  # integers may wrap, but floats would be rounded
        self.pooling = Pooling(
            memory.table(
                "schedule", np.array(schedule, np.int16), INTEGER, "when each row of cells is pooled"
            ),
            memory.table("sizes", sizes, INTEGER, "a cell's side, by radius"),
            memory.table(
                "column_starts",
                (phase * grid.columns + square).astype(np.int32),
                INTEGER,
                "of a patch, in the phases",
            ),
            memory.table(
                "windows",
                codes.reshape(len(RADII), _SIDE, -1),
                f"Q{32 - fraction}.{fraction}",
                "cell weights, by radius",
            ),
            len(grid.centre_columns),
            grid.columns,
            precision.rule("cell", precision.fraction("tone") + fraction),
            memory.buffer("ring", (2 * int(sizes.max()) + 1, _ORIENTATIONS, length), ring_type, "exact sums"),
            memory.buffer("strip", _ORIENTATIONS * length + 32, np.int16, "exact sums"),
            memory.buffer("sums", grid.columns, np.int32, "exact sums"),
        )
        self.norms = Norms(
            precision.one("cell"),
            precision.constant(2 * 16, precision.guard(23)),
            precision.rule("descriptor", precision.guard(23)),
            memory.buffer("limits", self.count, np.int16, "cell"),
            memory.buffer("scales", self.count, np.int32, "exact sums"),
        )

    def pool(self, plane: np.ndarray, cells: np.ndarray, weighting: Weighting | None = None) -> Call:
        """Return the call that fills (128, radii × lanes) from a (rows, columns) image of tones."""
        return pool.on(plane, weighting or self.unweighted, self.gradients, self.pooling, cells)

    def normalise(self, cells: np.ndarray, state: FrameState) -> Call:
        """In place. `cells` may hold the rows of several channels, which then share one length."""
        return normalise.on(cells, state, self.norms)


class Sift:
    """SIFT of the grey image."""

    length = LENGTH

    def __init__(self, shape: tuple[int, int], step: int, memory: Memory) -> None:
        grid = PatchGrid(shape, step)
        self.patches, self.precision, self.block = grid.patches, memory.precision, SiftBlock(grid, memory)
        self.grey = memory.buffer("grey", shape, np.int16, "tone")
        self.values = memory.buffer("values", (LENGTH, self.block.count), np.int16, "descriptor")

    def calls(self, balanced: np.ndarray, sensor: Sensor, state: FrameState) -> list[Call]:
        tones = tone_call(balanced, LUMA, self.grey, self.precision)
        return [tones, self.block.pool(self.grey, self.values), self.block.normalise(self.values, state)]


@entry
def pool(
    plane: Int16_2D, weighting: Weighting, gradients: Gradients, pooling: Pooling, cells: Int16_2D
) -> int:
    """Sum the orientations over 4 × 4 triangular cells, into (128, radii × lanes); return the saturations."""
    schedule, ring, lanes = pooling.schedule, pooling.ring, cells.shape[1] // len(pooling.sizes)
    ring[len(ring) - 2 :] = 0  # the sums above the image
    y = saturations = 0
    for turn in range(len(schedule)):
        radius, j, lane = schedule[turn, 1], schedule[turn, 2], schedule[turn, 3]
        while y <= schedule[turn, 0]:
            saturations += row_gradients(plane, y, weighting, gradients)
            earlier, last = ring[(y + len(ring) - 2) % len(ring)], ring[(y + len(ring) - 1) % len(ring)]
            sum_orientations(gradients.across, gradients.down, earlier, last, ring[y % len(ring)])
            y += 1
        saturations += pool_cells(pooling, y - 1, radius, j, lane, cells)
    used = len(schedule) // (_SIDE * len(pooling.sizes)) * pooling.columns
    for element in range(len(cells) if used < lanes else 0):
        for first in range(0, cells.shape[1], lanes):
            cells[element, first + used : first + lanes] = 0
    return saturations


@twinned
def sum_orientations(
    across: Int16_1D, down: Int16_1D, earlier: Int16_2D, last: Int16_2D, out: Int16_2D
) -> None:
    """Add each gradient's share of eight directions to the double sums of the rows above, modulo 2**16.

    A gradient is split between the two directions beside it by the parallelogram rule. That is within 9% of
    splitting its length by angle, and needs neither a root nor an arc tangent. A diagonal still lacks its √2.
    """
    zero = like(across, 0)
    for quarter in range(4):
        along, beside = (down, across) if quarter % 2 else (across, down)
        sign, turn = (
            like(zero, 1 if quarter < 2 else -1),
            like(zero, 1 if quarter == 0 or quarter == 3 else -1),
        )
        first, second, straight = earlier[2 * quarter], last[2 * quarter], out[2 * quarter]
        for i in range(len(along)):
            share = max(as16(sign * along[i] - max(beside[i], as16(-beside[i]))), zero)
            straight[i] = second[i] + second[i] - first[i] + share
        first, second, diagonal = earlier[2 * quarter + 1], last[2 * quarter + 1], out[2 * quarter + 1]
        for i in range(len(along)):
            share = max(min(as16(sign * along[i]), as16(turn * beside[i])), zero)
            diagonal[i] = second[i] + second[i] - first[i] + share


@twinned
def pool_cells(pooling: Pooling, y: int, radius: int, j: int, lane: int, cells: Int16_2D) -> int:
    """Fill row j of the cells of one row of patches, whose triangles end on row y; return the saturations.

    Sums down are 16-bit (9 bits × 36) and those across 32-bit, both exact. They are scaled by their window
    and narrowed to `cell`.
    """
    ring, strip, sums, starts, size = (
        pooling.ring,
        pooling.strip,
        pooling.sums,
        pooling.column_starts,
        pooling.sizes[radius],
    )
    bottom, middle, top = (
        ring[y % len(ring)],
        ring[(y + len(ring) - size) % len(ring)],
        ring[(y + len(ring) - 2 * size) % len(ring)],
    )
    saturations, zero = np.int32(0), like(strip, 0)
    lower, centre, upper = flatten(bottom), flatten(middle), flatten(top)
    for x in range(len(lower)):
        strip[x] = max(like(strip, lower[x] - centre[x] - centre[x] + upper[x]), zero)
    for orientation in range(_ORIENTATIONS):
        for i in range(_SIDE):
            _triangle(
                strip[orientation * ring.shape[2] :], starts, REACH + (2 * i - 3) * size // 2, size, sums
            )
            sums[pooling.patches :], element = 0, _ORIENTATIONS * i + orientation
            out, window = (
                cells[_ORIENTATIONS * _SIDE * j + element, lane:],
                pooling.windows[radius, j, element],
            )
            for x in range(len(sums)):
                out[x], overflowed = narrow(as32(sums[x] * window), pooling.rule)
                saturations = np.int32(saturations + overflowed)
    return int(saturations)


@kernel
def _triangle(source: np.ndarray, starts: np.ndarray, centre: int, size: int, out: np.ndarray) -> None:
    """The runs at `starts[centre ± k]` weighted by `size - k`, for an even `size`. Exact."""
    middle, low, high = source[starts[centre] :], source[starts[centre - 1] :], source[starts[centre + 1] :]
    peak, slope = like(out, size), like(out, size - 1)
    for i in range(len(out)):
        out[i] = peak * middle[i] + slope * (low[i] + high[i])
    for k in range(2, size, 2):
        low, high = source[starts[centre - k] :], source[starts[centre + k] :]
        lower, higher = source[starts[centre - k - 1] :], source[starts[centre + k + 1] :]
        near, far = like(out, size - k), like(out, size - k - 1)
        for i in range(len(out)):
            out[i] += near * (low[i] + high[i]) + far * (lower[i] + higher[i])


@entry
def normalise(cells: Int16_2D, state: FrameState, norms: Norms) -> int:
    """A patch is flat when it has no more gradient than the frame's relative noise explains."""
    return normalise_columns(cells, _flat_length(state.relative_noise, norms.one), norms)


@twinned
def normalise_columns(cells: Int16_2D, faint: Number, norms: Norms) -> int:
    """Scale each column to length 1, clip it at 0.2 and scale it again; zero it if it is under `faint`.

    Lengths are rounded down. An element is multiplied by `span` over the length in
    sixteenths, in 32 bits, and narrowed to `descriptor`, in place.
    """
    _, span, rule, limits, scales = norms
    scales[:] = 0
    for element in range(len(cells)):
        row = cells[element]
        for i in range(len(row)):
            scales[i] += as32(row[i] * row[i])
    for i in range(len(scales)):
        length = root(scales[i])
        limits[i] = quotient(length, 5) if length >= faint else like(length, 0)
        scales[i] = 0
    for element in range(len(cells)):
        row = cells[element]
        for i in range(len(row)):
            held = min(row[i], limits[i])
            scales[i] += as32(held * held)
    for i in range(len(scales)):
        scales[i] = quotient(as32(span), root(256 * as64(scales[i]))) if scales[i] > 0 else like(scales, 0)
    saturations = np.int32(0)
    for element in range(len(cells)):
        row = cells[element]
        for i in range(len(row)):
            row[i], overflowed = narrow(as32(min(row[i], limits[i]) * scales[i]), rule)
            saturations = np.int32(saturations + overflowed)
    return int(saturations)


@kernel
def _flat_length(noise: Number, one: Number) -> Number:
    """The length, in codes of `cell`, under which a patch is flat."""
    eighths = min(max(_NOISE_EIGHTHS * noise, quotient(8 * unit(noise), FAINT)), 8 * unit(noise))
    return times(quotient(eighths * one, 8), like(noise, 1))
