"""NV12, as a phone's preview surface and video encoder take it: BT.601 at full range."""

import numpy as np

from isp.errors import IspError
from isp.fixed.arrays import (
    UInt8_2D,
)
from isp.fixed.kernels import entry, kernel


def to_nv12(rgb: np.ndarray) -> np.ndarray:
    """Return uint8 (1.5 × rows, columns): the plane of Y, then rows of Cb and Cr in turn for each 2×2.

    An odd last row or column of the uint8 RGB picture is left out.

    >>> to_nv12(np.full((2, 2, 3), (255, 0, 0), np.uint8)).tolist()
    [[76, 76], [76, 76], [85, 255]]
    """
    if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,) or min(rgb.shape) < 2:
        raise IspError(f"NV12 cannot hold {rgb.dtype} {rgb.shape}. Give uint8 (H, W, 3), at least 2x2.")
    rows, columns = rgb.shape[0] // 2 * 2, rgb.shape[1] // 2 * 2
    planes = np.empty((rows * 3 // 2, columns), np.uint8)
    encode_nv12(np.require(rgb, requirements=("C", "W")).reshape(len(rgb), -1), planes[:rows], planes[rows:])
    return planes


@entry
def encode_nv12(rgb: UInt8_2D, luma: UInt8_2D, chroma: UInt8_2D) -> None:
    """Convert rows of interleaved bytes. Weights are Q1.16, and each result is rounded once, half up.

    Chroma comes from the sum of a 2×2, so it is sited at the centre, and saturates at 255.
    """
    for y in range(len(luma)):
        row, out = rgb[y], luma[y]
        for x in range(len(out)):
            out[x] = (19595 * row[3 * x] + 38470 * row[3 * x + 1] + 7471 * row[3 * x + 2] + (1 << 15)) >> 16
    for y in range(len(chroma)):
        upper, lower, out = rgb[2 * y], rgb[2 * y + 1], chroma[y]
        for x in range(len(out) // 2):
            r, g, b = _sum(upper, lower, 6 * x), _sum(upper, lower, 6 * x + 1), _sum(upper, lower, 6 * x + 2)
            out[2 * x] = min((32768 * b - 11058 * r - 21710 * g + (257 << 17)) >> 18, 255)
            out[2 * x + 1] = min((32768 * r - 27439 * g - 5329 * b + (257 << 17)) >> 18, 255)


@kernel
def _sum(upper: np.ndarray, lower: np.ndarray, at: int) -> int:
    """Return the sum of one channel over a 2×2."""
    return int(np.int32(upper[at] + upper[at + 3] + lower[at] + lower[at + 3]))
