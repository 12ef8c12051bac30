"""The wavelength grid, the ColorChecker, and the matrix that fits a shot of it.

This is the only module that imports colour-science. That takes over half a second, so it waits for a use.
"""

import warnings
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from isp.calibration.chart_colours import EDITIONS, PATCHES
from isp.calibration.cielab import delta_e as delta_e
from isp.calibration.cielab import local_scales
from isp.calibration.cielab import to_lab as to_lab
from isp.calibration.reference_spectra import reference
from isp.errors import IspError
from isp.sensor.description import Triple, as_light


class _ColourScience:
    def __getattr__(self, name: str) -> Any:
        return getattr(_import_colour(), name)


@cache
def _import_colour() -> Any:
    # Importing it changes NumPy's print options and the warning filters; these put both back.
    with np.printoptions(), warnings.catch_warnings(action="ignore"):
        import colour
    return colour


colour: Any = _ColourScience()

WAVELENGTHS = np.arange(380.0, 781.0, 5.0)  # nm
CHART_ROWS, CHART_COLUMNS = 4, 6
GREYS = np.s_[19:23]  # white clips too easily, and black is mostly flare

_STEP, _LONGEST_STEP, _SETTLED = 1e-4, 0.5, 2e-6  # of a matrix entry: for its slope, and in one round
_MOST_ROUNDS = 60
_NEGLIGIBLE = 0.5  # ΔE2000. Smaller errors count by their square, or the fit would cling to a few patches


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
    return reference("chart")


def patch_names() -> list[str]:
    """The chart's 24 names, by rows from dark skin."""
    return list(PATCHES)


@cache
def chart_srgb(edition: str = "classic") -> np.ndarray:
    """(24, 3): the chart's published colours in linear sRGB, adapted to D65 and not clipped."""
    if edition not in EDITIONS:
        raise IspError(f"no chart is called {edition!r}. Use {' or '.join(EDITIONS)}.")
    return np.array([colours[EDITIONS.index(edition)] for colours in PATCHES.values()])


def correlated_kelvin(power: np.ndarray) -> float:
    """Return the correlated colour temperature of a light on `WAVELENGTHS`, by Robertson's method."""
    xyz = tabulated(colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"]) @ power
    return float(colour.temperature.uv_to_CCT_Robertson1968(colour.UCS_to_uv(colour.XYZ_to_UCS(xyz)))[0])


def from_lab(lab: np.ndarray) -> np.ndarray:
    """Convert CIELAB to linear sRGB, along the last axis."""
    return colour.XYZ_to_RGB(colour.Lab_to_XYZ(lab), "sRGB")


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
    chosen = np.ones(shots.shape[:2], np.bool_) if used is None else used
    return _descend(shots, chosen[None], edition, by_delta_e=False)[0]


def fit_matrices(shots: np.ndarray, used: np.ndarray, edition: str = "classic") -> np.ndarray:
    """As `fit_matrix`, but with the least mean ΔE2000, and for each of several (fits, shots, 24) choices."""
    return _descend(shots, used, edition, by_delta_e=True)


def _descend(shots: np.ndarray, used: np.ndarray, edition: str, by_delta_e: bool) -> np.ndarray:
    """Gauss-Newton on the six entries off the diagonal, for all fits at once.

    Weights of one over each patch's error turn its sum of squares into a sum of errors.
    """
    lights, target = [chart_light(patches) for patches in shots], to_lab(chart_srgb(edition))
    scales, entries = local_scales(target) if by_delta_e else None, np.zeros((len(used), 6))
    for _ in range(_MOST_ROUNDS):
        nearby = entries + _STEP * np.eye(7, 6, -1)[:, None]
        errors = rendered_lab(shots, lights, _matrix(nearby)[..., None, :, :], edition) - target
        weights = used[..., None]
        if scales is not None:
            errors = np.moveaxis(np.moveaxis(errors, -2, 0).reshape(24, -1, 3) @ scales, 0, -2).reshape(
                errors.shape
            )
            weights = weights / (np.square(errors[0]).sum(axis=-1, keepdims=True) + _NEGLIGIBLE**2) ** 0.25
        weighted = (errors * weights).reshape(7, len(used), -1)
        slopes = np.moveaxis(weighted[1:] - weighted[0], 0, 1) / _STEP
        normal = slopes @ slopes.swapaxes(1, 2) + 1e-6 * np.eye(6)  # solvable even for a grey sensor
        step = np.linalg.solve(normal, slopes @ weighted[0, ..., None])[..., 0]
        size = np.abs(step).max(axis=1, keepdims=True)
        entries -= step * _LONGEST_STEP / np.maximum(size, _LONGEST_STEP)
        if size.max() < _SETTLED:
            break
    # NumPy 1's last bits depend on where an array lies in memory. A wide step and rounding keep them out.
    return _matrix(entries.round(4))


def _matrix(off_diagonal: np.ndarray) -> np.ndarray:
    matrix = np.zeros((*off_diagonal.shape[:-1], 3, 3))
    matrix[..., ~np.eye(3, dtype=np.bool_)] = off_diagonal
    return matrix + np.eye(3) * (1 - matrix.sum(axis=-1, keepdims=True))
