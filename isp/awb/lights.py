"""Lights in their number format, and the stage that turns the final one into gains.

A light is three scalars (see `fixed.arithmetic`). A *normalised* one has a largest channel of 1.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from isp.context import FULL_TRUST, FrameContext, Mode
from isp.errors import IspError
from isp.fixed.arithmetic import (
    Number,
    exp2,
    log2,
    narrow,
    over,
    quotient,
    times,
    unit,
)
from isp.fixed.arrays import (
    Int64_1D,
    Scalars,
    Scalars_2D,
)
from isp.fixed.formats import Format, FormatTable, Rule, Signal
from isp.fixed.kernels import Call, entry, kernel
from isp.result import Triple
from isp.stage import Phase, Stage
from isp.stages.temperature import OUTSIDE_CALIBRATION, curve_of_greys, nearest_grey
from isp.workspace import FrameState

MAX_GAIN = 15.99
ODD_LIGHT = (
    "The light is outside the tuning's calibration, so the matrix and shading of the nearest calibrated "
    "light are used. Without an infrared filter, give the _noir tuning file. For a coloured lamp or a scene "
    "of one colour, give --awb manual:r=…,b=…."
)


class Gains(Stage):
    """Gives the gains that make the light neutral, and warns of a light far from every calibrated one."""

    name, phase, output_form = "gains", Phase.WHITE_BALANCE, "gain"
    signals = {"gain": Signal(False, 24, Format(16, 12), "a white-balance gain; the smallest is 1")}
    configured_by = ("sensor",)

    def configure(self, mode: Mode) -> list[Call]:
        precision, self.output = self.precision, self.work.gains
        rule, limit = precision.rule("gain", precision.scalar_fraction), precision.scalar(OUTSIDE_CALIBRATION)
        return [
            gains_of.on(self.work.light, rule, self.output),
            judge_light.on(self.work.light, curve_of_greys(mode.sensor, self.memory), limit, self.state),
        ]

    def review(self) -> Iterable[str]:
        return (ODD_LIGHT,) if self.state.is_light_odd else ()

    def report(self, view: FrameContext) -> None:
        view.gains = self.work.gains.copy()


class LightFormat(NamedTuple):
    """The constants of `normalise_light`."""

    weakest: Number  # that a channel may be
    rule: Rule
    step: Number  # the LSB of `light` as a scalar


def light_format(precision: FormatTable) -> LightFormat:
    step = precision.constant(1, precision.scalar_fraction - precision.fraction("light"))
    return LightFormat(
        precision.scalar(1 / MAX_GAIN), precision.rule("light", precision.scalar_fraction), step
    )


def normalised(light: ArrayLike, precision: FormatTable) -> np.ndarray:
    """Return three numbers as a normalised light."""
    scalars = precision.scalars(light)
    normalise_light(scalars, light_format(precision))
    return scalars


def gains_for(light: ArrayLike, precision: FormatTable) -> Triple:
    """Return the gains that the pipeline gives for a light."""
    codes, rule = precision.scalars([0, 0, 0]), precision.rule("gain", precision.scalar_fraction)
    gains_of(normalised(light, precision), rule, codes)
    return gain_values(codes, precision)


def gain_codes(gains: Sequence[float], precision: FormatTable) -> np.ndarray:
    """Return gains as a register holds them."""
    try:
        r, g, b = gains = [float(gain + 0) for gain in gains]  # adding refuses text, which float takes
    except (TypeError, ValueError, OverflowError):
        r = g = b = math.nan
    if not (0 <= r < math.inf and 0 <= g < math.inf and 0 <= b < math.inf):
        raise IspError("these are not gains. Give three finite numbers, none negative.")
    return precision.quantise(gains, "gain", np.int64)


def gain_values(codes: np.ndarray, precision: FormatTable) -> Triple:
    """Return the gains that a register's codes stand for."""
    (r, g, b), one = codes.tolist(), precision.one("gain")
    return r / one, g / one, b / one


def as_illuminant(light: np.ndarray) -> Triple:
    """Return a light as (r, 1, b)."""
    r, g, b = light.tolist()
    return r / g, 1.0, b / g


@entry
def copy_light(light: Scalars, out: Scalars) -> None:
    for c in range(3):
        out[c] = light[c]


@entry
def normalise_light(light: Scalars, formats: LightFormat) -> int:
    """Scale a light (scalars below 2**39) in place to a largest channel of 1; return the saturations."""
    (weakest, rule, step), largest = formats, max(light[0], light[1], light[2])
    saturations = 0
    for c in range(3):
        share = over(light[c], largest) if largest > 0 else unit(largest)
        kept, overflowed = narrow(max(share, weakest), rule)
        light[c] = max(kept * step, weakest)
        saturations += overflowed or share < weakest
    return saturations


@kernel
def fade_light(light: np.ndarray, plain: np.ndarray, trust: int, formats: LightFormat) -> int:
    """Normalise a light, keeping only `trust` 256ths of its way from `plain`, rounded down.

    `plain` is normalised already. Returns the saturations.
    """
    if trust < FULL_TRUST:
        normalise_light(light, formats)
        for c in range(3):
            light[c] = quotient(trust * light[c] + (FULL_TRUST - trust) * plain[c], FULL_TRUST)
    return normalise_light(light, formats)


@kernel
def stops_between(start: np.ndarray, end: np.ndarray, out: np.ndarray) -> None:
    """How far `end` lies from `start`, in log2 of R/G and of B/G; all are scalars, and the lights above 0."""
    for axis in range(2):
        out[axis] = log2(over(end[2 * axis], end[1])) - log2(over(start[2 * axis], start[1]))


@kernel
def moved_light(light: np.ndarray, stops: np.ndarray, out: np.ndarray) -> None:
    """The light that lies `stops` from a normalised one, with a green of 1; scalars, rounded half up."""
    out[1] = unit(light[1])
    for axis in range(2):
        out[2 * axis] = times(over(light[2 * axis], light[1]), exp2(stops[axis]))


@entry
def gains_of(light: Scalars, rule: Rule, gains: Int64_1D) -> int:
    """Equation 1: the largest channel of the light over each, narrowed to `gain`; return the saturations."""
    saturations = 0
    for c in range(3):
        gains[c], overflowed = narrow(over(max(light[0], light[1], light[2]), light[c]), rule)
        saturations += overflowed
    return saturations


@entry
def judge_light(light: Scalars, curve: Scalars_2D, limit: Number, state: FrameState) -> None:
    """Note whether a measured light lies further than the scalar `limit` from the curve of greys."""
    state.is_light_odd = state.is_measured and nearest_grey(curve, light[0], light[1], light[2])[1] > limit
