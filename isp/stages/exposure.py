"""The digital gain that brings the picture to its brightness."""

import math
from collections.abc import Sequence

import numpy as np

from isp.context import FrameContext
from isp.errors import IspError
from isp.fixed.arithmetic import Number, as32, exp2, narrow, unit
from isp.fixed.formats import Format, FormatTable, Rule, Signal
from isp.fixed.jit import kernel
from isp.stage import Output, Phase, Setup, Stage
from isp.stages.balance import BALANCED
from isp.stages.gamma import Gamma
from isp.stages.metering import Meter

MAX_GAIN = 8
_MAX_STOPS = 3
_CAPPED_LENS = 1024  # a mean under one part in this of the range gets no gain


class Exposure(Stage):
    """Multiplies the balanced image by the gain that it is given, or else by the one that it meters."""

    name, phase, output_form, optional = "exposure", Phase.RENDER, "balanced", True
    signals = {"exposure": Signal(False, 16, Format(14, 10), "the digital gain")}
    reads = writes = BALANCED
    configured_by = ()

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.meter = Meter(self.memory)
        self.gain_rule = self.precision.rule("exposure", self.precision.scalar_fraction)
        self.rule = self.precision.product_rule("balanced", "balanced", "exposure")
        self.one = self.precision.one("exposure")

    @classmethod
    def build(cls, setup: Setup, earlier: Sequence[Stage]) -> list[Stage]:
        is_linear = Gamma.name in setup.skip  # such a picture is for measuring
        return [] if is_linear else super().build(setup, earlier)

    @classmethod
    def check(cls, precision: FormatTable) -> None:
        gained = precision.highest("balanced") * precision.highest("exposure")
        rule = precision.product_rule("balanced", "balanced", "exposure")
        precision.require_fits(gained, "balanced", "exposure", rule=rule)

    def choose_gain(self, context: FrameContext) -> float:
        """Set and return the context's gain. Unless one is given it is metered, or 1 for a photograph."""
        if context.given_exposure_gain is not None:
            code = self.precision.quantise(context.given_exposure_gain, "exposure", np.int64).item()
        elif context.mode.is_photograph:
            code = self.one
        else:
            reading = self.meter.measure(context, context.gains)
            baseline = self.precision.scalar(context.frame.baseline_exposure)
            code = digital_gain(reading.factor, reading.headroom, reading.mean, baseline, self.gain_rule)
        context.exposure_gain = code / self.one
        return code

    def run(self, context: FrameContext) -> Output:
        balanced = context.balanced
        return balanced, amplify(balanced.ravel(), self.choose_gain(context), self.rule)


def checked_gain(gain: float | None) -> float | None:
    """Return a caller's digital gain as a float, or None for one that is to be metered."""
    try:
        if gain is None or 0 < (gain := float(gain + 0)) < math.inf:  # adding refuses text, which float takes
            return gain
    except (TypeError, ValueError, OverflowError):
        pass
    raise IspError(f"the exposure gain is {gain!r}. Give a finite number above 0, or None to meter.")


@kernel
def digital_gain(factor: Number, headroom: Number, mean: Number, baseline: Number, rule: Rule) -> Number:
    """Return the meter's factor as a code of `exposure`, from 1 to `MAX_GAIN`. The arguments are scalars.

    A gain under 1 would turn clipped highlights grey. `baseline` is how many stops the camera held back, and
    so the least that is given where there is `headroom`. In a frame that is nearly black the gain fades to 1.
    """
    one = unit(factor)
    least = exp2(min(max(baseline, -one), _MAX_STOPS * one))
    return narrow(max(min(max(factor, least), headroom, _CAPPED_LENS * mean, MAX_GAIN * one), one), rule)[0]


@kernel
def amplify(balanced: np.ndarray, gain: Number, rule: Rule) -> int:
    """Multiply codes of `balanced` in place by one of `exposure`, in 32 bits, and narrow them again."""
    factor, saturations = as32(gain), np.int32(0)
    for i in range(len(balanced)):
        balanced[i], overflowed = narrow(as32(balanced[i] * factor), rule)
        saturations = np.int32(saturations + overflowed)
    return int(saturations)
