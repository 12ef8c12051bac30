"""From a sensor's (24, 3) readings of a ColorChecker to its light, its matrix and its colour error."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

from isp.sensor.description import Triple, as_light
from isp.sources.colorimetry import GREYS, chart_srgb, delta_e, to_lab

_STEP = 1e-4  # of a matrix entry, for its slope


def chart_light(patches: np.ndarray) -> Triple:
    """The light, from the grey patches."""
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
