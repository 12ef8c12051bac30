"""Lights by region, and the picture that is balanced on them."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_gradient_magnitude, zoom

import isp
from isp.metrics import angular_error

ESTIMATORS = ["gray-world", "max-rgb", "shades-of-gray", "gray-edge"]
LEFT, RIGHT = np.array([1, 0.7, 0.3]), np.array([0.5, 0.7, 0.9])


def frame_of(linear):
    return isp.Frame.from_array(np.rint(linear * 60000).astype(np.uint16), black=0, white=65535)


def patches(shape=(240, 320)):
    colours = np.random.default_rng(0).uniform(0.05, 1, (shape[0] // 8, shape[1] // 8, 3))
    return np.kron(colours, np.ones((8, 8, 1)))


@pytest.mark.parametrize("precision", ["fixed", "float"])
@pytest.mark.parametrize("shape", [(240, 320), (320, 240)])
@pytest.mark.parametrize(("awb", "p"), [("gray-world", 1), ("shades-of-gray:p=4", 4), ("max-rgb", np.inf)])
def test_a_region_has_its_minkowski_mean_and_gains_are_bilinear(awb, p, shape, precision):
    linear = patches(shape) * LEFT
    found = isp.correct_locally(frame_of(linear), 40, awb=awb, precision=precision)
    tiles = linear.reshape(shape[0] // 40, 40, -1, 40, 3).swapaxes(1, 2).reshape(shape[0] // 40, -1, 1600, 3)
    lights = np.linalg.norm(tiles, p, axis=2)
    lights /= lights[..., 1:2]
    np.testing.assert_allclose(found.lights, lights, rtol=1e-3)
    gains = zoom(1 / lights, (40, 40, 1), order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(1 / found.pixel_lights, gains, rtol=5e-3)


def test_gray_edge_takes_each_regions_own_edges():
    linear = patches() * np.where(np.arange(240)[:, None, None] < 120, LEFT, RIGHT)
    found = isp.correct_locally(frame_of(linear), 40, awb="gray-edge:sigma=1")
    edges = np.dstack([gaussian_gradient_magnitude(linear[..., c], 1, truncate=3) for c in range(3)])
    expected = edges.reshape(6, 40, 8, 40, 3).mean(axis=(1, 3))
    assert angular_error(found.lights, expected)[1:-1, 1:-1].max() < 0.1


@pytest.mark.parametrize("awb", ESTIMATORS)
def test_local_correction_halves_the_error_under_two_lights(awb):
    share = np.clip((np.arange(320) - 128) / 64, 0, 1)[:, None]
    lights = share * RIGHT + (1 - share) * LEFT
    frame = frame_of(patches() * lights)
    single = isp.Pipeline(awb, refine=False).process(frame).illuminant
    local = isp.correct_locally(frame, awb=awb).pixel_lights
    assert angular_error(local, lights).mean() < angular_error(single, lights).mean() / 2


def test_a_grey_wall_comes_out_grey_and_the_map_shows_its_lights():
    wall = 0.3 * np.where(np.arange(320)[:, None] < 160, LEFT, RIGHT) * np.ones((240, 1, 1))
    found = isp.correct_locally(frame_of(wall), 40)
    assert np.ptp(found.image[:, np.r_[:140, 180:320]], axis=2).max() <= 1
    assert (found.light_map[100, 0].argmax(), found.light_map[100, -1].argmax()) == (0, 2)


@pytest.mark.parametrize("awb", ESTIMATORS)
def test_a_clipped_region_takes_the_frames_light_and_stays_white(awb):
    linear = patches() * LEFT
    linear[:80, :80] = 65535 / 60000
    found = isp.correct_locally(frame_of(linear), 8, awb=awb)
    assert angular_error(found.lights[2, 2], LEFT) < 2
    assert found.image[20, 20].tolist() in ([254] * 3, [255] * 3)
    assert (isp.correct_locally(frame_of(0 * linear), awb=awb).lights == 1).all()
