"""White balance and the colour matrix, as recognition, segmentation and rendering all use them."""

from functools import lru_cache

import numpy as np

from isp.fixed.buffers import buffer
from isp.kernels.gains import balance, exposure_gains
from isp.kernels.matrix import apply_matrix
from isp.precision import Precision, Rule
from isp.sensor.description import Matrix
from isp.stages.viewfinder import LONG_SIDE, SHORT_SIDE, Viewfinder

HEADROOM = 8  # a normalised image has its mean green at 1/8
_IDENTITY = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


def _balance_formats(precision: Precision, fraction: int) -> tuple[int, Rule]:
    """The guard and the rule of `balance`, for products with `fraction` bits after the point."""
    guard = int(fraction >= precision.fraction("balanced") + 2)
    return guard, precision.rule("balanced", fraction - guard)


class Colour:
    """Images are planar, (3, pixels), and live in buffers that the next call overwrites."""

    def __init__(self, precision: Precision, pixels: int = LONG_SIDE * SHORT_SIDE) -> None:
        value, scalar = precision.dtype(np.int16), precision.dtype(np.int64)
        self.balanced, self.linear = buffer((3, pixels), value), buffer((3, pixels), value)
        self.one, self.span = precision.one("viewfinder"), precision.constant(1, precision.guard(30))
        self.exposure, self.caps = np.zeros(3, scalar), np.zeros(3, scalar)
        self.no_caps = np.full(3, precision.highest("viewfinder"), scalar)
        self.gain_formats = _balance_formats(
            precision, precision.fraction("viewfinder") + precision.fraction("gain")
        )
        self.exposure_formats = _balance_formats(precision, precision.guard(30))
        self.matrix_rule = precision.product_rule("linear", "balanced", "matrix")
        self.matrix = lru_cache(16)(lambda ccm: precision.quantise(ccm or _IDENTITY, "matrix", np.int32))

    def apply_gains(self, view: Viewfinder, gains: np.ndarray) -> int:
        """Fill `balanced`, given codes of `gain`; return the saturations."""
        return self._balance(view, gains, self.no_caps, self.gain_formats)

    def normalise(self, view: Viewfinder, light: np.ndarray) -> int:
        """Fill `balanced` with the image under `light`, at a brightness that exposure does not change."""
        exposure_gains(light, view.means, HEADROOM, self.one, self.span, self.exposure, self.caps)
        return self._balance(view, self.exposure, self.caps, self.exposure_formats)

    def apply_matrix(self, ccm: Matrix | None) -> int:
        """Fill `linear` from `balanced`; return the saturations."""
        return apply_matrix(self.balanced, self.matrix(ccm), self.matrix_rule, self.linear)

    def _balance(
        self, view: Viewfinder, gains: np.ndarray, caps: np.ndarray, formats: tuple[int, Rule]
    ) -> int:
        return balance(view.planes.reshape(3, -1), view.valid.ravel(), gains, caps, *formats, self.balanced)
