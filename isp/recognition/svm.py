"""χ² distances to a score for each category."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from isp.context import FrameContext
from isp.fixed.arithmetic import Number, as64, drop, exp2, narrow
from isp.fixed.formats import Format, Rule, Signal
from isp.fixed.jit import kernel
from isp.recognition.chi2 import ChiSquared
from isp.recognition.word_looks import MeasureWords
from isp.result import Recognition
from isp.stage import Output, Phase, Setup, Stage, of_type

_LOG2_E = 1.4426950408889634
_RATE_BITS = 51  # γ < 100 times χ² ≤ 2, in base 2, has 9 whole bits; 3 more allow for several features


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
    configured_by = ()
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
        self.names, self.unit_score = [category.name for category in model.categories], precision.one("score")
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
        self.tables = (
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
        )
        self.formats = (
            vectors,
            precision.guard(_RATE_BITS) - precision.scalar_fraction,
            precision.rule("chi2", precision.scalar_fraction),
            precision.constant(1, precision.scalar_fraction - fraction("chi2")),
            precision.rule("kernel", precision.scalar_fraction),
            precision.rule("score", sum_fraction),
        )
        self.values = memory.buffer("values", weights.shape[1], np.int64, "exact sums")
        self.scores = self.memory.buffer(self.name, len(biases), np.int64, "score")

    def run(self, context: FrameContext) -> Output:
        saturations = _score(self.source.distances, self.tables, self.formats, self.values, self.scores)
        scores = {
            name: code / self.unit_score for name, code in zip(self.names, self.scores.tolist(), strict=True)
        }
        detected = frozenset([name for name, score in scores.items() if score > self.threshold])
        bag, looks = self.source.bags[-1], self.looks
        words, layout = (
            (bag.chosen.copy(), (*context.valid.shape, len(bag.histogram)))
            if self.keeps_words
            else (None, ())
        )
        seen, key = (looks.found, looks.key) if looks else (None, ())
        context.recognition = Recognition(scores, detected, words, layout, seen, key)
        return self.scores, saturations


@kernel
def _score(
    distances: np.ndarray,
    tables: tuple[np.ndarray, ...],
    formats: tuple[Any, ...],
    values: np.ndarray,
    out: np.ndarray,
) -> int:
    """Fill `out` with codes of `score`; return the saturations. `values` has room for each kernel."""
    (rates, weights, biases), (vectors, guard, chi2_rule, code, kernel_rule, rule) = tables, formats
    terms, saturations = len(values) // vectors, 0
    features = len(rates) // terms
    for term in range(terms):
        first, run = term * features, values[term * vectors : (term + 1) * vectors]
        saturations += kernel_values(
            distances[first : first + features], rates[first:], guard, chi2_rule, code, kernel_rule, run
        )
    return saturations + scores(values, weights, biases, rule, out)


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
def scores(values: np.ndarray, weights: np.ndarray, biases: np.ndarray, rule: Rule, out: np.ndarray) -> int:
    """`weights` × `values` + `biases` in 64 bits, narrowed to `score`."""
    saturations = 0
    for category in range(len(out)):
        total, row = biases[category], weights[category]
        for i in range(len(values)):
            total += as64(row[i]) * values[i]
        out[category], overflowed = narrow(total, rule)
        saturations += overflowed
    return saturations
