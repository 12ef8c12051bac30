"""Projection and the word search against brute force."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from isp.errors import IspError
from isp.model import Feature
from isp.precision import Precision
from isp.recognition.normalise import Normalise
from isp.recognition.words import bag_of_words
from tests.backends import every_backend
from tests.definitions import as_codes, narrowed, setup_of, through, view_of
from tests.recognition.patches import LANDSCAPE, PORTRAIT, describe, picture


def make_feature(descriptor="sift", dimensions=40, words=101):
    rng, rows = np.random.default_rng(0), describe(descriptor, picture(), "float")
    mean = rows.mean(axis=0)
    basis = np.linalg.qr(rng.normal(size=(len(mean), dimensions)))[0].T
    vocabulary = (rng.choice(np.unique(rows, axis=0), words, replace=False) - mean) @ basis.T
    return Feature(descriptor, 10, mean, basis, vocabulary, 1.0, np.zeros((1, words), np.uint16))


def run(feature, precision, backend="auto", shape=LANDSCAPE):
    """The descriptors, points and words of the patches, and the histogram."""
    setup = setup_of(precision, backend)
    source = Normalise(setup)
    source.image = as_codes(picture(shape).reshape(3, -1), precision, "balanced").copy()
    described, projected, counted = stages = bag_of_words(feature, setup, [source])
    through(stages, view_of(picture(shape), precision))
    patches = described.descriptor.patches
    values, points = described.descriptor.values[: len(feature.mean)], projected.points[: len(feature.basis)]
    return values[:, patches].T, points[:, patches].T, counted.chosen[patches], counted.histogram


@every_backend
@pytest.mark.parametrize(
    ("descriptor", "dimensions", "words", "shape", "rows"),
    [
        ("sift", 40, 101, LANDSCAPE, {}),
        ("sift", 3, 1, PORTRAIT, {}),
        ("sift", 17, 30, PORTRAIT, {"word": {"bits": 6, "fraction": 6, "rounding": "floor"}}),
        ("sift", 8, 30, LANDSCAPE, {"word": {"bits": 8, "fraction": 8, "overflow": "wrap"}}),
        ("sift", 8, 30, LANDSCAPE, {"descriptor": {"fraction": 3}, "basis": {"fraction": 4}}),
        ("w-sift", 40, 64, LANDSCAPE, {}),
        ("centile", 30, 50, PORTRAIT, {}),
    ],
)
def test_integer_words_are_the_nearest(backend, descriptor, dimensions, words, shape, rows):
    feature, precision = make_feature(descriptor, dimensions, words), Precision().with_rows(**rows)
    values, points, chosen, histogram = run(feature, precision, backend, shape)
    centred = values.astype(np.int64) - as_codes(feature.mean, precision, "descriptor")
    fraction = precision.fraction("descriptor") + precision.fraction("basis")
    sums = centred @ as_codes(feature.basis, precision, "basis").T
    assert_array_equal(points, narrowed(sums, fraction, precision, "word")[0])

    distances = cdist(points, as_codes(feature.words, precision, "word"), "sqeuclidean")
    excess = distances[np.arange(len(chosen)), chosen] - distances.min(axis=1)
    assert excess.max() <= 1  # the search halves squared lengths, and drops their last bit
    assert_array_equal(chosen, run(feature, precision, "numba", shape)[2])
    assert_array_equal(histogram, np.bincount(chosen, minlength=words))
    assert histogram.sum() == 3 * 22 * 30


@pytest.mark.parametrize("words", [1, 2, 7, 101])
def test_float_words_are_the_nearest(words):
    feature = make_feature(words=words)
    values, points, chosen, _ = run(feature, Precision.load("float"))
    assert np.abs(points - (values - feature.mean) @ feature.basis.T).max() < 1e-5
    distances = cdist(points, feature.words, "sqeuclidean")
    assert chosen.max() < words
    assert (distances[np.arange(len(chosen)), chosen] - distances.min(axis=1)).max() < 1e-5


@every_backend
def test_the_first_of_equal_words_wins(backend):
    feature = make_feature(words=15)
    repeated = replace(feature, words=feature.words[np.arange(15) // 5])
    assert set(run(repeated, Precision(), backend)[2]) == {0, 5, 10}


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        ({"descriptor": {"bits": 15, "fraction": 15}, "basis": {"bits": 16, "fraction": 15}}, "basis"),
        ({"word": {"bits": 16, "fraction": 15}}, "word"),
    ],
)
def test_formats_that_could_overflow_a_sum_are_refused(rows, named):
    with pytest.raises(IspError, match=f"{named} .* could overflow"):
        run(make_feature(), Precision().with_rows(**rows))


def test_the_rounding_bias_counts_toward_an_overflow():
    basis = np.zeros((1, 128))
    basis[0, :4] = 0.49
    feature = replace(make_feature(dimensions=1), basis=basis)
    wide = Precision().with_rows(descriptor={"bits": 15, "fraction": 15}, basis={"bits": 16, "fraction": 15})
    assert run(feature, wide)[3].sum() == 1980
    with pytest.raises(IspError, match="could overflow"):
        run(feature, wide.with_rows(word={"fraction": 0}))


def test_a_model_of_another_descriptor_length_is_refused():
    with pytest.raises(IspError, match="does not fit centile"):
        run(replace(make_feature(), descriptor="centile"), Precision())
