"""Word histograms to a score for each category."""

import math

import numpy as np

from isp.errors import IspError
from isp.fixed.backend import Backend
from isp.fixed.buffers import buffer, padded
from isp.kernels import svm as kernels
from isp.model import Model
from isp.precision import Precision
from isp.stages.viewfinder import Viewfinder

_LOG2_E = 1.4426950408889634
_RATE_BITS = 51  # γ < 100 times χ² ≤ 2, in base 2, has 9 whole bits; 3 more allow for several features


class Svm:
    """Scores with the kernel exp(-Σ γχ²), or Σ t exp(-γχ²), on bins over the patch count.

    All categories share its vectors. In a sum, each feature's t is folded into a run of weights of its own.
    """

    def __init__(self, model: Model, patch_counts: list[int], precision: Precision, backend: Backend) -> None:
        self.chi2_counts = backend.kernels.chi2_counts
        scalar, fraction = precision.dtype(np.int64), precision.fraction
        self.support = [padded(feature.support.T, 1, 16) for feature in model.features]
        self.totals = [support.sum(axis=0, dtype=np.int32) for support in self.support]
        self.one = precision.one("reciprocal")
        for feature, totals, count in zip(model.features, self.totals, patch_counts, strict=True):
            # Damped bins sum highest when all counts are equal.
            most = math.isqrt(16 * count * len(feature.words)) if feature.damped else count
            if totals.max() > most:
                raise IspError("the model's support vectors do not fit its patch grid. Train it again.")
            precision.require_fits(2 * most * self.one, "reciprocal")

        rate_fraction = precision.guard(_RATE_BITS) - fraction("reciprocal")
        rates = [f.gamma * _LOG2_E / count for f, count in zip(model.features, patch_counts, strict=True)]
        self.rates = np.array([precision.constant(rate, rate_fraction) for rate in rates], scalar)
        self.kernel_formats = (
            precision.guard(_RATE_BITS) - precision.scalar_fraction,
            precision.rule("chi2", precision.scalar_fraction),
            precision.constant(1, precision.scalar_fraction - fraction("chi2")),
            precision.rule("kernel", precision.scalar_fraction),
        )

        vectors = len(model.features[0].support)  # without the padding, whose saturations must not count
        self.distances = buffer((len(model.features), len(self.totals[0])), precision.dtype(np.int32))
        weights = np.reshape([category.weights for category in model.categories], (-1, vectors))
        self.terms = [(slice(None), slice(None))]  # each kernel's features, and its place in `values`
        if model.kernel_weights is not None:
            weights = np.hstack([weights.astype(np.float64) * t for t in model.kernel_weights.tolist()])
            self.terms = [(slice(i, i + 1), slice(i * vectors, (i + 1) * vectors)) for i in range(len(rates))]
        self.values = buffer(weights.shape[1], scalar)
        self.weights = precision.quantise(weights, "weight", np.int32)
        sum_fraction = fraction("weight") + fraction("kernel")
        self.biases = np.array([precision.constant(c.bias, sum_fraction) for c in model.categories], scalar)
        self.rule = precision.rule("score", sum_fraction)

    def run(self, view: Viewfinder, histograms: list[np.ndarray]) -> np.ndarray:
        """A new array of codes of `score`."""
        for i, histogram in enumerate(histograms):
            self.chi2_counts(histogram, self.support[i], self.totals[i], self.one, self.distances[i])
        view.record("chi2", self.distances)
        saturations = 0
        for features, place in self.terms:
            saturations += kernels.kernel_values(
                self.distances[features], self.rates[features], *self.kernel_formats, self.values[place]
            )
        scores = np.empty_like(self.biases)
        view.record(
            "svm",
            scores,
            saturations + kernels.scores(self.values, self.weights, self.biases, self.rule, scores),
        )
        return scores
