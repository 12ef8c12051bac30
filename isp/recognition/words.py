"""Descriptors to a histogram of visual words. Points are columns: arrays are (dimensions, patches).

Dimensions and words come in multiples of 4, and patches in multiples of 32.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from isp.context import Mode
from isp.errors import IspError
from isp.fixed.arithmetic import (
    Number,
    as32,
    multiply_add,
    narrow,
)
from isp.fixed.arrays import (
    Int16_2D,
    Int32_1D,
    UInt32_1D,
)
from isp.fixed.formats import INTEGER, Form, Format, Rule, Signal
from isp.fixed.kernels import Call, entry, kernel, twinned
from isp.fixed.memory import padded
from isp.model import Feature, Model
from isp.recognition.descriptors import Describe, descriptor_of
from isp.stage import Phase, Setup, Stage, of_type

TILE = 512  # patches at a time, so that their coordinates stay in the first-level cache


@cache
def bin_values(patches: int, damped: bool) -> np.ndarray:
    """The bin for each count: itself, or 4√count rounded down.

    Damping keeps one wall or one road from drowning the words of a small tree.
    """
    return np.array([math.isqrt(16 * n) if damped else n for n in range(patches + 1)], np.int32)


class Project(Stage):
    """Gives a feature's descriptors in the space of its words, by PCA."""

    phase, output_form = Phase.RECOGNITION, "word"
    signals = {
        "basis": Signal(True, 16, Format(12, 11), "an entry of the PCA basis", constant=True),
        "word": Signal(True, 16, Format(12, 9), "a coordinate of a visual word or a projected descriptor"),
    }
    configured_by = ("image_size",)

    def __init__(self, setup: Setup, feature: Feature, source: Describe) -> None:
        super().__init__(setup)
        precision, memory = self.precision, self.memory.within(feature.descriptor)
        self.name, self.source = f"{feature.descriptor}_pca", source
        if source.descriptor.length != len(feature.mean):
            raise IspError(f"the model's PCA does not fit {feature.descriptor}. Train the model again.")
        exact = precision.dtype(np.int64)
        basis = padded(precision.quantise(feature.basis, "basis", np.int16), 4, 8)
        mean = padded(precision.quantise(feature.mean, "descriptor", np.int16), 8).astype(exact)
        reach = np.abs(basis.astype(exact)).sum(axis=1).max() * precision.highest("descriptor")
        self.rule = precision.product_rule("word", "descriptor", "basis")
        precision.require_fits(reach, "descriptor", "basis", rule=self.rule)
        offsets = -(basis * mean).sum(axis=1).astype(precision.dtype(np.int32))
        self.basis = memory.table("basis", basis, "basis", "PCA, by dimension")
        self.offsets = memory.table("basis_offsets", offsets, ("descriptor", "basis"), "-basis . mean")
        self.scratch = memory.buffer(
            "products", max(5 * TILE, 20 * basis.shape[1] + len(feature.words) + 64), np.int32, "exact sums"
        )

    def configure(self, mode: Mode) -> list[Call]:
        values = self.source.descriptor.values
        self.output = self.points = self.memory.buffer(
            self.name, (len(self.basis), values.shape[1]), np.int16, "word"
        )
        return [project.on(values, self.basis, self.offsets, self.rule, self.scratch, self.points)]


class CountWords(Stage):
    """Gives a feature's histogram. `chosen` then holds each lane's nearest word."""

    phase = Phase.RECOGNITION
    configured_by = ("image_size",)

    def __init__(self, setup: Setup, feature: Feature, source: Project) -> None:
        super().__init__(setup)
        precision, memory = self.precision, self.memory.within(feature.descriptor)
        self.name, self.feature, self.source = f"{feature.descriptor}_words", feature, source
        self.describe = source.source
        # Repeats of the last word fill the table. Their offsets are lowered, so that none is ever chosen:
        # in floats, equal words need not give equal sums.
        words = np.pad(feature.words, ((0, -len(feature.words) % 4), (0, 0)), "edge")
        words = padded(precision.quantise(words, "word", np.int16), 4, 4)
        sizes = np.abs(words.astype(precision.dtype(np.int64)))
        squares = (sizes * sizes).sum(axis=1)
        precision.require_fits(
            (sizes.sum(axis=1) * (precision.highest("word") + 1) + squares / 2).max(), "word"
        )
        offsets = (-squares / 2 if precision.floating else -squares // 2).astype(precision.dtype(np.int32))
        offsets[len(feature.words) :] -= 1
        self.words = memory.table("vocabulary", words, "word", "the visual words")
        self.offsets = memory.table("vocabulary_offsets", offsets, ("word", "word"), "-|word|^2 / 2")
        self.patch_count = len(self.describe.descriptor.patches)
        bins = bin_values(self.patch_count, feature.damped)
        self.bin_values = memory.table("bin_values", bins, INTEGER, "the histogram's bin for each count")
        self.output = self.histogram = self.memory.buffer(self.name, len(feature.words), np.int32)

    def configure(self, mode: Mode) -> list[Call]:
        points = self.source.points
        self.chosen = self.memory.buffer(f"{self.feature.descriptor}_nearest", points.shape[1], np.int32)
        return [
            nearest.on(points, self.words, self.offsets, self.source.scratch, self.chosen),
            count_words.on(self.chosen, self.describe.descriptor.patches, self.bin_values, self.histogram),
        ]

    def vectors(self, output: np.ndarray) -> dict[str, tuple[np.ndarray, Form]]:
        return {f"{self.feature.descriptor}_nearest": (self.chosen, INTEGER)} | super().vectors(output)


class BagsOfWords(Stage):
    """The entry of the stage list that stands for each feature's descriptors, PCA and words."""

    name, phase = "words", Phase.RECOGNITION
    signals = {**Describe.signals, **Project.signals}

    @classmethod
    def build(cls, setup: Setup, earlier: Sequence[Stage]) -> list[Stage]:
        # Cells come first, so that the normalised image and the patches' descriptors are never needed at
        # once.
        features = sorted(
            setup.model.features, key=lambda feature: descriptor_of(feature.descriptor) != "colour"
        )
        return [stage for feature in features for stage in bag_of_words(feature, setup, earlier)]


def bags_of(model: Model, stages: Iterable[Stage]) -> list[CountWords]:
    """Return the stage that counts the words of each of a model's features, in the model's order."""
    return sorted(of_type(CountWords, stages), key=lambda bag: model.features.index(bag.feature))


def bag_of_words(
    feature: Feature, setup: Setup, earlier: Iterable[Stage]
) -> tuple[Describe, Project, CountWords]:
    """Return a feature's three stages. `earlier` holds the one that makes its correction."""
    describe = Describe(setup, feature.descriptor, feature.grid_step, earlier)
    projection = Project(setup, feature, describe)
    return describe, projection, CountWords(setup, feature, projection)


@kernel
def _add_four(total: Number, a: tuple[Number, ...], x: tuple[Number, ...]) -> Number:
    total = multiply_add(multiply_add(total, a[0], x[0]), a[1], x[1])
    return multiply_add(multiply_add(total, a[2], x[2]), a[3], x[3])


@kernel
def _four_products(points: np.ndarray, start: int, stop: int, rows: np.ndarray, sums: np.ndarray) -> None:
    """Add the products of four `rows` with points `start` to `stop` to four runs of `sums`, in 32 bits."""
    for k in range(0, len(points), 4):
        p0 = points[k, start:]
        p1 = points[k + 1, start:]
        p2 = points[k + 2, start:]
        p3 = points[k + 3, start:]
        a = rows[0, k], rows[0, k + 1], rows[0, k + 2], rows[0, k + 3]
        b = rows[1, k], rows[1, k + 1], rows[1, k + 2], rows[1, k + 3]
        c = rows[2, k], rows[2, k + 1], rows[2, k + 2], rows[2, k + 3]
        d = rows[3, k], rows[3, k + 1], rows[3, k + 2], rows[3, k + 3]
        for i in range(min(stop - start, TILE)):
            x = p0[i], p1[i], p2[i], p3[i]
            sums[i] = _add_four(sums[i], a, x)
            sums[TILE + i] = _add_four(sums[TILE + i], b, x)
            sums[2 * TILE + i] = _add_four(sums[2 * TILE + i], c, x)
            sums[3 * TILE + i] = _add_four(sums[3 * TILE + i], d, x)


@twinned
def project(
    descriptors: Int16_2D, basis: Int16_2D, offsets: Int32_1D, rule: Rule, scratch: Int32_1D, out: Int16_2D
) -> int:
    """`basis` × `descriptors` + `offsets`, summed in 32 bits and narrowed to `word`."""
    saturations = np.int32(0)
    for start in range(0, out.shape[1], TILE):
        stop = min(start + TILE, out.shape[1])
        for first in range(0, len(basis), 4):
            scratch[: 4 * TILE] = 0
            _four_products(descriptors, start, stop, basis[first:], scratch)
            for k in range(4):
                sums, row, offset = scratch[k * TILE :], out[first + k, start:stop], offsets[first + k]
                for i in range(len(row)):
                    row[i], overflowed = narrow(as32(sums[i] + offset), rule)
                    saturations = np.int32(saturations + overflowed)
    return int(saturations)


@kernel
def _closer(lead: tuple[Number, Number], closeness: Number, index: int) -> tuple[Number, Number]:
    return max(lead[0], closeness), np.int32(index) if closeness > lead[0] else lead[1]


@twinned
def nearest(points: Int16_2D, words: Int16_2D, offsets: Int32_1D, scratch: Int32_1D, out: Int32_1D) -> None:
    """The index of each point's nearest word; the lowest on a tie.

    It maximises point · word + offset in 32 bits, where the offset is -|word|² / 2, rounded down.
    """
    for start in range(0, len(out), TILE):
        chosen = out[start : start + TILE]
        scratch[4 * TILE : 5 * TILE] = -(1 << 31)  # the best closeness so far
        for first in range(0, len(words), 4):
            scratch[: 4 * TILE] = 0
            _four_products(points, start, start + len(chosen), words[first:], scratch)
            o0, o1, o2, o3 = offsets[first], offsets[first + 1], offsets[first + 2], offsets[first + 3]
            for i in range(min(len(chosen), TILE)):
                lead = scratch[4 * TILE + i], chosen[i]
                lead = _closer(lead, as32(scratch[i] + o0), first)
                lead = _closer(lead, as32(scratch[TILE + i] + o1), first + 1)
                lead = _closer(lead, as32(scratch[2 * TILE + i] + o2), first + 2)
                scratch[4 * TILE + i], chosen[i] = _closer(lead, as32(scratch[3 * TILE + i] + o3), first + 3)


@entry
def count_words(chosen: Int32_1D, patches: UInt32_1D, bin_values: Int32_1D, histogram: Int32_1D) -> None:
    """How many of `patches` chose each word, looked up in `bin_values`."""
    histogram[:] = 0
    for patch in patches:
        histogram[np.uint32(chosen[patch])] += 1
    for i in range(len(histogram)):
        histogram[i] = bin_values[np.uint32(histogram[i])]
