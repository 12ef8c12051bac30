from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import map_coordinates

import isp
from isp import Frame, Sensor
from isp.metrics import angular_error
from isp.shading import Shading, Window

GAINS = np.random.default_rng(0).uniform(1, 3, (3, 5, 7))
SENSOR = Sensor(shading=Shading.of(GAINS))
WINDOWS = [Window(), Window(0.1, 0.2, 0.5, 0.7), Window(hflip=True), Window(0.1, 0.2, 0.5, 0.7, True, True)]


def bilinear(gains, window, shape):
    """The table is flipped as the image is, and then the crop is cut from it."""
    gains = gains[:, :: -1 if window.vflip else 1, :: -1 if window.hflip else 1]
    y, x = (np.indices(shape) + 0.5) / np.reshape(shape, (2, 1, 1))
    places = [
        (window.top + y * window.height) * gains.shape[1],
        (window.left + x * window.width) * gains.shape[2],
    ]
    return np.dstack(
        [map_coordinates(plane, np.subtract(places, 0.5), order=1, mode="nearest") for plane in gains]
    )


def flat(level, sensor=SENSOR, shape=(48, 64)):
    return Frame.from_array(np.full((*shape, 3), level), sensor=sensor)


@pytest.mark.parametrize("precision, error", [("fixed", 3 / 2**15), ("float", 1e-6)])
@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("shape", [(48, 64), (64, 48)])
def test_gains_are_bilinear_through_the_crop_and_the_flips(precision, error, window, shape):
    frame = replace(flat(0.2, shape=shape), window=window)
    view = isp.Pipeline(precision=precision, model="paper").front_end(frame)
    # The row weight's 12 bits add up to 2**-13 of the step between two cells.
    error += 0.2 * 2 * 2**-13 * (precision == "fixed")
    assert_allclose(view.linear(), 0.2 * bilinear(GAINS, window, view.valid.shape), atol=error)
    assert view.saturations["shading"] == 0


def test_saturations_are_counted_and_leave_the_statistics():
    sensor = Sensor(shading=Shading.of(np.ones((3, 2, 2)) * [[[1]], [[2]], [[2]]]))
    pixels = np.full((240, 320, 3), 0.2)
    pixels[:10] = 0.6
    pipeline = isp.Pipeline(model="paper")
    result = pipeline.process(Frame.from_array(pixels, sensor=sensor))
    assert result.saturations["shading"] == 2 * 10 * 320
    assert result.illuminant == pytest.approx((0.5, 1, 1), rel=1e-3)
    assert_array_equal(result.image[:10], 255)


@pytest.mark.parametrize("skip", [(), ("shading",)])
def test_develop_is_shaded_too_unless_that_is_skipped(skip):
    frame = replace(flat(0.2, shape=(301, 403)), window=WINDOWS[3])
    image = isp.Pipeline(model="paper", skip=("gamma", *skip)).develop(frame, (1, 1, 1), 16)
    assert_allclose(image / 65535, 0.2 * (1 if skip else bilinear(GAINS, WINDOWS[3], (301, 403))), atol=2e-4)


@pytest.mark.parametrize("name", ["vc4/imx219", "pisp/imx219", "pisp/imx708"])
def test_a_grey_wall_through_a_real_lens_comes_out_flat_under_any_light(data, name):
    sensor = Sensor.load(data / "tuning" / f"{name}.json")
    pipeline = isp.Pipeline(model="paper", refine=False)
    for kelvin in (3000, 4000, 6500, 3000):
        light = sensor.tuning.grey(kelvin)
        seen = 0.5 * np.array(light) / bilinear(sensor.shading.at(kelvin), Window(), (240, 320))
        view = pipeline.front_end(Frame.from_array(seen, sensor=sensor))
        assert_allclose(view.linear() / light, 0.5, rtol=0.01)
        assert angular_error(pipeline.estimate(view).illuminant, light) < 0.1
