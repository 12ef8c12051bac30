"""Gray-world: the statistics that every later stage needs."""

from collections.abc import Iterable

import numpy as np

from isp.awb.lights import LightFormat, light_format, normalise_light
from isp.context import FULL_TRUST, FrameContext, Mode, Viewfinder
from isp.fixed.arithmetic import (
    Number,
    as32,
    like,
    multiply_add,
    over,
    quotient,
    unit,
)
from isp.fixed.arrays import (
    Bool_1D,
    Int16_2D,
    Int64_1D,
    Scalars,
)
from isp.fixed.formats import SCALAR, Format, Signal
from isp.fixed.kernels import Call, entry, kernel, twinned
from isp.stage import Phase, Stage
from isp.workspace import FrameState

_NOISIEST = 128  # the relative noise is held there, since its square must fit a scalar product
_DARK = 512  # what lies under one part in this of the range is not lit
_LEAST_LIT = 100  # one pixel in so many must be lit
NOTHING_TO_MEASURE = "Under 1% of the frame is neither dark nor clipped: there is nothing to measure."
_RUN = 4096  # this many 15-bit values sum safely in 32 bits, which vectorises twice as wide as 64


class GrayWorld(Stage):
    """Takes the means of the valid pixels, and judges whether they hold a light and how noisy it is."""

    name, phase, output_form = "gray_world", Phase.FRONT_END, SCALAR
    signals = {"light": Signal(False, 24, Format(17, 16), "a channel of the light; the largest is 1")}
    configured_by = ("image_size",)

    def configure(self, mode: Mode) -> list[Call]:
        self.output = self.work.grey_light
        return [self.call_on(self.work.viewfinder(mode))]

    def call_on(self, image: Viewfinder) -> Call:
        """Return the call that puts the statistics of an image of any size in the workspace."""
        (planes, valid, one), precision, work = image, self.precision, self.work
        dark = precision.constant(1 / _DARK, precision.fraction("viewfinder"))
        constants = dark, one, light_format(precision)
        return gray_world.on(
            planes.reshape(3, -1), valid.ravel(), *constants, self.state, work.means, work.grey_light
        )

    def review(self) -> Iterable[str]:
        return () if self.state.is_measurable else (NOTHING_TO_MEASURE,)

    def report(self, view: FrameContext) -> None:
        view.grey = self.work.grey


@entry
def gray_world(
    view: Int16_2D,
    valid: Bool_1D,
    dark: Number,
    one: Number,
    formats: LightFormat,
    state: FrameState,
    means: Scalars,
    light: Scalars,
) -> int:
    """Fill `means` and the normalised `light`, and set the other statistics; return the saturations."""
    counted, lit = sum_channels(view, valid, dark, means)
    for c in range(3):
        means[c] = over(max(means[c], like(means, 0)), max(counted, 1) * one)
    state.is_measurable, state.relative_noise, state.trust = _judge_signal(
        means, _LEAST_LIT * lit >= len(valid), state.noise
    )
    state.recognises = state.is_measurable
    for c in range(3):
        light[c] = means[c] if state.is_measurable else unit(means[c])
    return normalise_light(light, formats)


@twinned
def sum_channels(view: Int16_2D, valid: Bool_1D, dark: Number, sums: Int64_1D) -> tuple[int, int]:
    """Sum the valid pixels exactly; return their count, and that of those with a channel above `dark`."""
    sums[:] = 0
    counted: Number = 0
    lit: Number = 0
    for start in range(0, len(valid), _RUN):
        keep = valid[start : start + _RUN].view(np.uint8)
        for c in range(3):
            plane, total = view[c, start:], as32(like(view, 0))
            for i in range(len(keep)):
                total = multiply_add(total, keep[i], plane[i])
            sums[c] += total
        red, green, blue, floor = view[0, start:], view[1, start:], view[2, start:], like(view, dark)
        run_counted = run_lit = np.int16(0)
        for i in range(len(keep)):
            run_counted = np.int16(run_counted + keep[i])
            run_lit = np.int16(run_lit + keep[i] * (max(red[i], max(green[i], blue[i])) > floor))
        counted, lit = counted + run_counted, lit + run_lit
    return counted, lit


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
        min(relative, _NOISIEST * one),
        int(min(max(quotient(FULL_TRUST * (5 * one - 16 * relative), 3 * one), 0), FULL_TRUST)),
    )
