import csv
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import isp
from isp.calibration.colorimetry import colour
from isp.metrics import angular_error
from isp.sensor.tuning import Tuning
from isp.sources.readout import Readout
from isp.sources.recording import RecordingWriter
from isp.sources.virtual import VirtualSensor
from tests.charts import CORNERS, DUMP, chart_scene, needs_finder, shoot, shoot_dark_and_flat
from tests.tunings import ALGORITHMS

CAMERA = VirtualSensor()
READ = {"size": "320x240", "format": "SRGGB10", "black": 64}
GIVEN = [*DUMP, "--black", "64", "--corners", CORNERS]
CANON = "raw/canon_550d_magiclantern_colorchart.dng"
CANON_CORNERS = "668,584,1297,570,1303,964,654,975"


@pytest.mark.parametrize("corners", [CANON_CORNERS, pytest.param(None, marks=needs_finder)])
def test_the_canon_chart_is_within_3_5_on_patches_left_out(data, corners):
    errors = isp.calibrate(data / CANON, light="A", corners=corners).delta_e()
    assert errors["after"]["mean"] < errors["left_out"]["mean"] <= 3.5
    assert errors["before"]["mean"] == pytest.approx(5.1, abs=0.3)


def test_a_light_that_the_files_own_matrix_contradicts_is_refused(isp_command, data):
    ran = isp_command("calibrate", data / CANON, "--light", "D65", "--corners", CANON_CORNERS)
    assert (
        "colorchart.dng: by its own matrix, its light is of about 3000 K and cannot be D65" in ran.refusal()
    )
    assert not any(Path().iterdir())


def test_a_recorded_tuning_does_not_contradict_a_light(tmp_path):
    """A Pi loads the ordinary tuning for a module without an infrared filter, whose whites are unlike it."""
    frame = CAMERA.expose(chart_scene(), "A")
    tuning = Tuning({"rpi.awb": ALGORITHMS["rpi.awb"] | {"ct_curve": [3000, 1.5, 0.2, 7000, 1.1, 0.4]}})
    sensor = replace(frame.sensor, d65_white=tuning.grey(6500), tuning=tuning)
    with RecordingWriter(tmp_path / "a.isprec") as writer:
        writer.write(replace(frame, sensor=sensor))
    assert isp.calibrate(tmp_path / "a.isprec", light="A", corners=CORNERS).shots[0].lamp.kelvin == 2856


@needs_finder
def test_small_charts_are_found_and_give_the_datasets_lights(data):
    with open(data / "charts/frames.csv") as file:
        lights = [[float(row[channel]) for channel in "rgb"] for row in csv.DictReader(file)]
    calibration = isp.calibrate(data / "charts")
    assert angular_error([shot.white for shot in calibration.shots], lights).max() < 0.6
    assert all((np.diff(shot.reading.patches[18:, 1]) < 0).all() for shot in calibration.shots)


def test_a_sensor_that_sees_a_mixture_of_srgb_gets_that_mixture_back(tmp_path):
    ccm = np.array([[1.6, -0.5, -0.1], [-0.3, 1.5, -0.2], [0.1, -0.6, 1.5]])
    chart = colour.CCS_COLOURCHECKERS["BabelColor Average"]
    srgb = colour.XYZ_to_RGB(colour.xyY_to_XYZ([*chart.data.values()]), "sRGB", chart.illuminant, "Bradford")
    patches = np.vstack([srgb @ np.linalg.inv(ccm).T * (0.4, 0.8, 0.6), [0.01] * 3])
    np.save(tmp_path / "chart.npy", patches[chart_scene().pixels])
    calibration = isp.calibrate(tmp_path / "chart.npy", corners=[(40, 40), (280, 40), (280, 200), (40, 200)])
    np.testing.assert_allclose(
        calibration.sensor.ccm, ccm, atol=0.025
    )  # the chart's greys are not quite grey
    assert calibration.delta_e()["left_out"]["mean"] < 0.5


def test_the_command_writes_a_sensor_a_picture_rows_and_a_report(isp_command, tmp_path):
    shoot(tmp_path / "<b>.raw", CAMERA, scene=chart_scene(turned=True))
    ran = isp_command(
        "calibrate", "<b>.raw", *GIVEN, "--light", "d65", "--json", "--csv", "p.csv", "--report", "r.html"
    )
    sensor, (line,) = isp.Sensor.load("sensor.json"), ran.json
    assert angular_error(sensor.d65_white, CAMERA.true_light("D65")) < 0.3
    assert (sensor.black_level[0], sensor.white_level[0], line["warnings"]) == (64, 1023, [])
    assert line["shots"][0]["corners"][0] == [280, 200]
    assert line["delta_e"]["left_out"]["mean"] < 2 < line["delta_e"]["before"]["mean"]
    assert cv2.imread("sensor-sampled.png").shape[1] == 720
    assert len(Path("p.csv").read_text().splitlines()) == 25
    assert "&lt;b&gt;.raw" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize(
    "lights, supported",
    [(["D50", "D75"], True), (["A", "D75"], True), (["A", "D50"], False), (["FL7"], False), ([None], False)],
)
def test_the_daylight_white_is_written_only_when_the_lights_support_it(tmp_path, lights, supported):
    shots = [shoot(tmp_path / f"{light}.raw", CAMERA, light or "D65") for light in lights]
    white = isp.calibrate(shots, light=lights, corners=CORNERS, **READ).sensor.d65_white
    assert angular_error(white, CAMERA.true_light("D65")) < 0.6 if supported else white is None


def test_dark_and_flat_frames_give_the_black_level_and_undo_the_shading(isp_command, tmp_path):
    camera = VirtualSensor(readout=Readout(black=70.5, shading=(0.5, 0.35, 0.3)))
    dark, flat = shoot_dark_and_flat(tmp_path, camera)
    shot = shoot(tmp_path / "chart.raw", camera)
    (line,) = isp_command(
        "calibrate", shot, *DUMP, "--corners", CORNERS, "--dark", dark, "--flat", flat, "--json"
    ).json
    assert line["sensor"]["black_level"] == pytest.approx([70.5] * 4, abs=0.05)
    assert line["corner_loss"] == pytest.approx([0.5, 0.35, 0.3], abs=0.01)
    assert line["delta_e"]["after"]["mean"] < 1.5
    (run,) = isp_command("run", flat, *DUMP, "--sensor", "sensor.json", "--no-refine", "--json").json
    assert angular_error(run["illuminant"], camera.true_light("D65")) < 0.2


def test_a_clipped_patch_is_left_out(tmp_path):
    calibration = isp.calibrate(shoot(tmp_path / "a.raw", CAMERA, exposure=1.3), corners=CORNERS, **READ)
    assert "white" in calibration.warnings()[-1]
    assert len(calibration.rows()) == 23 and calibration.delta_e()["after"]["max"] < 4


def test_an_opencv_without_the_detector_asks_for_corners(isp_command, tmp_path, monkeypatch):
    monkeypatch.delattr(cv2, "mcc", raising=False)
    shot = shoot(tmp_path / "a.raw", CAMERA)
    assert (
        "cannot find a chart; version 5 can. Give --corners"
        in isp_command("calibrate", shot, *GIVEN[:-2]).refusal()
    )


@pytest.mark.parametrize(
    "words, hint",
    [
        (["--corners", "1,2,3"], "eight numbers"),
        (["--corners", "40,40,280,200,280,40,40,200"], "quadrilateral"),
        (["--corners", "40,40,480,40,480,200,40,200"], "outside the frame"),
        (["--corners", "0,0,150,0,150,100,0,100"], "do not look like"),
        (["--corners", "0,0,9,0,9,9,0,9"], "too small"),
        (["--light", "A", "--light", "D65"], "2 times for 1 shots"),
        (["--flat", "a.raw"], "flat frame"),
        (["--dark", "a.raw"], "Keep one"),
        (["--chart", "sg"], "classic or 2014"),
        (["-o", "a.raw"], "is an input"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(isp_command, tmp_path, words, hint):
    shoot(tmp_path / "a.raw", CAMERA)
    assert (
        hint
        in isp_command("calibrate", "a.raw", *GIVEN[:-2] if "--corners" in words else GIVEN, *words).refusal()
    )
    assert [path.name for path in tmp_path.iterdir()] == ["a.raw"]


def test_a_lit_frame_is_no_dark_frame(isp_command, tmp_path):
    shot = shoot(tmp_path / "a.raw", CAMERA)
    assert "lens covered" in isp_command("calibrate", shot, *DUMP, "--dark", shot).refusal()


def test_names_in_a_folder_stand_for_the_options(isp_command, tmp_path):
    camera, unit = VirtualSensor(readout=Readout(black=70, shading=(0.3, 0.2, 0.2))), tmp_path / "unit"
    chart, (dark, flat) = shoot(unit / "D65.raw", camera), shoot_dark_and_flat(unit, camera)
    (unit / "D65.jpg").write_bytes(b"the camera's own rendering")
    words = "calibrate", *DUMP, "--corners", CORNERS, "--json"
    (found,) = isp_command(*words, unit).json
    assert [found] == isp_command(*words, chart, "--light", "D65", "--dark", dark, "--flat", flat).json
    assert found["sensor"]["d65_white"] == pytest.approx(camera.true_light("D65"), rel=0.02)


def test_a_unit_can_be_calibrated_again_with_the_outputs_in_its_folder(isp_command, tmp_path):
    shoot(tmp_path / "unit/D65.raw", VirtualSensor())
    words = "calibrate", "unit", *DUMP, "--black", "64", "--corners", CORNERS, "-o", "unit/own.json", "--json"
    first, again = isp_command(*words), isp_command(*words)
    assert (again.code, again.json) == (0, first.json)
    assert (tmp_path / "unit/sampled/own-sampled.png").exists()


def test_the_default_output_replaces_only_an_unedited_earlier_one(isp_command, tmp_path):
    shoot(tmp_path / "a.raw", CAMERA)
    Path("sensor-sampled.png").write_text("mine")
    assert [isp_command("calibrate", "a.raw", *GIVEN).code for _ in range(2)] == [0, 0]
    edited = Path("sensor.json").read_text().replace('"sensor"', '"my camera"')
    Path("sensor.json").write_text(edited)
    assert "sensor-2.json" in "".join(isp_command("calibrate", "a.raw", *GIVEN).messages)
    assert (Path("sensor.json").read_text(), Path("sensor-sampled.png").read_text()) == (edited, "mine")
    written = {path.name for path in Path().glob("sensor*")} - {"sensor.json", "sensor-sampled.png"}
    assert written == {"sensor-sampled-2.png", "sensor-2.json", "sensor-2-sampled.png"}


def test_dark_and_flat_frames_give_the_list_of_defects(isp_command, tmp_path):
    chart, (dark, flat) = shoot(tmp_path / "chart.raw", CAMERA), shoot_dark_and_flat(tmp_path, CAMERA)
    options = [chart, *DUMP, "--corners", CORNERS, "--dark", dark, "--flat", flat]
    assert "defects" not in isp_command("calibrate", *options, "--json").json[0]["sensor"]
    black, grey = (np.fromfile(path, "<u2").reshape(240, 320) for path in (dark, flat))
    black[[0, 100], [0, 31]] += np.uint16([40, 900])
    black[:, 319] += 6
    black[::3, 10] = 700
    grey[239, 77], grey[:, 200] = grey[239, 77] * 0.7, grey[:, 200] * 0.9
    black.tofile(dark)
    grey.tofile(flat)
    assert "samples 3, columns 3" in isp_command("calibrate", *options, "-o", "s.json").out
    sensor = isp.Sensor.load("s.json")
    assert sensor.defects.samples.tolist() == [[0, 0], [31, 100], [77, 239]]
    assert (sensor.defects.size, sensor.defects.columns) == ((320, 240), (10, 200, 319))
    assert sensor.defects.order == "RGGB"
    np.testing.assert_allclose(sensor.black_level, 64, atol=0.1)


@needs_finder
def test_a_real_dark_frame_has_its_last_column_listed(data):
    shot, dark = (data / f"raw/module_{name}_1920x1080_SBGGR12.raw" for name in ("chart", "dark"))
    fitted = isp.calibrate(shot, dark=dark, size="1920x1080", format="SBGGR12")
    assert fitted.sensor.defects.columns == (1919,) and len(fitted.sensor.defects.samples) < 100
    assert max(fitted.sensor.black_level) < 4.2 and fitted.dark_noise < 2.5
