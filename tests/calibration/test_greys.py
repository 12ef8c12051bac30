import numpy as np
import pytest

import isp
from isp.calibration.colorimetry import correlated_kelvin
from isp.calibration.greys import GreyCurve
from isp.calibration.lamps import BOOTH, Lamp, by_temperature, lamp, lamp_in_name
from isp.metrics import angular_error
from isp.sensor.tuning import Tuning
from isp.sources.spectra import illuminant
from isp.sources.virtual import VirtualSensor

CAMERA = VirtualSensor()


def fitted(*lights):
    return GreyCurve.fit([*map(lamp, lights)], [*map(CAMERA.true_light, lights)])


@pytest.mark.parametrize("name", BOOTH)
def test_a_booths_lamp_agrees_with_its_spectrum(name):
    source = illuminant(name)
    assert (BOOTH[name].name, BOOTH[name].is_natural) == (source.name, bool(source.kelvin))
    assert BOOTH[name].kelvin == pytest.approx(correlated_kelvin(source.power), abs=5)


def test_other_lamps_get_the_temperatures_that_the_cie_states():
    assert [lamp(name).kelvin for name in ("F12", "LED-B3")] == pytest.approx([3000, 4103], abs=10)


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        ("tl84", Lamp("FL11", 4000, False)),
        ("3000K", Lamp("3000K", 3000)),
        ("imx219_2860k_1000l_2", Lamp("2860K", 2860)),
        ("cwf_4150k_800l", Lamp("FL2", 4150, False)),
        ("a_5000k", Lamp("5000K", 5000)),
        ("daylight5500k", Lamp("daylight:5500", 5500)),
        ("chart_4k", None),
        ("99999k", None),
        ("0001", None),
    ],
)
def test_a_files_name_gives_its_light(stem, expected):
    assert lamp_in_name(stem) == expected


def test_close_lights_share_a_temperature():
    assert by_temperature([*map(lamp, ["6500K", "A", "D65"])]) == {2856: [1], 6502: [0, 2]}


@pytest.mark.parametrize("lights", [("A", "D65"), ("A", "TL84", "D65"), ("A", "CWF", "TL84", "D50", "D75")])
def test_the_curve_passes_lights_that_it_never_saw(lights):
    tuning = Tuning({"rpi.awb": fitted(*lights).as_awb()})
    for light, kelvin in (
        ("blackbody:2600", 2600),
        ("blackbody:3300", 3300),
        ("D55", 5503),
        ("daylight:8000", 8000),
    ):
        assert angular_error(tuning.grey(kelvin), CAMERA.true_light(light)) < 1.5


@pytest.mark.parametrize("seed", range(20))
def test_any_mix_of_lamps_gives_a_curve_that_a_pi_can_invert(seed):
    others = ["D50", "D75", "FL1", "FL2", "FL3", "FL4", "FL8", "FL11", "FL12", "LED-B1", "LED-B3", "LED-B5"]
    curve = fitted("A", "D65", *np.random.default_rng(seed).choice(others, seed % 7, replace=False))
    assert (np.sign(np.diff(curve.points, axis=0)) == (1, -1, 1)).all()


def test_lights_in_the_wrong_order_are_refused():
    with pytest.raises(isp.IspError, match="not redder under A than under D65"):
        GreyCurve.fit([lamp("A"), lamp("D65")], [CAMERA.true_light("D65"), CAMERA.true_light("A")])
