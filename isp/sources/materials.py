"""Spectra of everyday surfaces, on `WAVELENGTHS`: small pigment models, and samples that the CIE measured.

Each model takes arrays of amounts, and returns a spectrum for each.
"""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from isp.calibration.colorimetry import WAVELENGTHS
from isp.calibration.reference_spectra import reference


def sky(clearness: ArrayLike) -> np.ndarray:
    """The sky's radiance over that of the daylight on the ground, with 1 at 450 nm.

    A `clearness` of 0 is cloud or haze, which scatters all wavelengths alike, and 1 is air alone.
    """
    rayleigh = (np.maximum(WAVELENGTHS, 420) / 450) ** -3.2  # under 4: the daylight holds skylight too
    return 1 + _column(clearness) * (rayleigh - 1)


def leaf(chlorophyll: ArrayLike) -> np.ndarray:
    """A leaf, with its green peak and its red edge. 1 is a summer leaf, 0.4 a young one and 0.1 a dry one."""
    green = 1.25 * _step(705, -11) + 2.4 * _band(672, 26) + 1.0 * _band(610, 34) + 3 * _step(500, -12)
    carotenoids = 0.35 * _step(700, -60) + 2 * _step(505, -12)
    return 0.035 + 0.45 * np.exp(-_column(chlorophyll) * green - carotenoids)


def skin(melanin: ArrayLike, blood: ArrayLike = 1.0) -> np.ndarray:
    """Skin, with the two dips of haemoglobin. `melanin` runs from about 0.3 for light to 2 for dark."""
    haemoglobin = 0.7 * _band(415, 20) + 0.25 * _band(542, 15) + 0.27 * _band(577, 10) + 0.22 * _step(590, -8)
    absorbed = _column(melanin) * (WAVELENGTHS / 550) ** -2.4 + _column(blood) * haemoglobin
    return 0.03 + 0.68 * np.exp(-absorbed)


def earth(iron: ArrayLike) -> np.ndarray:
    """Minerals and wood, which darken towards blue: 0.15 is concrete, 0.6 sand, 1.2 wood and 2 brick."""
    return 0.5 * np.exp(-_column(iron) * (0.6 * _step(570, -28) + (780 - WAVELENGTHS) / 500))


@cache
def manufactured() -> np.ndarray:
    """(99, WAVELENGTHS): the samples of CIE 224, among them paints, textiles, plastics and inks."""
    return reference("samples")


def _column(amounts: ArrayLike) -> np.ndarray:
    return np.reshape(amounts, (-1, 1))


def _band(centre: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((WAVELENGTHS - centre) / width) ** 2)


def _step(middle: float, width: float) -> np.ndarray:
    """From 0 to 1 around `middle`, or from 1 to 0 for a negative `width`."""
    return 1 / (1 + np.exp((middle - WAVELENGTHS) / width))
