"""Users' functions as stages, against the built-in stages and plain definitions."""

import inspect
import pickle
from dataclasses import fields

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isp
from isp.metrics import angular_error
from isp.settings import PipelineOptions, Settings
from isp.sources.readout import Readout
from tests.definitions import bilinear, site_colours, srgb
from tests.photographs import CCM, DAYLIGHT, SENSOR, scene, shoot

PLACES = ["offset", "demosaic", "downscale", "shading", "balance", "matrix", "gamma"]
both_precisions = pytest.mark.parametrize("precision", ["fixed", "float"])


def same(image, frame):
    return image


def noisy(gain=16, exposure=1 / 16, turned=False):
    """Trees with hot pixels, and a lamp that is clipped."""
    rgb = cv2.resize(scene("trees"), (640, 480)) @ np.linalg.inv(CCM).T * DAYLIGHT
    rgb[:40, :40] = 1000
    rgb = np.rot90(rgb) if turned else rgb
    frame = Readout().frame(rgb.clip(0).astype(np.float32), SENSOR, exposure, gain)
    frame.pixels[7::50, 9::61] = frame.white[0]
    return frame


FRAMES = {
    "clean": lambda: shoot(scene("pagoda")[:481, :641]),
    "noisy": noisy,
    "dark and turned": lambda: noisy(16, 1 / 500, turned=True),
    "rgb": lambda: isp.Frame.from_array(scene("flower")[:300, :400], sensor=SENSOR),
}


@pytest.mark.parametrize("kind", FRAMES)
@pytest.mark.parametrize("place", PLACES)
def test_a_function_that_changes_nothing_gives_the_same_bits(place, kind):
    frame, seen = FRAMES[kind](), []
    wanted = isp.Pipeline().process(frame)
    got = isp.Pipeline(stages={f"after-{place}": lambda image, _: seen.append(image) or image}).process(frame)
    (image,) = seen
    assert image.dtype == np.float32 and 0 <= image.min() < image.max() <= 1
    assert (got.illuminant, got.gains) == (wanted.illuminant, wanted.gains)
    assert_array_equal(got.image, wanted.image)
    assert got.saturations[f"after-{place}"] == 0


@both_precisions
def test_the_definitions_in_place_of_the_stages_give_the_same_picture(precision):
    frame = shoot(cv2.resize(scene("pagoda"), (640, 480)))
    wanted = isp.Pipeline(precision=precision).process(frame)
    stages = {
        "offset": lambda raw, frame: (
            (raw * frame.white[0] - frame.black[0]) / (frame.white[0] - frame.black[0])
        ),
        "demosaic": lambda mosaic, frame: np.dstack(bilinear(mosaic, frame.layout.order)),
        "downscale": lambda rgb, _: cv2.resize(rgb, (320, 240), interpolation=cv2.INTER_AREA),
        "shading": same,
        "balance": lambda view, _: view * wanted.gains,
        "matrix": lambda balanced, frame: balanced @ np.transpose(frame.sensor.ccm),
        "gamma": lambda linear, _: srgb(linear),
    }
    for chosen in *({name: function} for name, function in stages.items()), stages:
        got = isp.Pipeline(precision=precision, stages=chosen).process(frame)
        assert angular_error(got.illuminant, wanted.illuminant) < 0.02, [*chosen]
        assert np.abs(got.image.astype(int) - wanted.image).max() <= 1, [*chosen]


@pytest.mark.parametrize("place", ["after-offset", "after-demosaic", "after-downscale", "shading"])
def test_halving_red_halves_the_lights_red(place):
    def less_red(image, frame):
        scales = np.array([0.5, 1, 1])
        return image * (scales if image.ndim == 3 else scales[site_colours(frame.layout.order, image.shape)])

    frame = FRAMES["clean"]()
    plain, changed = (isp.Pipeline(refine=False, stages=s).process(frame) for s in ({}, {place: less_red}))
    assert_allclose(np.divide(changed.illuminant, plain.illuminant), [0.5, 1, 1], atol=1e-3)


def test_another_demosaic_adds_no_bias_in_the_dark():
    frame, stages = (
        noisy(16, 1 / 500),
        {"demosaic": lambda mosaic, f: np.dstack(bilinear(mosaic, f.layout.order))},
    )
    plain, own = (isp.Pipeline(refine=False, stages=s).process(frame) for s in ({}, stages))
    assert angular_error(own.illuminant, plain.illuminant) < 0.3


@both_precisions
@pytest.mark.parametrize("place", ["after-offset", "after-demosaic", "after-downscale"])
def test_what_a_function_takes_past_white_is_clipped(place, precision):
    def lamp(image, frame):
        image[: len(image) // 2] = np.inf
        return image

    frame = shoot(np.full((480, 640, 3), 0.3))
    view = isp.Pipeline(precision=precision, stages={place: lamp}).front_end(frame)
    assert not view.valid[:120].any() and view.valid[122:].all() and view.saturations[place] > 0


def test_a_developed_picture_passes_the_functions_too():
    frame, stages = FRAMES["clean"](), {"after-gamma": lambda picture, _: 1 - picture}
    for bits in 8, 16:
        plain, negative = (isp.Pipeline(stages=s).develop(frame, (2, 1, 1.5), bits) for s in ({}, stages))
        assert_array_equal(negative, 2**bits - 1 - plain)


def test_a_demosaic_says_that_it_did_not_run_on_rgb():
    frame = FRAMES["rgb"]()
    result = isp.Pipeline(stages={"demosaic": lambda *_: 1 / 0}).process(frame)
    assert result.illuminant == isp.Pipeline().process(frame).illuminant
    assert "did not run" in result.warnings[0]


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (lambda image: 1 / 0, "ZeroDivisionError"),
        (lambda image: None, "returned nothing"),
        (lambda image: image, r"shape \(48, 64\).*\(48, 64, 3\)"),
        (lambda image: np.zeros((48, 64, 3), np.uint16), "uint16"),
        (lambda image: np.full((48, 64, 3), np.nan), "NaN"),
        (lambda image: np.ma.masked_invalid(np.tile([0, 0, np.nan], (48, 64, 1))), "NaN"),
    ],
)
def test_a_failure_is_one_line_that_names_the_function(result, cause):
    def mine(image, frame):
        return result(image)

    with pytest.raises(isp.IspError, match=f"demosaic=mine: .*{cause}") as raised:
        isp.Pipeline(stages={"demosaic": mine}).process(shoot(np.full((48, 64, 3), 0.3)))
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"stages": {"svm": same}}, "offset, defects, demosaic, downscale"),
        ({"stages": {"gamma": 3}}, "no function"),
        ({"stages": [same]}, "dictionary"),
        ({"stages": {"gamma": same}, "skip": "gamma"}, "replaced and skipped"),
    ],
)
def test_a_wrong_stage_is_refused_at_once(options, cause):
    with pytest.raises(isp.IspError, match=cause):
        isp.Pipeline(**options)


def test_a_pickled_pipeline_keeps_its_stages():
    copy = pickle.loads(pickle.dumps(isp.Pipeline(stages={"gamma": same}, skip="exposure,tone")))
    frame = FRAMES["clean"]()
    assert (
        np.abs(copy.process(frame).image - isp.Pipeline(skip="gamma").process(frame).image.astype(int)).max()
        <= 1
    )


def test_settings_and_keywords_are_the_pipelines_arguments():
    arguments = inspect.signature(isp.Pipeline).parameters.keys() - {"probe"}
    assert arguments == {field.name for field in fields(Settings)} == PipelineOptions.__annotations__.keys()


def median_by_site(mosaic, frame):
    for y, x in np.ndindex(2, 2):
        mosaic[y::2, x::2] = cv2.medianBlur(mosaic[y::2, x::2].copy(), 5)
    return mosaic


@pytest.mark.parametrize(
    ("place", "function", "limit"),
    [
        ("after-offset", lambda image, _: image / 2, 0.3),
        ("after-offset", lambda image, _: image * 2, 0.3),
        ("after-offset", lambda image, _: image * 16, 0.5),
        ("after-offset", median_by_site, 1),
        ("after-demosaic", lambda image, _: cv2.medianBlur(image, 3), 1.5),
        ("after-demosaic", lambda image, _: cv2.blur(image, (9, 9)), 0.5),
        ("after-downscale", lambda image, _: cv2.medianBlur(image, 3), 0.3),
    ],
    ids=["half", "twice", "four stops", "median by site", "median", "blur", "small median"],
)
def test_noise_below_black_does_not_bias_a_functions_light(place, function, limit):
    """Cut off at black, this noise would move the light by 6°."""
    signal = np.tile([[4, 10], [10, 2]], (240, 320))
    codes = np.rint(64 + np.random.default_rng(0).normal(signal, 5)).astype(np.uint16)
    codes[:8, :8] = 1023  # a lamp, which outweighs the rest
    result = isp.Pipeline(stages={place: function}).process(isp.Frame.from_array(codes, "SRGGB10", black=64))
    assert angular_error(result.illuminant, (4, 10, 2)) < limit


def test_an_offset_of_ones_own_gets_the_level_at_which_the_frame_clips():
    def offset(raw, frame):
        black = frame.black[0] / frame.white[0]
        return (raw - black) / (1 - black)

    frame = isp.Frame.from_array(noisy(1, 1).pixels * 8, "SRGGB14", black=512)
    plain, own = (isp.Pipeline(refine=False, stages=s).process(frame) for s in ({}, {"offset": offset}))
    assert isp.Pipeline().front_end(frame).statistics.clip_level == 8184
    assert angular_error(own.illuminant, plain.illuminant) < 0.3


def test_local_correction_runs_the_functions_and_refuses_other_gains():
    frame = FRAMES["clean"]()
    stages = {"after-offset": same, "after-balance": same, "after-gamma": lambda picture, _: 1 - picture}
    plain, negative = (isp.correct_locally(frame, stages=s).image for s in ({}, stages))
    assert np.abs(255 - plain.astype(int) - negative).max() <= 1
    with pytest.raises(isp.IspError, match=r"--local.*balance"):
        isp.correct_locally(frame, stages={"balance": same})
