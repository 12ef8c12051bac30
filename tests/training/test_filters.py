import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from isp.training.filters import _score_slopes

PLACES = np.mgrid[-16:32, -16:16].reshape(2, -1).T


@pytest.mark.parametrize("cross_entropy", [0, 0.3, 1])
def test_slopes_are_the_gradient_of_the_loss(cross_entropy):
    rng = np.random.default_rng(0)
    (scores, direction), truth = rng.normal(0, 2, (2, len(PLACES))), np.array([3.3, -1.6])

    def loss(scores):
        blob = softmax(-((PLACES - truth) ** 2).sum(axis=1))
        miss = (softmax(scores) @ PLACES - truth) * [1.4, 1.15]
        return -cross_entropy * blob @ log_softmax(scores) + (1 - cross_entropy) * np.sqrt(miss @ miss + 0.1)

    wanted = (loss(scores + 1e-5 * direction) - loss(scores - 1e-5 * direction)) / 2e-5
    assert _score_slopes(scores[None], truth[None], cross_entropy)[0] @ direction == pytest.approx(
        wanted, 1e-4
    )
