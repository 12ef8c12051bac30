import math

import numpy as np
import pytest
from sklearn.metrics import roc_curve

from isp.metrics import angular_error, error_statistics, true_positives_at


def test_angles_ignore_scale_and_broadcast():
    lights = [[2, 0, 0], [0, 5, 0], [3, 3, 0], [1, 1, 1]]
    expected = [0, 90, 45, math.degrees(math.acos(3**-0.5))]
    np.testing.assert_allclose(angular_error(lights, [1, 0, 0]), expected, atol=1e-12)


def test_statistics_of_a_worked_example():
    # Hazen's quartiles of eight values lie midway between the 2nd and 3rd, 4th and 5th, 6th and 7th.
    assert error_statistics([1, 2, 3, 4, 5, 6, 10, 17]) == pytest.approx(
        {"mean": 6, "median": 4.5, "trimean": (2.5 + 9 + 8) / 4, "best25": 1.5, "worst25": 13.5}
    )
    assert set(error_statistics([3]).values()) == {3}


@pytest.mark.parametrize("false_rate", [0, 0.05, 0.29, 1])
def test_true_positives_agree_with_the_roc_curve_of_scikit_learn(false_rate):
    labels = np.arange(160) >= 100
    scores = (np.random.default_rng(0).normal(size=160) + labels).round(1)  # with ties
    false, true, _ = roc_curve(labels, scores, drop_intermediate=False)
    assert true_positives_at(scores, labels, false_rate) == true[false <= false_rate].max()


def test_true_positives_need_both_classes():
    assert math.isnan(true_positives_at([1, 2], [True, True], 0.05))
