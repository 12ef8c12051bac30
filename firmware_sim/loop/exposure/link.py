"""The Python side of exposure control: it hands a step's decisions to a sensor, and says what frames got."""

from collections.abc import Sequence
from typing import NamedTuple

from firmware_sim.loop.exposure.control import gain_for_still
from firmware_sim.loop.exposure.mains import mains_hertz
from firmware_sim.loop.exposure.sensors import ControlledSensor, SensorExposure
from firmware_sim.loop.scalars import ONE
from firmware_sim.loop.step import LoopStep, stated_exposure
from isp.awb.lights import gain_codes
from isp.context import FrameContext
from isp.fixed.program import Program
from isp.frame import Frame
from isp.stage import Chain


class FrameExposure(NamedTuple):
    """How one frame was exposed."""

    exposure: float  # time × analogue gain, relative to the first frame's
    exposure_time: float | None  # µs; None where the frame does not state it
    analogue_gain: float | None
    digital_gain: float


class SensorLink:
    """Joins a step to `sensor`, which is None if the step sets no exposure."""

    def __init__(self, step: LoopStep, sensor: ControlledSensor | None) -> None:
        self.step, self.sensor = step, sensor if step.exposure.steering else None
        self._stated: SensorExposure | None = None  # by this frame
        self._latest: SensorExposure | None = None  # by the last frame that stated one
        self._first: SensorExposure | None = None

    @property
    def mains_hz(self) -> int | None:
        """The mains whose flicker the exposure times avoid; None if the loop sets none."""
        steering = self.step.exposure.steering
        return steering and self.step.pipeline.backend.run(mains_hertz.on(steering.mains))

    @property
    def frame(self) -> FrameExposure:
        """The latest frame's exposure. One that states none is taken to have that of the last that did."""
        first, latest = self._first, self._latest
        relative = latest.time * latest.gain / (first.time * first.gain) if first and latest else 1.0
        time, gain = self._stated or (None, None)
        return FrameExposure(relative, time, gain, self.step.outcome.digital_gain / ONE)

    def warm_up(self, view: FrameContext) -> None:
        """Compile the kernels that frames like this one need, and change nothing that later frames see."""
        with self.step.pipeline.turn():
            chain = Chain(self.step.stages)
            chain.configure(view.mode)
            chain.program.compile()

    def admit(self, frame: Frame) -> None:
        """Note what a frame got."""
        self._stated = SensorExposure.of(frame)
        self._first, self._latest = self._first or self._stated, self._stated or self._latest

    def send(self, lands: int | None = None) -> None:
        """Send the exposure that the step has set, if any. Unless it is held, it takes effect at `lands`."""
        outcome = self.step.outcome
        if self.sensor and outcome.sets_exposure:
            value = SensorExposure(outcome.next_time / ONE, outcome.next_gain / ONE)
            self.sensor.send(value, None if outcome.holds_exposure else lands)

    def settle(self, view: FrameContext) -> bool:
        """Jump to the goal of a view that has just been estimated; return whether it had that exposure."""
        given, backend = self.step.given, self.step.pipeline.backend
        given.exposure_time, given.analogue_gain = stated_exposure(view.frame)
        if not given.exposure_time:
            return True
        *calls, last = self.step.exposure.settling(view.mode)
        Program([calls], backend).run()
        is_settled = backend.run(last)
        self.send()
        return is_settled

    def gain_for_still(self, view: FrameContext, gains: Sequence[float]) -> float:
        """Return the digital gain that makes a still as bright as the viewfinder, or before that its own."""
        pipeline, control = self.step.pipeline, self.step.exposure
        if not control.own.is_started:
            alone = view.changed(gains=gain_codes(gains, pipeline.precision), given_exposure_gain=None)
            Chain(control.metering).run(alone)
            return alone.exposure_gain
        time, gain = stated_exposure(view.frame)
        records = control.own, control.course, self.step.outcome
        return pipeline.backend.run(gain_for_still.on(time, gain, control.digital, *records)) / ONE
