"""Frames as sensors give them: clipped below the stated white, with hot pixels, noisy, or misdescribed."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import isp
from isp.metrics import angular_error
from isp.result import RawStatistics
from isp.shading import Shading
from isp.sources.readout import Readout
from tests.backends import every_backend
from tests.definitions import site_colours
from tests.photographs import CCM, DAYLIGHT, SENSOR, scene, shoot

LIGHT = np.array([0.55, 1.0, 0.6])
MODULE = isp.Sensor(ccm=CCM, d65_white=DAYLIGHT)
pipeline = cache(isp.Pipeline)


def tiles(shape=(480, 640)):
    """Grey tiles under LIGHT."""
    greys = np.random.default_rng(3).uniform(0.1, 0.5, (8, 10)).astype(np.float32)
    return cv2.resize(greys, shape[::-1], interpolation=cv2.INTER_NEAREST)[..., None] * np.float32(LIGHT)


def mosaic_of(rgb):
    return np.take_along_axis(rgb, site_colours("RGGB", rgb.shape[:2])[..., None], 2)[..., 0]


def codes(values, black, white, noise=0.004, seed=0):
    noisy = values + np.random.default_rng(seed).normal(0, noise, values.shape)
    return np.clip(np.rint(black + noisy * (white - black)), 0, white).astype(np.uint16)


def frame_of(samples, bits, black, white=None):
    return isp.Frame.from_array(
        samples, f"SRGGB{bits}" if samples.ndim == 2 else None, MODULE, None, black, white
    )


def trees(size):
    return cv2.resize((scene("trees") @ np.linalg.inv(CCM).T * DAYLIGHT * 0.8).astype(np.float32), size)


def chart(data, name):
    path = data / f"charts/{name}_2592x1536_8bit_GRBG.raw"
    return isp.read(path, data / "charts/sensors/module-a.json", "2592x1536", "SGRBG8")


@cache
def piled(black, clip, is_mosaic, noise):
    rgb = tiles()
    rgb[:96] = 4 * LIGHT
    return codes(mosaic_of(rgb) if is_mosaic else rgb, black, clip, noise)


@every_backend
@pytest.mark.parametrize("noise", [0, 0.004])
@pytest.mark.parametrize("is_mosaic", [True, False])
@pytest.mark.parametrize(
    ("bits", "black", "clip"),
    [(8, 12, 254), (12, 256, 3700), (14, 2048, 14338), (12, 64, 1023), (16, 64, 1023)],
)
def test_samples_piled_below_the_stated_white_are_clipped(backend, bits, black, clip, is_mosaic, noise):
    samples = piled(black, clip, is_mosaic, noise)
    run = pipeline(refine=False, backend=backend).process
    result, right = (
        run(frame_of(samples, bits, black, 2**bits - 1)),
        run(frame_of(samples, bits, black, clip)),
    )
    assert angular_error(result.illuminant, LIGHT) < 0.2
    assert (result.illuminant, result.warnings) == (right.illuminant, [])
    assert_array_equal(result.image, right.image)
    assert result.image[:46].min() >= 254


def blown(area, brightness=4.0):
    rgb = tiles()
    rgb[area] = brightness * LIGHT
    return codes(mosaic_of(rgb), 256, 4095)


def with_hot_pixels(samples, share, code):
    return np.where(np.random.default_rng(5).random(samples.shape) < share, samples.dtype.type(code), samples)


WAYS_TO_CLIP = {
    "green alone": lambda: np.minimum(blown(np.s_[:200], 1.2), 3800),
    "half of green": lambda: np.minimum(blown(np.s_[:200], 3544 / 3839), 3800),
    "a small lamp": lambda: np.minimum(blown(np.s_[100:116, 300:316]), 3800),
    "a thin pole": lambda: np.minimum(blown(np.s_[:, 300:310]), 3800),
    "most of the frame": lambda: np.minimum(blown(np.s_[:440]), 3800),
    "hot pixels above the pile": lambda: with_hot_pixels(np.minimum(blown(np.s_[:100]), 3800), 0.002, 4095),
    "only hot pixels": lambda: with_hot_pixels(blown(np.s_[:0]), 0.001, 3800),
    "each colour at its own level": lambda: np.minimum(
        blown(np.s_[:100]), np.uint16([4000, 3800, 3900])[site_colours("RGGB", (480, 640))]
    ),
    "each sample at its own level": lambda: np.minimum(
        blown(np.s_[:100]), np.rint(np.random.default_rng(0).normal(3808, 2, (480, 640))).astype(np.uint16)
    ),
}


@pytest.mark.parametrize("way", WAYS_TO_CLIP)
def test_every_way_to_clip_is_found(way):
    frame = frame_of(WAYS_TO_CLIP[way](), 12, 256)
    level = pipeline().front_end(frame).statistics.clip_level
    assert level == 3800 or (way == "each sample at its own level" and 3720 < level < 3800)
    lights = (pipeline().process(each).illuminant for each in (frame, replace(frame, white=(3800,) * 4)))
    assert angular_error(*lights) < 0.1


def test_a_clip_level_far_below_white_is_found():
    assert pipeline().front_end(frame_of(np.minimum(blown(np.s_[:99]), 2600), 12, 256)).statistics[0] == 2600


def test_a_pi_5_frame_clips_at_its_last_code_though_no_row_that_is_sampled_shows_it():
    frame = frame_of(blown(np.s_[4:8, 300:308]) << 4, 16, 4096, 65535)
    assert not pipeline().front_end(frame).valid[2:4, 150:154].any()


@given(
    st.sampled_from([8, 10, 12, 14, 16]),
    st.floats(0.55, 0.93),
    st.sampled_from([0, 0.002, 0.004, 0.012]),
    st.sampled_from([40, 160, 480]),
    st.sampled_from([LIGHT, (0.9, 1, 0.3), (0.9, 1, 0.85)]),
    st.booleans(),
)
def test_an_even_bright_surface_is_not_clipped(bits, brightness, noise, rows, light, is_mosaic):
    rgb = tiles()
    rgb[:rows] = np.multiply(brightness, light)
    samples = codes(mosaic_of(rgb) if is_mosaic else rgb, 1 << bits - 4, 2**bits - 1, noise)
    view = pipeline().front_end(frame_of(samples, bits, 1 << bits - 4, 2**bits - 1))
    assert view.statistics.clip_level == 2**bits - 1 and view.valid.all()


def test_ten_dim_bits_that_are_declared_as_sixteen_give_their_light():
    result = pipeline(refine=False).process(frame_of(codes(mosaic_of(tiles()) / 8, 64, 1023), 16, 64))
    assert angular_error(result.illuminant, LIGHT) < 0.2 and "--white 1023" in result.warnings[0]


def test_the_statistics_of_one_frame_serve_the_next():
    first, second = (frame_of(np.minimum(blown(np.s_[:n]), 3800), 12, 256) for n in (100, 0))
    view = pipeline().front_end(second, pipeline().front_end(first).statistics)
    assert view.statistics.clip_level == 3800
    assert_allclose(view.linear().mean(), tiles().mean() * 3839 / 3544, rtol=0.002)
    for wrong in (3800, 1.0), RawStatistics(200, 1.0), RawStatistics(3800, float("nan")):
        with pytest.raises(isp.IspError, match="does not fit this frame"):
            pipeline().front_end(second, wrong)


@pytest.mark.parametrize("size", [(1640, 1232), (4056, 3040)])
@pytest.mark.parametrize("share", [0.001, 0.005])
def test_hot_pixels_do_not_move_the_light(size, share):
    clean = Readout().frame(trees(size), MODULE, exposure=0.5)
    hot = replace(clean, pixels=with_hot_pixels(clean.pixels, share, 1023))
    for awb in "gray-world", "gray-edge", "learned":
        before, after = map(pipeline(awb).process, (clean, hot))
        assert angular_error(before.illuminant, after.illuminant) < 0.3
        assert after.categories["foliage"].refined


def test_hot_pixels_of_a_large_rgb_frame_are_mended_too():
    samples = with_hot_pixels(codes(tiles((960, 1280)) / 4, 0, 4095), 0.002, 4095)
    view = pipeline().front_end(frame_of(samples, 16, 0, 4095))
    assert view.valid.mean() > 0.999 and angular_error(view.linear().mean(axis=(0, 1)), LIGHT) < 0.05


@every_backend
@pytest.mark.parametrize("area", [np.s_[:, 320:322], np.s_[240:242], np.s_[240:243, 320:323]])
@pytest.mark.parametrize("brightness", [1.3, 4])
def test_a_thin_highlight_is_no_hot_pixel(backend, area, brightness):
    assert not pipeline(backend=backend).front_end(frame_of(blown(area, brightness), 12, 256)).valid[120, 160]


@given(st.floats(0.7, 40), st.booleans())
def test_the_noise_is_measured_beside_edges_and_highlights(deviation, is_mosaic):
    rgb = tiles()
    rgb[:200] = 4
    samples = codes(mosaic_of(rgb) if is_mosaic else rgb, 256, 4095, deviation / 3839)
    noise = pipeline().front_end(frame_of(samples, 12, 256, 4095)).statistics.noise
    assert noise == pytest.approx(np.hypot(deviation, 12**-0.5), rel=0.15)


@every_backend
@pytest.mark.parametrize("precision", ["fixed", "float"])
@pytest.mark.parametrize("shape", [(240, 320), (480, 640), (1640, 1232)])
def test_noise_does_not_bias_the_light(backend, precision, shape):
    samples = codes(mosaic_of(tiles(shape)) / 48, 64, 1023, 10 / 959)
    means = [(samples - 64.0)[site_colours("RGGB", shape) == c].mean() for c in range(3)]
    for awb in "gray-world", "learned", "shades-of-gray:p=1":
        result = pipeline(awb, precision=precision, backend=backend).process(frame_of(samples, 10, 64))
        assert angular_error(result.illuminant, means) < 0.15
        assert "Noise drowns" in result.warnings[-1]


@pytest.mark.parametrize("awb", ["max-rgb", "shades-of-gray", "gray-edge", "gray-edge:n=0,p=3,sigma=1"])
def test_values_below_black_do_not_wrap_in_any_estimator(awb):
    rgb = tiles()
    rgb[:, :300], rgb[:, 300:340] = 0, 0.97 * LIGHT
    result = pipeline(awb, refine=False).process(frame_of(codes(mosaic_of(rgb), 256, 4095, 0.006), 12, 256))
    assert angular_error(result.illuminant, LIGHT) < 1.5 and result.image[:, :148].max() < 64


@pytest.mark.parametrize("deviation", [0.5, 3, 12])
def test_a_capped_lens_has_nothing_to_measure(deviation):
    result = pipeline().process(frame_of(codes(np.zeros((480, 640)), 64.2, 1023, deviation / 959), 10, 64))
    assert result.gains == (1, 1, 1) and "nothing to measure" in result.warnings[0]


def test_the_refinement_and_learned_hold_at_a_gain_of_8_and_then_fade():
    def steps(gain):
        frame = Readout().frame(trees((640, 480)), MODULE, 1 / gain, gain)
        refined = pipeline().process(frame)
        lights = refined.illuminant, pipeline("learned").process(frame).illuminant
        return angular_error(lights, [refined.initial_illuminant] * 2)

    assert steps(1).min() > 2
    assert_allclose(steps(8), steps(1), rtol=0.2)
    assert steps(400).max() < 0.01


@pytest.mark.parametrize("gain", [8, 16, 64])
@pytest.mark.parametrize("size", [(2592, 1536), (640, 480)])
def test_noise_is_no_foliage_but_grass_still_is(data, size, gain):
    for name, is_foliage in ("green-board", False), ("grass", True):
        frame = chart(data, name)
        rgb = (isp.demosaic(frame.pixels, "GRBG") - np.float32(12.5)) / np.float32(242.5)
        noisy = Readout().frame(
            cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), frame.sensor, 1 / gain, gain
        )
        assert pipeline().process(noisy).categories["foliage"].detected == is_foliage


@pytest.mark.parametrize("awb", ["gray-world", "gray-edge", "learned"])
def test_a_real_frame_keeps_its_light_when_clipped_early_or_hot(data, awb):
    frame = chart(data, "grass")
    early = np.minimum(frame.pixels, 230)
    light = pipeline(awb).process(frame).illuminant
    hot = pipeline(awb).process(replace(frame, pixels=with_hot_pixels(frame.pixels, 0.001, 255)))
    assert angular_error(hot.illuminant, light) < 0.3
    stated = pipeline(awb).process(replace(frame, pixels=early, white=(230,) * 4))
    assert pipeline(awb).process(replace(frame, pixels=early)).illuminant == stated.illuminant


@pytest.mark.parametrize("noise", [0, 0.004])
@pytest.mark.parametrize("order", ["RGGB", "BGGR", "GRBG", "GBRG"])
def test_a_wrong_bayer_phase_is_named(order, noise):
    frame = isp.Frame.from_array(codes(mosaic_of(tiles()), 64, 1023, noise), f"S{order}10", MODULE, black=64)
    warnings = pipeline().process(frame).warnings
    assert ["--format SRGGB10 or SBGGR10" in warning for warning in warnings] == [True] * (order[0] == "G")


@pytest.mark.parametrize("light", [(1, 1, 1), (1, 0.3, 1), (0.1, 1, 0.1)])
def test_a_light_with_equal_red_and_blue_is_no_wrong_phase(light):
    samples = codes(mosaic_of(tiles() / LIGHT * light), 64, 1023)
    assert pipeline().process(frame_of(samples, 10, 64)).warnings == []


@pytest.mark.parametrize(("black", "white", "shift"), [(3200, 65535, 0), (64, 1023, 6), (64, 1023, 0)])
def test_swapped_bytes_are_refused_with_the_option_that_reads_them(black, white, shift):
    swapped = (codes(mosaic_of(tiles()), black, white) << shift).byteswap()
    with pytest.raises(isp.IspError, match=r"byte order.*--format SRGGB16_BE"):
        pipeline().process(frame_of(swapped, 16, black << shift))
    result = pipeline(refine=False).process(frame_of(swapped, "16_BE", black << shift))
    assert angular_error(result.illuminant, LIGHT) < 0.1


def test_training_sees_the_pixels_that_the_pipeline_sees(tmp_path):
    from isp.sources.dataset import Dataset
    from isp.training.examples import Example, Viewer

    gains = np.linspace(1, [[1.9], [1.4], [1.1]], 12, axis=-1).reshape(3, 3, 4)
    (tmp_path / "sensors").mkdir()
    replace(SENSOR, shading=Shading.of(gains)).save(tmp_path / "sensors/lens.json")
    np.save(tmp_path / "a.npy", codes(tiles(), 256, 4095))
    (tmp_path / "frames.csv").write_text("file,sensor,r,g,b\na.npy,lens,0.55,1,0.6\n")
    (row,) = Dataset.open(tmp_path).rows
    view = pipeline().front_end(row.read())
    assert angular_error(view.linear().mean(axis=(0, 1)), LIGHT) > 3
    assert_array_equal(Viewer().view(Example(row))[0].linear(), view.linear())


@every_backend
def test_threads_that_share_a_pipeline_get_their_own_results(backend):
    shared = isp.Pipeline(backend=backend)
    frames = [shoot(scene(name), light) for name in ("trees", "flower") for light in (DAYLIGHT, (1, 1, 0.4))]
    alone = [shared.process(frame) for frame in frames]

    def in_four_calls(frame):
        view = shared.front_end(frame)
        result = shared.estimate(view, shared.recognise(view))
        return replace(result, image=shared.render(view, result.gains))

    with ThreadPoolExecutor(4) as pool:
        together = [*pool.map(shared.process, frames * 6), *pool.map(in_four_calls, frames * 6)]
    for result, expected in zip(together, alone * 12, strict=True):
        assert result.as_dict() == expected.as_dict()
        assert_array_equal(result.image, expected.image)


@pytest.mark.parametrize(
    "settings",
    [{}, {"awb": "learned", "precision": "float"}, {"model": "paper", "skip": "gamma", "staged": True}],
)
def test_a_used_pipeline_pickles_with_its_settings(settings):
    original, frame = isp.Pipeline(**settings), shoot(scene("trees"))
    expected = original.process(frame)
    result = pickle.loads(pickle.dumps(original)).process(frame)
    assert result.as_dict() == expected.as_dict()
    assert_array_equal(result.image, expected.image)


@pytest.mark.parametrize("deviation", [2, 3, 4, 5, 6, 8, 16])
def test_a_dim_indoor_frame_stays_right_at_any_noise(data, deviation):
    board = chart(data, "green-board")
    dim = (board.pixels - 12.5) / 8 + np.random.default_rng(0).normal(64, deviation, board.pixels.shape)
    frame = isp.Frame.from_array(
        np.rint(dim.clip(0)).astype(np.uint16), "SGRBG10", board.sensor, None, 64, 1023
    )
    for awb in "gray-world", "gray-edge", "learned":
        assert angular_error(pipeline(awb).process(frame).illuminant, (0.7631, 1, 0.3263)) < 5


@every_backend
@pytest.mark.parametrize(("lowest", "highest"), [(1015, 1023), (400, 900)])
def test_hot_pixels_below_the_clip_level_are_mended_in_a_dim_frame(backend, lowest, highest):
    clean = codes(mosaic_of(tiles()) / 16, 64, 1023, 0.002)
    rng = np.random.default_rng(0)
    hot = np.where(
        rng.random(clean.shape) < 0.001, rng.integers(lowest, highest, clean.shape, np.uint16), clean
    )
    assert angular_error(pipeline(backend=backend).process(frame_of(hot, 10, 64)).illuminant, LIGHT) < 0.1


@pytest.mark.parametrize(("level", "blur", "noise"), [(3800, 8, 0.002), (3800, 4, 0.002), (2600, 0, 0.03)])
def test_clipping_is_found_through_noise(level, blur, noise):
    rgb = tiles()
    rgb[:96] = 4
    plateau = np.rint(np.random.default_rng(1).normal(level, blur, (480, 640))).astype(np.uint16)
    frame = frame_of(np.minimum(codes(mosaic_of(rgb), 256, 4095, noise), plateau), 12, 256)
    assert angular_error(pipeline(refine=False).process(frame).illuminant, LIGHT) < 0.3


@pytest.mark.parametrize("brightness", np.arange(0.7, 0.93, 0.02).round(2))
def test_the_coarse_top_codes_of_a_compressed_frame_are_no_pile(brightness):
    rgb = tiles()
    rgb[:240] = brightness * LIGHT
    coarse = codes(mosaic_of(rgb), 4096, 65535, 0.002)
    coarse = np.where(coarse > 24576, coarse & 0xFE00, coarse)
    assert pipeline().front_end(frame_of(coarse, 16, 4096, 65024)).valid.all()


@pytest.mark.parametrize("name", ["grass", "path", "green-board"])
def test_real_frames_show_a_wrong_phase_and_swapped_bytes(data, name):
    frame = chart(data, name)
    shifted = isp.Frame.from_array(frame.pixels, "SRGGB8", frame.sensor)
    assert "SGRBG8 or SGBRG8" in pipeline().process(shifted).warnings[0]
    swapped = isp.Frame.from_array(frame.pixels.astype(np.uint16).byteswap(), "SGRBG16", black=12.5)
    with pytest.raises(isp.IspError, match="byte order"):
        pipeline().process(swapped)


def test_blacks_that_differ_by_site_are_no_wrong_phase():
    blacks = np.tile([[64, 63], [65, 64]], (240, 320))
    samples = np.rint(blacks + mosaic_of(tiles() / LIGHT * (0.55, 1, 0.55)) * 60).astype(np.uint16)
    assert pipeline().process(frame_of(samples, 10, (64, 63, 65, 64))).warnings == []


def test_a_dim_deep_frame_keeps_its_depth():
    frame = frame_of(codes(mosaic_of(tiles()) / 20, 512, 16383, 0.0005), 14, 512)
    assert pipeline().front_end(frame).statistics.clip_level == 16383


@pytest.mark.parametrize("tint", [1, 0.99, 0.97])
@pytest.mark.parametrize("noise", [0.3, 1.2, 4])
def test_an_even_grey_surface_with_little_noise_is_not_clipped(tint, noise):
    signal = np.tile([[tint, 1], [1, tint**2]], (120, 160)) * 2900 + 256
    samples = np.rint(np.random.default_rng(0).normal(signal, noise)).astype(np.uint16)
    view = pipeline().front_end(isp.Frame.from_array(samples, "SRGGB12", black=256))
    assert view.statistics.clip_level == 4095 and view.valid.all()


def test_a_burnt_out_surface_that_fills_the_frame_is_clipped():
    signal = np.tile([[0.96, 1.8], [1.8, 0.95]], (120, 160)) * 12290 + 2048
    samples = np.minimum(np.random.default_rng(0).normal(signal, 20), 14338).astype(np.uint16)
    view = pipeline().front_end(isp.Frame.from_array(samples, "SRGGB14", black=2048))
    assert view.statistics.clip_level == 14338 and not view.valid[::2, 1::2].any()
