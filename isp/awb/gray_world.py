"""Gray-world: the statistics that every later stage needs."""

from typing import Any

import numpy as np

from isp.awb.lights import light_formats, normalise_light
from isp.context import FULL_TRUST, FrameContext, GrayWorldStatistics, Viewfinder
from isp.fixed.arithmetic import Number, as32, like, multiply_add, over, quotient, unit
from isp.fixed.formats import SCALAR, Format, Signal
from isp.fixed.jit import kernel
from isp.stage import Output, Phase, Setup, Stage

_DARK = 512  # what lies under one part in this of the range is not lit
_LEAST_LIT = 100  # one pixel in so many must be lit
NOTHING_TO_MEASURE = "Under 1% of the frame is neither dark nor clipped: there is nothing to measure."
_RUN = 4096  # this many 15-bit values sum safely in 32 bits, which vectorises twice as wide as 64


class GrayWorld(Stage):
    """Takes the means of the valid pixels, and judges whether they hold a light and how noisy it is."""

    name, phase, output_form = "gray_world", Phase.FRONT_END, SCALAR
    signals = {"light": Signal(False, 24, Format(17, 16), "a channel of the light; the largest is 1")}
    configured_by = ()

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.dark = self.precision.constant(1 / _DARK, self.precision.fraction("viewfinder"))
        self.formats = light_formats(self.precision)
        self.new_scalars = self.memory.output(self.name, (2, 3), np.int64, SCALAR)

    def run(self, context: FrameContext) -> Output:
        context.grey, saturations = self.measure(context.viewfinder, context.noise)
        if not context.grey.measurable:
            context.warnings.append(NOTHING_TO_MEASURE)
        return context.grey.light, saturations

    def measure(self, image: Viewfinder, noise: float) -> tuple[GrayWorldStatistics, int]:
        """Return the statistics and the saturations of an image of any size. `noise` is a scalar."""
        (planes, valid, one), scalars = image, self.new_scalars()
        means, light = scalars[0], scalars[1]
        measurable, relative_noise, trust, saturations = _measure(
            planes.reshape(3, -1), valid.ravel(), self.dark, one, noise, self.formats, means, light
        )
        return GrayWorldStatistics(means, light, measurable, relative_noise, trust), saturations


@kernel
def _measure(
    view: np.ndarray,
    valid: np.ndarray,
    dark: Number,
    one: Number,
    noise: Number,
    formats: tuple[Any, ...],
    means: np.ndarray,
    light: np.ndarray,
) -> tuple[bool, Number, int, int]:
    """Fill `means` and the normalised `light`; return the other statistics and the saturations."""
    is_lit = _LEAST_LIT * channel_means(view, valid, dark, one, means) >= len(valid)
    measurable, relative_noise, trust = _judge_signal(means, is_lit, noise)
    for c in range(3):
        light[c] = means[c] if measurable else unit(means[c])
    return measurable, relative_noise, trust, normalise_light(light, formats)


@kernel
def channel_means(view: np.ndarray, valid: np.ndarray, dark: Number, one: Number, means: np.ndarray) -> int:
    """Means of the valid pixels, as scalars from 0; return how many of those have a channel above `dark`."""
    means[:] = 0
    counted: Number = 0
    lit: Number = 0
    for start in range(0, len(valid), _RUN):
        keep = valid[start : start + _RUN].view(np.uint8)
        for c in range(3):
            plane, total = view[c, start:], as32(like(view, 0))
            for i in range(len(keep)):
                total = multiply_add(total, keep[i], plane[i])
            means[c] += total
        red, green, blue, floor = view[0, start:], view[1, start:], view[2, start:], like(view, dark)
        run_counted = run_lit = np.int16(0)
        for i in range(len(keep)):
            run_counted = np.int16(run_counted + keep[i])
            run_lit = np.int16(run_lit + keep[i] * (max(red[i], max(green[i], blue[i])) > floor))
        counted, lit = counted + run_counted, lit + run_lit
    for c in range(3):
        means[c] = over(max(means[c], like(means, 0)), max(counted, 1) * one)
    return lit


@kernel
def _judge_signal(means: np.ndarray, is_lit: bool, noise: Number) -> tuple[bool, Number, int]:
    """Whether there is a light to measure, the relative noise, and the trust in 256ths, rounded down.

    `means`, `noise` and the relative noise are scalars. Trust falls from a relative noise of 1/8 to one of
    5/16. A 640×480 frame at a gain of 8 has about 0.04, and rarely 0.08.
    """
    one, relative, largest = unit(means[0]), like(means, 0), max(means[0], means[1], means[2])
    # Noise alone lights pixels of a capped lens, but leaves their mean at 0.
    if not is_lit or largest <= 0 or largest < min(quotient(one, _DARK), noise):
        return False, relative, FULL_TRUST
    for c in range(3):
        relative += over(16 * noise, 3 * max(16 * means[c], largest))
    return (
        True,
        relative,
        int(min(max(quotient(FULL_TRUST * (5 * one - 16 * relative), 3 * one), 0), FULL_TRUST)),
    )
