"""A plane's gradients, a row at a time, with each row dealt into *phases*.

Phase x holds pixel x of every square of the patch grid. The pixel at a given offset from every patch in a row
of patches is then one contiguous run, a lane a patch.
"""

from typing import NamedTuple

import numpy as np

from isp.fixed.arithmetic import (
    Number,
    as32,
    like,
    narrow,
    quotient,
)
from isp.fixed.arrays import (
    Int16_1D,
    Int16_2D,
    UInt16_1D,
)
from isp.fixed.formats import INTEGER, FormatTable, Rule
from isp.fixed.kernels import kernel, twinned
from isp.fixed.memory import Memory, round_up
from isp.recognition.patches import PatchGrid


class Weighting(NamedTuple):
    """What is done to the gradients of one plane before they are pooled."""

    gain: Number  # 0 leaves them as they are
    intensity: Int16_2D  # if it has rows, they are divided by it
    floor: Number  # under the intensity
    rule: Rule  # to `tone`


class Gradients(NamedTuple):
    """How a row is dealt, and the rows that the gradients of one are made from."""

    columns: int  # of grid squares
    order: UInt16_1D  # the image's column for each place of the phases, and of one more on either side
    dealt: Int16_2D  # a ring of three rows, and a row of the intensity
    across: Int16_1D
    down: Int16_1D


def gradients_for(grid: PatchGrid, length: int, memory: Memory) -> Gradients:
    """Return the scratch for gradients in rows of `length`, which holds the phases."""
    order = np.add.outer(np.arange(-1, grid.step + 1), grid.step * np.arange(grid.columns)).clip(
        0, grid.shape[1] - 1
    )
    return Gradients(
        grid.columns,
        memory.table(
            "order", order.ravel().astype(np.uint16), INTEGER, "the image's column at each dealt place"
        ),
        memory.buffer("dealt", (4, round_up(length + 2 * grid.columns, 16)), np.int16, "tone"),
        memory.buffer("across", length, np.int16, "differences"),
        memory.buffer("down", length, np.int16, "differences"),
    )


def weighting_for(
    precision: FormatTable,
    gain: float = 0,
    fraction: int = 0,
    intensity: np.ndarray | None = None,
    floor: float = 0,
) -> Weighting:
    """Return that for a gain's code, whose product with a gradient has `fraction` bits after the point."""
    none, zero = np.empty((0, 0), precision.dtype(np.int16)), precision.constant(0, 0)
    return Weighting(
        zero + gain, none if intensity is None else intensity, zero + floor, precision.rule("tone", fraction)
    )


@kernel
def row_gradients(plane: np.ndarray, y: int, weighting: Weighting, gradients: Gradients) -> int:
    """Fill `across` and `down` for row y, after those above it; return the saturations.

    They are central differences, not halved, and exact with one bit more than `tone`. Borders replicate.
    """
    columns, order, dealt, across, down = gradients
    if y == 0:
        deal_row(plane[0], order, dealt[0])
        deal_row(plane[0], order, dealt[1])
    deal_row(plane[min(y + 1, len(plane) - 1)], order, dealt[(y + 2) % 3])
    top, left, bottom = dealt[y % 3, columns:], dealt[(y + 1) % 3], dealt[(y + 2) % 3, columns:]
    right, length = left[2 * columns :], len(order) - 2 * columns
    for i in range(length):
        across[i], down[i] = right[i] - left[i], bottom[i] - top[i]
    if not weighting.gain:
        return 0
    if len(weighting.intensity):
        deal_row(weighting.intensity[y], order, dealt[3])
    saturations = _weigh(across[:length], dealt[3, columns:], weighting)
    return saturations + _weigh(down[:length], dealt[3, columns:], weighting)


@twinned
def deal_row(row: Int16_1D, order: UInt16_1D, out: Int16_1D) -> None:
    for i in range(len(order)):
        out[i] = row[order[i]]


@kernel
def _weigh(run: np.ndarray, intensity: np.ndarray, weighting: Weighting) -> int:
    """Multiply gradients by the gain, and divide them by any intensity, at least its floor.

    The product of a gradient's size fits 32 bits. The quotient is rounded down and narrowed to `tone`, and
    then takes its sign back, so that opposite directions round alike. Returns the saturations.
    """
    gain, floor, rule, saturations = (
        as32(weighting.gain),
        like(run, weighting.floor),
        weighting.rule,
        np.int32(0),
    )
    divides = len(weighting.intensity) > 0
    for i in range(len(run)):
        product = as32(abs(run[i]) * gain)
        size, overflowed = narrow(quotient(product, max(intensity[i], floor)) if divides else product, rule)
        run[i] = -size if run[i] < 0 else size
        saturations = np.int32(saturations + overflowed)
    return int(saturations)
