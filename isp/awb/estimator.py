"""What an estimator of the initial light is, and the three that need no kernel of their own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from isp.awb.lights import MAX_GAIN, fade_light, light_formats
from isp.context import FULL_TRUST, FrameContext
from isp.errors import IspError
from isp.fixed.formats import SCALAR
from isp.fixed.memory import Memory
from isp.model import OTHER_ESTIMATOR
from isp.sensor.description import Sensor, as_light
from isp.stage import Output, Phase, Setup, Stage
from isp.stages.user_function import call

DROWNED = (
    "Noise drowns this frame, so the refinement and the estimator have mostly faded to gray-world. "
    "Give the sensor more light."
)


class Estimator(Stage):
    """The stage that gives the initial light. A subclass defines `estimate`; the base gives gray-world's."""

    name, phase, output_form = "estimate", Phase.WHITE_BALANCE, SCALAR
    family = OTHER_ESTIMATOR  # picks the learned step
    measures = True  # False for manual gains, which hold on a dark frame too and are never refined
    fades = False  # whether noise misleads it, so that it must fade to gray-world
    earlier: tuple[Stage, ...] = ()  # the stages whose output it reads

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.formats = light_formats(self.precision)

    def estimate(self, context: FrameContext) -> np.ndarray:
        """Return a new array of three scalars, at any scale."""
        return context.grey.means.copy()

    def run(self, context: FrameContext) -> Output:
        grey = context.grey
        context.is_measured = self.measures and grey.measurable
        if (given := context.given_light) is not None:
            context.initial_light = context.light = given
            return given, 0
        light = self.estimate(context) if grey.measurable or not self.measures else grey.light.copy()
        context.initial_light = context.light = light
        if self.fades:
            warn_if_drowned(context)
        return light, fade_light(light, grey.light, grey.trust if self.fades else FULL_TRUST, self.formats)


def warn_if_drowned(context: FrameContext) -> None:
    if context.grey.trust < FULL_TRUST // 2 and DROWNED not in context.notes:
        context.notes.append(DROWNED)


def daylight_white(sensor: Sensor, memory: Memory) -> np.ndarray:
    """Return the sensor's response to D65 as scalars; none where it is unknown."""
    return memory.table(
        "daylight_white",
        memory.precision.scalars(sensor.d65_white or ()),
        SCALAR,
        "the sensor's response to D65",
    )


class GrayWorldEstimator(Estimator):
    """The mean of the valid pixels, which the gray-world stage has taken already."""

    family = "gray-world"


class Manual(Estimator):
    """The light that the gains `r`, `g` and `b` balance."""

    family, measures = "manual", False

    def __init__(self, setup: Setup, r: float, g: float, b: float) -> None:
        super().__init__(setup)
        smallest, largest = min(r, g, b), max(r, g, b)
        if largest > MAX_GAIN * smallest:
            raise IspError(
                f"manual: the gains {r:g}, {g:g}, {b:g} differ by a factor of {largest / smallest:.4g}. "
                f"Keep them within {MAX_GAIN}."
            )
        light = self.precision.scalars([smallest / gain for gain in (r, g, b)])
        self.light = self.memory.table(
            "manual_light", light, SCALAR, "the light that the given gains balance"
        )

    def estimate(self, context: FrameContext) -> np.ndarray:
        return self.light.copy()


class UserFunction(Estimator):
    """The user's own estimator, which messages call `label`."""

    def __init__(self, setup: Setup, function: Callable[..., Any], label: str) -> None:
        super().__init__(setup)
        self.function, self.label = function, label

    def estimate(self, context: FrameContext) -> np.ndarray:
        way_out = "Make it take (image, valid, sensor) and return the light's R, G and B."
        light = call(
            self.function, self.label, way_out, context.linear(), context.valid.copy(), context.sensor
        )
        try:
            return self.precision.scalars(as_light(light, f"{self.label}: the light that it returned"))
        except IspError as error:
            hint = " Noise takes some pixels below 0: a root or a logarithm needs image.clip(0)."
            raise IspError(f"{error}{hint * bool(context.viewfinder.planes.min() < 0)}") from None
