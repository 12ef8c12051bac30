"""χ² distances between histograms: to the support vectors as a stage, and between any on their own."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from isp.context import Mode
from isp.errors import IspError
from isp.fixed import native
from isp.fixed.arithmetic import (
    Number,
    as32,
    like,
    quotient,
)
from isp.fixed.arrays import (
    Int32_1D,
    UInt16_2D,
)
from isp.fixed.backend import named
from isp.fixed.formats import INTEGER, Format, FormatTable, Signal
from isp.fixed.kernels import Call, kernel, twinned
from isp.fixed.memory import padded, read_only
from isp.model import Feature
from isp.recognition.words import CountWords, bags_of
from isp.stage import Phase, Setup, Stage


@lru_cache(maxsize=8)
def _support_by_word(feature: Feature) -> tuple[np.ndarray, np.ndarray]:
    """No precision table changes these, so the many pipelines of a study share them."""
    support = padded(feature.support.T, 1, 16)
    return support, support.sum(axis=0, dtype=np.int32)


class ChiSquared(Stage):
    """Gives each feature's distance to every support vector, which all categories share."""

    name, phase, output_form = "chi2", Phase.RECOGNITION, ("reciprocal",)
    signals = {
        "reciprocal": Signal(
            False, 23, Format(18, 17, "floor"), "1 / (x + y) in χ², for counts x and y", constant=True
        )
    }
    configured_by = ()

    @classmethod
    def build(cls, setup: Setup, earlier: Sequence[Stage]) -> list[Stage]:
        return [cls(setup, bags_of(setup.model, earlier))]

    @classmethod
    def check(cls, precision: FormatTable) -> None:
        form, place = precision.formats["reciprocal"], f"{precision.name}: reciprocal"
        if form.rounding != "floor":
            raise IspError(
                f"{place}.rounding = {form.rounding!r}, but the kernels round it down. Give floor."
            )
        if form.fraction == form.bits:
            raise IspError(
                f"{place}.fraction = {form.fraction} leaves no bit for 1 / 1. Give at most {form.bits - 1}."
            )

    def __init__(self, setup: Setup, bags: list[CountWords]) -> None:
        super().__init__(setup)
        self.bags = bags
        self.one = self.precision.one("reciprocal")
        self.tables, largest = [], 0
        for bag in bags:
            feature, memory = bag.feature, self.memory.within(bag.feature.descriptor)
            support, totals = _support_by_word(feature)
            memory.table("support", support, INTEGER, "bins, by word and support vector")
            memory.table("support_totals", totals, INTEGER, "the sum of each support vector's bins")
            # Damped bins sum highest when all counts are equal.
            most = (
                math.isqrt(16 * bag.patch_count * len(feature.words)) if feature.damped else bag.patch_count
            )
            if totals.max() > most:
                raise IspError("the model's support vectors do not fit its patch grid. Train it again.")
            self.precision.require_fits(2 * most * self.one, "reciprocal")
            self.tables.append((support, totals))
            largest = max(largest, int(support.max()), int(bag.bin_values.max()))
        reciprocals = (self.one // np.maximum(np.arange(2 * largest + 1), 1)).astype(np.int32)
        self.reciprocals = self.memory.table("reciprocals", reciprocals, "reciprocal", "1 / s, rounded down")
        self.output = self.distances = self.memory.buffer(
            self.name, (len(bags), len(totals)), np.int32, self.output_form
        )

    def configure(self, mode: Mode) -> list[Call]:
        each = zip(self.bags, self.tables, self.distances, strict=True)
        return [
            chi2_counts.on(bag.histogram, *tables, self.one, self.reciprocals, out)
            for bag, tables, out in each
        ]


def chi2_distances(x: ArrayLike, y: ArrayLike, *, backend: str = "auto") -> np.ndarray:
    """Σ (x - y)² / (x + y) between the rows of x (n, d) and y (m, d), with 0 / 0 = 0, as float32 (n, m).

    >>> chi2_distances([[1, 0, 0]], [[1, 0, 0], [0, 1, 0]]).tolist()
    [[0.0, 2.0]]
    """
    try:
        a, b = _as_float32(x), _as_float32(y)
    except (TypeError, ValueError):
        raise IspError(
            "the histograms are not arrays of real numbers. Give shapes (n, d) and (m, d)."
        ) from None
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[1]:
        raise IspError(f"the histograms have shapes {a.shape} and {b.shape}. Give (n, d) and (m, d).")
    out = np.empty((len(a), len(b)), np.float32)
    chosen = named(str(backend))
    is_negative = native.chi2_floats(chosen.instruction_set, a, b, out)
    if is_negative is NotImplemented:
        is_negative = chi2_floats.compiled(read_only(a), read_only(b), out)
    if is_negative or not out.max(initial=0) < np.inf:
        raise IspError("a histogram has a negative, infinite or NaN bin. Give counts or frequencies.")
    return out


def _as_float32(rows: ArrayLike) -> np.ndarray:
    if type(rows) is np.ndarray and rows.dtype == np.float32 and rows.flags.carray:
        return rows  # the checks below take as long as a hundred distances
    with np.errstate(over="ignore"):  # what float32 cannot hold becomes infinite, and is refused as that
        floats = np.asarray(rows).astype(np.float32, casting="same_kind", copy=False)
    return np.require(floats, requirements=("C", "A"))


@twinned
def chi2_counts(
    histogram: Int32_1D,
    support: UInt16_2D,
    totals: Int32_1D,
    one: Number,
    reciprocals: Int32_1D,
    out: Int32_1D,
) -> None:
    """Σ (x - y)² × R(x + y) against each column of `support`, in 32 bits, with `reciprocal`'s fraction.

    R(s) is `one` / s rounded down, which a twin may read from `reciprocals`. Where x is 0
    the term is y exactly: the sum starts from each column's total and visits only the other bins.
    """
    whole = like(out, one)
    for i in range(len(out)):
        out[i] = totals[i] * whole
    for j in range(len(histogram)):
        if histogram[j]:
            x, row = like(out, histogram[j]), support[j]
            for i in range(len(out)):
                y = like(out, row[i])
                out[i] += as32((x - y) * (x - y) * quotient(whole, as32(x + y)) - y * whole)


@kernel
def chi2_floats(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> bool:
    """Σ (x - y)² / (x + y) between all rows, with 0 / 0 = 0; return whether any input was negative."""
    tiny = np.float32(2.0**-126)
    negative = False
    for first in range(0, len(y), 32):
        for i in range(len(x)):
            for j in range(first, min(first + 32, len(y))):
                a, b, total = x[i], y[j], np.float32(0)
                for k in range(len(a)):
                    negative |= (a[k] < 0) | (b[k] < 0)
                    gap = abs(a[k] - b[k])
                    # The min keeps the compiler from squaring first, which would halve the exponent range.
                    total += gap * min(gap / max(a[k] + b[k], tiny), np.float32(1))
                out[i, j] = total
    return negative
