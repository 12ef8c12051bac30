"""The wavelength grid, CIELAB and ΔE2000, the ColorChecker, and the matrix that fits a shot of it.

This is the only module that imports colour-science, which takes about a second.
"""

import warnings
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

from isp.errors import IspError
from isp.sensor.description import Triple, as_light

# Importing it changes NumPy's print options and the warning filters; these put both back.
with np.printoptions(), warnings.catch_warnings(action="ignore"):
    import colour

WAVELENGTHS = np.arange(380.0, 781.0, 5.0)  # nm
CHART_ROWS, CHART_COLUMNS = 4, 6
GREYS = np.s_[19:23]  # white clips too easily, and black is mostly flare
CHART_EDITIONS = {"classic": "BabelColor Average", "2014": "ColorChecker24 - After November 2014"}

_SRGB = colour.RGB_COLOURSPACES["sRGB"]

_STEP = 1e-4  # of a matrix entry, for its slope


def on_grid(wavelengths: np.ndarray, values: np.ndarray, beyond: float | None = 0.0) -> np.ndarray:
    """Resample (wavelengths, curves) to (curves, WAVELENGTHS), with `beyond` or the last value outside."""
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
    """The chart's 24 names, by rows from dark skin."""
    return list(colour.CCS_COLOURCHECKERS[CHART_EDITIONS["classic"]].data)


@cache
def chart_srgb(edition: str = "classic") -> np.ndarray:
    """(24, 3): the chart's published colours in linear sRGB, adapted to D65 and not clipped."""
    if edition not in CHART_EDITIONS:
        raise IspError(f"no chart is called {edition!r}. Use {' or '.join(CHART_EDITIONS)}.")
    chart = colour.CCS_COLOURCHECKERS[CHART_EDITIONS[edition]]
    return colour.XYZ_to_RGB(colour.xyY_to_XYZ([*chart.data.values()]), _SRGB, chart.illuminant, "Bradford")


def to_lab(linear_srgb: np.ndarray) -> np.ndarray:
    """Convert linear sRGB to CIELAB, along the last axis."""
    return colour.XYZ_to_Lab(linear_srgb @ _SRGB.matrix_RGB_to_XYZ.T, _SRGB.whitepoint)


def delta_e(lab: np.ndarray, other: np.ndarray) -> np.ndarray:
    """CIEDE2000 along the last axis."""
    lab, other = np.broadcast_arrays(lab, other)
    return colour.difference.delta_E_CIE2000(lab, other)


def from_lab(lab: np.ndarray) -> np.ndarray:
    """Convert CIELAB to linear sRGB, along the last axis."""
    return colour.XYZ_to_RGB(colour.Lab_to_XYZ(lab, _SRGB.whitepoint), _SRGB)


def chart_light(patches: np.ndarray) -> Triple:
    """Measure the light (r, 1, b) from the grey patches of a (24, 3) reading."""
    return as_light(patches[GREYS].sum(axis=0), "the colour of the grey patches")


def rendered_lab(
    patches: np.ndarray, light: ArrayLike, ccm: ArrayLike, edition: str = "classic"
) -> np.ndarray:
    """CIELAB of the patches when balanced on `light`, exposed for the greys, and put through `ccm`.

    Leading axes of `patches`, `light` and `ccm` broadcast.
    """
    rgb = patches / np.expand_dims(light, -2) @ np.swapaxes(ccm, -1, -2)
    exposure = chart_srgb(edition)[GREYS, 1].sum() / rgb[..., GREYS, 1].sum(axis=-1)
    return to_lab(rgb * exposure[..., None, None])


def chart_errors(lab: np.ndarray, edition: str = "classic") -> np.ndarray:
    """ΔE2000 of each patch from its published colour."""
    return delta_e(lab, to_lab(chart_srgb(edition)))


def fit_matrix(shots: np.ndarray, used: np.ndarray | None = None, edition: str = "classic") -> np.ndarray:
    """The matrix with rows that sum to 1 that is nearest in CIELAB, for (shots, 24, 3) balanced on the greys.

    `used` is (shots, 24), and false for patches to leave out.
    """
    lights, target = [chart_light(patches) for patches in shots], to_lab(chart_srgb(edition))
    chosen = np.ones(shots.shape[:2], np.bool_) if used is None else used

    def residuals(entries: np.ndarray) -> np.ndarray:
        lab = rendered_lab(shots, lights, _matrix(entries)[..., None, :, :], edition)
        return (lab - target)[..., chosen, :].reshape(*entries.shape[:-1], -1)

    def slopes(entries: np.ndarray) -> np.ndarray:
        here, *stepped = residuals(entries + _STEP * np.eye(7, 6, -1))
        return np.transpose(np.subtract(stepped, here)) / _STEP

    # NumPy 1's last bits depend on where an array lies in memory. A wide step and rounding keep them out.
    return _matrix(least_squares(residuals, np.zeros(6), slopes, ftol=1e-6).x.round(4))


def _matrix(off_diagonal: np.ndarray) -> np.ndarray:
    matrix = np.zeros((*off_diagonal.shape[:-1], 3, 3))
    matrix[..., ~np.eye(3, dtype=np.bool_)] = off_diagonal
    return matrix + np.eye(3) * (1 - matrix.sum(axis=-1, keepdims=True))
