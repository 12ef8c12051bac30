import json
import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isp
from isp import Frame, IspError, Sensor
from isp.awb.lights import ODD_LIGHT
from isp.awb.segment import NOIR
from isp.settings import Settings
from isp.sources.camera.controls import usual_window
from isp.studies.profiling.worst_case import WorstCasePipeline
from tests.tunings import ALGORITHMS, COOL, WARM

SENSOR = Sensor.from_dict(ALGORITHMS)


@pytest.fixture(scope="module")
def pipeline():
    return isp.Pipeline(model="paper", refine=False)


def flat(colour, sensor=SENSOR):
    return Frame.from_array(np.full((24, 32, 3), colour, float), sensor=sensor)


def algorithms_of(path):
    listed = json.loads(re.sub(r",(\s*[]}])", r"\1", path.read_text()))["algorithms"]
    return {name: settings for entry in listed for name, settings in entry.items()}


def test_every_shipped_tuning_loads_runs_and_survives_saving(data, tmp_path):
    paths, bayes = sorted(data.glob("tuning/*/*.json")), isp.Pipeline("bayes", model="paper")
    for path in paths:
        sensor = Sensor.load(path)
        frame = Frame.from_array(np.full((48, 64), 300, np.uint16), "SBGGR10", sensor)
        assert frame.black[0] == algorithms_of(path)["rpi.black_level"]["black_level"] / 64
        assert "shading" in bayes.process(frame).saturations
        assert (sensor.ccm is None, sensor.tuning.noir) == ("mono" in path.name, "noir" in path.name)
        sensor.save(tmp_path / "s.json")
        assert Sensor.load(tmp_path / "s.json") == sensor
    assert len(paths) == 15


@pytest.mark.parametrize("board, white", [("vc4", (0.5079, 1, 0.6949)), ("pisp", (0.5755, 1, 0.7064))])
def test_daylight_white_is_the_curve_at_6500_kelvin(data, board, white):
    assert Sensor.load(data / "tuning" / board / "imx219.json").d65_white == pytest.approx(white, abs=1e-4)


@pytest.mark.parametrize("name", ["vc4/imx219", "pisp/imx219", "pisp/imx708_wide"])
@pytest.mark.parametrize("kelvin", [2000, 3000, 3300, 4750, 9000])
def test_shading_gains_follow_libcameras_definition(data, name, kelvin):
    path = data / "tuning" / f"{name}.json"
    alsc = algorithms_of(path)["rpi.alsc"]
    expected = np.tile(1 + (np.array(alsc["luminance_lut"]) - 1) * alsc["luminance_strength"], (3, 1))
    for channel, key in ((0, "calibrations_Cr"), (2, "calibrations_Cb")):
        cells = np.transpose([entry["table"] for entry in alsc[key]])
        blended = np.array([np.interp(kelvin, [entry["ct"] for entry in alsc[key]], cell) for cell in cells])
        expected[channel] *= blended / blended.min()
    assert_allclose(Sensor.load(path).shading.at(kelvin).reshape(3, -1), expected, rtol=0.002)


def test_a_pi_dng_takes_a_tunings_black_at_its_own_depth(data):
    frame = isp.read(next(data.glob("raw/pi_imx296*checker.dng")), data / "tuning/pisp/imx296.json")
    assert (frame.black[0], frame.black_source, frame.white[0]) == (
        60,
        "sensor",
        1023,
    ) and frame.sensor.shading


def test_a_dumps_crop_is_told_from_its_size(data):
    dump = data / "raw/pi_imx219_1920x1080_SBGGR10_CSI2P.raw"
    frame = isp.read(dump, data / "tuning/vc4/imx219_noir.json", "1920x1080", "SBGGR10_CSI2P")
    assert frame.window[:4] == (680 / 3280, 692 / 2464, 1920 / 3280, 1080 / 2464)


def test_both_versions_read_alike_with_trailing_commas_and_disabled_algorithms(tmp_path):
    listed = [{"rpi.nn.awb": {"enabled": False}}, *({k: v} for k, v in ALGORITHMS.items())]
    listed.append({"rpi.black_level": {"enabled": False, "black_level": 1}})
    text = json.dumps({"version": 2.0, "target": "bcm2835", "algorithms": listed}).replace("]", ",\r\n]")
    (tmp_path / "t.json").write_text(text, "utf-8-sig")
    assert Sensor.load(tmp_path / "t.json") == Sensor.from_dict(ALGORITHMS, str(tmp_path / "t.json"))


def test_a_comma_in_a_string_is_left_alone(tmp_path):
    (tmp_path / "s.json").write_text('{"name": "a,] \\",}", "black_level": 1,}')
    assert Sensor.load(tmp_path / "s.json").name == 'a,] ",}'


@pytest.mark.parametrize("bits, black", [(8, 16), (10, 64), (12, 256), (16, 4096)])
def test_black_is_rescaled_to_the_frames_depth(bits, black):
    frame = Frame.from_array(np.zeros((2, 2), np.uint16), f"SRGGB{bits}", SENSOR)
    assert frame.black == (black, black, black, black * 3200 / 4096)


def test_corner_strength_stands_for_the_cos4_law():
    gains = Sensor.from_dict({"rpi.alsc": {"corner_strength": 4}}).shading.gains[0]
    assert_allclose(gains[:, 0, 0], (1 + (7.5**2 + 5.5**2) / 96) ** 2, 1e-5)


@pytest.mark.parametrize(
    "light, share", [((1, 0.3), 0), ((0.9, 0.4), 0), ((0.8, 0.5), 0.25), ((0.4, 0.9), 1)]
)
def test_the_preview_has_the_matrix_of_its_colour_temperature_and_the_tunings_gamma(pipeline, light, share):
    colour, light = np.array([0.2, 0.12, 0.1]), np.array([light[0], 1, light[1]])
    linear = ((1 - share) * np.array(WARM) + share * np.array(COOL)).reshape(3, 3) @ colour
    expected = 255 * np.interp(linear, [0, 0.25, 1], [0, 0.75, 1])
    frame = flat(colour * light)
    assert_allclose(pipeline.render(pipeline.front_end(frame), 1 / light, 1)[0, 0], expected, atol=0.7)
    assert_allclose(pipeline.develop(frame, 1 / light, exposure_gain=1)[0, 0], expected, atol=0.7)


def test_matrix_and_gamma_can_be_switched_off():
    bare, frame = isp.Pipeline("manual:r=1,b=1", model="paper", skip="matrix, gamma"), flat((0.4, 0.2, 0.6))
    assert_array_equal(bare.process(frame).image[0, 0], [102, 51, 153])
    assert_array_equal(bare.develop(frame, (1, 1, 1))[0, 0], [102, 51, 153])


def test_light_outside_the_calibration_is_flagged_with_its_fallback(pipeline):
    assert pipeline.process(flat((0.36, 0.5, 0.31))).warnings == []
    assert pipeline.process(flat((0.6, 0.5, 0.5))).warnings == [ODD_LIGHT]
    assert "nearest calibrated light" in ODD_LIGHT


def test_nothing_is_refined_under_a_noir_tuning():
    always, noir = (
        WorstCasePipeline.of(Settings(model="paper", preview=False)),
        Sensor.from_dict(ALGORITHMS | {"rpi.awb": {"bayes": 0}}),
    )
    usual, result = (always.process(flat((0.36, 0.5, 0.31), sensor)) for sensor in (SENSOR, noir))
    assert usual.illuminant != usual.initial_illuminant
    assert (result.illuminant, result.warnings) == (result.initial_illuminant, [NOIR])


def load(folder, name, algorithms):
    listed = [{key: settings} for key, settings in algorithms.items()]
    (folder / name).write_text(json.dumps({"version": 2.0, "algorithms": listed}))
    return Sensor.load(folder / name)


ONE_MATRIX = {"rpi.ccm": {"ccms": [{"ct": 4000, "ccm": WARM}]}}


@pytest.mark.parametrize(
    "name, changes, noir",
    [
        ("imx290.json", {"rpi.awb": {"bayes": 0}, **ONE_MATRIX}, False),
        ("imx290_noir.json", {"rpi.awb": {"bayes": 0}, **ONE_MATRIX}, True),
        ("renamed.json", {"rpi.awb": {"bayes": 0}}, True),
        ("renamed.json", {"rpi.awb": {"bayes": 0, "noir": False}}, False),
        ("own-NoIR.json", {}, True),
        ("own-NoIR.json", {"rpi.awb": {"noir": False}}, False),
        ("renoir.json", {}, False),
    ],
)
def test_gray_world_alone_does_not_mean_noir(tmp_path, name, changes, noir):
    (folder := tmp_path / "noir").mkdir()
    sensor = load(folder, name, ALGORITHMS | changes)
    replace(sensor, name="camera").save(tmp_path / "saved.json")
    for each in (sensor, Sensor.load(tmp_path / "saved.json")):
        result = WorstCasePipeline.of(Settings(model="paper", preview=False)).process(
            flat((0.36, 0.5, 0.31), each)
        )
        assert (NOIR in result.warnings, result.illuminant == result.initial_illuminant) == (noir, noir)


NETWORK = {
    "ct_curve": [3000, 1.0, 0.3, 7000, 0.6, 0.7],
    "modes": {"auto": {"lo": 3000, "hi": 7000}},
    "sensitivity_r": 1.25,
}


@pytest.mark.parametrize(
    "search, network, white",
    [
        ({"enabled": False}, {}, (0.65 / 1.25, 1, 0.65)),
        ({"enabled": False}, {"enable_nn": 0}, None),
        ({}, {"enabled": False}, (0.55, 1, 0.75)),
        ({}, {}, (0.55, 1, 0.75)),
    ],
)
def test_the_networks_curve_stands_in_for_the_searchs(tmp_path, search, network, white):
    both = {"rpi.awb": ALGORITHMS["rpi.awb"] | search, "rpi.nn.awb": NETWORK | network}
    sensor = load(tmp_path, "t.json", ALGORITHMS | both)
    assert sensor.d65_white == (white and pytest.approx(white)) and not sensor.tuning.noir
    light = np.array(white or (0.5, 1, 0.6))
    result = isp.Pipeline("bayes", refine=False, model="paper").process(flat(0.4 * light, sensor))
    assert result.illuminant == pytest.approx(light, rel=0.005)
    sensor.save(tmp_path / "saved.json")
    assert Sensor.load(tmp_path / "saved.json") == sensor


def test_a_matrix_whose_rows_do_not_sum_to_1_is_applied_as_it_is(tmp_path):
    matrix = np.array([[1.4, -0.3, -0.15], [-0.2, 1.3, -0.08], [0, -0.6, 1.53]])
    sensor = Sensor.from_dict({"rpi.ccm": {"ccms": [{"ct": 2000, "ccm": matrix.ravel().tolist()}]}})
    linear = isp.Pipeline("manual:r=1,b=1", model="paper", skip="gamma").process(flat(0.6, sensor))
    assert_allclose(linear.image[0, 0], 255 * 0.6 * np.array([0.95, 1.02, 0.93]), atol=0.7)
    sensor.save(tmp_path / "saved.json")
    assert Sensor.load(tmp_path / "saved.json") == sensor
    with pytest.raises(IspError, match="rows of ccm sum to"):
        Sensor(ccm=matrix)


@pytest.mark.parametrize(
    "saturation, lux, factor",
    [([0, 0, 100, 0.6, 1000, 1], lux, factor) for lux, factor in ((0, 0), (50, 0.3), (5000, 1), (None, 1))]
    + [(0.5, 400, 0.5)],
)
def test_the_saturation_follows_the_light_level(saturation, lux, factor):
    sensor = Sensor.from_dict({"rpi.ccm": ONE_MATRIX["rpi.ccm"] | {"saturation": saturation}})
    frame = replace(flat((0.3, 0.2, 0.1), sensor), metadata={"Lux": lux})
    to_ycbcr = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]])
    ycbcr = to_ycbcr @ np.reshape(WARM, (3, 3)) @ (0.3, 0.2, 0.1) * (1, factor, factor)
    image = isp.Pipeline("manual:r=1,b=1", model="paper", skip="gamma").process(frame).image
    assert_allclose(image[0, 0], 255 * np.linalg.solve(to_ycbcr, ycbcr), atol=0.7)


def test_a_tuning_file_may_have_comments_and_a_sensor_file_may_not(tmp_path):
    path, noted = tmp_path / "t.json", ALGORITHMS | {"rpi.lux": {"note": "# /* kept"}}
    path.write_text('/* a 5" lens,\n# f/2 */\n' + json.dumps(noted).replace("], ", "], # it's /* so\n"))
    assert Sensor.load(path) == Sensor.from_dict(ALGORITHMS, str(path))
    path.write_text('/* two\nlines */\n{"rpi.ccm": }')
    with pytest.raises(IspError, match="line 3"):
        Sensor.load(path)
    path.write_text('/* unit 7 */ {"black_level": 64}')
    with pytest.raises(IspError, match="not valid JSON"):
        Sensor.load(path)


def test_the_hq_cameras_4k_mode_sees_the_middle_of_the_sensor():
    window = usual_window(Sensor("vc4/imx477_scientific.json"), (4056, 2160))
    assert window[:4] == (0, 440 / 3040, 1, 2160 / 3040)


@pytest.mark.parametrize(
    "document, cause",
    [
        ({"rpi.awb": {"noir": "no"}}, "noir is 'no'. Give true or false"),
        ({"rpi.ccm": {"saturation": [0, -1]}}, "saturation is .* a factor from 0 to 2"),
        ({"rpi.ccm": {"ccms": [{"ct": 3000, "ccm": [2 * x for x in WARM]}]}}, "rows of ccm sum to"),
        ({"version": 3, "algorithms": []}, "tuning version 3"),
        ({"version": 1, "algorithms": [{"Awb": {}}]}, "no algorithm is called rpi"),
        ({"rpi.alsc": {"luminance_lut": [1] * 10}}, "luminance_lut is .* a list of 192 numbers"),
        ({"rpi.ccm": {"ccms": [{"ct": 5000, "ccm": WARM}, {"ct": 3000, "ccm": WARM}]}}, "do not rise"),
        ({"rpi.ccm": {"ccms": [{"ccm": WARM}]}}, "ct is missing"),
        ({"rpi.contrast": {"gamma_curve": [0, 0, 70000, 1]}}, "gamma leaves 0 to 1"),
        ({"algorithms": [{"rpi.ccm": {}}, {"rpi.ccm": {}}]}, "'rpi.ccm' is there twice"),
        ({"rpi.ccm": {}, "white_level": 1000}, "white_level has no effect"),
        ({"rpi.contrast": {"gamma_curve": [*range(2050)]}}, "2 to 1024 groups"),
        ({"tuning": {"ccm": WARM}}, "only rpi.ccm"),
        ({"shading": {"gains": [[1, 1], [1, 1]]}}, r"shading has the wrong shape"),
    ],
)
def test_a_bad_file_is_named_with_its_key(tmp_path, document, cause):
    (tmp_path / "t.json").write_text(json.dumps(document))
    with pytest.raises(IspError, match=rf"t\.json: .*{cause}"):
        Sensor.load(tmp_path / "t.json")
