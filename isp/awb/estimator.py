"""What an estimator of the initial light is, and the three that need no kernel of their own."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy as np

from isp.awb.lights import MAX_GAIN, LightFormat, copy_light, fade_light, light_format
from isp.context import FULL_TRUST, FrameContext, Mode, Viewfinder
from isp.errors import IspError
from isp.fixed.arrays import (
    Scalars,
)
from isp.fixed.formats import SCALAR
from isp.fixed.kernels import Call, entry, gated
from isp.fixed.memory import Memory
from isp.model import OTHER_ESTIMATOR
from isp.sensor.description import Sensor, as_light
from isp.stage import Phase, Setup, Stage
from isp.stages.user_function import call
from isp.workspace import FrameState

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
    configured_by: ClassVar[tuple[str, ...]] = ("image_size",)

    def estimate(self, mode: Mode, light: np.ndarray) -> list[Call]:
        """Return the calls that replace gray-world's means in `light` by three scalars, at any scale."""
        return []

    def configure(self, mode: Mode) -> list[Call]:
        work, state = self.work, self.state
        self.output, found = work.initial_light, self.memory.buffer("estimate", 3, np.int64, SCALAR)
        formats = light_format(self.precision)
        return [
            begin_estimate.on(work.means, work.grey_light, self.measures, state, found),
            *gated(self.estimate(mode, found), state, "estimates"),
            end_estimate.on(found, work.grey_light, self.fades, formats, state, work.initial_light),
            copy_light.on(work.initial_light, work.light),
        ]

    def review(self) -> Iterable[str]:
        return drowned(self.state) if self.fades and not self.state.has_given_light else ()

    def report(self, view: FrameContext) -> None:
        view.initial_light = view.light = self.work.initial_light.copy()


def drowned(state: FrameState) -> tuple[str, ...]:
    """Return a warning if noise drowns the frame."""
    return (DROWNED,) if state.trust < FULL_TRUST // 2 else ()


@entry
def begin_estimate(means: Scalars, grey: Scalars, measures: bool, state: FrameState, light: Scalars) -> None:
    """Decide whether the estimator runs, and start its light from gray-world's."""
    state.is_measured = measures and state.is_measurable
    state.estimates = (state.is_measurable or not measures) and not state.has_given_light
    copy_light(means if state.is_measurable else grey, light)


@entry
def end_estimate(
    light: Scalars, grey: Scalars, fades: bool, formats: LightFormat, state: FrameState, initial: Scalars
) -> int:
    """Normalise the estimate into `initial`, unless that is given; return the saturations."""
    if state.has_given_light:
        return 0
    copy_light(light, initial)
    return fade_light(initial, grey, state.trust if fades else FULL_TRUST, formats)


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

    def estimate(self, mode: Mode, light: np.ndarray) -> list[Call]:
        return [copy_light.on(self.light, light)]


class UserFunction(Estimator):
    """The user's own estimator, which messages call `label`."""

    def __init__(self, setup: Setup, function: Callable[..., Any], label: str) -> None:
        super().__init__(setup)
        self.function, self.label = function, label

    def estimate(self, mode: Mode, light: np.ndarray) -> list[Call]:
        return [Call(self._ask, (self.work.viewfinder(mode), light))]

    def _ask(self, image: Viewfinder, light: np.ndarray) -> None:
        way_out = "Make it take (image, valid, sensor) and return the light's R, G and B."
        found = call(
            self.function, self.label, way_out, image.linear(), image.valid.copy(), self.work.mode.sensor
        )
        try:
            light[:] = self.precision.scalars(as_light(found, f"{self.label}: the light that it returned"))
        except IspError as error:
            hint = " Noise takes some pixels below 0: a root or a logarithm needs image.clip(0)."
            raise IspError(f"{error}{hint * bool(image.planes.min() < 0)}") from None
