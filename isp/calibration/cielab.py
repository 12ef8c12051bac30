"""CIELAB and CIEDE2000 (CIE 15 and CIE 142), along the last axis."""

import numpy as np

from isp.sensor.srgb import SRGB_TO_XYZ

_D65 = np.array([0.3127, 0.3290, 0.3583]) / 0.3290
_KNEE = 6 / 29


def to_lab(linear_srgb: np.ndarray) -> np.ndarray:
    """Convert linear sRGB to CIELAB."""
    shares = linear_srgb @ SRGB_TO_XYZ.T / _D65
    curved = np.where(shares > _KNEE**3, np.cbrt(shares), shares / (3 * _KNEE**2) + 4 / 29)
    x, y, z = np.moveaxis(curved, -1, 0)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)


def delta_e(lab: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return CIEDE2000."""
    lightness, a, b = np.moveaxis(np.array(np.broadcast_arrays(lab, other), np.float64), -1, 0)
    a = a * (1.5 - _vividness(np.hypot(a, b).mean(axis=0)) / 2)
    chroma, hue = np.hypot(a, b), np.arctan2(b, a)
    turn = (hue[1] - hue[0] + np.pi) % (2 * np.pi) - np.pi
    mean_chroma, mean_hue = chroma.mean(axis=0), np.degrees(hue[0] + turn / 2) % 360
    waves = (1, -30, -0.17), (2, 0, 0.24), (3, 6, 0.32), (4, -63, -0.2)
    ripple = 1 + sum(size * np.cos(np.radians(rate * mean_hue + phase)) for rate, phase, size in waves)
    from_middle = (lightness.mean(axis=0) - 50) ** 2
    in_lightness = (lightness[1] - lightness[0]) / (1 + 0.015 * from_middle / np.sqrt(20 + from_middle))
    in_chroma = (chroma[1] - chroma[0]) / (1 + 0.045 * mean_chroma)
    in_hue = 2 * np.sqrt(chroma[0] * chroma[1]) * np.sin(turn / 2) / (1 + 0.015 * mean_chroma * ripple)
    blue = -2 * _vividness(mean_chroma) * np.sin(np.radians(60) * np.exp(-(((mean_hue - 275) / 25) ** 2)))
    return np.sqrt(in_lightness**2 + in_chroma**2 + in_hue**2 + blue * in_chroma * in_hue)


def local_scales(lab: np.ndarray) -> np.ndarray:
    """Return (…, 3, 3), such that a small step from a colour, times this, is as long as its ΔE2000."""

    def squared(steps: np.ndarray) -> np.ndarray:
        here = lab[..., None, None, :]
        return delta_e(here - steps / 2, here + steps / 2) ** 2

    axes = np.eye(3)
    return np.linalg.cholesky((squared(axes[:, None] + axes) - squared(axes[:, None] - axes)) / 4)


def _vividness(chroma: np.ndarray) -> np.ndarray:
    return np.sqrt(chroma**7 / (chroma**7 + 25.0**7))
