"""Lights and gains in their number formats, and the gray-world statistics that every frame needs."""

import math
from collections.abc import Sequence

import numpy as np

from isp.errors import IspError
from isp.kernels import colour as kernels
from isp.precision import Precision
from isp.result import Triple
from isp.stages.viewfinder import Viewfinder

DARK = 1 / 512  # of the range
MIN_LIT_SHARE = 0.01
MAX_GAIN = 15.99
NOTHING_TO_MEASURE = "Under 1% of the frame is neither dark nor clipped: there is nothing to measure."


class Lights:
    """A light is three scalars (see `kernels.arithmetic`); a settled one has a largest channel of 1."""

    def __init__(self, precision: Precision) -> None:
        self.precision = precision
        scalar_fraction = precision.scalar_fraction
        self.neutral = precision.scalars([1, 1, 1])
        self.dark = precision.constant(DARK, precision.fraction("viewfinder"))
        self.light_formats = (
            precision.constant(1 / MAX_GAIN, scalar_fraction),
            precision.rule("light", scalar_fraction),
            precision.constant(1, scalar_fraction - precision.fraction("light")),
        )
        self.gain_rule, self.unit_gain = precision.rule("gain", scalar_fraction), precision.one("gain")

    def measure(self, view: Viewfinder) -> None:
        """Set the viewfinder's `means`, `measurable` and `grey_light`."""
        view.means = np.empty_like(self.neutral)
        lit = kernels.channel_means(
            view.planes.reshape(3, -1), view.valid.ravel(), self.dark, view.one, view.means
        )
        view.measurable = lit >= MIN_LIT_SHARE * view.valid.size
        if not view.measurable:
            view.warnings.append(NOTHING_TO_MEASURE)
        view.grey_light = (view.means if view.measurable else self.neutral).copy()
        view.record("gray_world", view.grey_light, self.settle(view.grey_light))

    def settle(self, light: np.ndarray) -> int:
        """Scale and round a light in place; return the saturations."""
        return kernels.settle_light(light, *self.light_formats)

    def mean(self, weighted: list[tuple[int, np.ndarray]]) -> np.ndarray:
        """A new light from (weight, light) pairs, rounded down."""
        total, weight = np.add.reduce([w * light for w, light in weighted]), sum(w for w, _ in weighted)
        return total / weight if self.precision.floating else total // weight

    def gains(self, light: np.ndarray) -> tuple[np.ndarray, int]:
        """Codes of `gain` for a settled light, and the saturations."""
        gains = np.empty_like(light)
        return gains, kernels.gains_for(light, self.gain_rule, gains)

    def gain_codes(self, gains: Sequence[float]) -> np.ndarray:
        """Gains as a register holds them."""
        if len(gains) != 3 or not all(0 <= gain < math.inf for gain in gains):
            raise IspError(f"the gains are {gains}. Give three finite numbers, none negative.")
        return self.precision.quantise(gains, "gain", np.int64)

    def gain_values(self, codes: np.ndarray) -> Triple:
        r, g, b = codes.tolist()
        return r / self.unit_gain, g / self.unit_gain, b / self.unit_gain


def as_illuminant(light: np.ndarray) -> Triple:
    """(r, 1, b)."""
    r, g, b = light.tolist()
    return r / g, 1.0, b / g
