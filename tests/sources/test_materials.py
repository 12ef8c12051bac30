"""The modelled spectra against the ColorChecker's patches, which imitate the same things."""

import numpy as np
import pytest

from isp.calibration.colorimetry import (
    WAVELENGTHS,
    chart_reflectances,
    colour,
    delta_e,
    patch_names,
    tabulated,
)
from isp.sources import materials
from isp.sources.spectra import illuminant

WEIGHTS = tabulated(colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"]) * illuminant("D65").power


def lab_at_one_lightness(spectra):
    xyz = np.atleast_2d(spectra) @ WEIGHTS.T
    return colour.XYZ_to_Lab(0.2 * xyz / xyz[:, 1:2])


@pytest.mark.parametrize(
    "patch, spectra",
    [
        ("light skin", materials.skin(np.linspace(0.3, 2, 30))),
        ("dark skin", materials.skin(np.linspace(0.3, 2, 30))),
        ("blue sky", materials.sky(np.linspace(0, 1, 30))),
        ("foliage", materials.leaf(np.linspace(0.4, 1.5, 30))),
    ],
)
def test_a_model_passes_near_the_colour_of_its_patch(patch, spectra):
    measured = chart_reflectances()[patch_names().index(patch)]
    assert delta_e(lab_at_one_lightness(spectra), lab_at_one_lightness(measured)).min() < 5


def test_a_leaf_has_a_green_peak_and_a_red_edge():
    leaf = dict(zip(WAVELENGTHS, materials.leaf(1)[0], strict=True))
    assert leaf[750] > 3 * leaf[550] > 6 * max(leaf[450], leaf[670])
