from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import isp
from isp.sources.virtual import VirtualSensor
from tests.tunings import ALGORITHMS

CAMERA = VirtualSensor()
pipeline = cache(isp.Pipeline)


def kelvin_of(light, sensor, precision="fixed"):
    rgb = np.full((24, 32, 3), np.divide(light, 4 * max(light)))
    return (
        pipeline(precision=precision, refine=False).process(isp.Frame.from_array(rgb, sensor=sensor)).kelvin
    )


@pytest.mark.parametrize("precision", ["fixed", "float"])
@pytest.mark.parametrize(
    ("light", "kelvin"),
    [("blackbody:2300", 2300), ("A", 2856), ("D50", 5003), ("D65", 6504), ("daylight:10000", 10_000)],
)
def test_a_matrix_and_a_daylight_white_tell_the_temperature(precision, light, kelvin):
    assert kelvin_of(CAMERA.true_light(light), CAMERA.sensor, precision) == pytest.approx(kelvin, rel=0.05)


@pytest.mark.parametrize(
    ("light", "kelvin"), [((0.9, 1, 0.4), 3000), ((0.7, 1, 0.6), 5000), ((0.1, 1, 0.1), None)]
)
def test_a_tuning_tells_it_by_its_curve(light, kelvin):
    assert kelvin_of(light, isp.Sensor.from_dict(ALGORITHMS)) == kelvin


def test_it_is_unknown_without_a_daylight_white_a_light_or_a_natural_colour():
    daylight = CAMERA.true_light("D65")
    for sensor in None, "srgb", replace(CAMERA.sensor, d65_white=None), replace(CAMERA.sensor, ccm=None):
        assert kelvin_of(daylight, sensor) is None
    assert kelvin_of((0.1, 1, 0.1), CAMERA.sensor) is None
    assert pipeline().process(isp.Frame.from_array(np.zeros((8, 8, 3)), sensor=CAMERA.sensor)).kelvin is None
