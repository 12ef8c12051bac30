import numpy as np
import pytest
from scipy.special import logsumexp

from isp.awb.minkowski import pixel_light, power_of
from isp.fixed.memory import Memory
from tests.awb.views import FIXED, FLOAT, measured, scene


def mean_of(planes, keep, one, p, precision):
    light = precision.scalars([0, 0, 0])
    pixel_light(planes.reshape(3, -1), keep.ravel(), one, power_of(p, Memory(precision)), light)
    return light


@pytest.mark.parametrize("precision", [FIXED, FLOAT], ids=["fixed", "float"])
@pytest.mark.parametrize("p", [1, 1.01, 2, 5, 29.5, 10_000, 1e300, np.inf])
def test_the_mean_meets_its_definition(p, precision):
    keep = np.random.default_rng(0).random((240, 320)) < 0.7
    values, view = scene()[:, keep], measured(scene(), precision).viewfinder
    if p < 1e100:
        wanted = np.exp((logsumexp(p * np.log(values), axis=1) - np.log(keep.sum())) / p)
    else:
        wanted = values.max(axis=1)
    got = mean_of(view.planes, keep, view.one, p, precision) / precision.scalars(1)
    np.testing.assert_allclose(got, wanted, rtol=2e-4)


@pytest.mark.parametrize("p", [1, 1.5, 10_000, np.inf])
@pytest.mark.parametrize("code, kept", [(32767, True), (1, True), (0, True), (500, False)])
def test_extreme_frames_do_not_overflow(p, code, kept):
    planes, keep = np.full((3, 240, 320), code, np.int16), np.full((240, 320), kept)
    got = mean_of(planes, keep, 2**15, p, FIXED)
    np.testing.assert_allclose(got, code * kept * 2**9, rtol=1e-5)
