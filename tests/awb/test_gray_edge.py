import numpy as np
import pytest
from scipy import ndimage

from isp.awb.gray_edge import Edges, gaussian_taps
from isp.metrics import angular_error
from tests.awb.views import FIXED, FLOAT, LIGHT, light_of, measured, scene
from tests.definitions import setup_of, through


def taps(order, sigma):
    """van de Weijer's filters."""
    radius = int(3 * sigma + 0.5)
    x = np.arange(-radius, radius + 1)
    bell = np.exp(-(x**2) / (2 * sigma**2))
    first, second = x * bell, (x**2 / sigma**2 - 1) * bell
    second -= second.mean()
    return [bell / bell.sum(), first / (x @ first), second / (x**2 @ second / 2)][order]


def strengths(planes, n, sigma):
    def response(down, across):
        partial = ndimage.correlate1d(planes, taps(down, sigma), 1, mode="nearest")
        return ndimage.correlate1d(partial, taps(across, sigma), 2, mode="nearest")

    weights = [[1], [1, 1], [1, 4, 1]][n]
    return np.sqrt(sum(weight * response(k, n - k) ** 2 for k, weight in enumerate(weights)))


@pytest.mark.parametrize("precision", [FIXED, FLOAT], ids=["fixed", "float"])
@pytest.mark.parametrize("n", [0, 1, 2])
@pytest.mark.parametrize("sigma", [0.5, 1, 2.5, 6])
def test_edge_strengths_equal_scipys(n, sigma, precision):
    edges, border = Edges(setup_of(precision), n, sigma), int(sigma) + 1
    assert through([edges], measured(scene(), precision)).saturations["edges"] == 0
    wanted = strengths(scene(), n, sigma)[:, border : -border : edges.row_step] * max(sigma, 1) ** n
    tolerance = 1e-5 if precision.floating else 5e-4
    np.testing.assert_allclose(edges.strengths / precision.one("edge"), wanted, atol=tolerance)


@pytest.mark.parametrize(
    "n, p, sigma", [(1, 1, 6), (1, 5, 2), (2, 2, 3), (0, 3, 4), (1, np.inf, 6), (2, 1, 15), (1, 1, 40)]
)
def test_skipping_rows_keeps_the_light_of_the_definition(n, p, sigma):
    inner = strengths(scene(), n, sigma)[:, sigma + 1 : -sigma - 1, sigma + 1 : -sigma - 1]
    wanted = np.linalg.norm(inner.reshape(3, -1), p, axis=1)
    assert angular_error(light_of(f"gray-edge:n={n},p={p},sigma={sigma}", scene()), wanted) < 0.2


def test_a_sigma_of_zero_gives_plain_differences():
    got = [gaussian_taps(order, 0) for order in range(3)]
    np.testing.assert_allclose(got, [[0, 1, 0], [-0.5, 0, 0.5], [1, -2, 1]], atol=1e-12)


@pytest.mark.parametrize("n", [1, 2])
def test_the_rim_of_a_hole_is_no_edge(n):
    """Stripes of the light's colour on a red wall: only the hole's rim would bring in the red."""
    stripes = 0.1 * (np.arange(320) // 40 % 2) * np.ones((240, 1))
    planes = np.array([0.6, 0.1, 0.1])[:, None, None] + LIGHT[:, None, None] * stripes
    valid = np.ones((240, 320), bool)
    valid[60:180, 90:230] = valid[::20, ::20] = False  # no pixel lies 3σ from every invalid one
    assert angular_error(light_of(f"gray-edge:n={n}", planes * valid, valid=valid), LIGHT) < 0.05


def test_noise_alone_is_no_edge():
    planes = 0.4 * LIGHT[:, None, None] + np.random.default_rng(0).normal(0, 0.002, (3, 240, 320))
    assert light_of("gray-edge", planes).tolist() == light_of("gray-world", planes).tolist()


def test_a_narrow_format_counts_its_saturations():
    narrow = FIXED.with_rows(edge={"bits": 8, "fraction": 8})
    planes = np.ones((3, 240, 1)) * (np.arange(320) % 2) * 0.9
    assert through([Edges(setup_of(narrow), 2, 0)], measured(planes)).saturations["edges"] > 0
    assert through([Edges(setup_of(FIXED), 2, 0)], measured(planes)).saturations["edges"] == 0
