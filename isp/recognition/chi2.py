"""χ² distances between sets of histograms."""

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import IspError
from isp.fixed.backend import named
from isp.fixed.buffers import read_only


def chi2_distances(x: ArrayLike, y: ArrayLike, *, backend: str = "auto") -> np.ndarray:
    """Σ (x - y)² / (x + y) between the rows of x (n, d) and y (m, d), with 0 / 0 = 0, as float32 (n, m).

    >>> chi2_distances([[1, 0, 0]], [[1, 0, 0], [0, 1, 0]]).tolist()
    [[0.0, 2.0]]
    """
    try:
        a, b = _as_float32(x), _as_float32(y)
    except (TypeError, ValueError):
        raise IspError(
            "the histograms are not arrays of real numbers. Give shapes (n, d) and (m, d)."
        ) from None
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[1]:
        raise IspError(f"the histograms have shapes {a.shape} and {b.shape}. Give (n, d) and (m, d).")
    out = np.empty((len(a), len(b)), np.float32)
    chosen = named(str(backend))
    if chosen.name == "numba":
        a, b = read_only(a), read_only(b)
    if chosen.kernels.chi2_floats(a, b, out) or not out.max(initial=0) < np.inf:
        raise IspError("a histogram has a negative, infinite or NaN bin. Give counts or frequencies.")
    return out


def _as_float32(rows: ArrayLike) -> np.ndarray:
    if type(rows) is np.ndarray and rows.dtype == np.float32 and rows.flags.carray:
        return rows  # the checks below take as long as a hundred distances
    with np.errstate(over="ignore"):  # what float32 cannot hold becomes infinite, and is refused as that
        floats = np.asarray(rows).astype(np.float32, casting="same_kind", copy=False)
    return np.require(floats, requirements=("C", "A"))
