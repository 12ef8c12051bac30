"""Histograms to scores: an SVM for each class, on each kernel and combination of kernels."""

from collections.abc import Sequence

import numpy as np

from isp.recognition.chi2 import chi2_distances
from isp.sources.classes import ABSENT, PRESENT, ClassSet
from isp.studies.comparison.histograms import Histograms
from isp.studies.comparison.results import Scored, average_precision, interval, resample
from isp.training import classifier
from isp.training.categories import NEGATIVE, POSITIVE, UNSCORED
from isp.training.classifier import learn_kernel_weights, run_folds, weighted_sum
from isp.training.examples import Example

COST = 10.0


def chi2_kernel(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Return exp(-χ² / D) of train and then test rows against train. D is the mean χ² of train pairs."""
    patches = int(train[0].sum())
    among = classifier.pairwise_chi2(train, patches, 1)
    mean = float(among.sum(dtype=np.float64)) / (len(train) * (len(train) - 1))
    distances = np.vstack([among, chi2_distances(test / patches, train / patches)])
    return classifier.kernel_matrix([distances], [1 / (mean or 1)])


class KernelScorer:
    """Scores kernels on one set of images. Several threads may use it at once."""

    def __init__(self, images: ClassSet, seed: int) -> None:
        self.images, marks = images, images.train.marks
        self.labels = np.select([marks == PRESENT, marks == ABSENT], [POSITIVE, NEGATIVE], UNSCORED)
        self.folds = run_folds([Example(row) for row in images.train.rows])
        self.repeats = resample(len(images.test.rows), seed)
        self.kernels: dict[str, np.ndarray] = {}
        self.milliseconds: dict[str, float] = {}

    def add_feature(self, feature: str, train: Histograms, test: Histograms) -> None:
        """Compute and keep a feature's kernel."""
        self.kernels[feature] = chi2_kernel(train.bins, test.bins)
        self.milliseconds[feature] = train.milliseconds

    def product(self, kind: str, features: Sequence[str]) -> Scored:
        """Score the product of kernels (equation 5). With n > 2, each is raised to the power 2 / n."""
        kernel = np.ones_like(self.kernels[features[0]])
        for name in features:
            kernel *= (
                self.kernels[name] ** np.float32(2 / len(features)) if features[2:] else self.kernels[name]
            )
        held_out = classifier.held_out_scores(kernel[: len(self.folds)], self.labels, self.folds, COST, 1)
        tested = [self._scores(kernel, labels)[len(self.folds) :] for labels in self.labels]
        return self._scored(kind if features[2:] else " × ".join(features), kind, features, held_out, tested)

    def mkl(self, features: Sequence[str]) -> Scored:
        """Score a sum of the kernels, with weights learned for each class and each held-out fold."""
        kernels, count = [self.kernels[name] for name in features], len(self.folds)

        def fit(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            weights, _ = learn_kernel_weights([kernel[:count] for kernel in kernels], labels[None], COST)
            return weights, self._scores(weighted_sum(kernels, weights), labels)

        held_out, tested, by_class = np.zeros(self.labels.shape), [], {}
        for label, labels, unseen in zip(self.images.classes, self.labels, held_out, strict=True):
            for fold in (self.folds == fold for fold in np.unique(self.folds)):
                unseen[fold] = fit(np.where(fold, UNSCORED, labels))[1][:count][fold]
            weights, scores = fit(labels)
            by_class[label] = dict(zip(features, weights.tolist(), strict=True))
            tested.append(scores[count:])
        return self._scored("mkl", "mkl", features, held_out, tested, by_class)

    def _scores(self, kernel: np.ndarray, labels: np.ndarray) -> np.ndarray:
        duals, bias = classifier.fit_svm(kernel, labels, COST)
        return kernel @ duals + bias

    def _scored(
        self,
        name: str,
        kind: str,
        features: Sequence[str],
        held_out: np.ndarray,
        tested: list[np.ndarray],
        weights: dict[str, dict[str, float]] | None = None,
    ) -> Scored:
        images = self.images
        rankings = dict(zip(images.classes, zip(tested, images.test.marks, strict=True), strict=True))
        resampled = {label: average_precision(*ranking, self.repeats) for label, ranking in rankings.items()}
        return Scored(
            name,
            kind,
            tuple(features),
            {label: float(average_precision(*ranking)) for label, ranking in rankings.items()},
            {label: interval(values) for label, values in resampled.items()},
            float(np.mean([*map(average_precision, held_out, images.train.marks)])),
            sum(self.milliseconds[feature] for feature in features),
            np.ma.masked_invalid([*resampled.values()]).mean(axis=0).filled(np.nan),
            weights,
        )
