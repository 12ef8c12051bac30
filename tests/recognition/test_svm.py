"""χ² of counts and the SVM's scores against scikit-learn."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics.pairwise import additive_chi2_kernel, chi2_kernel
from sklearn.svm import SVC

from isp.errors import IspError
from isp.model import Category, Feature, Model
from isp.precision import Precision
from isp.recognition.chi2 import ChiSquared
from isp.recognition.svm import Svm
from tests.backends import every_backend
from tests.definitions import setup_of, through, view_of

PATCHES = 1980


def counts(rows, words, seed=0, patches=PATCHES):
    rng = np.random.default_rng(seed)
    return np.array([rng.multinomial(patches, p) for p in rng.dirichlet(np.full(words, 0.3), rows)], np.int32)


def make_svm(supports, gammas, categories, precision, backend, kernel_weights=None):
    features = tuple(
        Feature("sift", 10, np.zeros(1), np.zeros((1, 1)), np.zeros((s.shape[1], 1)), g, s.astype(np.uint16))
        for s, g in zip(supports, gammas, strict=True)
    )
    model = Model(features, tuple(categories), kernel_weights=kernel_weights)
    setup = setup_of(precision, backend, model)
    totals = [int(support[0].sum()) for support in supports]
    bags = [  # in place of the stages that count words
        SimpleNamespace(
            feature=feature,
            patch_count=total,
            bin_values=np.arange(total + 1),
            histogram=np.zeros(len(feature.words), np.int32),
            chosen=np.zeros(total, np.int32),
        )
        for feature, total in zip(features, totals, strict=True)
    ]
    return Svm(setup, ChiSquared(setup, bags))


def scores(svm, histograms, precision):
    for bag, histogram in zip(svm.source.bags, histograms, strict=True):
        bag.histogram[:] = histogram
    view = through([svm.source, svm], view_of(np.zeros((3, 1, 1)), precision))
    return np.array([*view.recognition.scores.values()]), view.saturations["svm"]


@every_backend
@pytest.mark.parametrize(("vectors", "words"), [(2, 1), (17, 5), (50, 1000)])
@pytest.mark.parametrize("fraction", [0, 8, 18, 19])
def test_integer_chi2_follows_its_rule_and_stays_near_scikit_learn(backend, vectors, words, fraction):
    precision = Precision().with_rows(reciprocal={"bits": 23, "fraction": fraction})
    support = counts(vectors, words)
    support[0], support[1] = np.eye(words)[[0, -1]] * PATCHES  # as far apart as histograms can be
    svm = make_svm([support], [1.0], [Category("a", np.ones(vectors), 0)], precision, backend)
    for histogram in (*counts(2, words, 1), support[0]):
        scores(svm, [histogram], precision)
        x, y, got = histogram.astype(np.int64), support.astype(np.int64), svm.source.distances[0, :vectors]
        terms = np.where(x > 0, (x - y) ** 2 * (2**fraction // np.maximum(x + y, 1)), y * 2**fraction)
        assert_array_equal(got, terms.sum(axis=1))
        shortfall = -additive_chi2_kernel(x[None] / 1, y / 1)[0] - got / 2**fraction
        assert (shortfall > -1e-6).all() and (
            shortfall <= ((x - y) ** 2).sum(axis=1) / 2**fraction + 1e-6
        ).all()


@every_backend
@pytest.mark.parametrize(("name", "tolerance"), [("fixed", 0.005), ("float", 1e-4)])
@pytest.mark.parametrize("gammas", [[1.5], [0.7, 0.4]])
def test_scores_are_scikit_learns_decision_function(backend, name, tolerance, gammas):
    precision = Precision.load(name)
    sets = [counts(70, 200), counts(70, 30, 1, 3072)][: len(gammas)]
    kernel = np.prod(
        [chi2_kernel(s / s[0].sum(), gamma=g) for s, g in zip(sets, gammas, strict=True)], axis=0
    )
    categories, expected = [], []
    for word in range(2):
        labels = sets[0][:60, word] > np.median(sets[0][:60, word])
        machine, weights = SVC(C=10, kernel="precomputed").fit(kernel[:60, :60], labels), np.zeros(60)
        weights[machine.support_] = machine.dual_coef_[0]
        categories.append(Category(str(word), weights, machine.intercept_[0]))
        expected.append(machine.decision_function(kernel[50:, :60]))
    svm = make_svm([s[:60] for s in sets], gammas, categories, precision, backend)
    got = [scores(svm, [s[i] for s in sets], precision)[0] for i in range(50, 70)]
    assert np.abs(np.transpose(got) - expected).max() < tolerance


def test_a_score_beyond_its_format_saturates_and_is_counted():
    support = counts(1, 10)
    categories = [Category(name, np.array([weight]), 0) for name, weight in (("up", 100.0), ("down", -100.0))]
    svm = make_svm([support], [99.0], categories, Precision(), "auto")
    got, saturations = scores(svm, [support[0]], Precision())
    assert (got.tolist(), saturations) == ([32 - 2**-10, -32], 2)


def test_what_could_overflow_chi2_is_refused():
    support, categories = counts(2, 10), [Category("a", np.ones(2), 0)]
    with pytest.raises(IspError, match=r"reciprocal .* could overflow"):
        make_svm(
            [support],
            [1.0],
            categories,
            Precision().with_rows(reciprocal={"bits": 21, "fraction": 20}),
            "auto",
        )
    support[1] *= 2
    with pytest.raises(IspError, match="do not fit its patch grid"):
        make_svm([support], [1.0], categories, Precision(), "auto")


@every_backend
@pytest.mark.parametrize("name", ["fixed", "float"])
def test_a_sum_of_kernels_is_weighted_by_feature(backend, name):
    precision, sets = Precision.load(name), [counts(21, 200), counts(21, 30, 1, 3072)]
    weights = np.random.default_rng(0).normal(size=20)
    supports, categories = [s[:20] for s in sets], [Category("a", weights, 0.25)]
    svm = make_svm(supports, [1.0, 1.0], categories, precision, backend, np.array([0.6, 0.8]))
    first, second = (chi2_kernel(s / s[0].sum())[20, :20] for s in sets)
    got, _ = scores(svm, [s[20] for s in sets], precision)
    assert got[0] == pytest.approx((0.6 * first + 0.8 * second) @ weights + 0.25, abs=0.003)
