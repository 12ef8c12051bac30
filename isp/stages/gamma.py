"""The output curve, from linear sRGB to the picture."""

from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar

import numpy as np

from isp.context import FrameContext, Mode
from isp.fixed.arithmetic import (
    exp2,
    log2,
    lookup,
    quotient,
    unit,
)
from isp.fixed.arrays import (
    Int16_2D,
    Scalars,
    UInt8_1D,
    UInt16_1D,
)
from isp.fixed.curves import interpolate
from isp.fixed.formats import INTEGER, Format, FormatTable
from isp.fixed.kernels import Call, entry, kernel, twinned
from isp.sensor.description import Curve
from isp.stage import Image, Phase, Setup, Stage
from isp.stages.matrix import LINEAR_SRGB

_FLOAT_CURVE_STEPS = 1 << 18
_STRAIGHT = ((0.0, 0.0), (1.0, 1.0))

PICTURE = Image("display", lambda work: (work.picture, 0, np.iinfo(work.picture.dtype).max))


class Gamma(Stage):
    """Looks each value up in sRGB's curve or the sensor's, and interleaves the channels."""

    name, phase, optional = "gamma", Phase.RENDER, True
    reads, writes = LINEAR_SRGB, PICTURE
    configured_by: ClassVar[tuple[str, ...]] = ("sensor", "image_size", "picture_bits")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.is_skipped = self.name in setup.skip

    @classmethod
    def build(cls, setup: Setup, earlier: Sequence[Stage]) -> list[Stage]:
        return [cls(setup)]  # when skipped, its curve is straight

    def configure(self, mode: Mode) -> list[Call]:
        curve, shape = self.curve_for(mode), (*mode.image_shape, 3)
        self.memory.table("gamma_curve", curve, INTEGER, "the output code of each linear code")
        self.output = self.work.picture = self.memory.shared(
            f"picture{mode.picture_bits}", shape, curve.dtype
        )
        apply = apply_curve if mode.picture_bits == 8 else apply_deep_curve
        return [apply.on(self.work.balanced(mode), curve, self.output.ravel())]

    def curve_for(self, mode: Mode) -> np.ndarray:
        points, dtype = (
            _STRAIGHT if self.is_skipped else mode.sensor.gamma,
            np.dtype(f"uint{mode.picture_bits}"),
        )
        return gamma_table(self.precision.floating, self.precision.formats["linear"], dtype, points)

    def report(self, view: FrameContext) -> None:
        view.picture = self.work.picture.copy()


def linear_values(floating: bool, form: Format) -> np.ndarray:
    """Return the value from 0 to 1 of each entry of a table that `lookup` reads by codes of `linear`."""
    if floating:
        return np.arange(_FLOAT_CURVE_STEPS + 1) / _FLOAT_CURVE_STEPS
    linear = np.minimum(np.arange(1 << form.bits) / (1 << form.fraction), 1)
    linear[-1] = 1  # the last code stands for everything that saturated
    return linear


@lru_cache(16)  # a sweep builds hundreds of pipelines that differ in other rows
def gamma_table(floating: bool, form: Format, dtype: np.dtype, gamma: Curve | None = None) -> np.ndarray:
    """Return the output code of each `linear` code, by `gamma` or else by sRGB's curve, rounded half up."""
    precision, linear = FormatTable("curve", {}, floating), linear_values(floating, form)
    if gamma:
        inputs, outputs = np.transpose(gamma)
        encoded = precision.scalars(interpolate(inputs, outputs, linear))
    else:
        encoded = precision.scalars(linear)
        srgb_curve(encoded)
    return np.floor(encoded / 2**precision.scalar_fraction * np.iinfo(dtype).max + 0.5).astype(dtype)


@twinned
def apply_curve(linear: Int16_2D, curve: UInt8_1D, out: UInt8_1D) -> None:
    """For a picture of 8 bits."""
    _look_up(linear, curve, out)


@entry
def apply_deep_curve(linear: Int16_2D, curve: UInt16_1D, out: UInt16_1D) -> None:
    """For one of 16."""
    _look_up(linear, curve, out)


@kernel
def _look_up(linear: np.ndarray, curve: np.ndarray, out: np.ndarray) -> None:
    """Look every value up in `curve`, and interleave the planes into the flat `out`."""
    red, green, blue = linear[0], linear[1], linear[2]
    for i in range(len(red)):
        out[3 * i] = lookup(curve, red[i])
        out[3 * i + 1] = lookup(curve, green[i])
        out[3 * i + 2] = lookup(curve, blue[i])


@entry
def srgb_curve(values: Scalars) -> None:
    """Encode scalars in 0 to 1 with the sRGB transfer function, in place."""
    one = unit(values[0])
    for i in range(len(values)):
        if values[i] * 10_000_000 <= 31_308 * one:
            values[i] = quotient(values[i] * 1292, 100)
        else:
            values[i] = quotient(1055 * exp2(quotient(log2(values[i]) * 5, 12)) - 55 * one, 1000)
