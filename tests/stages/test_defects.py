"""Frames with faults against the same frames without."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import isp
from isp.metrics import angular_error
from isp.sensor.defects import MAX_COLUMNS, DefectList
from isp.sources.dataset import Dataset
from isp.sources.readout import Readout
from tests.backends import every_backend
from tests.photographs import CCM, DAYLIGHT

pipeline = cache(isp.Pipeline)
MODULE, GAINS = isp.Sensor(ccm=CCM), (2, 1, 1 / 0.7)


@cache
def soft(size=(321, 243)):
    """Smooth patches of grey, with noise, as 10 bits over a black level of 64."""
    greys = cv2.resize(np.random.default_rng(0).uniform(0.15, 0.6, (6, 8)), size)
    return Readout().frame((greys[..., None] * DAYLIGHT).astype(np.float32), MODULE)


def with_codes(frame, places, code):
    pixels = frame.pixels.copy()
    pixels[places] = code
    return replace(frame, pixels=pixels)


def listing(frame, **listed):
    return replace(frame, sensor=replace(frame.sensor, defects={"size": frame.size, **listed}))


def scattered(frame):
    return np.random.default_rng(0).random(frame.pixels.shape) < 0.005


def errors(faulty, clean, gains=GAINS, exposure_gain=1, **options):
    """How far each pixel of the faulty frame's full-size picture lies from the clean one's, unmended."""
    picture = pipeline(**options).develop(faulty, gains, 8, exposure_gain)
    return cv2.absdiff(picture, pipeline(skip="defects").develop(clean, gains, 8, exposure_gain)).max(axis=2)


@pytest.mark.parametrize("precision", ["fixed", "float"])
@pytest.mark.parametrize("size", [(321, 243), (242, 330)])
@pytest.mark.parametrize("code", [0, 64, 1023, 950])
def test_hot_and_dead_samples_vanish_from_the_full_size_picture(precision, size, code):
    places = scattered(clean := soft(size))
    faulty = with_codes(clean, places, code)
    assert (errors(faulty, clean, precision=precision)[places] < 24).mean() > 0.95
    assert (errors(faulty, clean, skip="defects")[places] < 24).mean() < 0.01


@pytest.mark.parametrize("precision", ["fixed", "float"])
def test_a_mended_sample_follows_the_detail_of_the_other_colours(precision):
    y, x = np.indices((120, 160))
    ripples = (0.3 + 0.12 * np.sin(x * 0.7)) * (1 + 0.4 * np.sin(y * 0.6))  # too fine for a median
    clean = Readout().frame((ripples[..., None] * DAYLIGHT).astype(np.float32), MODULE)
    places = (x % 11 == 5) & (y % 13 == 5)
    listed = listing(with_codes(clean, places, 1023), samples=np.argwhere(places)[:, ::-1])
    around = [np.roll(clean.pixels, away, axis) for away in (-2, 2) for axis in (0, 1)]
    medians = with_codes(clean, places, np.median(around, axis=0)[places])
    ours = errors(listed, clean, precision=precision)[places].mean()
    assert ours < 0.75 * errors(medians, clean, skip="defects")[places].mean()


@pytest.mark.parametrize(("lit", "is_mended"), [(900, True), (200, False)])
def test_a_dead_sample_in_an_even_shadow_is_mended_unless_the_frame_is_noisy(lit, is_mended):
    mosaic = np.rint(np.random.default_rng(0).normal(lit, 3, (120, 160))).astype(np.uint16)
    mosaic[100:] = 72  # under four times the noise above black
    clean = isp.Frame.from_array(mosaic, "SRGGB10", black=64)
    assert (errors(with_codes(clean, (110, 80), 64), clean)[110, 80] == 0) == is_mended


def test_a_dark_speck_in_rough_texture_is_not_dead():
    """Texture is measured as noise, which must not lift the level that counts as black."""
    mosaic = np.random.default_rng(0).integers(300, 600, (120, 160)).astype(np.uint16)
    mosaic[10::20, 10::20] = 70
    frame = isp.Frame.from_array(mosaic, "SRGGB10", black=64)
    assert not errors(frame, frame)[10::20, 10::20].any()


@every_backend
@pytest.mark.parametrize("code", [0, 1023])
def test_stuck_samples_leave_the_viewfinder_and_the_light(backend, code):
    clean, run = soft(), pipeline("gray-edge", backend=backend)
    faulty = with_codes(clean, scattered(clean), code)
    assert (np.abs(run.front_end(faulty).linear() - run.front_end(clean).linear()) > 0.05).mean() < 0.001
    assert angular_error(run.process(faulty).illuminant, run.process(clean).illuminant) < 0.5


@pytest.mark.parametrize("code", [0, 1023])
@pytest.mark.parametrize("column", [0, 1, 160, 319, 320])
def test_a_stuck_column_vanishes_without_a_list(code, column):
    faulty = with_codes(soft(), np.s_[:, column], code)
    assert (errors(faulty, soft())[:, column] < 24).mean() > 0.95
    assert np.abs(pipeline().front_end(faulty).linear() - pipeline().front_end(soft()).linear()).mean() < 1e-4


@pytest.mark.parametrize("blur", [0.8, 1.2])
@pytest.mark.parametrize("brightness", [0.3, 1, 5])
def test_stars_and_wires_that_a_lens_has_blurred_are_kept(blur, brightness):
    points = np.zeros((120, 160), np.float32)
    points[10:60:11, 10::11] = points[70:, 20::21] = 1
    light = cv2.GaussianBlur(points, (0, 0), blur)
    frame = Readout().frame(
        (0.02 + brightness * light / light[10, 10])[..., None] * np.float32(DAYLIGHT), MODULE
    )
    assert errors(frame, frame)[points > 0].max() < 8


@every_backend
def test_listed_defects_are_mended_however_mild(backend):
    clean, samples = soft(), [(0, 0), (320, 242), (50, 60), (52, 60), (51, 61)]
    places = np.zeros(clean.pixels.shape, bool)
    places[:, [7, 200, 201]] = places[tuple(np.transpose(samples)[::-1])] = True
    faulty = with_codes(clean, places, clean.pixels[places] * 1.3)
    listed = listing(faulty, samples=samples, columns=[7, 200, 201])
    assert errors(listed, clean)[places].mean() < 6 and errors(faulty, clean)[places].mean() > 15
    mended, kept, right = (pipeline(backend=backend).front_end(f).linear() for f in (listed, faulty, clean))
    assert np.abs(mended - right).sum() < np.abs(kept - right).sum() / 5
    assert_array_equal(pipeline(backend=backend, skip="defects").front_end(listed).linear(), kept)


@given(st.integers(10, 300), st.integers(10, 90), st.integers(0, 99))
def test_a_list_gives_the_same_bits_fused_staged_and_in_c(width, height, seed):
    rng = np.random.default_rng(seed)
    mosaic = rng.choice(
        np.uint16([0, 64, 200, 210, 220, 1023]), (height, width), p=[0.02, 0.02, 0.3, 0.3, 0.3, 0.06]
    )
    frame = isp.Frame.from_array(mosaic, "SGBRG10", black=64)
    frame = listing(
        frame, samples=rng.integers(0, (width, height), (30, 2)), columns=rng.integers(0, width, seed % 3)
    )
    views = [pipeline(backend=backend).front_end(frame) for backend in ("numba", "auto")]
    for view in views:
        assert_array_equal(view.viewfinder.planes, pipeline(staged=True).front_end(frame).viewfinder.planes)
        assert_array_equal(view.valid, pipeline(staged=True).front_end(frame).valid)


def test_the_full_size_picture_is_the_same_in_bands_as_whole():
    faulty = with_codes(soft((700, 301)), scattered(soft((700, 301))), 1023)
    parted = isp.Pipeline(stages={"after-defects": lambda mosaic, _: mosaic})
    assert (
        cv2.absdiff(parted.develop(faulty, GAINS, 8, 1), pipeline().develop(faulty, GAINS, 8, 1)).max() <= 1
    )


@pytest.mark.parametrize("staged", [False, True])
def test_a_list_for_another_size_is_named_and_not_used(staged):
    other = replace(soft(), sensor=replace(MODULE, defects={"size": (640, 480), "columns": [5, 600]}))
    result = pipeline(staged=staged).process(other)
    assert ["is for 640x480 frames" in warning for warning in result.warnings] == [True]
    assert_array_equal(result.image, pipeline().process(soft()).image)


@pytest.mark.parametrize(
    ("defects", "cause"),
    [
        ([[1, 2]], "Give an object with size"),
        ({"samples": [[1, 2]]}, "Give an object with size"),
        ({"size": [64]}, "defects.size"),
        ({"size": [64, 48], "samples": [[1, 48]]}, "inside 64x48"),
        ({"size": [64, 48], "samples": [[-1, 4]]}, "inside 64x48"),
        ({"size": [64, 48], "samples": [1, 2]}, "pairs of x and y"),
        ({"size": [64, 48], "samples": [[1, 2], [3]]}, "pairs of x and y"),
        ({"size": [64, 48], "samples": [[1.5, 2]]}, "whole numbers"),
        ({"size": [64, 48], "columns": [10**30]}, "defects.columns"),
        ({"size": [640, 48], "columns": [*range(MAX_COLUMNS + 1)]}, "at most 100,000 and 256"),
    ],
)
def test_a_bad_list_is_refused(defects, cause):
    with pytest.raises(isp.IspError, match=cause):
        isp.Sensor(defects=defects)


def test_the_longest_list_fits_a_sensor_file(tmp_path):
    samples = np.stack(np.divmod(np.arange(100_000) * 997, 10_000), axis=1)
    sensor = isp.Sensor("worn", defects=DefectList.of((10_000, 10_000), samples, range(MAX_COLUMNS)))
    sensor.save(tmp_path / "s.json")
    assert isp.Sensor.load(tmp_path / "s.json") == sensor


@pytest.mark.parametrize("name", ["grass", "path"])
def test_a_real_frame_keeps_45_db_and_loses_its_defects(data, name):
    clean = next(row for row in Dataset.open(data / "charts").rows if row.file.startswith(name)).read()
    result, places = pipeline().process(clean), scattered(clean)
    assert cv2.PSNR(*(pipeline(skip=s).develop(clean, result.gains) for s in ((), "defects"))) > 45
    faulty = with_codes(clean, places, np.resize([0, 255], places.sum()))
    assert angular_error(pipeline().process(faulty).illuminant, result.illuminant) < 0.5
    assert (errors(faulty, clean, result.gains, result.exposure_gain)[places] <= 32).mean() > 0.95


def test_the_faulty_column_of_a_real_dark_frame_is_mended(data):
    dark = isp.read(
        data / "raw/module_dark_1920x1080_SBGGR12.raw", size="1920x1080", format="SBGGR12", black=4
    )
    mended, kept = (pipeline(skip=skip).develop(dark, (1, 1, 1))[:, -1].mean() for skip in ((), "defects"))
    assert mended < 2 and kept > 50
