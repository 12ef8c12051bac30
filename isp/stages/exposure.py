"""The digital gain that brings the picture to its brightness."""

import math
from collections.abc import Sequence

import numpy as np

from isp.context import FrameContext, Mode
from isp.errors import IspError
from isp.fixed.arithmetic import (
    Number,
    as32,
    exp2,
    narrow,
    unit,
)
from isp.fixed.arrays import (
    Bool_2D,
    Int16_1D,
    Int16_3D,
    Int64_1D,
)
from isp.fixed.formats import Format, FormatTable, Rule, Signal
from isp.fixed.kernels import Call, entry, kernel, twinned
from isp.stage import Phase, Setup, Stage
from isp.stages.balance import BALANCED
from isp.stages.gamma import Gamma
from isp.stages.metering import Meter, meter_for, read_meter
from isp.workspace import FrameState

MAX_GAIN = 8
_MAX_STOPS = 3
_CAPPED_LENS = 1024  # a mean under one part in this of the range gets no gain


class ChooseGain(Stage):
    """Sets the digital gain, unless it is given: the metered one, or 1 for a photograph. It has no output."""

    name, phase = "metering", Phase.RENDER
    configured_by = ("image_size", "is_photograph")

    def configure(self, mode: Mode) -> list[Call]:
        rule, (planes, valid, _) = (
            self.precision.rule("exposure", self.precision.scalar_fraction),
            self.work.viewfinder(mode),
        )
        meter, one = meter_for(self.memory), self.precision.one("exposure")
        return [
            choose_gain.on(planes, valid, self.work.gains, meter, rule, one * mode.is_photograph, self.state)
        ]

    @property
    def gain(self) -> float:
        """That of the last run."""
        return self.state.exposure_gain / self.precision.one("exposure")

    def report(self, view: FrameContext) -> None:
        view.exposure_gain = self.gain


class Exposure(Stage):
    """Multiplies the balanced image by the digital gain."""

    name, phase, output_form, optional = "exposure", Phase.RENDER, "balanced", True
    signals = {"exposure": Signal(False, 16, Format(14, 10), "the digital gain")}
    reads = writes = BALANCED
    configured_by = ("image_size",)

    @classmethod
    def build(cls, setup: Setup, earlier: Sequence[Stage]) -> list[Stage]:
        is_linear = Gamma.name in setup.skip  # such a picture is for measuring
        return [] if is_linear or cls.name in setup.skip else [ChooseGain(setup), cls(setup)]

    @classmethod
    def check(cls, precision: FormatTable) -> None:
        gained = precision.highest("balanced") * precision.highest("exposure")
        rule = precision.product_rule("balanced", "balanced", "exposure")
        precision.require_fits(gained, "balanced", "exposure", rule=rule)

    def configure(self, mode: Mode) -> list[Call]:
        self.output, rule = (
            self.work.balanced(mode),
            self.precision.product_rule("balanced", "balanced", "exposure"),
        )
        return [amplify.on(self.output.ravel(), self.state, rule)]


def checked_gain(gain: float | None) -> float | None:
    """Return a caller's digital gain as a float, or None for one that is to be metered."""
    try:
        if gain is None or 0 < (gain := float(gain + 0)) < math.inf:  # adding refuses text, which float takes
            return gain
    except (TypeError, ValueError, OverflowError):
        pass
    raise IspError(f"the exposure gain is {gain!r}. Give a finite number above 0, or None to meter.")


@entry
def choose_gain(
    planes: Int16_3D,
    valid: Bool_2D,
    gains: Int64_1D,
    meter: Meter,
    rule: Rule,
    fixed: Number,
    state: FrameState,
) -> None:
    """Set the gain as a code of `exposure`: `fixed`, or if that is 0, what the meter asks for."""
    if state.has_given_gain:
        return
    state.exposure_gain = fixed
    if not fixed:
        reading = read_meter(planes, valid, gains, state.baseline_exposure, meter)
        state.exposure_gain = digital_gain(
            reading.factor, reading.headroom, reading.mean, state.baseline_exposure, rule
        )


@kernel
def digital_gain(factor: Number, headroom: Number, mean: Number, baseline: Number, rule: Rule) -> Number:
    """Return the meter's factor as a code of `exposure`, from 1 to `MAX_GAIN`. The arguments are scalars.

    A gain under 1 would turn clipped highlights grey. `baseline` is how many stops the camera held back, and
    so the least that is given where there is `headroom`. In a frame that is nearly black the gain fades to 1.
    """
    one = unit(factor)
    least = exp2(min(max(baseline, -one), _MAX_STOPS * one))
    return narrow(max(min(max(factor, least), headroom, _CAPPED_LENS * mean, MAX_GAIN * one), one), rule)[0]


@twinned
def amplify(balanced: Int16_1D, state: FrameState, rule: Rule) -> int:
    """Multiply codes of `balanced` in place by the digital gain, in 32 bits, and narrow them again."""
    factor, saturations = as32(state.exposure_gain), np.int32(0)
    for i in range(len(balanced)):
        balanced[i], overflowed = narrow(as32(balanced[i] * factor), rule)
        saturations = np.int32(saturations + overflowed)
    return int(saturations)
