"""The sRGB curve, for photographs and for pictures. The pipeline has its own, in fixed point."""

from functools import cache

import numpy as np

SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def linearise(photograph: np.ndarray, white: int | None = None) -> np.ndarray:
    """uint8 or uint16 sRGB, grey or colour, to linear uint16 (H, W, 3)."""
    largest = np.iinfo(photograph.dtype).max
    linear = _linear_codes(largest, white or largest)[photograph]
    return linear if linear.ndim == 3 else np.dstack([linear] * 3)


def to_display(linear: np.ndarray) -> np.ndarray:
    """Linear values from 0 to 1 to uint8 sRGB, for pictures that are only looked at."""
    curve = _linear_codes(255, 255).astype(np.int32)
    nearest = np.searchsorted((curve[1:] + curve[:-1]) / 2, np.arange(65536)).astype(np.uint8)
    return nearest[(np.clip(linear, 0, 1) * 65535).astype(np.uint16)]


@cache
def _linear_codes(largest: int, white: int) -> np.ndarray:
    """The sRGB decoding curve of IEC 61966-2-1, for every code."""
    encoded = np.minimum(np.arange(largest + 1) / white, 1)
    linear = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    return np.rint(linear * 65535).astype(np.uint16)
