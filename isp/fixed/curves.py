"""Curves and matrices in plain steps: NumPy's own may fuse those, and so differ between machines."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike


def interpolate(knots: ArrayLike, values: ArrayLike, at: ArrayLike, extrapolate: bool = False) -> np.ndarray:
    """`values` has a row for each of the rising `knots`. Past the ends it is held, or extrapolated.

    >>> interpolate([0, 10], [1, 2], [5, 20]).tolist()
    [1.5, 2.0]
    """
    knots, values, at = (np.asarray(each, np.float64) for each in (knots, values, at))
    if len(knots) == 1:
        return values[np.zeros(at.shape, int)]
    low, share = segment_and_share(knots, at if extrapolate else np.clip(at, knots[0], knots[-1]))
    share = share.reshape(share.shape + (1,) * (values.ndim - 1))
    return values[low] + (values[low + 1] - values[low]) * share


def segment_and_share(knots: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The segment that each of `at` is nearest to, and how far along that it lies."""
    low = np.searchsorted(knots[1:-1], at, "right")
    return low, np.asarray((at - knots[low]) / (knots[low + 1] - knots[low]))


def rises(knots: Sequence[float] | np.ndarray) -> bool:
    return bool((np.diff(knots) > 0).all())


def invert(matrix: ArrayLike) -> np.ndarray:
    """Return a 3×3 matrix's inverse by cofactors: LAPACK's last bits differ between machines."""
    rows = np.array(matrix)
    cofactors = np.cross(np.roll(rows, -1, axis=0), np.roll(rows, -2, axis=0))
    return cofactors.T / sum((rows[0] * cofactors[0]).tolist())
