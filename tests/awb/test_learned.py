from dataclasses import replace

import numpy as np
import pytest

import isp
from isp.awb.histograms import to_standard
from isp.awb.learned import Learned, Weights
from isp.io.archive import BUILT_IN
from isp.metrics import angular_error
from isp.sources.dataset import Dataset
from tests.awb.views import FIXED, FLOAT, LIGHT, estimator_of, light_of, light_under, measured, scene
from tests.definitions import setup_of

CCM = [[1.6, -0.4, -0.2], [-0.2, 1.6, -0.4], [0.0, -0.4, 1.4]]


@pytest.mark.parametrize("precision", [FIXED, FLOAT], ids=["fixed", "float"])
@pytest.mark.parametrize("daylight", [True, False])
def test_a_sensors_own_balance_changes_nothing(daylight, precision):
    seen = [
        light_of("learned", scene(white), precision, sensor=isp.Sensor(ccm=CCM, d65_white=known)) / white
        for white in (LIGHT, np.array([1.0, 0.8, 0.3]))
        for known in [white if daylight else None]
    ]
    assert angular_error(*seen) < 0.1


def test_a_filter_that_peaks_at_one_light_gives_that_light():
    filters = np.zeros((11, 2048), np.float32)
    filters[-1, (16 + 8) * 32 + 16 - 4] = 100  # a stop more red than blue, half a stop of G²/RB less
    estimator = Learned(setup_of(FIXED), Weights(filters, filters))
    light = light_under(estimator, measured(scene(), sensor=isp.Sensor(d65_white=LIGHT)))
    assert angular_error(light, LIGHT * 2 ** np.array([0.5, -0.25, -0.5])) < 1e-3


@pytest.mark.parametrize("ccm", [None, [[0, 0, 1], [0, 1, 0], [1, 0, 0]]])
def test_no_matrix_or_a_strange_one_is_taken_as_typical(ccm):
    np.testing.assert_array_equal(to_standard(ccm), np.eye(3))


@pytest.mark.parametrize("white", [None, (1, 1, 1), (0.001, 1, 1), (1000, 1, 1)])
@pytest.mark.parametrize("channels", [(1, 1, 1), (1, 0, 0), (0, 1, 0)])
def test_extreme_frames_do_not_overflow(white, channels):
    sparks = (np.random.default_rng(0).random((48, 64)) < 0.02).repeat(5, 0).repeat(5, 1)
    planes, sensor = np.multiply.outer(channels, sparks * 0.99), isp.Sensor(ccm=CCM, d65_white=white)
    fixed, floating = (light_of("learned", planes, precision, sensor=sensor) for precision in (FIXED, FLOAT))
    assert angular_error(fixed, floating) < 1


def test_weights_come_back_from_their_file(tmp_path):
    weights = Weights.load()
    replace(weights, with_daylight=weights.without_daylight).save(tmp_path / "mine.npz")
    sensor = isp.Sensor(d65_white=measured(scene()).grey.light)
    mine = light_of(f"learned:weights={tmp_path / 'mine.npz'}", scene(), sensor=sensor)
    assert angular_error(mine, light_of("learned", scene())) < 0.01


def test_other_files_are_refused(tmp_path):
    (tmp_path / "cut.npz").write_bytes((BUILT_IN / "learned.npz").read_bytes()[:5000])
    with pytest.raises(isp.IspError, match=r"damaged.*isp train-awb"):
        Weights.load(tmp_path / "cut.npz")
    with pytest.raises(isp.IspError, match=r"another kind.*isp train-awb"):
        Weights.load(BUILT_IN / "paper.npz")


def test_formats_that_could_overflow_the_scores_are_refused():
    with pytest.raises(isp.IspError, match=r"histogram.*filter.*32-bit"):
        estimator_of("learned", FIXED.with_rows(filter={"fraction": 13}))


def test_it_beats_gray_world_on_an_unseen_camera(data):
    pipeline, errors = isp.Pipeline("learned", preview=False), []
    for row in Dataset.open(data / "cube").rows[::4]:
        view = pipeline.front_end(row.read())
        sensors = view.sensor, replace(view.sensor, d65_white=None), isp.Sensor()
        views = (view.changed(mode=view.mode._replace(sensor=sensor)) for sensor in sensors)
        lights = [pipeline.estimate(each).initial_illuminant for each in views]
        errors.append(angular_error([*lights, view.grey.means], row.light))
    calibrated, without_daylight, unknown, gray_world = np.mean(errors, axis=0)
    assert calibrated < min(without_daylight, unknown) and max(without_daylight, unknown) < gray_world
