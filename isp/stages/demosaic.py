"""The bilinear demosaic on its own."""

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import IspError
from isp.fixed.backend import named
from isp.fixed.buffers import read_only
from isp.layout import ORDERS
from isp.stages.geometry import red_site


def demosaic(
    mosaic: ArrayLike, order: str, out: np.ndarray | None = None, *, backend: str = "auto"
) -> np.ndarray:
    """uint16 (H, W) to uint16 (H, W, 3), rounded half up. Borders mirror without repeating the edge.

    `order` names the top-left 2×2 by rows.

    >>> demosaic(np.array([[10, 20], [30, 40]], np.uint16), "RGGB")[0, 0].tolist()
    [10, 25, 40]
    """
    try:
        samples = np.asarray(mosaic)
    except ValueError:
        raise IspError("the mosaic's rows differ in length. Give uint16 (H, W).") from None
    if samples.ndim != 2 or min(samples.shape) < 2 or not np.can_cast(samples.dtype, np.uint16):
        raise IspError(f"the mosaic is {samples.dtype} {samples.shape}. Give uint16 (H, W), at least 2x2.")
    if str(order).upper() not in ORDERS:
        raise IspError(f"{order!r} is no Bayer order. Use {', '.join(ORDERS)}.")
    samples, site = np.require(samples, np.uint16, ("C", "A")), red_site(order.upper())
    height, width = samples.shape
    if out is None:
        out = np.empty((height, width, 3), np.uint16)
    elif not (isinstance(out, np.ndarray) and out.dtype == np.uint16 and out.shape == (height, width, 3)):
        raise IspError(f"out does not fit. Give uint16 {(height, width, 3)}.")
    elif not out.flags.carray or np.may_share_memory(out, samples):
        raise IspError("out is strided, read-only or part of the mosaic. Give a contiguous array of its own.")

    chosen = named(str(backend))
    if chosen.name == "c":
        chosen.kernels.demosaic(samples, site, out)
    else:
        from isp.kernels.demosaic import demosaic_image

        rings = np.empty((3, width + 2), np.int32), np.empty((1, 3, width), np.int32)
        demosaic_image(read_only(samples), site, *rings, out.reshape(height, -1))
    return out
