"""The checks' figures are those that the fake was built with."""

from pathlib import Path

import numpy as np
import pytest

import isp
from isp.sensor.defects import DefectList
from isp.stages.unpack import samples_of
from tests.charts import needs_finder
from tests.hil.runs import FAKE, measured


@pytest.mark.parametrize(
    "options, electrons, codes",
    [("", 6000, 959), ("board=pi5,model=imx708", 6000 / 1.1228, 959), ("fault=wrong-black", 6206, 959)],
)
def test_photon_transfer_finds_the_wells_and_the_read_noise(suite, options, electrons, codes):
    """With a black level of 96, 6,000 electrons span 927 codes, and the range in use holds 6,206."""
    assert suite(f"{FAKE},{options}", "photon_transfer").code == 0
    figures = measured("photon_transfer")
    assert figures["conversion gain, electrons a code"] == pytest.approx(electrons / codes, rel=0.03)
    assert figures["read noise, electrons"] == pytest.approx(2.5, rel=0.1)


def test_a_conversion_gain_that_is_not_the_expected_one_fails(suite):
    Path("limits.toml").write_text("photon_transfer.electrons_per_code = 5")
    assert "and not 5" in suite(FAKE, "photon", limits="limits.toml").verdicts["photon_transfer"]


@pytest.mark.parametrize("hertz", [50, 60])
def test_flicker_is_measured_also_where_its_bands_stand_still_and_again_from_the_kept_frames(suite, hertz):
    for camera in (f"fake:mode=320x240,flicker={hertz}", "hil-results/flicker.isprec"):
        assert suite(camera, "flicker", "--scene=lit").code == 1
        assert measured("flicker")[f"flicker of {hertz} Hz mains"] == pytest.approx(0.5, abs=0.02)


def test_hot_pixels_are_counted_unless_the_sensor_file_lists_them(suite):
    camera = f"{FAKE},fault=hot-pixels"
    y, x = np.nonzero(samples_of(isp.read(f"{camera},capped")) > 200)
    assert suite(camera, "defects[dark]").code == 1
    assert measured("defects[dark]")["faulty samples"] == len(x) > 300
    isp.Sensor(defects=DefectList.of((640, 480), np.stack([x, y], axis=1)[3:])).save("listed.json")
    assert suite(camera, "defects[dark]", "--sensor=listed.json").code == 0
    assert measured("defects[dark]")["faulty samples"] == 3


@needs_finder
def test_a_chart_is_found_in_a_recording_also_when_it_is_turned(suite):
    isp.record(f"{FAKE},scene=chart,hflip,vflip", "chart.isprec", 1)
    assert suite("chart.isprec", "colour", "--scene=chart").code == 0
    assert measured("colour")["mean ΔE2000"] < 1
