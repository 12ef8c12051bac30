"""What users of other pipelines run into, tried on the whole path. Readers' and cameras' are beside those."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

import isp
from isp.metrics import angular_error
from tests.definitions import site_colours
from tests.photographs import CCM, DAYLIGHT, scene, shoot

SENSOR = isp.Sensor(ccm=CCM, d65_white=DAYLIGHT)


@pytest.fixture(scope="module", params=["auto", "numba"])
def pipeline(request):
    return isp.Pipeline(backend=request.param)


def test_a_clipped_sky_is_neutral_and_leaves_the_light_alone_under_white_levels_by_channel(pipeline):
    colours, white = site_colours("RGGB", (480, 640)), np.array([1000, 940, 980])
    mosaic = np.rint(64 + 0.3 * (white - 64) * DAYLIGHT)[colours]
    mosaic[:200] = white[colours[:200]]
    frame = isp.Frame.from_array(mosaic.astype(np.uint16), "SRGGB10", SENSOR, black=64, white=white)
    result = pipeline.process(frame)
    assert angular_error(result.initial_illuminant, DAYLIGHT) < 0.2
    assert angular_error(result.illuminant, DAYLIGHT) < 1  # the sky's edge has false colours, which vote
    for sky in result.image[:95], pipeline.develop(frame, result.gains)[:190]:
        assert sky.min() >= 254


@pytest.mark.parametrize("bits", range(8, 17))
def test_nothing_wraps_at_any_depth_and_clips_are_counted(pipeline, bits):
    black, top = 1 << bits - 4, (1 << bits) - 1
    for code, level, below_black in (0, 0, 48 * 64), (black - 1, 0, 48 * 64), (black, 0, 0), (top, 255, 0):
        frame = isp.Frame.from_array(np.full((48, 64), code), f"SRGGB{bits}", SENSOR, black=black)
        result = pipeline.process(frame)
        assert np.unique(result.image).tolist() == [level]
        assert result.saturations["offset"] == below_black


def test_the_largest_gain_saturates_and_is_counted():
    frame = isp.Frame.from_array(np.full((48, 64), 60000), "SRGGB16", black=0)
    result = isp.Pipeline(awb="manual:r=15.9,b=15.9").process(frame)
    assert result.image[..., ::2].min() == 255
    assert result.saturations["balance"] == 2 * 240 * 320


@pytest.mark.parametrize("name", ["trees", "flower"])
def test_one_scene_at_10_and_12_bits_agrees_within_one_output_level(pipeline, name):
    ten = shoot(scene(name), exposure=0.8).pixels >> 2
    low, high = (
        pipeline.process(isp.Frame.from_array(ten << extra, f"SRGGB{10 + extra}", SENSOR, black=64 << extra))
        for extra in (0, 2)
    )
    assert np.abs(low.image.astype(int) - high.image).max() <= 1


def test_the_readme_asks_for_64_bits_before_its_first_command():
    opening = (Path(__file__).parents[1] / "README.md").read_text("utf-8").split("```")[0]
    assert "64-bit" in opening
    assert "getconf LONG_BIT" in opening


def test_trees_in_black_and_white_are_found_and_stay_grey(pipeline):
    grey = np.repeat(scene("trees").mean(axis=2, keepdims=True), 3, axis=2)
    lenient = replace(
        pipeline.model, categories=tuple(replace(c, bias=c.bias + 9) for c in pipeline.model.categories)
    )
    result = isp.Pipeline(model=lenient).process(isp.Frame.from_array(0.9 * grey, sensor="srgb"))
    assert result.categories["foliage"].detected
    assert result.illuminant == (1, 1, 1)


def test_an_8_bit_photograph_is_the_same_as_an_array_and_as_a_file(tmp_path):
    pixels = load_sample_image("flower.jpg")
    Image.fromarray(pixels).save(tmp_path / "flower.png")
    np.testing.assert_array_equal(
        isp.Frame.from_array(pixels, sensor="srgb").pixels, isp.read(tmp_path / "flower.png").pixels
    )


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_low_and_high_justified_arrays_render_alike_with_a_clipped_sky(pipeline, bits):
    top, black = (1 << bits) - 1, 1 << bits - 4
    low = np.rint(shoot(scene("pagoda"), exposure=2).pixels * (top / 4095)).astype(np.uint16)
    images = [
        pipeline.process(
            isp.Frame.from_array(low << spare, f"SRGGB{bits + spare}", SENSOR, black=black << spare)
        ).image
        for spare in (0, 16 - bits)
    ]
    np.testing.assert_array_equal(*images)


def test_a_mosaic_in_a_pgm_clips_at_its_headers_maximum(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 4 2 1000\n" + np.full(8, 999, ">u2").tobytes())
    frame = isp.read(tmp_path / "a.pgm", format="RGGB", black=64)
    assert (frame.white[0], frame.pixels.max()) == (1000, 999)
