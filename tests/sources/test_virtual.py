import numpy as np
import pytest

from isp import IspError, Pipeline
from isp.sources.virtual import VirtualSensor, daylight

SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


@pytest.mark.parametrize(
    "kelvin, xy", [(5003, (0.3457, 0.3585)), (6504, (0.3127, 0.3290)), (7504, (0.2990, 0.3149))]
)
def test_daylight_meets_the_cie_illuminants(kelvin, xy):
    xyz = SRGB_TO_XYZ @ daylight(kelvin)
    np.testing.assert_allclose(xyz[:2] / xyz.sum(), xy, atol=3e-4)


def test_there_is_no_daylight_as_warm_as_a_lamp():
    with pytest.raises(IspError, match="4000"):
        daylight(2856)


@pytest.mark.parametrize("order", ["RGGB", "GRBG", "GBRG", "BGGR"])
def test_a_grey_scene_shows_the_light(order):
    frame = VirtualSensor(order=order).expose(np.full((96, 128, 3), 0.5), (0.8, 1, 0.4))
    assert Pipeline(refine=False).process(frame).illuminant == pytest.approx((0.8, 1, 0.4), abs=0.003)


def test_shot_noise_has_the_variance_of_its_signal():
    camera = VirtualSensor(bits=16, black=0, full_well=1000, read_noise=0)
    electrons = camera.expose(np.ones((200, 200, 3)), (1, 1, 1), exposure=0.4).pixels / 65535 * 1000
    assert (electrons.mean(), electrons.var()) == pytest.approx((400, 400), rel=0.03)
