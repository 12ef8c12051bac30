"""Dense SIFT, with one vector lane a patch.

The image is first dealt into step × step *phases*: phase (y, x) holds pixel (y, x) of every grid
square, a lane a square. The pixel at a given offset from every patch is then one contiguous run,
so each loop here is a long flat one, and the orientation planes serve all radii.
"""

import numpy as np

from isp.fixed.arithmetic import Number, half, like, long, narrow, quotient, root, word
from isp.fixed.jit import kernel
from isp.precision import Rule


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
            left, right, top, bottom = (
                phases[y + 1, x],
                phases[y + 1, x + 2],
                phases[y, x + 1],
                phases[y + 2, x + 1],
            )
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
            out[i] = max(min(half(sign * along[i]), half(turn * beside[i])), zero)
    else:
        for i in range(len(along)):
            out[i] = max(half(sign * along[i] - max(beside[i], half(-beside[i]))), zero)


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
                            word(sums[lane] * window) if live[lane] else like(sums, 0), rule
                        )
                        saturations = np.int32(saturations + overflowed)
    return int(saturations)


@kernel
def normalise(
    cells: np.ndarray, faint: Number, span: Number, rule: Rule, limits: np.ndarray, scales: np.ndarray
) -> int:
    """Scale each column to length 1, clip it at 0.2 and scale it again; zero it if shorter than `faint`.

    Lengths are rounded down. An element is multiplied by `span` over the length in sixteenths, in
    32 bits, and narrowed to `descriptor`, in place.
    """
    scales[:] = 0
    for element in range(len(cells)):
        row = cells[element]
        for i in range(len(row)):
            scales[i] += word(row[i] * row[i])
    for i in range(len(scales)):
        length = root(scales[i])
        limits[i] = quotient(length, 5) if length >= faint else like(length, 0)
        scales[i] = 0
    for element in range(len(cells)):
        row = cells[element]
        for i in range(len(row)):
            held = min(row[i], limits[i])
            scales[i] += word(held * held)
    for i in range(len(scales)):
        scales[i] = quotient(word(span), root(256 * long(scales[i]))) if scales[i] > 0 else like(scales, 0)
    saturations = np.int32(0)
    for element in range(len(cells)):
        row = cells[element]
        for i in range(len(row)):
            row[i], overflowed = narrow(word(min(row[i], limits[i]) * scales[i]), rule)
            saturations = np.int32(saturations + overflowed)
    return int(saturations)
