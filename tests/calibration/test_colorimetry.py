"""What stands in for colour-science, against colour-science; and the fit, against SciPy."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from isp.calibration.cielab import delta_e, to_lab
from isp.calibration.colorimetry import (
    chart_errors,
    chart_light,
    chart_reflectances,
    chart_srgb,
    colour,
    fit_matrices,
    fit_matrix,
    patch_names,
    rendered_lab,
    tabulated,
)
from isp.calibration.reference_spectra import reference
from isp.sources.materials import manufactured
from isp.sources.spectra import illuminant
from isp.sources.virtual import VirtualSensor


def test_cielab_and_delta_e_are_those_of_colour_science():
    rng = np.random.default_rng(0)
    srgb = rng.uniform(-0.1, 1.1, (2, 5000, 3)) ** 3
    lab = colour.XYZ_to_Lab(colour.RGB_to_XYZ(srgb, "sRGB"))
    assert_allclose(to_lab(srgb), lab, atol=1e-9)
    lab[0, :50, 1:], lab[1, 25:75, 1:] = 0, 0
    for other in (lab[1], lab[0] + rng.normal(0, 2, lab[0].shape), lab[0, 7]):
        assert_allclose(delta_e(lab[0], other), colour.delta_E(lab[0], other, "CIE 2000"), atol=1e-9)


@pytest.mark.parametrize(
    ("edition", "name"), [("classic", "BabelColor Average"), ("2014", "ColorChecker24 - After November 2014")]
)
def test_the_charts_colours_are_those_of_colour_science(edition, name):
    chart = colour.CCS_COLOURCHECKERS[name]
    srgb = colour.XYZ_to_RGB(colour.xyY_to_XYZ([*chart.data.values()]), "sRGB", chart.illuminant, "Bradford")
    assert_allclose(chart_srgb(edition), srgb, atol=1e-6)
    assert patch_names() == list(chart.data)


def test_the_reference_spectra_are_those_of_colour_science():
    patches = colour.SDS_COLOURCHECKERS["BabelColor Average"].values()
    samples = colour.quality.cfi2017.load_TCS_CIE2017(colour.SpectralShape(380, 780, 5))
    pairs = [
        (chart_reflectances(), [tabulated(patch, None)[0] for patch in patches]),
        (manufactured(), tabulated(samples, None)),
        (VirtualSensor().sensitivities, tabulated(colour.MSDS_CAMERA_SENSITIVITIES["Nikon 5100 (NPL)"])),
        (reference("srgb_basis"), tabulated(colour.recovery.MSDS_BASIS_FUNCTIONS_sRGB_MALLETT2019)),
        *((illuminant(name).power, tabulated(light)[0]) for name, light in colour.SDS_ILLUMINANTS.items()),
    ]
    for ours, theirs in pairs:
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("light", ["A", "FL2", "D65"])
def test_each_fit_reaches_the_least_error_of_its_kind(light):
    patches = VirtualSensor().response(chart_reflectances(), light)

    def lab(matrix):
        rows = np.reshape(matrix, (3, 3))
        return rendered_lab(patches, chart_light(patches), rows / rows.sum(axis=1, keepdims=True))

    def squares(matrix):
        return np.square(lab(matrix) - to_lab(chart_srgb())).mean()

    def mean_delta_e(matrix):
        return chart_errors(lab(matrix)).mean()

    plain, (perceptual,) = fit_matrix(patches[None]), fit_matrices(patches[None], np.ones((1, 1, 24), bool))
    assert squares(plain) < 1.001 * minimize(squares, plain.ravel()).fun
    assert mean_delta_e(perceptual) < 1.03 * minimize(mean_delta_e, plain.ravel(), tol=1e-2).fun
    assert mean_delta_e(perceptual) < mean_delta_e(plain)


def test_a_patch_that_is_left_out_has_no_say():
    patches = VirtualSensor().response(chart_reflectances(), "D65")
    spoilt, used = patches.copy(), (np.arange(24) != 5)[None, None]
    spoilt[5] = 1, 0, 0
    assert_allclose(fit_matrices(spoilt[None], used), fit_matrices(patches[None], used), atol=1e-4)


def test_calibrating_and_the_built_in_scenes_do_not_import_colour_science():
    code = (
        "import sys, isp.report.calibration, isp.calibration.lamps as lamps;"
        "from isp.studies.variation.virtual_units import Reader, VirtualSensor, setups;"
        "lamps.lamp('TL84'); VirtualSensor().expose(*setups(None, [], 1, Reader())[0]);"
        "sys.exit('colour' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
