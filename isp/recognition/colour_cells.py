"""The descriptor behind colour words: the colour and roughness of each 5×5 cell."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from isp.fixed.arithmetic import (
    Number,
    as32,
    flatten,
    narrow,
    quotient,
    root,
)
from isp.fixed.arrays import (
    Int16_2D,
    Int32_1D,
)
from isp.fixed.formats import Rule
from isp.fixed.kernels import Call, entry, kernel
from isp.fixed.memory import Memory
from isp.sensor.description import Sensor
from isp.stages.cells import CELL, cell_means
from isp.stages.matrix import apply_matrix, mixing_for
from isp.workspace import FrameState


class CellFormats(NamedTuple):
    """Those of `colour_cells`."""

    white: Number  # of `linear`
    scale: Number
    one: Number
    rule: Rule


class ColourCells:
    """Cells tile the image whatever the grid step. Colours pass the sensor's matrix, so cameras agree."""

    length = 5

    def __init__(self, shape: tuple[int, int], step: int, memory: Memory) -> None:
        precision, self.columns, count = memory.precision, shape[1], shape[0] * shape[1] // CELL**2
        self.patches, self.memory = np.arange(count, dtype=np.uint32), replace(memory, prefix="")
        self.means = memory.buffer("balanced", (3, count), np.int16, "balanced")  # in the sensor's RGB
        self.sums = memory.buffer("sums", self.columns, np.int32, "exact sums")
        self.srgb = memory.buffer("srgb", (3, count), np.int16, "linear")
        self.tones = memory.buffer("tones", count + 2 * self.columns // CELL, np.int32, "exact sums")
        self.values = memory.buffer("values", (8, count), np.int16, "descriptor")
        self.formats = CellFormats(
            precision.one("linear"),
            precision.constant(1, precision.guard(24) - precision.fraction("linear")),
            precision.constant(1, precision.guard(12)),
            precision.rule("descriptor", precision.guard(12)),
        )

    def calls(self, balanced: np.ndarray, sensor: Sensor, state: FrameState) -> list[Call]:
        return [
            cell_means.on(balanced, self.columns, self.sums, self.means),
            copy_planes.on(self.means, self.srgb),
            apply_matrix.on(self.srgb, mixing_for(sensor.ccm, self.memory)),
            colour_cells.on(self.srgb, self.columns // CELL, self.formats, self.tones, self.values),
        ]


@entry
def copy_planes(planes: Int16_2D, out: Int16_2D) -> None:
    source, target = flatten(planes), flatten(out)
    for i in range(len(source)):
        target[i] = source[i]


@entry
def colour_cells(linear: Int16_2D, columns: int, formats: CellFormats, tones: Int32_1D, out: Int16_2D) -> int:
    """Describe each cell by two chroma contrasts, its lightness, and its contrast across and down.

    All come from square roots with 12 fraction bits (`scale` as in `tone_plane`, `one` their 1).
    Values are first held at white, which keeps all products within 32 bits under any table.
    Quotients are rounded toward zero, and results are narrowed to `descriptor`.
    """
    (white, scale, one, rule), count = formats, linear.shape[1]
    out[5:] = 0
    top = as32(white)
    one, haze = as32(one), quotient(as32(one * one), 256)  # keeps noise in the shadows from being colour
    red, green, blue, lightness = linear[0], linear[1], linear[2], tones[columns : columns + count]
    saturations = np.int32(0)
    for i in range(count):
        r = root(as32(min(red[i], top) * scale + haze))
        g = root(as32(min(green[i], top) * scale + haze))
        b = root(as32(min(blue[i], top) * scale + haze))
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
        for end, inner in (start, start + 1), (start + columns - 1, start + columns - 2):
            across[end] = narrow(_contrast(lightness[end], lightness[end], lightness[inner], one), rule)[0]
    return int(saturations)


@kernel
def _contrast(centre: Number, before: Number, after: Number, one: Number) -> Number:
    """The root of the summed differences relative to the sum, over 4: it never saturates."""
    difference = as32(abs(centre - before) + abs(centre - after))
    sixteenfold = quotient(as32(16 * difference * one), as32(2 * centre + before + after))  # below 2**31
    return root(as32(sixteenfold * quotient(one, 256)))
