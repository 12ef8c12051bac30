import math
import subprocess
import sys

import numpy as np
import pytest

from isp import IspError, Pipeline
from isp.calibration.colorimetry import colour
from isp.metrics import angular_error
from isp.sources.readout import Readout
from isp.sources.scenes import Scene
from isp.sources.spectra import illuminant
from isp.sources.virtual import VirtualSensor

SHAPE = colour.SpectralShape(380, 780, 5)
NIKON = colour.MSDS_CAMERA_SENSITIVITIES["Nikon 5100 (NPL)"]
OBSERVER = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"].copy().align(SHAPE)
CLEAN = Readout(bits=16, black=0, full_well=math.inf)

pytestmark = pytest.mark.filterwarnings("ignore:Aligning")


@pytest.mark.parametrize("light", ["D65", "A", "FL11", "LED-B3"])
def test_the_chart_agrees_with_colour_sciences_own_integration(light):
    power = colour.SDS_ILLUMINANTS[light]
    patches = colour.SDS_COLOURCHECKERS["BabelColor Average"].values()
    white, *expected = (
        colour.sd_to_XYZ(patch.copy().align(SHAPE), NIKON, power, method="Integration")
        for patch in (colour.sd_ones(SHAPE), *patches)
    )
    camera = VirtualSensor(readout=CLEAN)
    codes = camera.expose(Scene.chart(size=(240, 160)), light, exposure=1).pixels / 65535
    found = np.stack([codes[20::40, 20::40], codes[20::40, 21::40], codes[21::40, 21::40]], axis=-1)
    np.testing.assert_allclose(found.reshape(24, 3), expected / white.max(), atol=0.001)
    assert camera.true_light(light) == pytest.approx(white / white[1], rel=1e-6)


def test_a_lifted_photograph_keeps_its_colours_under_d65():
    colours = np.random.default_rng(0).random((4, 5, 3))
    scene, eye = Scene.lifted(colours), VirtualSensor(OBSERVER.values.T)
    xyz = scene.paint(eye.response(scene.spectra, "D65")) / eye.response(np.ones((1, 81)), "D65")[0, 1]
    np.testing.assert_allclose(colour.XYZ_to_RGB(xyz, "sRGB"), colours, atol=0.002)


def test_gray_world_finds_the_true_light_in_a_grey_scene():
    camera = VirtualSensor()
    frame = camera.expose(Scene.lifted(np.full((96, 128, 3), 0.5)), "TL84")
    assert angular_error(Pipeline(refine=False).process(frame).illuminant, camera.true_light("FL11")) < 0.1


def test_channel_gains_scale_the_true_light():
    golden = VirtualSensor()
    unit = VirtualSensor(golden.sensitivities * np.array([[1.1], [0.8], [0.9]]))
    assert np.divide(unit.true_light("A"), golden.true_light("A")) == pytest.approx([1.1 / 0.8, 1, 0.9 / 0.8])


@pytest.mark.parametrize(
    "light, xy",
    [
        ("daylight:5003", (0.3457, 0.3585)),
        ("Daylight 7504K", (0.2990, 0.3149)),
        ("blackbody:2856", (0.4476, 0.4074)),
        ("f2", (0.3721, 0.3751)),
    ],
)
def test_lights_have_the_chromaticities_that_the_cie_publishes(light, xy):
    xyz = illuminant(light).power @ OBSERVER.values
    np.testing.assert_allclose(xyz[:2] / xyz.sum(), xy, atol=3e-4)


@pytest.mark.parametrize("light, hint", [("daylight:2856", "4000"), ("sun", "D65"), ("no.csv", "no.csv")])
def test_a_light_that_does_not_exist_is_refused(light, hint):
    with pytest.raises(IspError, match=hint):
        illuminant(light)


def test_colour_science_is_imported_late_and_leaves_numpy_alone():
    script = """
import sys, numpy, isp.cli.run, isp.studies.batch, isp.sources.readout
assert "colour" not in sys.modules
import isp.sources.virtual
print(numpy.get_printoptions()["legacy"])"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("False\n", "")
