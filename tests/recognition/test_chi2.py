import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import additive_chi2_kernel

import isp
from tests.backends import every_backend


def histograms(count, bins, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.random((count, bins)) * (rng.random((count, bins)) < 0.5)).astype(np.float32)


def peer(x, y):
    return -additive_chi2_kernel(np.array(x, np.float64), np.array(y, np.float64))


@every_backend
@pytest.mark.parametrize("bins", [1, 7, 16, 17, 65, 1000, 4001])
@pytest.mark.parametrize("scale", [1, 1e-25, 1e25])
def test_it_agrees_with_scikit_learn(backend, bins, scale):
    x, y = histograms(3, bins) * np.float32(scale), histograms(35, bins, 1) * np.float32(scale)
    distances = isp.chi2_distances(x, y, backend=backend)
    assert distances.dtype == np.float32
    assert_allclose(distances, peer(x, y), rtol=1e-5)


@every_backend
def test_any_type_and_memory_layout_is_read(backend):
    x = (histograms(6, 40) * 200).round()
    for rows in (x.astype(np.uint8), x.astype(">f8"), x.tolist(), np.asfortranarray(x), x[::-2, ::2], x > 0):
        assert_allclose(isp.chi2_distances(rows, rows, backend=backend), peer(rows, rows), rtol=1e-5)


@every_backend
def test_empty_bins_and_empty_sets(backend):
    for n, m, bins in [(2, 3, 40), (0, 3, 4), (2, 0, 4), (2, 3, 0)]:
        distances = isp.chi2_distances(np.zeros((n, bins)), np.zeros((m, bins)), backend=backend)
        assert distances.shape == (n, m) and not distances.any()


@every_backend
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [-1e-3, np.nan, np.inf, 1e300])
@pytest.mark.parametrize("place", [0, 34])
def test_a_bad_bin_on_either_side_is_refused(backend, value, place):
    good, bad = np.ones((2, 35)), np.ones((2, 35))
    bad[1, place] = value
    for x, y in ((good, bad), (bad, good), (bad, bad)):
        with pytest.raises(isp.IspError, match="negative, infinite or NaN"):
            isp.chi2_distances(x, y, backend=backend)


@pytest.mark.parametrize(
    "x", [[1, 2], [[1, 2, 3]], [[[1, 2]]], [[1, 2], [3]], "ab", None, np.array([[1j, 2]])]
)
def test_what_is_not_rows_of_real_numbers_is_refused(x):
    with pytest.raises(isp.IspError, match=r"\(n, d\) and \(m, d\)"):
        isp.chi2_distances(x, [[1, 2]])
