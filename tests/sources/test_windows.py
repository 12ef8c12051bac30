"""Which part of a shading table a frame in a file shows, and which way round."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import isp
from isp.shading import Window
from isp.sources.camera.controls import usual_window
from isp.sources.recorder import record
from tests.raw_files import write_dng

ROWS, COLUMNS = np.indices((12, 16))
TUNING = {"rpi.alsc": {"luminance_lut": (1 + COLUMNS / 16 + ROWS / 24).ravel().tolist()}}
VGA = {"size": "640x480", "format": "SBGGR10"}
IMX219_VGA = Window(1000 / 3280, 752 / 2464, 1280 / 3280, 960 / 2464)


@pytest.fixture
def tuning(tmp_path):
    def named(name):
        (tmp_path / name).write_text(json.dumps(TUNING))
        return tmp_path / name

    return named


@pytest.fixture
def dump(tmp_path):
    np.full((480, 640), 300, "<u2").tofile(tmp_path / "a.raw")
    return tmp_path / "a.raw"


@pytest.mark.parametrize(
    "name", ["imx219.json", "my-imx219.json", "unit7_IMX-219_v2.json", "arducam_8mp_imx219.json"]
)
def test_the_model_may_stand_anywhere_in_the_name(dump, tuning, name):
    assert isp.read(dump, tuning(name), **VGA).window == IMX219_VGA


def test_another_model_sees_its_whole_sensor(dump, tuning):
    assert isp.read(dump, tuning("my-imx290.json"), **VGA | {"format": "SRGGB10"}).window == Window()


def test_a_size_that_only_one_sensor_has_needs_no_name():
    window = usual_window(isp.Sensor.from_dict(TUNING, "mine.json"), (2028, 1080), "BGGR")
    assert window == Window(0, 440 / 3040, 1, 2160 / 3040)


def test_a_crop_that_nothing_tells_is_refused(dump, tuning):
    with pytest.raises(isp.IspError, match=r"a\.raw: 640x480 .*mine\.json names no sensor\. Put the model"):
        isp.read(dump, tuning("mine.json"), **VGA)


@pytest.mark.parametrize("name", ["mine.json", "ov5647.json"])
def test_a_dngs_model_outranks_the_name(tmp_path, tuning, name):
    pixels = np.full((480, 640), 300, np.uint16)
    path = write_dng(tmp_path / "a.dng", pixels, "BGGR", extra=[(272, "s", 0, "PiDNG / imx219")])
    assert isp.read(path, tuning(name)).window == IMX219_VGA


@pytest.mark.parametrize(("order", "axes"), [("GBRG", 1), ("GRBG", 0), ("RGGB", (0, 1))])
def test_a_flipped_frame_is_corrected_as_the_upright_one_is(dump, tuning, order, axes):
    pipeline, sensor = isp.Pipeline(model="paper"), tuning("imx219.json")
    upright, flipped = (
        pipeline.front_end(isp.read(dump, sensor, "640x480", f"S{each}10")).linear()
        for each in ("BGGR", order)
    )
    assert np.ptp(upright) > 0.1
    assert_allclose(flipped, np.flip(upright, axes), atol=1e-3)


def test_a_measured_table_lies_as_its_flat_frame_did(dump):
    measured = isp.Sensor("my-imx219", 64, shading={"gains": np.full((3, 24, 32), 1.5)})
    assert isp.read(dump, measured, "640x480", "SRGGB10").window == Window()


def test_a_table_that_was_measured_in_a_wide_crop_is_not_cropped_again():
    whole, wide = (isp.Sensor("imx219", shading={"gains": np.ones((3, rows, 32))}) for rows in (24, 18))
    assert usual_window(whole, (1920, 1080)).width == 1920 / 3280
    assert usual_window(wide, (1920, 1080)) == Window()


def test_a_recording_of_files_gets_their_window_and_that_of_a_camera_keeps_its_own(dump, tuning, tmp_path):
    record(dump, tmp_path / "file.isprec", black=64, **VGA)
    assert isp.read(tmp_path / "file.isprec", tuning("imx219.json")).window == IMX219_VGA
    record("fake:paced=no", tmp_path / "camera.isprec")
    assert (
        isp.read(tmp_path / "camera.isprec", tuning("mine.json")).window == isp.read("fake:paced=no").window
    )
