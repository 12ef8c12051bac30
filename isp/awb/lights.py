"""Lights and gains in their number formats."""

import math
from collections.abc import Sequence

import numpy as np

from isp.errors import IspError
from isp.kernels.gains import gains_for, settle_light
from isp.precision import Precision
from isp.result import Triple

MAX_GAIN = 15.99


class Lights:
    """A light is three scalars (see `kernels.arithmetic`); a settled one has a largest channel of 1."""

    def __init__(self, precision: Precision) -> None:
        self.precision = precision
        scalar_fraction = precision.scalar_fraction
        self.neutral = precision.scalars([1, 1, 1])
        self.light_formats = (
            precision.constant(1 / MAX_GAIN, scalar_fraction),
            precision.rule("light", scalar_fraction),
            precision.constant(1, scalar_fraction - precision.fraction("light")),
        )
        self.gain_rule, self.unit_gain = precision.rule("gain", scalar_fraction), precision.one("gain")
        self._latest: tuple[Triple, np.ndarray] | None = None  # of `gain_values`, with its codes

    def settle(self, light: np.ndarray) -> int:
        """Scale and round a light in place; return the saturations."""
        return settle_light(light, *self.light_formats)

    def mean(self, weighted: list[tuple[int, np.ndarray]]) -> np.ndarray:
        """A new light from (weight, light) pairs, rounded down."""
        r = g = b = total = 0  # on three numbers, Python is faster than NumPy
        for weight, light in weighted:
            red, green, blue = light.tolist()
            r, g, b, total = r + weight * red, g + weight * green, b + weight * blue, total + weight
        if self.precision.floating:
            return np.array([r / total, g / total, b / total])
        return np.array([r // total, g // total, b // total], np.int64)

    def fade(self, light: np.ndarray, plain: np.ndarray, trust: int) -> np.ndarray:
        """The light `trust` 256ths of the way from settled `plain` to `light`."""
        if trust == 256:
            return light
        self.settle(light)
        return self.mean([(trust, light), (256 - trust, plain)])

    def gains(self, light: np.ndarray) -> tuple[np.ndarray, int]:
        """Codes of `gain` for a settled light, and the saturations."""
        gains = np.empty_like(light)
        return gains, gains_for(light, self.gain_rule, gains)

    def gain_codes(self, gains: Sequence[float]) -> np.ndarray:
        """Gains as a register holds them."""
        if self._latest and gains is self._latest[0]:  # quantising would take as long as applying them
            return self._latest[1]
        try:
            r, g, b = gains = [float(gain + 0) for gain in gains]  # adding refuses text, which float takes
        except (TypeError, ValueError, OverflowError):
            r = g = b = math.nan
        if not (0 <= r < math.inf and 0 <= g < math.inf and 0 <= b < math.inf):
            raise IspError("these are not gains. Give three finite numbers, none negative.")
        return self.precision.quantise(gains, "gain", np.int64)

    def gain_values(self, codes: np.ndarray) -> Triple:
        r, g, b = codes.tolist()
        self._latest = (r / self.unit_gain, g / self.unit_gain, b / self.unit_gain), codes
        return self._latest[0]


def as_illuminant(light: np.ndarray) -> Triple:
    """(r, 1, b)."""
    r, g, b = light.tolist()
    return r / g, 1.0, b / g
