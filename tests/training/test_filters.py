import numpy as np
import pytest
from autograd import grad
from scipy.special import log_softmax, softmax

from isp.training.filters import candidate_scores, loss, spectra_of

PLACES = np.mgrid[-16:32, -16:16].reshape(2, -1).T


@pytest.mark.parametrize("cross_entropy", [0, 0.3, 1])
def test_slopes_are_the_gradient_of_the_loss(cross_entropy):
    rng = np.random.default_rng(0)
    (scores, direction), truth = rng.normal(0, 2, (2, len(PLACES))), np.array([3.3, -1.6])

    def defined(scores):
        blob = softmax(-((PLACES - truth) ** 2).sum(axis=1))
        miss = (softmax(scores) @ PLACES - truth) * [1.4, 1.15]
        return -cross_entropy * blob @ log_softmax(scores) + (1 - cross_entropy) * np.sqrt(miss @ miss + 0.1)

    wanted = (defined(scores + 1e-5 * direction) - defined(scores - 1e-5 * direction)) / 2e-5
    assert grad(loss)(scores[None], truth[None], cross_entropy)[0] @ direction == pytest.approx(wanted, 1e-4)


def test_the_convolution_s_gradient_is_its_transpose():
    rng = np.random.default_rng(0)
    spectra, weights = spectra_of(rng.random((3, 11, 2048))), rng.normal(0, 1, (3, len(PLACES)))
    parameters = rng.normal(0, 1, (11, 2 * spectra.shape[-1]))

    def linear(parameters):
        return (candidate_scores(parameters, spectra) * weights).sum()

    assert (grad(linear)(parameters) * parameters).sum() == pytest.approx(linear(parameters), 1e-4)
