"""Metering, the digital gain and the tone curve."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import isp
from isp.awb.lights import gain_codes
from isp.fixed.memory import Memory
from isp.sources.dataset import Dataset
from isp.stages.metering import Metering, meter_for, read_meter
from tests.definitions import srgb, toned
from tests.photographs import SENSOR, scene, shoot
from tests.raw_files import write_dng

pipeline = cache(isp.Pipeline)
both_precisions = pytest.mark.parametrize("precision", ["fixed", "float"])
PLAIN = "exposure,tone"


def grey(levels, sensor=None):
    """A linear frame of the viewfinder's size."""
    return isp.Frame.from_array(np.broadcast_to(levels, (240, 320))[..., None].repeat(3, 2), sensor=sensor)


def with_area(level, area, area_level):
    levels = np.full((240, 320), level) * np.linspace(0.99, 1.01, 320)
    levels[area] = area_level * np.random.default_rng(0).uniform(0.99, 1.01, levels[area].shape)
    return grey(levels.clip(max=1))


def luma(picture):
    return (picture @ [0.299, 0.587, 0.114]).mean()


def darker(frame):
    black = frame.black[0]
    codes = np.rint((frame.pixels - black) / 4 + black) * (frame.pixels > 0)
    return replace(frame, pixels=codes.astype(frame.pixels.dtype))


@both_precisions
@given(st.floats(0.01, 0.9))
def test_an_even_frame_is_brought_to_18_percent_by_a_gain_of_1_to_8(precision, level):
    run = pipeline(precision=precision)
    result, reading = run.process(grey(level)), run.meter(run.front_end(grey(level)))
    assert reading.factor / run.precision.scalar(1) == pytest.approx(0.18 / level, rel=0.01)
    assert result.exposure_gain == pytest.approx(np.clip(0.18 / level, 1, 8), rel=0.01)
    assert_allclose(result.image, 255 * srgb(toned(level * result.exposure_gain)), atol=1)


def test_the_centre_counts_more_than_a_corner():
    centre, corner = (with_area(0.03, area, 0.12) for area in (np.s_[80:160, 110:210], np.s_[:80, :100]))
    assert pipeline().process(centre).exposure_gain < 0.85 * pipeline().process(corner).exposure_gain


@both_precisions
def test_a_bright_area_is_protected_unless_it_is_clipped(precision):
    run, top = pipeline(precision=precision), np.s_[:20]
    for level in 0.27, 0.5, 0.8:
        result = run.process(with_area(0.03, top, level))
        assert result.exposure_gain == pytest.approx(0.98 / level, rel=0.02)
    clipped = run.process(with_area(0.03, top, 2))
    assert clipped.exposure_gain > 4 and (clipped.image[top] == 255).all()
    share = run.meter(run.front_end(with_area(0.03, top, 2))).clipped / run.precision.scalar(1)
    assert share == pytest.approx(20 / 240, abs=0.001)


@both_precisions
def test_a_lamp_holds_the_gain_back_by_a_stop_at_most(precision):
    run, lamp = pipeline(precision=precision), np.s_[:15, :160]  # 3% of the frame
    dim, bright, clipped = (run.process(with_area(0.03, lamp, level)) for level in (0.25, 0.9, 2))
    assert dim.exposure_gain == pytest.approx(4, rel=0.04)
    assert bright.exposure_gain == pytest.approx(clipped.exposure_gain / 2, rel=0.02)


def test_a_sensors_meter_counts_clipped_pixels_as_highlights():
    view, unity = (
        pipeline().front_end(with_area(0.03, np.s_[:20], 2)),
        gain_codes((1, 1, 1), pipeline().precision),
    )
    meters = (meter_for(Memory(pipeline().precision), for_sensor) for for_sensor in (False, True))
    plain, sensors = (Metering(*read_meter(view.viewfinder.planes, view.valid, unity, 0, m)) for m in meters)
    assert plain.white == 0 and sensors.white / 2**24 == pytest.approx(20 / 240, abs=0.001)
    assert sensors.factor == plain.factor // 2


def test_blanked_pixels_are_neither_metered_nor_clipped():
    view = pipeline().front_end(with_area(0.06, np.s_[:120], 0))
    assert pipeline().estimate(view).exposure_gain == pytest.approx(3, rel=0.01)
    assert pipeline().meter(view).clipped == 0


@both_precisions
@pytest.mark.parametrize("noise", [0, 1, 4])
def test_a_capped_lens_stays_black(precision, noise):
    codes = np.rint(np.random.default_rng(0).normal(64.3, noise, (480, 640))).astype(np.uint16)
    frame = replace(isp.Frame.from_array(codes, "SRGGB10", black=64), baseline_exposure=2)
    result = pipeline(precision=precision).process(frame)
    assert result.exposure_gain == 1 and luma(result.image) < 3


@pytest.mark.parametrize(
    ("level", "stops", "gain"),
    [
        (0.06, (0, 1), 3),
        (0.06, (1, 1), 6),
        (0.06, (-1, 2), 3 / 2**0.5),
        (0.06, (-3, 1), 1.5),  # the target moves by one stop at most
        (0.06, (2, 1), 6),
        (0.06, (5, 1), 8),
        (0.15, (2, 1), 4),  # what the camera held back is given at least
        (0.4, (2, 1), 2.47),  # unless the frame would clip
    ],
)
def test_a_dngs_baseline_exposure_moves_the_gain(tmp_path, level, stops, gain):
    mosaic = np.rint(np.random.default_rng(0).normal(61.5 + level * 961.5, 1, (48, 64))).astype(np.uint16)
    frame = isp.read(write_dng(tmp_path / "a.dng", mosaic, extra=[(50730, "2i", 1, stops)]))
    assert frame.baseline_exposure == stops[0] / stops[1]
    assert pipeline(refine=False).process(frame).exposure_gain == pytest.approx(gain, rel=0.03)


def test_picamera2s_constant_baseline_exposure_counts_as_none(tmp_path):
    path = write_dng(tmp_path / "a.dng", make="PiDNG", extra=[(50730, "2i", 1, (1, 1))])
    assert isp.read(path).baseline_exposure == 0


@pytest.mark.parametrize("tag", [(50730, "2i", 1, (1, 0)), (50730, "s", 0, "one"), (50730, "H", 2, (1, 2))])
def test_a_damaged_baseline_exposure_counts_as_none(tmp_path, tag):
    assert isp.read(write_dng(tmp_path / "a.dng", extra=[tag])).baseline_exposure == 0


@both_precisions
def test_gain_and_tone_change_neither_the_light_nor_the_detections(precision):
    frame = shoot(scene("trees"), exposure=0.3)
    ours, plain = (pipeline(precision=precision, skip=skip).process(frame) for skip in ((), PLAIN))
    assert ours.exposure_gain > 2 and plain.exposure_gain == 1 and luma(ours.image) > 1.5 * luma(plain.image)
    for key in "illuminant", "initial_illuminant", "gains", "categories":
        assert ours.as_dict()[key] == plain.as_dict()[key]


def test_every_call_gives_a_frame_the_same_gain_unless_it_is_given_one():
    frame, run = shoot(scene("flower"), exposure=0.3), pipeline()
    result, view = run.process(frame), run.front_end(frame)
    assert pipeline(preview=False).process(frame).exposure_gain == result.exposure_gain > 1.5
    assert_array_equal(run.render(view, result.gains, 1), pipeline(skip="exposure").process(frame).image)
    assert_array_equal(run.render(view, result.gains), result.image)
    assert_array_equal(*(run.develop(frame, result.gains, 8, gain) for gain in (None, result.exposure_gain)))


@pytest.mark.parametrize("gain", [0, -1, float("nan"), float("inf"), "2", (1, 2)])
def test_a_gain_that_is_no_positive_number_is_refused(gain):
    with pytest.raises(isp.IspError, match="exposure gain"):
        pipeline().render(pipeline().front_end(grey(0.1)), (1, 1, 1), gain)


def test_a_photograph_comes_back_as_it_was():
    photograph = np.random.default_rng(0).integers(1, 90, (240, 320, 3), np.uint8)
    run, frame = pipeline("manual:r=1,b=1"), isp.Frame.from_array(photograph, sensor="srgb")
    assert_array_equal(run.process(frame).image, photograph)
    assert_array_equal(run.develop(frame, (1, 1, 1)), photograph)


def test_a_sensors_own_gamma_gets_the_gain_but_no_tone():
    result = pipeline().process(grey(0.06, isp.Sensor(gamma=[[0, 0], [0.5, 1], [1, 1]])))
    assert_allclose(result.image, 255 * 0.36, atol=1)


def test_skipping_gamma_gives_a_linear_picture():
    result = pipeline(skip="gamma").process(grey(0.1))
    assert result.exposure_gain == 1
    assert_allclose(result.image, 25.5, atol=0.51)


@both_precisions
@pytest.mark.parametrize("rows", [{}, {"linear": {"bits": 10, "fraction": 9}, "tone_curve": {"fraction": 7}}])
def test_tone_folded_into_gamma_gives_the_same_bits(precision, rows):
    table, frame = isp.Precision.load(precision).with_rows(**rows), shoot(scene("flower"), sensor=SENSOR)
    folded, apart = (isp.Pipeline(precision=table, staged=staged).process(frame) for staged in (False, True))
    assert_array_equal(folded.image, apart.image)
    assert folded.saturations == apart.saturations


def test_the_tone_curve_rises_with_a_toe_and_a_shoulder():
    ramp = isp.Frame.from_array(np.linspace(0, 1, 1024)[None, :, None].repeat(2, 0).repeat(3, 2) ** 2.2)
    ours, plain = (pipeline(skip=s).develop(ramp, (1, 1, 1), 16, 1)[0, :, 1].astype(int) for s in ((), PLAIN))
    ends = [0, 100, 400, 600, 923, -1]
    toe, middle, shoulder = (np.diff(ours[ends]) / np.diff(plain[ends]))[::2]
    assert (np.diff(ours) >= 0).all() and (ours[0], ours[-1]) == (0, 65535)
    assert toe < 0.8 and middle > 1.1 and shoulder < 0.5


def test_real_frames_are_well_lit_also_from_two_stops_darker(data):
    for row in [*Dataset.open(data / "charts").rows, *Dataset.open(data / "viewfinder").rows]:
        result = pipeline().process(frame := row.read())
        highest = 155 if row.file == "imx135_006.png" else 150  # a lit sign: 153 under its true light
        assert 95 <= luma(result.image) <= highest, row.file
        if result.exposure_gain < 2.5:  # or else the darker frame needs well over 8
            assert abs(luma(pipeline().process(darker(frame)).image) - luma(result.image)) < 15, row.file
