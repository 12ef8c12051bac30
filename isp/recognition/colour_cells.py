"""The descriptor behind colour words: the colour and roughness of each 5×5 cell."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from isp.fixed.arithmetic import Number, as32, narrow, quotient, root
from isp.fixed.formats import Rule
from isp.fixed.jit import kernel
from isp.fixed.memory import Memory
from isp.sensor.description import Sensor
from isp.stages.balance import balanced_buffer
from isp.stages.cells import CELL, cell_means
from isp.stages.matrix import apply_matrix, matrix_table


class ColourCells:
    """Cells tile the image whatever the grid step. Colours pass the sensor's matrix, so cameras agree."""

    length = 5

    def __init__(self, shape: tuple[int, int], step: int, memory: Memory) -> None:
        precision, self.columns, count = memory.precision, shape[1], shape[0] * shape[1] // CELL**2
        self.patches = np.arange(count, dtype=np.uint32)
        self.matrix_for = lru_cache(4)(partial(matrix_table, memory=replace(memory, prefix="")))
        self.means = balanced_buffer(count, memory)  # of each cell, in the sensor's RGB
        self.scratch = (
            memory.buffer("sums", self.columns, np.int32, "exact sums"),
            self.means,
            memory.buffer("srgb", (3, count), np.int16, "linear"),
            memory.buffer("tones", count + 2 * self.columns // CELL, np.int32, "exact sums"),
        )
        self.values = memory.buffer("values", (8, count), np.int16, "descriptor")
        scale = precision.constant(1, precision.guard(24) - precision.fraction("linear"))
        self.formats = (
            scale,
            precision.constant(1, precision.guard(12)),
            precision.rule("descriptor", precision.guard(12)),
        )

    def compute(self, balanced: np.ndarray, sensor: Sensor, noise: float) -> int:
        return _describe(
            balanced, self.columns, self.matrix_for(sensor.ccm), self.formats, self.scratch, self.values
        )


@kernel
def _describe(
    balanced: np.ndarray,
    columns: int,
    matrix: tuple[np.ndarray, Rule],
    formats: tuple[Any, ...],
    scratch: tuple[np.ndarray, ...],
    out: np.ndarray,
) -> int:
    """Take the cells' means, apply the matrix, and describe them; return the saturations."""
    (sums, means, srgb, tones), (scale, one, rule) = scratch, formats
    cell_means(balanced, columns, sums, means)
    saturations = apply_matrix(means, matrix[0], matrix[1], srgb)
    return saturations + colour_cells(srgb, columns // CELL, scale, one, rule, tones, out)


@kernel
def colour_cells(
    linear: np.ndarray,
    columns: int,
    scale: Number,
    one: Number,
    rule: Rule,
    tones: np.ndarray,
    out: np.ndarray,
) -> int:
    """Describe each cell by two chroma contrasts, its lightness, and its contrast across and down.

    All come from square roots with 12 fraction bits (`scale` as in `tone_plane`, `one` their 1).
    Quotients are rounded toward zero, and results are narrowed to `descriptor`.
    """
    count = linear.shape[1]
    one, haze = as32(one), quotient(as32(one * one), 256)  # keeps noise in the shadows from being colour
    red, green, blue, lightness = linear[0], linear[1], linear[2], tones[columns : columns + count]
    saturations = np.int32(0)
    for i in range(count):
        r, g = root(as32(red[i] * scale + haze)), root(as32(green[i] * scale + haze))
        b = root(as32(blue[i] * scale + haze))
        total, middle = as32(r + g + b), quotient(one, 2)
        lightness[i] = total
        out[0, i], first = narrow(as32(middle + quotient(as32(3 * (r - g) * middle), total)), rule)
        out[1, i], second = narrow(as32(middle + quotient(as32((2 * b - r - g) * middle), total)), rule)
        out[2, i], third = narrow(quotient(total, 10), rule)
        saturations = np.int32(saturations + first + second + third)
    for x in range(columns):
        tones[x], tones[columns + count + x] = lightness[x], lightness[count - columns + x]
    above, left, right, below = tones, tones[columns - 1 :], tones[columns + 1 :], tones[2 * columns :]
    across, down = out[3], out[4]
    for i in range(count):
        across[i] = narrow(_contrast(lightness[i], left[i], right[i], one), rule)[0]
    for i in range(count):
        down[i] = narrow(_contrast(lightness[i], above[i], below[i], one), rule)[0]
    for start in range(0, count, columns):  # at the ends of a row, a cell stands in for its neighbour
        for i, inner in (start, start + 1), (start + columns - 1, start + columns - 2):
            across[i] = narrow(_contrast(lightness[i], lightness[i], lightness[inner], one), rule)[0]
    return int(saturations)


@kernel
def _contrast(centre: Number, before: Number, after: Number, one: Number) -> Number:
    """The root of the summed differences relative to the sum, over 4: it never saturates."""
    difference = as32(abs(centre - before) + abs(centre - after))
    sixteenfold = quotient(as32(16 * difference * one), as32(2 * centre + before + after))  # below 2**31
    return root(as32(sixteenfold * quotient(one, 256)))
