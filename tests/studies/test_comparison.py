import numpy as np
import pytest

from isp.studies.comparison.results import average_precision, resample


def as_the_devkit(scores, marks):
    ranked = [marks[i] for i in sorted(range(len(marks)), key=lambda i: -scores[i]) if marks[i]]
    hits = np.cumsum(np.equal(ranked, 1))
    precision = hits / np.arange(1, len(hits) + 1)
    return np.mean([precision[10 * hits >= tenths * hits[-1]].max() for tenths in range(11)])


def test_a_difficult_image_does_not_count():
    assert average_precision([4, 3, 2, 1], [1, -1, 0, 1]) == pytest.approx(28 / 33)


@pytest.mark.parametrize("seed", range(5))
def test_each_resample_scores_as_its_repeated_images_do(seed):
    rng = np.random.default_rng(seed)
    scores, marks = rng.integers(20, size=60), rng.choice([1, -1, 0], 60)  # with ties
    assert average_precision(scores, marks) == pytest.approx(as_the_devkit(scores, marks))
    repeats = resample(60, seed)[:5]
    expected = [as_the_devkit(scores.repeat(n), marks.repeat(n)) for n in repeats.astype(int)]
    np.testing.assert_allclose(average_precision(scores, marks, repeats), expected)


def test_a_resample_without_positives_has_no_value():
    assert np.isnan(average_precision([2, 1], [1, -1], np.float32([[0, 2]]))).all()
