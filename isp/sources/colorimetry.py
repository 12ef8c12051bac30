"""The wavelength grid, the ColorChecker and ΔE2000. The one place that imports colour-science (1 s)."""

import warnings
from functools import cache
from typing import Any

import numpy as np

from isp.errors import IspError

# Importing it changes NumPy's print options and the warning filters; these put both back.
with np.printoptions(), warnings.catch_warnings(action="ignore"):
    import colour

WAVELENGTHS = np.arange(380.0, 781.0, 5.0)  # nm
CHART_ROWS, CHART_COLUMNS = 4, 6
GREYS = np.s_[19:23]  # white clips too easily, and black is mostly flare
CHART_EDITIONS = {"classic": "BabelColor Average", "2014": "ColorChecker24 - After November 2014"}

_SRGB = colour.RGB_COLOURSPACES["sRGB"]


def on_grid(wavelengths: np.ndarray, values: np.ndarray, beyond: float | None = 0.0) -> np.ndarray:
    """(curves, WAVELENGTHS) from (wavelengths, curves). Past the ends lies `beyond`, or the last value."""
    # Finer data is averaged over each band, since a lamp's lines may fall between the grid's points.
    offsets = np.linspace(-2.45, 2.45, 50) if np.median(np.diff(wavelengths)) < 4.9 else np.zeros(1)
    points = WAVELENGTHS[:, None] + offsets
    curves = np.reshape(values, (len(wavelengths), -1)).T
    return np.array([np.interp(points, wavelengths, curve, beyond, beyond).mean(axis=1) for curve in curves])


def tabulated(distributions: Any, beyond: float | None = 0.0) -> np.ndarray:
    """`on_grid` for colour-science's spectra."""
    return on_grid(distributions.wavelengths, distributions.values, beyond)


@cache
def chart_reflectances() -> np.ndarray:
    """(24, WAVELENGTHS), by rows from dark skin."""
    patches = colour.SDS_COLOURCHECKERS[CHART_EDITIONS["classic"]].values()
    return np.vstack([tabulated(patch, None) for patch in patches])


def patch_names() -> list[str]:
    return list(colour.CCS_COLOURCHECKERS[CHART_EDITIONS["classic"]].data)


@cache
def chart_srgb(edition: str = "classic") -> np.ndarray:
    """(24, 3): the chart's published colours in linear sRGB, adapted to D65 and not clipped."""
    if edition not in CHART_EDITIONS:
        raise IspError(f"no chart is called {edition!r}. Use {' or '.join(CHART_EDITIONS)}.")
    chart = colour.CCS_COLOURCHECKERS[CHART_EDITIONS[edition]]
    return colour.XYZ_to_RGB(colour.xyY_to_XYZ([*chart.data.values()]), _SRGB, chart.illuminant, "Bradford")


def to_lab(linear_srgb: np.ndarray) -> np.ndarray:
    return colour.XYZ_to_Lab(linear_srgb @ _SRGB.matrix_RGB_to_XYZ.T, _SRGB.whitepoint)


def delta_e(lab: np.ndarray, other: np.ndarray) -> np.ndarray:
    """CIEDE2000 along the last axis."""
    lab, other = np.broadcast_arrays(lab, other)
    return colour.difference.delta_E_CIE2000(lab, other)


def from_lab(lab: np.ndarray) -> np.ndarray:
    """Linear sRGB."""
    return colour.XYZ_to_RGB(colour.Lab_to_XYZ(lab, _SRGB.whitepoint), _SRGB)
