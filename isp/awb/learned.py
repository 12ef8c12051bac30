"""Convolutional colour constancy (after Barron): learned filters score every light in log-chroma space."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from isp.awb.estimator import Estimator
from isp.awb.histograms import BINS, BINS_PER_STOP, HISTOGRAMS, ROW, Histograms, to_standard
from isp.context import Mode
from isp.fixed.arithmetic import (
    Number,
    as32,
    as64,
    drop,
    exp2,
    like,
    over,
    times,
    unit,
)
from isp.fixed.arrays import (
    Int16_2D,
    Int32_1D,
    Scalars,
    Scalars_2D,
)
from isp.fixed.curves import invert
from isp.fixed.formats import SCALAR, Format, Signal
from isp.fixed.kernels import Call, entry, gated
from isp.fixed.memory import padded
from isp.io.archive import BUILT_IN, Archive, is_table, require
from isp.io.files import PathLike
from isp.stage import Phase, Setup, Stage

CANDIDATES, ORIGIN = 48 * ROW, 16  # candidate j is the light at u = j // ROW - ORIGIN, v = j % ROW - ORIGIN
FORMAT_VERSION = 1  # also changes with the histograms that the filters expect


@dataclass(frozen=True, eq=False)
class Weights:
    """A filter for each histogram, (HISTOGRAMS, BINS). `card` says what they were learned from."""

    with_daylight: np.ndarray  # for histograms about the sensor's daylight white
    without_daylight: np.ndarray  # for histograms about the gray-world light
    card: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for filters in (self.with_daylight, self.without_daylight):
            require(is_table(filters, 2) and filters.shape == (HISTOGRAMS, BINS), "filters")
        require(isinstance(self.card, Mapping), "card")

    @staticmethod
    def load(source: "Weights | PathLike" = "default") -> "Weights":
        """The built-in weights, or a file from `isp train-awb`."""
        if isinstance(source, Weights):
            return source
        return _ARCHIVE.read(BUILT_IN / "learned.npz" if source == "default" else source)

    def save(self, path: PathLike) -> None:
        """Write the weights atomically."""
        _ARCHIVE.write(self, path)


_ARCHIVE = Archive(Weights, FORMAT_VERSION, "Give weights=default or a file from isp train-awb.")


class Learned(Estimator):
    """Gives the mean of the candidate lights by their likelihood, or gray-world's if there is no edge."""

    family, fades = "learned", True
    configured_by = ("sensor", "image_size")

    def __init__(self, setup: Setup, weights: Weights | PathLike) -> None:
        super().__init__(setup)
        self.trained, self.histograms = Weights.load(weights), Histograms(setup)
        self.candidates = Candidates(setup, self.histograms, self.trained)
        self.earlier = self.histograms, self.candidates
        self.score_one = self.precision.one("histogram") * self.precision.one("filter")

    def estimate(self, mode: Mode, light: np.ndarray) -> list[Call]:
        inverse = self.precision.scalars(invert(to_standard(mode.sensor.ccm).tolist()))
        self.memory.table("estimator_inverse", inverse, SCALAR, "the histograms' RGB to the sensor's")
        weigh = expected_light.on(
            self.candidates.scores, self.score_one, inverse, self.histograms.white, light
        )
        return gated([weigh], self.histograms.texture, "has_edges")


class Candidates(Stage):
    """Scores each candidate light by convolving the histograms with their filters."""

    name, phase, output_form = "candidates", Phase.WHITE_BALANCE, ("histogram", "filter")
    signals = {
        "filter": Signal(
            True, 16, Format(16, 6), "a weight of the learned estimator, in bits of likelihood", constant=True
        )
    }
    configured_by = ("sensor",)

    def __init__(self, setup: Setup, histograms: Histograms, weights: Weights) -> None:
        super().__init__(setup)
        self.histograms = histograms
        self.with_daylight = self._table("with_daylight", weights.with_daylight)
        self.without_daylight = self._table("without_daylight", weights.without_daylight)
        self.scores = self.memory.buffer(self.name, CANDIDATES, np.int32, self.output_form)
        self.output = self.scores.reshape(-1, ROW)

    def configure(self, mode: Mode) -> list[Call]:
        filters = self.with_daylight if mode.sensor.d65_white else self.without_daylight
        calls = gated(
            [convolve.on(self.histograms.shares, filters, self.scores)], self.histograms.texture, "has_edges"
        )
        return gated(calls, self.state, "is_measurable")

    def _table(self, name: str, filters: np.ndarray) -> np.ndarray:
        precision = self.precision
        codes = precision.quantise(filters, "filter", np.int16)
        # A score is at most the product of the lengths; a histogram's is 1, and half a code more in each bin.
        longest = precision.one("histogram") + math.sqrt(BINS) / 2
        lengths = np.sqrt(np.square(codes, dtype=np.float64).sum(axis=1))
        precision.require_fits(longest * lengths.sum(), "histogram", "filter")
        return self.memory.table(
            f"estimator_{name}", padded(np.tile(codes, 2), 1, 1), "filter", "each filter twice in a row"
        )


@entry
def convolve(histograms: Int16_2D, filters: Int16_2D, scores: Int32_1D) -> None:
    """scores[j] = Σ histograms[k, i] × filters[k, BINS + j - i], exact in 32 bits, over the bins in use.

    Each filter is stored twice in a row, so that no index wraps.
    """
    scores[:] = 0
    for k in range(len(histograms)):
        shares, weights = histograms[k], filters[k]
        for i in range(0, BINS, 4):
            for_a, for_b, for_c, for_d = shares[i], shares[i + 1], shares[i + 2], shares[i + 3]
            if for_a + for_b + for_c + for_d > 0:
                start = BINS - i
                a, b, c, d = weights[start:], weights[start - 1 :], weights[start - 2 :], weights[start - 3 :]
                for j in range(len(scores)):
                    scores[j] += as32(for_a * a[j] + for_b * b[j] + for_c * c[j] + for_d * d[j])


@entry
def expected_light(
    scores: Int32_1D, score_one: Number, inverse: Scalars_2D, white: Scalars, out: Scalars
) -> None:
    """The mean u and v of the candidates, each weighted by 2**score, taken back to the sensor's RGB."""
    one, best = unit(out[0]), scores[0]
    for score in scores:
        best = max(best, score)
    total = u = v = like(out, 0)
    for j in range(len(scores)):
        below = as64(scores[j]) - as64(best)
        if below > -20 * score_one:
            weight = drop(exp2(over(below, score_one)), 4)  # keeps the sums within what `over` takes
            total, u, v = total + weight, u + weight * (j // ROW - ORIGIN), v + weight * (j % ROW - ORIGIN)
    r, g = exp2(over(u, 2 * BINS_PER_STOP * total)), exp2(over(v, 2 * BINS_PER_STOP * total))
    b = over(one, r)
    for c in range(3):
        out[c] = times(white[c], times(inverse[c, 0], r) + times(inverse[c, 1], g) + times(inverse[c, 2], b))
