"""χ² distances to a score for each category."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from isp.context import FrameContext, Mode
from isp.fixed.arithmetic import (
    Number,
    as64,
    drop,
    exp2,
    narrow,
)
from isp.fixed.arrays import (
    Bool_1D,
    Int32_1D,
    Int32_2D,
    Int64_1D,
    Scalars,
)
from isp.fixed.formats import Format, Rule, Signal
from isp.fixed.kernels import Call, entry, kernel
from isp.recognition.chi2 import ChiSquared
from isp.recognition.word_looks import MeasureWords
from isp.result import Recognition, WordLooks
from isp.stage import Phase, Setup, Stage, of_type
from isp.workspace import FrameState

_LOG2_E = 1.4426950408889634
_RATE_BITS = 51  # γ < 100 times χ² ≤ 2, in base 2, has 9 whole bits; 3 more allow for several features


class Machine(NamedTuple):
    """The SVM's tables and formats."""

    rates: Int64_1D
    weights: Int32_2D
    biases: Int64_1D
    vectors: int
    guard: int
    chi2_rule: Rule
    chi2_step: Number  # the LSB of `chi2` as a scalar
    kernel_rule: Rule
    score_rule: Rule


class Svm(Stage):
    """Scores with the kernel exp(-Σ γχ²), or Σ t exp(-γχ²), on bins over the patch count.

    In a sum, each feature's t is folded into a run of weights of its own.
    """

    name, phase, output_form = "svm", Phase.RECOGNITION, "score"
    signals = {
        "chi2": Signal(False, 24, Format(18, 14), "the kernel's exponent, γχ² in base 2"),
        "kernel": Signal(False, 24, Format(16, 15), "a kernel value"),
        "weight": Signal(True, 24, Format(20, 12), "a support vector's weight", constant=True),
        "score": Signal(True, 24, Format(16, 10), "the SVM's score"),
    }
    configured_by = ("image_size",)
    threshold = 0.0  # a category is detected above this score

    @classmethod
    def build(cls, setup: Setup, earlier: Sequence[Stage]) -> list[Stage]:
        return [
            cls(setup, of_type(ChiSquared, earlier)[-1], next(iter(of_type(MeasureWords, earlier)), None))
        ]

    def __init__(self, setup: Setup, source: ChiSquared, looks: MeasureWords | None = None) -> None:
        super().__init__(setup)
        model = setup.model
        precision = self.precision
        memory = self.memory.within(self.name)
        self.source, self.looks = source, looks
        scalar, fraction = precision.dtype(np.int64), precision.fraction
        self.names, self.words = [category.name for category in model.categories], np.empty(0, np.int32)
        self.keeps_words = bool(model.word_memory) or any(c.votes is not None for c in model.categories)

        rate_fraction = precision.guard(_RATE_BITS) - fraction("reciprocal")
        rates = [
            precision.constant(bag.feature.gamma * _LOG2_E / bag.patch_count, rate_fraction)
            for bag in source.bags
        ]
        vectors = len(model.features[0].support)  # without the padding, whose saturations must not count
        weights = np.reshape([category.weights for category in model.categories], (-1, vectors))
        if model.kernel_weights is not None:
            weights = np.hstack([weights.astype(np.float64) * t for t in model.kernel_weights.tolist()])
        sum_fraction = fraction("weight") + fraction("kernel")
        biases = np.array([precision.constant(c.bias, sum_fraction) for c in model.categories], scalar)
        self.machine = Machine(
            memory.table(
                "rates",
                np.array(rates, scalar),
                f"units of 2^-{rate_fraction}",
                "gamma log2(e) / patches, by feature",
            ),
            memory.table(
                "weights",
                precision.quantise(weights, "weight", np.int32),
                "weight",
                "by category, kernel of a sum, and support vector",
            ),
            memory.table("biases", biases, ("weight", "kernel"), "the SVM's biases, by category"),
            vectors,
            precision.guard(_RATE_BITS) - precision.scalar_fraction,
            precision.rule("chi2", precision.scalar_fraction),
            precision.constant(1, precision.scalar_fraction - fraction("chi2")),
            precision.rule("kernel", precision.scalar_fraction),
            precision.rule("score", sum_fraction),
        )
        self.values = memory.buffer("values", weights.shape[1], np.int64, "exact sums")
        self.output = self.scores = self.memory.buffer(self.name, len(biases), np.int64, "score")

    def configure(self, mode: Mode) -> list[Call]:
        precision, work, bag = self.precision, self.work, self.source.bags[-1]
        step = precision.constant(1, precision.scalar_fraction - precision.fraction("score"))
        self.words = work.words(len(bag.chosen) * self.keeps_words)
        self.word_layout = (*mode.image_shape, len(bag.histogram)) if self.keeps_words else ()
        verdict = precision.scalar(self.threshold), work.scores, work.detected
        return [
            score_categories.on(self.source.distances, self.machine, self.values, self.scores),
            detect.on(self.scores, step, *verdict),
            keep_recognition.on(bag.chosen, self.looks is not None, self.state, self.words),
        ]

    def verdict(self, has_run: bool) -> tuple[dict[str, float], frozenset[str]]:
        """Return the last run's scores and detections; or those of a frame with nothing to recognise."""
        if not has_run:
            return dict.fromkeys(self.names, 0.0), frozenset()
        one = 2**self.precision.scalar_fraction
        scores = {
            name: score / one for name, score in zip(self.names, self.work.scores.tolist(), strict=True)
        }
        return scores, frozenset(compress(self.names, self.work.detected.tolist()))

    def report(self, view: FrameContext) -> None:
        view.recognition = self.recognition()

    def recognition(self) -> Recognition:
        """Return a copy of the workspace's."""
        words, looks = self.words.copy() if self.keeps_words else None, self.looks
        seen = (WordLooks(*map(np.copy, looks.found)), looks.key) if looks else (None, ())
        return Recognition(*self.verdict(True), words, self.word_layout, *seen)


@entry
def score_categories(distances: Int32_2D, machine: Machine, values: Int64_1D, out: Int64_1D) -> int:
    """Fill `out` with codes of `score`; return the saturations. `values` has room for each kernel."""
    rates, weights, biases, vectors, guard, chi2_rule, code, kernel_rule, rule = machine
    terms, saturations = len(values) // vectors, 0
    features = len(rates) // terms
    for term in range(terms):
        first, run = term * features, values[term * vectors : (term + 1) * vectors]
        saturations += kernel_values(
            distances[first : first + features], rates[first:], guard, chi2_rule, code, kernel_rule, run
        )
    return saturations + weigh_kernels(values, weights, biases, rule, out)


@entry
def detect(codes: Int64_1D, step: Number, threshold: Number, scores: Scalars, detected: Bool_1D) -> None:
    """Turn codes of `score`, whose LSB is `step`, into scalars, and mark those above the threshold. Exact."""
    for category in range(len(codes)):
        scores[category] = codes[category] * step
        detected[category] = scores[category] > threshold


@entry
def keep_recognition(chosen: Int32_1D, has_looks: bool, state: FrameState, words: Int32_1D) -> None:
    """Keep the cells' words, if the model segments by them, and note what the recognition has."""
    for cell in range(len(words)):
        words[cell] = chosen[cell]
    state.has_recognition, state.has_words, state.has_looks = True, len(words) > 0, has_looks


@kernel
def kernel_values(
    distances: np.ndarray,
    rates: np.ndarray,
    guard: int,
    chi2_rule: Rule,
    code: Number,
    rule: Rule,
    out: np.ndarray,
) -> int:
    """2 ** -Σ rate × distance over the features, for each support vector.

    The 64-bit sum loses `guard` bits and is narrowed to `chi2`, whose LSB is the scalar `code`; the
    power is narrowed to `kernel`.
    """
    out[:] = 0
    for feature in range(len(distances)):
        row, rate = distances[feature], rates[feature]
        for i in range(len(out)):
            out[i] += rate * as64(row[i])
    saturations = 0
    for i in range(len(out)):
        exponent, overflowed = narrow(drop(out[i], guard), chi2_rule)
        out[i], clipped = narrow(exp2(-exponent * code), rule)
        saturations += overflowed + clipped
    return saturations


@kernel
def weigh_kernels(
    values: np.ndarray, weights: np.ndarray, biases: np.ndarray, rule: Rule, out: np.ndarray
) -> int:
    """`weights` × `values` + `biases` in 64 bits, narrowed to `score`."""
    saturations = 0
    for category in range(len(out)):
        total, row = biases[category], weights[category]
        for i in range(len(values)):
            total += as64(row[i]) * values[i]
        out[category], overflowed = narrow(total, rule)
        saturations += overflowed
    return saturations
