import numpy as np
import pytest
from sklearn.metrics.pairwise import additive_chi2_kernel, chi2_kernel, rbf_kernel

from isp.studies.comparison.scoring import chi2_kernel as our_kernel
from isp.training.classifier import learn_kernel_weights

LABELS = np.arange(80)[None] % 2
_NOISE = np.random.default_rng(0).normal(size=(2, 80, 3))
TELLING, USELESS = (rbf_kernel(points).astype(np.float32) for points in (_NOISE[0] + 2 * LABELS.T, _NOISE[1]))


@pytest.mark.parametrize("p", [1, 1.5, 2, 4])
def test_the_telling_kernel_wins_and_the_objective_falls(p):
    weights, objectives = learn_kernel_weights([USELESS, TELLING], LABELS, 1, p)
    assert np.linalg.norm(weights, p) == pytest.approx(1)
    assert weights[1] > 1.2 * weights[0]
    assert len(objectives) > 1 and (np.diff(objectives) < 1e-3).all()


def test_equal_kernels_get_equal_weights():
    np.testing.assert_allclose(learn_kernel_weights([TELLING] * 4, LABELS, 1)[0], 0.5)


def test_the_kernels_width_is_the_mean_over_distinct_training_pairs():
    counts = np.random.default_rng(0).multinomial(50, np.full(20, 0.05), 9)
    shares = counts / 50
    mean = -additive_chi2_kernel(shares[:6])[np.triu_indices(6, 1)].mean()
    expected = chi2_kernel(shares, shares[:6], gamma=1 / mean)
    np.testing.assert_allclose(our_kernel(counts[:6], counts[6:]), expected, rtol=1e-5)
