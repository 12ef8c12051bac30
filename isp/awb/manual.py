"""Gains that the user sets."""

import numpy as np

from isp.awb.lights import MAX_GAIN
from isp.errors import IspError
from isp.precision import Precision
from isp.stages.viewfinder import Viewfinder


class Manual:
    """The light that the gains `r`, `g` and `b` balance."""

    family, measures = "manual", False

    def __init__(self, r: float, g: float, b: float, precision: Precision) -> None:
        smallest, largest = min(r, g, b), max(r, g, b)
        if largest > MAX_GAIN * smallest:
            raise IspError(
                f"manual: the gains {r:g}, {g:g}, {b:g} differ by a factor of {largest / smallest:.4g}. "
                f"Keep them within {MAX_GAIN}."
            )
        self.light = precision.scalars([smallest / gain for gain in (r, g, b)])

    def estimate(self, view: Viewfinder) -> np.ndarray:
        return self.light.copy()
