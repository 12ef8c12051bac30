"""Automatic exposure, a frame at a time.

Each frame's goal is the exposure that it really got, as its metadata states, times the factor that it should
have had. A goal therefore does not depend on the writes that are on their way, and no delay or dropped frame
can make the loop overshoot. What the sensor has not given, or not yet, is made up by digital gain.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from firmware_sim.loop.exposure.goal import SensorGoal
from firmware_sim.loop.exposure.law import ONE, ExposureSmoother, ExposureSplitter, factor_of, stops_of
from firmware_sim.loop.exposure.mains import MainsDetector
from firmware_sim.loop.exposure.sensors import ControlledSensor, SensorExposure
from firmware_sim.loop.exposure.zones import Zones
from firmware_sim.loop.target import Target
from isp.awb.lights import gain_codes
from isp.context import FrameContext
from isp.fixed.memory import Memory
from isp.frame import Frame
from isp.layout import Layout, Size
from isp.pipeline import Pipeline
from isp.stage import of_type
from isp.stages.exposure import MAX_GAIN, Exposure

# Stops from its goal. A frame beyond the first two starts a wait, and one within the last ends it.
_TOO_BRIGHT, _TOO_DARK, _SETTLED = ONE // 4, 3 * ONE // 4, ONE // 25
_LONGEST_WAIT = 30  # frames; a sensor that does not answer must not stop white balance
_BLACK = 1 / 1024  # of the mean green
_UNLIMITED = 64 * ONE
_UNITY = (1.0, 1.0, 1.0)


class FrameExposure(NamedTuple):
    """How one frame was exposed."""

    exposure: float  # time × analogue gain, relative to the first frame's
    exposure_time: float | None  # µs; None where the frame does not state it
    analogue_gain: float | None
    digital_gain: float


class ExposureControl:
    """Sets the exposure of `sensor`, and chooses each frame's digital gain.

    With no sensor, or one whose time and gain are both fixed, it smooths the gain that each frame would get
    alone. A pipeline that skips `exposure` gets neither.

    Attributes
    ----------
    brightness
        The mean linear green of the last frame that was followed.
    """

    def __init__(self, target: Target, pipeline: Pipeline, sensor: ControlledSensor | None) -> None:
        is_free = sensor and any(least < most for least, most in sensor.limits)
        self.sensor = sensor if is_free and Exposure.name not in pipeline.skip else None
        self.memory = Memory(pipeline.precision).within("loop")
        self._stage = next(iter(of_type(Exposure, pipeline.stages)), None)
        self._precision, self._zones = pipeline.precision, Zones(self.memory)
        self._smoother = ExposureSmoother(target.control)
        if self.sensor:
            self._goal = SensorGoal(self.memory, self._zones)
            self._splitter = ExposureSplitter(self.sensor.limits)
            self._mains = MainsDetector(self.memory, self._zones, target)
        self.brightness, self._digital_gain = 0.0, 1.0
        self._stated: SensorExposure | None = None  # by this frame
        self._latest: SensorExposure | None = None  # by the last frame that stated one
        self._first: SensorExposure | None = None
        self._held: SensorExposure | None = None  # under a lock
        self._stream: tuple[Size, Layout] | None = None
        self._started = self._locked = False
        self._frames_waited = 0

    @property
    def mains_hz(self) -> int | None:
        """The mains whose flicker the exposure times avoid; None if the loop sets none."""
        return self._mains.hertz if self.sensor else None

    @property
    def is_badly_exposed(self) -> bool:
        """Whether the last frame was far from an exposure that is on its way, or is amplified noise alone."""
        is_noise = self.sensor is not None and self.brightness < _BLACK
        return is_noise or 0 < self._frames_waited <= _LONGEST_WAIT

    @property
    def frame(self) -> FrameExposure:
        """The latest frame's exposure. One that states none is taken to have that of the last that did."""
        first, latest = self._first, self._latest
        relative = latest.time * latest.gain / (first.time * first.gain) if first and latest else 1.0
        time, gain = self._stated or (None, None)
        return FrameExposure(relative, time, gain, self._digital_gain)

    def warm_up(self, view: FrameContext) -> None:
        """Compile the kernels that frames like this one need, and change nothing that later frames see."""
        self._zones.measure(view.viewfinder)
        factor_of(self._gain_alone(view, _UNITY))
        if self.sensor:
            SensorGoal(Memory(self._precision), self._zones).factor(view, gain_codes(_UNITY, self._precision))
            stops_of(*self._split(0))

    def admit(self, frame: Frame) -> None:
        """Note what a frame got. Call it for each frame, also for one that is then dropped."""
        self._stated = SensorExposure.of(frame)
        stream = frame.size, frame.layout
        # Exposures had no unit until now; or a folder has gone on to another kind of file.
        if (self._stated and not self._latest) or (
            stream != self._stream and not (self.sensor or self._locked)
        ):
            self._started = False
        self._stream = stream
        self._first, self._latest = self._first or self._stated, self._stated or self._latest

    def follow(self, view: FrameContext, gains: Sequence[float], arrival: int, lands: int) -> None:
        """Meter the admitted frame under its white-balance `gains`, and steer the sensor.

        The frame came at the nanosecond `arrival`, and what is written now takes effect at `lands`.
        """
        self.brightness, got = self._zones.measure(view.viewfinder), self._got()
        sensor = self.sensor if self._latest else None
        if sensor and not self._stated:
            return  # a guess at what it got would send the sensor astray
        if not (self._locked and self._started):
            goal = self._goal_of(view, gains, got) if sensor else got + self._gain_alone(view, gains)
            (self._smoother.follow if self._started else self._smoother.reset)(goal)
        if sensor or not (self._locked and self._started):
            self._digital_gain = self._make_up(got)
        self._started = True
        if sensor and self._locked:
            self._hold()
        elif sensor:
            self._mains.add(arrival, got)
            self._count_wait(got)
            sensor.send(self._split(self._smoother.exposure), lands)

    def settle(self, view: FrameContext, gains: Sequence[float]) -> bool:
        """Jump to the goal of a frame that nobody sees, and return whether it had that exposure already."""
        self._latest = SensorExposure.of(view.frame)
        if not (self.sensor and self._latest):
            return True
        self._zones.measure(view.viewfinder)
        self._smoother.reset(self._goal_of(view, gains, self._got()))
        self._started = True
        self.sensor.send(self._split(self._smoother.exposure))
        return abs(self._reachable_goal() - self._got()) < _SETTLED // 4

    def gain_for_still(self, view: FrameContext, gains: Sequence[float]) -> float:
        """Return the digital gain that makes a still as bright as the viewfinder, if that has started."""
        if not self._started:
            self._smoother.reset(self._got() + self._gain_alone(view, gains))
            return self._make_up(self._got())
        stated = SensorExposure.of(view.frame)
        return self._make_up(stops_of(*stated)) if stated and self._latest else self._digital_gain

    def lock(self) -> None:
        """Hold the time and both gains that the last frame got."""
        self._locked, self._frames_waited = True, 0
        if self._first:
            self._rest()
            self._hold()

    def unlock(self) -> None:
        """Go on from the exposure of the last frame."""
        if self._locked:
            self._rest()
        self._locked, self._held = False, None

    def _rest(self) -> None:
        self._smoother.reset(self._got() + stops_of(self._digital_gain))

    def _hold(self) -> None:
        self._held = self._held or self._latest
        if self.sensor and self._held:
            self.sensor.send(self._held)

    def _got(self) -> int:
        return stops_of(*self._latest) if self._latest else 0

    def _split(self, exposure: int) -> SensorExposure:
        return self._splitter.split(exposure, self._mains.hertz)

    def _reachable_goal(self) -> int:
        return stops_of(*self._split(self._smoother.goal))

    def _goal_of(self, view: FrameContext, gains: Sequence[float], got: int) -> int:
        """Return the whole exposure that a frame asks for, within what the sensor and digital gain give."""
        goal = got + stops_of(self._goal.factor(view, gain_codes(gains, self._precision)))
        least, most = (stops_of(*self._split(end)) for end in (-_UNLIMITED, _UNLIMITED))
        return max(goal, least) if goal <= most else min(goal, most + self._gain_alone(view, gains))

    def _gain_alone(self, view: FrameContext, gains: Sequence[float]) -> int:
        """Return in stops the digital gain that the pipeline gives this frame: none if it is black."""
        if not self._stage:
            return 0
        alone = view.changed(gains=gain_codes(gains, self._precision), given_exposure_gain=None)
        self._stage.choose_gain(alone)
        return stops_of(alone.exposure_gain)

    def _make_up(self, got: int) -> float:
        """Return the digital gain for a frame that got these stops, as its register holds it."""
        if not self._stage:
            return 1.0
        gain = min(max(factor_of(self._smoother.exposure - got), 1.0), MAX_GAIN)
        return self._precision.quantise(gain, "exposure", np.int64).item() / self._precision.one("exposure")

    def _count_wait(self, got: int) -> None:
        excess = got - self._reachable_goal()
        waits = abs(excess) > _SETTLED if self._frames_waited else not -_TOO_DARK <= excess <= _TOO_BRIGHT
        is_harmless = excess > 0 and self._zones.intact.all()  # too bright, but nothing has clipped
        self._frames_waited = self._frames_waited + 1 if waits and not is_harmless else 0
