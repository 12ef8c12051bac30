"""Dense SIFT on a grid of patches, with one vector lane a patch.

The image is first dealt into step × step *phases*: phase (y, x) holds pixel (y, x) of every grid
square, a lane a square. The pixel at a given offset from every patch is then one contiguous run,
so each loop here is a long flat one, and the orientation planes serve all radii.
"""

import numpy as np

from isp.errors import IspError
from isp.fixed.arithmetic import Number, as16, as32, as64, like, narrow, quotient, root, times, unit
from isp.fixed.formats import INTEGER, Format, FormatTable, Rule, Signal
from isp.fixed.jit import kernel
from isp.fixed.memory import Memory, round_up
from isp.sensor.description import Sensor

SIFT_SIGNALS = {
    "tone": Signal(False, 9, Format(9, 9), "the square root of a balanced value, which descriptors read"),
    "cell": Signal(False, 12, Format(12, 12), "a SIFT cell before normalisation"),
}
RADII = (4, 8, 12)
REACH = 14  # the largest patch's cells end this far from its centre
FIRST_CENTRE = 15
GRID_STEPS = range(8, 41)
LENGTH = 128
FAINT = 128  # a patch whose cells are shorter than one over this is flat: its descriptor is zero
_NOISE_EIGHTHS = 5  # the length of the cells of a patch that holds only noise, for a relative noise of 1
LUMA = (1, 2, 1)
_ALONE = ((4, 0, 0), (0, 4, 0), (0, 0, 4))
# The mean, over an outer and an inner cell, of a Gaussian window with a deviation of two cells.
_WINDOW = np.array([0.741, 0.932, 0.932, 0.741])
_ROOT_2 = 1.4142135623730951


class PatchGrid:
    """Centres every `step` pixels, as far as the largest patch fits.

    A lane is a grid square, counted along the rows. Each row ends in a few lanes whose patch
    would not fit; those are not `live`.
    """

    def __init__(self, shape: tuple[int, int], step: int) -> None:
        if step not in GRID_STEPS:
            raise IspError(f"a grid step of {step} pixels. Give {GRID_STEPS[0]} to {GRID_STEPS[-1]}.")
        self.shape, self.step = shape, step
        self.rows, self.columns = (-(-side // step) for side in shape)
        self.centre_rows, self.centre_columns = (
            np.arange(FIRST_CENTRE, side - REACH, step) for side in shape
        )
        self.lanes = round_up(len(self.centre_rows) * self.columns, 32)
        row, column = np.divmod(np.arange(self.lanes), self.columns)
        self.live = (row < len(self.centre_rows)) & (column < len(self.centre_columns))
        self.patches = np.flatnonzero(np.tile(self.live, len(RADII))).astype(np.uint32)

    @property
    def squares(self) -> int:
        return self.rows * self.columns


class Tone:
    """Square roots of mixes of the balanced channels: contrast that shadows and highlights share."""

    def __init__(self, precision: FormatTable) -> None:
        self.scale = precision.constant(1, precision.guard(24) - precision.fraction("balanced") - 2)
        self.rule = precision.rule("tone", precision.guard(12))

    def run(self, balanced: np.ndarray, quarters: tuple[int, int, int], out: np.ndarray) -> int:
        return tone_plane(balanced, quarters, self.scale, self.rule, out.ravel())

    def channels(self, balanced: np.ndarray, out: np.ndarray) -> int:
        """Fill three planes with the tones of R, G and B."""
        return sum(self.run(balanced, alone, plane) for alone, plane in zip(_ALONE, out, strict=True))


class SiftBlock:
    """One channel's 128 numbers a patch. Descriptors are doubled, so that they fill 0 to 1."""

    def __init__(self, grid: PatchGrid, memory: Memory) -> None:
        self.grid, precision, step, squares = grid, memory.precision, grid.step, grid.squares
        self.phases = memory.buffer("phases", (step + 2, step + 2, squares), np.int16, "tone")
        self.across = memory.buffer("across", (step, step, squares), np.int16, "differences")
        self.down = memory.buffer("down", (step, step, squares), np.int16, "differences")

        square, phase = np.divmod(FIRST_CENTRE + np.arange(-REACH, REACH + 1), step)
        row_starts, column_starts = phase * step * squares + square * grid.columns, phase * squares + square
        strip = memory.buffer("strip", int(column_starts.max()) + grid.lanes, np.int16, "exact sums")
        plane = memory.buffer(
            "plane", max(int(row_starts.max()) + len(strip), self.across.size), np.int16, "differences"
        )
        self.scratch = plane, strip, memory.buffer("sums", grid.lanes, np.int32, "exact sums")

        sizes, fraction = np.array(RADII) // 2, precision.guard(30 - precision.formats["tone"].bits)
        windows = (
            np.multiply.outer(np.outer(_WINDOW, _WINDOW), [1, _ROOT_2] * 4).ravel() / sizes[:, None] ** 4
        )
        windows = np.array(
            [[precision.constant(w, fraction) for w in row] for row in windows], precision.dtype(np.int32)
        )
        self.layout = (
            memory.table("row_starts", row_starts, INTEGER, "where each row of a patch starts in the phases"),
            memory.table("column_starts", column_starts, INTEGER, "where each column of a patch starts"),
            memory.table("sizes", sizes, INTEGER, "a cell's side, by radius"),
            memory.table("windows", windows, f"Q{32 - fraction}.{fraction}", "cell weights, by radius"),
            memory.table("live", grid.live, INTEGER, "whether a lane's patch fits"),
            precision.rule("cell", precision.fraction("tone") + fraction),
        )
        self.count = len(RADII) * grid.lanes
        self.norms = (
            precision.one("cell"),
            precision.constant(2 * 16, precision.guard(23)),
            precision.rule("descriptor", precision.guard(23)),
            memory.buffer("limits", self.count, np.int16, "cell"),
            memory.buffer("scales", self.count, np.int32, "exact sums"),
        )

    def differentiate(self, plane: np.ndarray) -> None:
        """Fill `across` and `down` from a (rows, columns) image in the format of `tone`."""
        deal_phases(plane, self.grid.step, self.grid.columns, self.phases)
        gradients(self.phases, self.across, self.down)

    def describe(self, out: np.ndarray, noise: float) -> int:
        """Fill (128, radii × lanes) from `across` and `down`; return the saturations."""
        return self.pool(out) + self.normalise(out, noise)

    def pool(self, cells: np.ndarray) -> int:
        return pool(self.across.ravel(), self.down.ravel(), *self.layout, *self.scratch, cells)

    def normalise(self, cells: np.ndarray, noise: float) -> int:
        """In place. `cells` may hold the rows of several channels, which then share one length."""
        return normalise(cells, noise, *self.norms)


class Sift:
    """SIFT of the grey image."""

    length = LENGTH

    def __init__(self, shape: tuple[int, int], step: int, memory: Memory) -> None:
        grid = PatchGrid(shape, step)
        self.patches, self.tone, self.block = grid.patches, Tone(memory.precision), SiftBlock(grid, memory)
        self.grey = memory.buffer("grey", shape, np.int16, "tone")
        self.values = memory.buffer("values", (LENGTH, self.block.count), np.int16, "descriptor")

    def compute(self, balanced: np.ndarray, sensor: Sensor, noise: float) -> int:
        saturations = self.tone.run(balanced, LUMA, self.grey)
        self.block.differentiate(self.grey)
        return saturations + self.block.describe(self.values, noise)


@kernel
def tone_plane(
    balanced: np.ndarray, mix: tuple[int, int, int], scale: Number, rule: Rule, out: np.ndarray
) -> int:
    """The square root of `mix` · pixel, with `mix` in quarters, narrowed to `tone`.

    `scale` brings the sum to 24 fraction bits, so the root, rounded down, has 12.
    """
    red, green, blue = balanced[0], balanced[1], balanced[2]
    from_r, from_g, from_b = as32(mix[0] * scale), as32(mix[1] * scale), as32(mix[2] * scale)
    saturations = np.int32(0)
    for i in range(len(out)):
        out[i], overflowed = narrow(root(as32(from_r * red[i] + from_g * green[i] + from_b * blue[i])), rule)
        saturations = np.int32(saturations + overflowed)
    return int(saturations)


@kernel
def deal_phases(plane: np.ndarray, step: int, columns: int, phases: np.ndarray) -> None:
    """Fill (step + 2, step + 2, squares): the phases, and one more on each side. Borders replicate."""
    height, width = plane.shape
    for phase_y in range(step + 2):
        for square_y in range(phases.shape[2] // columns):
            row = plane[min(max(square_y * step + phase_y - 1, 0), height - 1)]
            for phase_x in range(1, step + 1):
                out, source = phases[phase_y, phase_x, square_y * columns :], row[phase_x - 1 :]
                inside = min(columns, (len(source) + step - 1) // step)
                for square_x in range(np.uint64(inside)):
                    out[square_x] = source[square_x * np.uint64(step)]
                if inside < columns:
                    out[inside] = row[width - 1]
        before, first = phases[phase_y, 0], phases[phase_y, 1]
        last, after = phases[phase_y, step], phases[phase_y, step + 1]
        for i in range(len(first) - 1):
            before[i + 1], after[i] = last[i], first[i + 1]
        for i in range(0, len(first), columns):
            before[i], after[i + columns - 1] = first[i], last[i + columns - 1]


@kernel
def gradients(phases: np.ndarray, across: np.ndarray, down: np.ndarray) -> None:
    """Central differences, not halved, as (step, step, squares). Exact: one bit more than `tone`."""
    for y in range(across.shape[0]):
        for x in range(across.shape[1]):
            left = phases[y + 1, x]
            right = phases[y + 1, x + 2]
            top = phases[y, x + 1]
            bottom = phases[y + 2, x + 1]
            out_across, out_down = across[y, x], down[y, x]
            for i in range(len(out_across)):
                out_across[i], out_down[i] = right[i] - left[i], bottom[i] - top[i]


@kernel
def _orientation_plane(across: np.ndarray, down: np.ndarray, orientation: int, out: np.ndarray) -> None:
    """Each gradient's share of one of eight directions; that of a diagonal still lacks its √2.

    A gradient is split between the two directions beside it by the parallelogram rule. That is
    within 9% of splitting its length by angle, and needs neither a root nor an arc tangent.
    """
    quarter = orientation // 2
    along, beside = (down, across) if quarter % 2 else (across, down)
    sign = like(out, 1 if quarter < 2 else -1)
    turn = like(out, 1 if quarter in (0, 3) else -1)
    zero = like(out, 0)
    if orientation % 2:
        for i in range(len(along)):
            out[i] = max(min(as16(sign * along[i]), as16(turn * beside[i])), zero)
    else:
        for i in range(len(along)):
            out[i] = max(as16(sign * along[i] - max(beside[i], as16(-beside[i]))), zero)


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


@kernel
def pool(
    across: np.ndarray,
    down: np.ndarray,
    row_starts: np.ndarray,
    column_starts: np.ndarray,
    sizes: np.ndarray,
    windows: np.ndarray,
    live: np.ndarray,
    rule: Rule,
    plane: np.ndarray,
    strip: np.ndarray,
    sums: np.ndarray,
    cells: np.ndarray,
) -> int:
    """Sum the orientation planes over 4 × 4 triangular cells, into (128, radii × lanes).

    Vertical sums are 16-bit (9 bits × 36) and horizontal ones 32-bit, both exact. They are scaled
    by `windows[radius, element]` and narrowed to `cell`. Lanes that are not `live` get zeros.
    """
    lanes, middle = len(live), len(row_starts) // 2
    saturations = np.int32(0)
    for orientation in range(8):
        _orientation_plane(across, down, orientation, plane)
        for radius in range(len(sizes)):
            size = sizes[radius]
            for j in range(4):
                _triangle(plane, row_starts, middle + (2 * j - 3) * size // 2, size, strip)
                for i in range(4):
                    _triangle(strip, column_starts, middle + (2 * i - 3) * size // 2, size, sums)
                    element = 32 * j + 8 * i + orientation
                    out, window = cells[element, radius * lanes :], windows[radius, element]
                    for lane in range(lanes):
                        out[lane], overflowed = narrow(
                            as32(sums[lane] * window) if live[lane] else like(sums, 0), rule
                        )
                        saturations = np.int32(saturations + overflowed)
    return int(saturations)


@kernel
def normalise(
    cells: np.ndarray,
    noise: Number,
    one: Number,
    span: Number,
    rule: Rule,
    limits: np.ndarray,
    scales: np.ndarray,
) -> int:
    """Scale each column to length 1, clip it at 0.2 and scale it again; zero it if it is flat.

    A patch is flat when it has no more gradient than the scalar relative `noise` explains.

    `one` is that of `cell`. Lengths are rounded down. An element is multiplied by `span` over the length in
    sixteenths, in 32 bits, and narrowed to `descriptor`, in place.
    """
    eighths = min(max(_NOISE_EIGHTHS * noise, quotient(8 * unit(noise), FAINT)), 8 * unit(noise))
    faint = times(quotient(eighths * one, 8), like(noise, 1))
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
