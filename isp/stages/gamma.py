"""The output curve, from linear sRGB to the picture."""

from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar

import numpy as np

from isp.context import FrameContext, Mode
from isp.fixed.arithmetic import exp2, log2, lookup, quotient, unit
from isp.fixed.curves import interpolate
from isp.fixed.formats import INTEGER, Format, FormatTable
from isp.fixed.jit import kernel
from isp.sensor.description import Curve
from isp.stage import Image, Output, Phase, Setup, Stage
from isp.stages.matrix import LINEAR_SRGB

_FLOAT_CURVE_STEPS = 1 << 18
_STRAIGHT = ((0.0, 0.0), (1.0, 1.0))

PICTURE = Image(
    "display", lambda context, precision: (context.picture, 0, np.iinfo(context.picture.dtype).max)
)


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

    def configure(self, mode: Mode) -> None:
        dtype = np.dtype(f"uint{mode.picture_bits}")
        points = _STRAIGHT if self.is_skipped else mode.sensor.gamma
        curve = gamma_table(self.precision.floating, self.precision.formats["linear"], dtype, points)
        self.curve = self.memory.table("gamma_curve", curve, INTEGER, "the output code of each linear code")
        self.new_picture = self.memory.output(self.name, (*mode.image_shape, 3), dtype, INTEGER)

    def run(self, context: FrameContext) -> Output:
        picture = context.picture = self.new_picture()
        apply_curve(context.srgb, self.curve, picture.ravel())
        return picture, 0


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


@kernel
def apply_curve(linear: np.ndarray, curve: np.ndarray, out: np.ndarray) -> None:
    """Look every value up in `curve`, and interleave the planes into the flat `out`."""
    red, green, blue = linear[0], linear[1], linear[2]
    for i in range(len(red)):
        out[3 * i] = lookup(curve, red[i])
        out[3 * i + 1] = lookup(curve, green[i])
        out[3 * i + 2] = lookup(curve, blue[i])


@kernel
def srgb_curve(values: np.ndarray) -> None:
    """Encode scalars in 0 to 1 with the sRGB transfer function, in place."""
    one = unit(values[0])
    for i in range(len(values)):
        if values[i] * 10_000_000 <= 31_308 * one:
            values[i] = quotient(values[i] * 1292, 100)
        else:
            values[i] = quotient(1055 * exp2(quotient(log2(values[i]) * 5, 12)) - 55 * one, 1000)
