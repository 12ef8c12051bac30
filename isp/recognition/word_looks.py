"""How each colour word looks in one frame: the colour, edges, lightness and roughness of its cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isp.awb.recall import looks_key
from isp.context import Mode
from isp.fixed.arithmetic import (
    Number,
    as16,
    as32,
    drop,
    flatten,
    like,
    narrow,
    quotient,
)
from isp.fixed.arrays import (
    Bool_2D,
    Int16_2D,
    Int32_1D,
    Int32_2D,
    UInt8_1D,
)
from isp.fixed.formats import INTEGER, Form, Format, Rule, Signal
from isp.fixed.kernels import Call, entry, kernel
from isp.recognition.colour_cells import ColourCells
from isp.recognition.words import CountWords, bags_of
from isp.result import CELLS, EDGES, LIGHT, LIGHTNESS, ROUGHNESS
from isp.stage import Phase, Setup, Stage
from isp.stages.balance import HEADROOM
from isp.stages.cells import CELL, CELL_COUNT, valid_cells

_CONTRAST_FRACTION = 12
HAZE = 1 / 32  # of the frame's mean is added to every colour, so that noise in the dark is no colour
SPECKS = 4  # a cell may have so many invalid pixels: one stuck sample must not silence a small, loud word
_FLAT = 16  # an edge also gets its cell's colour over this, so that a flat word's edge is not its noise
_STOPS_PER_CONTRAST = 2.8853900817779268  # 2 / ln 2


class LookFormats(NamedTuple):
    """Those of `describe_sums`."""

    one: Number
    guard: int
    scale: Number
    haze: Number
    usual: Number
    rule: Rule


class LookScratch(NamedTuple):
    """The valid cells, and what is summed over them."""

    valid: Bool_2D
    counts: UInt8_1D
    differences: Int16_2D
    edges: Int32_2D
    sums: Int32_2D


class MeasureWords(Stage):
    """Gives `(LOOKS, words)`; `found` holds them with their amounts. A word with no valid cell is grey."""

    name, phase, output_form = "word_looks", Phase.RECOGNITION, "look"
    signals = {"look": Signal(True, 16, Format(16, 12), "how a colour word looks, and a unit that reads it")}
    configured_by = ("image_size",)

    @classmethod
    def build(cls, setup: Setup, earlier: Sequence[Stage]) -> list[Stage]:
        return [cls(setup, bags_of(setup.model, earlier)[-1])] if setup.model.word_memory else []

    def __init__(self, setup: Setup, source: CountWords) -> None:
        super().__init__(setup)
        precision, words, self.source = self.precision, len(source.feature.words), source
        self.key = looks_key(setup)
        self.sums = self.memory.buffer("word_sums", (6, words), np.int32, "exact sums")
        self.found = self.work.looks(words)
        self.output = self.found.looks
        guard, balanced = precision.guard(_CONTRAST_FRACTION), precision.fraction("balanced")
        self.formats = LookFormats(
            precision.constant(1, guard),
            guard,
            precision.constant(_STOPS_PER_CONTRAST, guard),
            max(precision.constant(4 * HAZE / HEADROOM, balanced), 0 if precision.floating else 2),
            precision.constant(3 * 4 / HEADROOM / 2, balanced) or 1,
            precision.rule("look", guard),
        )

    def configure(self, mode: Mode) -> list[Call]:
        memory, (rows, columns) = self.memory.within(self.name), mode.image_shape
        descriptor = self.source.describe.descriptor
        assert isinstance(descriptor, ColourCells)
        scratch = LookScratch(
            memory.buffer("valid_cells", (rows // CELL, columns // CELL), np.bool_),
            memory.buffer("valid_columns", columns, np.uint8),
            memory.buffer("differences", (2, CELL_COUNT + columns // CELL), np.int16, "balanced"),
            memory.buffer("edges", (3, CELL_COUNT), np.int32, "exact sums"),
            self.sums,
        )
        cells = self.work.viewfinder(mode).valid, descriptor.means, self.source.chosen
        return [measure_words.on(*cells, self.formats, scratch, *self.found)]

    def vectors(self, output: np.ndarray) -> dict[str, tuple[np.ndarray, Form]]:
        return super().vectors(output) | {"word_amounts": (self.found.amounts, INTEGER)}


@entry
def measure_words(
    valid_pixels: Bool_2D,
    means: Int16_2D,
    words: Int32_1D,
    formats: LookFormats,
    scratch: LookScratch,
    looks: Int16_2D,
    amounts: Int32_2D,
) -> int:
    """Sum the valid cells of `balanced` by their words, exactly, and describe those sums.

    Returns the saturations.
    """
    valid, run, differences, edges, sums = scratch
    valid_cells(valid_pixels, SPECKS, run, valid)
    keep = flatten(valid).view(np.uint8)
    for c in range(3):
        cell_edges(means[c], keep, valid.shape[1], differences, edges[c])
    counts = amounts[CELLS]
    sums[:], counts[:] = 0, 0
    for i in range(len(keep)):
        if keep[i]:
            word = np.uint32(words[i])
            counts[word] += 1
            for c in range(3):
                sums[c, word] += means[c, i]
                sums[3 + c, word] += edges[c, i]
    return describe_sums(sums, formats, looks, amounts)


@kernel
def cell_edges(
    plane: np.ndarray, keep: np.ndarray, columns: int, differences: np.ndarray, out: np.ndarray
) -> None:
    """Each cell's absolute differences from its four neighbours, summed exactly; only kept pairs count."""
    across, down, count = differences[0, columns:], differences[1, columns:], len(plane)
    right, keep_right, below, keep_below = plane[1:], keep[1:], plane[columns:], keep[columns:]
    differences[0, :columns], differences[1, :columns], down[count - columns :] = 0, 0, 0
    for i in range(count - 1):
        across[i] = as16(keep[i] & keep_right[i]) * abs(as16(plane[i] - right[i]))
    for i in range(columns - 1, count, columns):
        across[i] = 0
    for i in range(count - columns):
        down[i] = as16(keep[i] & keep_below[i]) * abs(as16(plane[i] - below[i]))
    left, above = differences[0, columns - 1 :], differences[1]
    for i in range(count):
        out[i] = as32(as32(across[i] + left[i]) + as32(down[i] + above[i]))


@kernel
def describe_sums(sums: np.ndarray, formats: LookFormats, looks: np.ndarray, amounts: np.ndarray) -> int:
    """Turn the words' sums into looks, narrowed to `look`, and amounts; return the saturations.

    The sums are replaced by four times the cells' means, rounded down, and `haze` more. `usual` is half the
    sum of a whole frame's three. Contrasts and stops have `guard` fraction bits, and `one` is their 1.
    """
    one, guard, scale, haze, usual, rule = formats
    one, cells, saturations = as32(one), amounts[CELLS], np.int32(0)
    light, edges = amounts[LIGHT], amounts[EDGES]
    light[:], edges[:] = 0, 0
    for c in range(3):
        colour, edge = sums[c], sums[3 + c]
        for w in range(len(cells)):
            count = max(cells[w], like(cells, 1))
            colour[w] = as32(quotient(as32(4 * colour[w]), count) + haze)
            edge[w] = as32(quotient(edge[w], count) + quotient(colour[w], _FLAT) + haze)
        for w in range(len(cells)):  # halved, so that a contrast's product stays within 32 bits
            light[w], edges[w] = (
                as32(light[w] + quotient(colour[w], 2)),
                as32(edges[w] + quotient(edge[w], 2)),
            )
    for row in range(LIGHTNESS):
        first = 3 * (row // 2)
        channel, green, out = sums[first + 2 * (row % 2)], sums[first + 1], looks[row]
        for w in range(len(cells)):
            out[w], overflowed = narrow(_stops(_contrast(channel[w], green[w], one), one, guard, scale), rule)
            saturations = np.int32(saturations + overflowed)
    lightness, roughness = looks[LIGHTNESS], looks[ROUGHNESS]
    for w in range(len(cells)):
        lightness[w], dark = narrow(_contrast(light[w], as32(usual), one), rule)
        roughness[w], rough = narrow(_contrast(edges[w], quotient(light[w], 4), one), rule)
        saturations = np.int32(saturations + dark + rough)
    for w in range(len(cells)):
        light[w], edges[w] = as32(cells[w] * light[w]), as32(cells[w] * edges[w])
    return int(saturations)


@kernel
def _contrast(a: Number, b: Number, one: Number) -> Number:
    """(a - b) / (a + b) in units of `one`, toward zero. a - b must lie within 2**19."""
    return quotient(as32((a - b) * one), as32(a + b))


@kernel
def _stops(contrast: Number, one: Number, guard: int, scale: Number) -> Number:
    """log2(a / b) from their contrast, by three terms of artanh; products are rounded down.

    It is within 1% up to two stops, and levels off at 4.4, so an empty channel is no infinity.
    """
    square = drop(as32(contrast * contrast), guard)
    series = as32(one + drop(as32(square * as32(quotient(one, 3) + quotient(square, 5))), guard))
    return drop(as32(drop(as32(contrast * series), guard) * scale), guard)
