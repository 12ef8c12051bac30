"""`isp calibrate` under several lights, to a tuning file, and against a golden unit."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import isp
from isp.calibration.flat_field import FlatField
from isp.io.documents import parse_json
from isp.metrics import angular_error
from isp.shading import Window
from isp.sources.camera.controls import _MODULES, usual_window
from isp.sources.readout import Readout
from isp.sources.scenes import Scene
from isp.sources.virtual import VirtualSensor
from isp.studies.calibration.module import calibrate_module
from tests.charts import CORNERS, DUMP, chart_scene, needs_finder, shoot
from tests.tunings import ALGORITHMS

# Red falls off faster under tungsten. In the centre it is the weakest, so a Pi's table tints the centre.
LENSES = {"A": (0.3, 0.45, 0.4), "TL84": (0.36, 0.45, 0.42), "D65": (0.4, 0.45, 0.5)}
WALL = Scene.lifted(np.full((240, 320, 3), 0.7))
READ = {"size": "320x240", "format": "SRGGB10"}
GIVEN = [*DUMP, "--corners", CORNERS]
MEASURED = {"rpi.black_level", "rpi.awb", "rpi.nn.awb", "rpi.alsc", "rpi.ccm"}


def camera(light, gains=(1, 1, 1), more_loss=0):
    readout = Readout(black=66, shading=tuple(np.add(LENSES[light], more_loss)))
    return VirtualSensor(VirtualSensor().sensitivities * np.reshape(gains, (3, 1)), readout)


@pytest.fixture(scope="module")
def unit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unit")
    for light in LENSES:
        shoot(folder / f"{light}.raw", camera(light), light)
        shoot(folder / f"flat-{light}.raw", camera(light), light, WALL)
    return shoot(folder / "dark.raw", camera("A"), exposure=0).parent


@pytest.fixture(scope="module")
def golden(unit, tmp_path_factory):
    path = tmp_path_factory.mktemp("golden") / "golden.json"
    isp.calibrate(unit, path, corners=CORNERS, **READ)
    return path


def on_a_wall(sensor, module, light):
    """Return the result of `bayes`, its error in degrees, and the angle between a corner and the centre."""
    frame = module.expose(WALL, light)
    frame, pipeline = replace(frame, sensor=sensor), isp.Pipeline("bayes:lux=0", refine=False, preview=False)
    view, result = pipeline.front_end(frame).linear(), pipeline.process(frame)
    centre, corner = view[100:140, 140:180].mean(axis=(0, 1)), view[10:40, 10:40].mean(axis=(0, 1))
    return result, angular_error(result.illuminant, centre), angular_error(corner, centre)


def algorithms(path):
    return {
        name: body
        for entry in parse_json(Path(path).read_bytes(), "")["algorithms"]
        for name, body in entry.items()
    }


def test_each_light_gets_the_matrix_that_it_would_get_alone(unit):
    def errors(*lights, named=True):
        shots, flats = ([unit / f"{kind}{light}.raw" for light in lights] for kind in ("", "flat-"))
        light = lights if named else None
        return isp.calibrate(shots, light=light, flat=flats, corners=CORNERS, black=66, **READ)

    together, unnamed = errors("A", "D65"), errors("A", "D65", named=False)
    for i, light in enumerate(("A", "D65")):
        alone = errors(light)
        assert together.delta_e(i)["left_out"] == pytest.approx(alone.delta_e()["left_out"], abs=0.01)
        assert_allclose(together.sensor.matrix(alone.shots[0].lamp.kelvin), alone.sensor.ccm, atol=2e-4)
    assert together.delta_e()["left_out"]["mean"] < unnamed.delta_e()["left_out"]["mean"] - 0.3
    assert unnamed.sensor.tuning is None and "share one matrix" in unnamed.warnings()[1]


def test_a_shot_without_a_name_takes_its_place_among_the_named_lights(tmp_path):
    for name, light in {"A": "A", "D65": "D65", "again": "D65", "window": "daylight:4500"}.items():
        shoot(tmp_path / f"{name}.raw", VirtualSensor(), light)
    named, mixed = (
        isp.calibrate(shots, light=light, corners=CORNERS, black=64, **READ).sensor.tuning
        for shots, light in (([tmp_path / "A.raw", tmp_path / "D65.raw"], ["A", "D65"]), (tmp_path, None))
    )
    assert_allclose(mixed.matrices[:, 0], [2856, 4500, 6504], rtol=0.04)
    assert_allclose(mixed.matrices[::2], named.matrices, atol=1e-3)
    assert_allclose(mixed.curve, named.curve)


@pytest.mark.parametrize(("light", "kelvin"), [("A", 2856), ("TL84", 4000), ("D65", 6504)])
def test_the_file_drives_bayes_and_gives_the_temperature(golden, light, kelvin):
    result, error, cast = on_a_wall(isp.Sensor.load(golden), camera(light), light)
    assert error < 0.3 and cast < 0.4 and result.kelvin == pytest.approx(kelvin, rel=0.03)
    assert angular_error(result.illuminant, camera(light).true_light(light)) < 0.4


def test_flat_frames_without_names_go_with_the_shots_in_order(isp_command, unit, golden):
    words = [word for light in LENSES for word in (unit / f"{light}.raw", "--light", light)]
    for i, light in enumerate(LENSES):
        Path(f"wall{i}.raw").write_bytes((unit / f"flat-{light}.raw").read_bytes())
        words += ["--flat", f"wall{i}.raw"]
    ran = isp_command("calibrate", *words, *GIVEN, "--dark", unit / "dark.raw", "--report", "r.html")
    assert isp.Sensor.load("sensor.json") == replace(isp.Sensor.load(golden), name="sensor")
    assert "2856, 4000, 6504 K" in ran.out and "The curve of greys" in Path("r.html").read_text("utf-8")


@needs_finder
def test_a_chart_that_moved_between_shots_is_found_again(tmp_path):
    scene = chart_scene()
    shots = [
        shoot(
            tmp_path / f"{i}.raw",
            VirtualSensor(),
            scene=replace(scene, pixels=np.roll(scene.pixels, shift, 1)),
        )
        for i, shift in enumerate((0, 0, 14))
    ]
    for shot in (found := isp.calibrate(shots, black=64, **READ).shots):
        assert_allclose(shot.reading.patches, found[0].reading.patches, atol=0.005)
    assert found[2].reading.corners[:, 0].mean() == pytest.approx(174, abs=6)


def test_a_flipped_flat_frame_gives_the_table_of_the_sensor():
    frame = Readout().frame(np.full((240, 320, 3), 0.5) * np.linspace(0.6, 1, 320)[:, None])
    frame = replace(frame, window=Window(hflip=True))
    sensor = replace(frame.sensor, shading=FlatField.of(frame).shading)
    view = isp.Pipeline().front_end(replace(frame, sensor=sensor)).linear()
    assert view[:, 20:40].mean() == pytest.approx(view[:, -40:-20].mean(), rel=0.01)


def imx219_tuning(folder):
    (folder / "imx219.json").write_text(json.dumps(ALGORITHMS | {"rpi.alsc": {"luminance_lut": [1] * 192}}))
    return folder / "imx219.json"


def test_a_sensor_file_that_takes_over_a_pis_table_still_tells_the_crop(unit, tmp_path):
    base, given = imx219_tuning(tmp_path), {"light": "D65", "corners": CORNERS, "black": 64, **READ}
    isp.calibrate(unit / "D65.raw", tmp_path / "a.json", sensor=base, **given)
    calibrate_module(unit / "D65.raw", base, tmp_path / "b.json", **given)
    for name in "a.json", "b.json":
        assert usual_window(isp.Sensor.load(tmp_path / name), (1920, 1080)).width == 1920 / 3280


@pytest.mark.parametrize(("option", "tuning"), [("sensor", None), ("sensor", "vc4"), ("base", "vc4")])
def test_files_of_a_flipped_pi_camera_are_evened_out_by_their_own_calibration(
    unit, tmp_path, monkeypatch, option, tuning
):
    """An imx219 gives RGGB when it is flipped both ways."""
    monkeypatch.setitem(_MODULES, "imx219", _MODULES["imx219"]._replace(binned=(320, 240)))
    base = imx219_tuning(tmp_path)
    ramp = Readout().frame(np.full((240, 320, 3), 0.5) * np.linspace(0.8, 1, 320)[:, None])
    ramp.pixels.tofile(flat := tmp_path / "flat.raw")
    shots, output = [unit / "A.raw", unit / "D65.raw"], tmp_path / "my-imx219.json"
    given = {"light": ["A", "D65"], "corners": CORNERS, "black": 64, "tuning": tuning, option: base}
    isp.calibrate(shots, output, flat=flat, **given, **READ)
    view = isp.Pipeline(model="paper").front_end(isp.read(flat, output, black=64, **READ)).linear()
    assert view[:, 20:40].mean() == pytest.approx(view[:, -40:-20].mean(), rel=0.01)


@pytest.mark.parametrize(
    "name", ["vc4/imx219.json", "vc4/ov64a40.json", "pisp/imx477.json", "pisp/imx708.json"]
)
def test_a_tuning_file_has_libcameras_keys_and_shapes_and_only_the_measured_values_change(
    isp_command, unit, data, name
):
    base, platform = data / "tuning" / name, name.split("/")[0]
    ran = isp_command("calibrate", unit, *GIVEN, "--tuning", platform, "--base", base, "-o", "t.json")
    assert ran.code == 0 and ran.out.endswith("with the base's matrices.\n")
    old, new = algorithms(base), algorithms("t.json")
    assert list(new) == list(old) and {key for key in old if new[key] != old[key]} <= MEASURED
    assert new["rpi.black_level"] == {"black_level": pytest.approx(66 * 64, abs=4)}
    usual = algorithms(data / "tuning" / platform / "imx219.json")
    for key in MEASURED & old.keys():
        assert (
            old[key].keys() - {"corner_strength", "asymmetry"} <= new[key].keys() <= {*old[key], *usual[key]}
        )
    for key, member in (
        ("rpi.alsc", "calibrations_Cr"),
        ("rpi.alsc", "calibrations_Cb"),
        ("rpi.ccm", "ccms"),
    ):
        shapes = [{field: np.shape(value) for field, value in each.items()} for each in new[key][member]]
        assert shapes == [{field: np.shape(value) for field, value in usual[key][member][0].items()}] * 3
    assert len(new["rpi.alsc"]["luminance_lut"]) == len(usual["rpi.alsc"]["luminance_lut"])
    assert new["rpi.awb"]["priors"] == old["rpi.awb"]["priors"]
    for light, kelvin in (("A", 2856), ("D65", 6504)):
        result, error, cast = on_a_wall(isp.Sensor.load("t.json"), camera(light), light)
        assert error < 0.5 and cast < 0.5 and result.kelvin == pytest.approx(kelvin, rel=0.03)


def test_a_bare_base_of_version_1_gains_what_it_lacks_and_can_be_a_base_again(isp_command, unit):
    contrast = ALGORITHMS["rpi.contrast"]
    bare = {"rpi.awb": {"bayes": 0}, "rpi.alsc": {"corner_strength": 2}, "rpi.contrast": contrast}
    Path("base.json").write_text(json.dumps(bare))
    isp_command("calibrate", unit, *GIVEN, "--tuning", "vc4", "--sensor", "base.json")
    new = algorithms("tuning.json")
    assert (new["rpi.contrast"], new["rpi.awb"]["bayes"]) == (contrast, 1)
    assert "corner_strength" not in new["rpi.alsc"]
    result, error, _ = on_a_wall(isp.Sensor.load("tuning.json"), camera("TL84"), "TL84")
    assert error < 0.5 and result.kelvin == pytest.approx(4000, rel=0.03)
    isp_command("calibrate", unit, *GIVEN, "--tuning", "vc4", "--base", "tuning.json", "-o", "again.json")
    assert algorithms("again.json") == new


def test_without_flat_and_dark_frames_the_base_keeps_its_own_and_they_correct_the_charts(
    isp_command, tmp_path
):
    tables = {"calibrations_Cr": [{"ct": 4000, "table": [1.0] + [1.25] * 191}]}
    Path("base.json").write_text(json.dumps(ALGORITHMS | {"rpi.alsc": tables}))
    for light in ("A", "D65"):
        shoot(tmp_path / f"plain/{light}.raw", VirtualSensor(), light)
    isp_command("calibrate", "plain", *GIVEN, "--black", "64", "--tuning", "vc4", "--base", "base.json")
    new = algorithms("tuning.json")
    assert (new["rpi.alsc"], new["rpi.black_level"]) == (tables, ALGORITHMS["rpi.black_level"])
    expected = np.multiply(VirtualSensor().true_light("D65"), (1.25, 1, 1))
    assert_allclose(isp.Sensor.load("tuning.json").d65_white, expected, 0.01)


@pytest.mark.parametrize("kinds", [["chart", "flat"], ["flat"], ["chart"]])
def test_a_modules_record_scales_the_golden_file_to_it_under_every_light(
    isp_command, tmp_path, golden, kinds
):
    differences = {"gains": (1.12, 1, 0.9), "more_loss": (0.08, 0, -0.04) if "flat" in kinds else 0}
    module = camera("TL84", **differences)
    if "chart" in kinds:
        shoot(tmp_path / "module/TL84.raw", module, "TL84")
    if "flat" in kinds:
        shoot(tmp_path / "module/flat-TL84.raw", module, "TL84", WALL)
    words = (
        "calibrate",
        "module",
        *GIVEN,
        "--golden",
        golden,
        "-o",
        "m.json",
        "--report",
        "r.html",
        "--csv",
        "m.csv",
    )
    (line,) = isp_command(*words, "--json").json
    assert line["ratios"] == pytest.approx([1.12, 0.9], rel=0.01) and line["light"] == "FL11"
    assert line["stored_bytes"] == (382 if "flat" in kinds else 4)
    assert json.loads(Path("m.json").read_text())["d65_white"] == json.loads(golden.read_text())["d65_white"]
    for light, kelvin in (("A", 2856), ("D65", 6504)):
        result, error, cast = on_a_wall(isp.Sensor.load("m.json"), camera(light, **differences), light)
        assert error < 0.4 and cast < 0.8 and result.kelvin == pytest.approx(kelvin, rel=0.04)
    assert on_a_wall(isp.Sensor.load(golden), camera("D65", **differences), "D65")[0].kelvin < 5800


def test_a_flat_frame_is_compared_with_the_golden_units_through_the_same_diffuser(isp_command, tmp_path):
    tinted = Scene.lifted(np.full((240, 320, 3), (0.75, 0.7, 0.6)))
    chart, flat = (
        shoot(tmp_path / "c.raw", camera("D65")),
        shoot(tmp_path / "f.raw", camera("D65"), scene=tinted),
    )
    words = "calibrate", *GIVEN, "--black", "66", "--light", "D65"
    isp_command(*words, chart, "--flat", flat, "-o", "with.json")
    isp_command(*words, chart, "-o", "without.json")
    like, unlike = (
        isp_command(*words, "--flat", flat, "--golden", name, "--json").json[0]
        for name in ("with.json", "without.json")
    )
    assert like["ratios"] == pytest.approx([1, 1], abs=0.001) and not like["warnings"]
    assert unlike["ratios"][1] < 0.95 and "tint of the diffuser" in unlike["warnings"][0]


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("UNIT --tuning vc4", "Give it with --base"),
        ("UNIT --base base.json", "Add --tuning"),
        ("UNIT --tuning pisp --base base.json", "base.json: not a tuning for pisp"),
        ("UNIT --tuning vc4 --base GOLDEN", "not a tuning file"),
        ("UNIT --tuning vc4 --base base.json -o base.json", "is an input"),
        ("UNIT/A.raw --black 66 --light A --tuning vc4 --base base.json", "two or more temperatures"),
        ("UNIT/A.raw UNIT/D65.raw --black 66 --light D65 --light A", "not redder under A"),
        ("UNIT/A.raw --light 300K", "no white light"),
        ("UNIT --light D65", "not under one light"),
        ("UNIT --light D65 --golden GOLDEN", "not under one light"),
        ("UNIT --flat UNIT/flat-A.raw --flat base.json", "its light is unknown"),
        ("UNIT --golden GOLDEN --tuning vc4", "Keep one"),
        ("UNIT --golden GOLDEN -o GOLDEN", "is an input"),
        ("UNIT/A.raw --golden GOLDEN", "Give it with --light"),
        ("UNIT/A.raw --light D65 --golden GOLDEN", "no tolerance explains"),
        ("--golden GOLDEN", "nothing to measure"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(isp_command, tmp_path, unit, golden, words, hint):
    Path("base.json").write_text(json.dumps(ALGORITHMS))
    words = [word.replace("UNIT", str(unit)).replace("GOLDEN", str(golden)) for word in words.split()]
    assert hint in isp_command("calibrate", *words, *GIVEN).refusal()
    assert [path.name for path in tmp_path.iterdir()] == ["base.json"]


def test_cropped_flat_frames_make_no_tuning_file(isp_command, tmp_path):
    Path("imx219.json").write_text(json.dumps(ALGORITHMS))
    doubled = [replace(each, pixels=each.pixels.repeat(2, 0).repeat(2, 1)) for each in (chart_scene(), WALL)]
    for name, scene, light in (("A", doubled[0], "A"), ("D65", doubled[0], "D65"), ("flat", doubled[1], "A")):
        shoot(tmp_path / f"crop/{name}.raw", VirtualSensor(), light, scene)
    words = (
        "crop --size 640x480 --format SRGGB10 --black 64 --corners 80,80,560,80,560,400,80,400 --tuning vc4"
    )
    assert "cropped" in isp_command("calibrate", *words.split(), "--base", "imx219.json").refusal()
