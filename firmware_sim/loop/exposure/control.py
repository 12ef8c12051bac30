"""Automatic exposure, a frame at a time.

Each frame's goal is the exposure that it really got, as its metadata states, times the factor that it should
have had. A goal therefore does not depend on the writes that are on their way, and no delay or dropped frame
can make the loop overshoot. What the sensor has not given, or not yet, is made up by digital gain.
"""

from typing import NamedTuple

import numpy as np

from firmware_sim.loop.exposure.goal import sensor_factor
from firmware_sim.loop.exposure.law import (
    Course,
    Easing,
    Limits,
    easing_for,
    follow_goal,
    jump_to,
    limits_of,
    reachable,
    split_exposure,
    stops_of,
)
from firmware_sim.loop.exposure.mains import Mains, mains_for, mains_hertz, watch_mains
from firmware_sim.loop.exposure.zones import COUNT, Zones, measure_zones, zones_for
from firmware_sim.loop.scalars import ONE, from_code, from_pipeline, to_code
from firmware_sim.loop.stage import Given, Loop, LoopStage, LoopState, Outcome
from isp.context import Mode
from isp.fixed.arithmetic import Number, exp2, log2
from isp.fixed.arrays import Bool_2D, Int16_3D, Int32_1D, Int64_1D
from isp.fixed.formats import Rule
from isp.fixed.kernels import Call, entry, gated, kernel
from isp.fixed.memory import Record
from isp.sources.camera.controls import ExposureLimits
from isp.stage import Phase, of_type
from isp.stages.exposure import MAX_GAIN, ChooseGain, Exposure
from isp.stages.metering import Meter, meter_for, read_meter
from isp.workspace import FrameState

# Stops from its goal. A frame beyond the first two starts a wait, and one within the last ends it.
_TOO_BRIGHT, _TOO_DARK, _SETTLED = ONE // 4, 3 * ONE // 4, ONE // 25
_LONGEST_WAIT = 30  # frames; a sensor that does not answer must not stop white balance
_BLACK = ONE // 1024  # of the mean green
_UNLIMITED = 64 * ONE


class ExposureState(Record):
    """What exposure control keeps. Times and gains are scalars, and 0 until a frame has stated them."""

    time: Number  # of the last frame that stated one
    gain: Number
    held_time: Number  # under a lock
    held_gain: Number
    got: Number  # the stops of `time` and `gain`
    asked: Number  # the most stops that this frame asks for
    base: Number  # and those on top of which it asks for its digital gain
    frames_waited: int
    has_frame: bool  # one that is not hidden has stated its exposure
    is_started: bool
    is_proven: bool  # the meter was content at the reference's levels
    follows: bool  # this frame gives a goal
    steers: bool  # and sets the sensor
    meters_sensor: bool
    meters_alone: bool  # the digital gain that the pipeline would give it is needed


class Digital(NamedTuple):
    """The format of the digital gain, if the pipeline has that stage."""

    is_on: bool
    one: Number
    rule: Rule


class Steering(NamedTuple):
    """What only a sensor's control needs."""

    limits: Limits
    mains: Mains
    meter: Meter
    reference: Int32_1D


class ExposureControl:
    """The state and the calls that set a sensor's exposure within `limits`, and each frame's digital gain.

    With no limits, or with a time and a gain that are both fixed, it smooths the gain that each frame would
    get alone. A pipeline that skips `exposure` gets neither.
    """

    def __init__(self, loop: Loop, limits: ExposureLimits | None) -> None:
        pipeline, integers, self.loop = loop.pipeline, loop.integers, loop
        precision, self.work, self.metering = (
            pipeline.precision,
            pipeline.work,
            of_type(ChooseGain, pipeline.stages),
        )
        self.own, self.course = integers.record("exposure", ExposureState), integers.record("course", Course)
        self.easing, self.zones = easing_for(loop.control, integers), zones_for(integers)
        rule = precision.saturating_rule("exposure", precision.scalar_fraction)
        self.digital = Digital(bool(self.metering), precision.one("exposure"), rule)
        self.steering: Steering | None = None
        if limits and any(least < most for least, most in limits) and Exposure.name not in pipeline.skip:
            self.steering = Steering(
                limits_of(limits),
                mains_for(loop.target, integers),
                meter_for(loop.memory, for_sensor=True),
                integers.kept("reference_zones", COUNT, np.int32),
            )

    def locking(self) -> list[Call]:
        """Return the calls that begin and end a lock."""
        loop = self.loop
        return [
            lock_exposure.on(
                bool(self.steering), self.easing, loop.state, self.own, self.course, loop.outcome
            )
        ]

    def admitting(self) -> Call:
        """Return the call that notes what a frame got, also one that is then dropped."""
        return admit_exposure.on(bool(self.steering), self.loop.given, self.loop.state, self.own)

    def following(self, mode: Mode) -> list[Call]:
        """Return the calls that meter the workspace's frame under its gains, and steer the sensor."""
        loop, calls = self.loop, self._to_digital_gain(mode)
        if not self.steering:
            return calls
        records = loop.given, loop.state, self.own, self.course, loop.outcome
        return [*calls, steer_sensor.on(self.zones, self.steering, *records)]

    def settling(self, mode: Mode) -> list[Call]:
        """Return the calls that jump to the goal of a frame that nobody sees.

        The last gives 1 if the frame had that exposure already.
        """
        assert self.steering
        begin = restart_exposure.on(self.loop.given, self.own)
        end = settle_sensor.on(self.steering, self.own, self.course, self.loop.outcome)
        return [begin, *self._to_digital_gain(mode), end]

    def _to_digital_gain(self, mode: Mode) -> list[Call]:
        loop, work, own, (planes, valid, one) = self.loop, self.work, self.own, self.work.viewfinder(mode)
        calls = [
            measure_zones.on(planes, valid, one, self.zones, loop.outcome),
            begin_exposure.on(bool(self.steering), loop.given, loop.state, work.state, own),
        ]
        if self.steering:
            meter = meter_for_sensor.on(planes, valid, work.gains, self.zones, self.steering, work.state, own)
            calls += gated([meter], own, "meters_sensor")
        calls += gated(
            (call for stage in self.metering for call in stage.calls_for(mode)), own, "meters_alone"
        )
        return [
            *calls,
            move_exposure.on(self.digital, self.easing, work.state, own, self.course, loop.outcome),
        ]


class FollowExposure(LoopStage):
    """Runs exposure control before recognition, so that a badly exposed frame can be passed over."""

    name, phase, gate = "loop_exposure", Phase.FRONT_END, "meters_early"
    configured_by = ("image_size", "is_photograph")

    def __init__(self, control: ExposureControl) -> None:
        super().__init__(control.loop)
        self.control, self.output = control, control.zones.levels

    def configure(self, mode: Mode) -> list[Call]:
        return gated(self.control.following(mode), self.loop.state, self.gate)


class FirstExposure(FollowExposure):
    """Runs it after white balance instead, until a frame has set the gains that it meters under."""

    name, phase, gate = "loop_first_exposure", Phase.RENDER, "meters_late"


class GiveGain(LoopStage):
    """Takes the place of the pipeline's metering, and gives the picture the loop's digital gain."""

    name, phase = "loop_digital_gain", Phase.RENDER

    def __init__(self, control: ExposureControl) -> None:
        super().__init__(control.loop)
        self.digital = control.digital

    def configure(self, mode: Mode) -> list[Call]:
        return [give_gain.on(self.digital, self.loop.outcome, self.state)]


@entry
def lock_exposure(
    has_sensor: bool, easing: Easing, loop: LoopState, own: ExposureState, course: Course, outcome: Outcome
) -> None:
    """A lock holds the time and both gains that the last frame got, and the loop then goes on from them."""
    if outcome.digital_gain == 0:
        outcome.digital_gain = ONE
    if loop.unlocks or (loop.locks and own.has_frame):
        jump_to(_got(own) + log2(outcome.digital_gain), easing, course)
    if loop.locks or loop.unlocks:
        own.frames_waited = own.held_time = 0
    if loop.locks and own.has_frame and has_sensor:
        _hold(own, outcome)


@entry
def admit_exposure(has_sensor: bool, given: Given, loop: LoopState, own: ExposureState) -> None:
    """Note what the given frame got. One that states nothing is taken to have what the last one stated."""
    is_stated = given.exposure_time > 0 and given.analogue_gain > 0
    # Exposures had no unit until now; or a folder has gone on to another kind of file.
    if (is_stated and own.time == 0) or (given.is_new_mode and not (has_sensor or loop.is_locked)):
        own.is_started = False
    if is_stated:
        own.time, own.gain, own.has_frame = given.exposure_time, given.analogue_gain, True


@entry
def restart_exposure(given: Given, own: ExposureState) -> None:
    own.time, own.gain, own.is_started = given.exposure_time, given.analogue_gain, False


@entry
def begin_exposure(
    has_sensor: bool, given: Given, loop: LoopState, state: FrameState, own: ExposureState
) -> None:
    """Decide which meters read the frame."""
    is_known = has_sensor and own.time > 0
    own.steers = is_known and given.exposure_time > 0 and given.analogue_gain > 0
    # A guess at what a frame got would send the sensor astray.
    own.follows = own.steers == is_known and not (loop.is_locked and own.is_started)
    own.meters_sensor = own.follows and own.steers
    own.meters_alone = own.follows and not own.steers
    own.got = own.base = _got(own)
    own.asked, state.has_given_gain = _UNLIMITED, False


@entry
def meter_for_sensor(
    planes: Int16_3D,
    valid: Bool_2D,
    gains: Int64_1D,
    zones: Zones,
    steering: Steering,
    state: FrameState,
    own: ExposureState,
) -> None:
    """Find the whole exposure that the frame asks for. Past the sensor's most, the digital gain limits it."""
    reading = read_meter(planes, valid, gains, state.baseline_exposure, steering.meter)
    metered, floor = from_pipeline(reading.factor), from_pipeline(reading.floor)
    factor, own.is_proven = sensor_factor(
        metered,
        floor,
        from_pipeline(reading.white),
        zones.levels,
        zones.intact,
        steering.reference,
        own.is_proven,
    )
    limits, hertz = steering.limits, mains_hertz(steering.mains)
    own.base = reachable(_UNLIMITED, limits, hertz)
    own.asked = max(own.got + log2(factor), reachable(-_UNLIMITED, limits, hertz))
    own.meters_alone = own.asked > own.base


@entry
def move_exposure(
    digital: Digital, easing: Easing, state: FrameState, own: ExposureState, course: Course, outcome: Outcome
) -> None:
    """Follow the frame's goal, and make up what the frame lacks by digital gain."""
    if own.meters_alone:
        alone = log2(from_code(state.exposure_gain, digital.one)) if digital.is_on else 0
        own.asked = min(own.asked, own.base + alone)
    if own.follows and own.is_started:
        follow_goal(own.asked, easing, course)
    elif own.follows:
        jump_to(own.asked, easing, course)
    if own.follows or own.steers:
        outcome.digital_gain, own.is_started = make_up(own.got, digital, course), True


@entry
def make_up(got: int, digital: Digital, course: Course) -> int:
    """Return the digital gain for a frame that got these stops: a scalar that its register can hold."""
    if not digital.is_on:
        return ONE
    lacking = exp2(min(max(course.exposure - got, -ONE), 29 * ONE))
    return from_code(to_code(min(max(lacking, ONE), MAX_GAIN * ONE), digital.rule), digital.one)


@entry
def gain_for_still(
    time: int, gain: int, digital: Digital, own: ExposureState, course: Course, outcome: Outcome
) -> int:
    """Return the digital gain that makes a still as bright as the preview. Its `time` is 0 if unknown."""
    return (
        make_up(stops_of(time, gain), digital, course) if time > 0 and own.time > 0 else outcome.digital_gain
    )


@entry
def steer_sensor(
    zones: Zones,
    steering: Steering,
    given: Given,
    loop: LoopState,
    own: ExposureState,
    course: Course,
    outcome: Outcome,
) -> None:
    """Set the next exposure, and pass over a frame that is far from it or is amplified noise alone."""
    if own.steers and loop.is_locked:
        _hold(own, outcome)
    elif own.steers:
        watch_mains(zones.levels, given.arrival, own.got, steering.mains)
        excess = _send(steering, own, course, outcome)
        waits = abs(excess) > _SETTLED if own.frames_waited else not -_TOO_DARK <= excess <= _TOO_BRIGHT
        is_harmless = excess > 0  # too bright, as long as nothing has clipped
        for is_intact in zones.intact:
            is_harmless = is_harmless and is_intact
        own.frames_waited = min(own.frames_waited, _LONGEST_WAIT) + 1 if waits and not is_harmless else 0
    is_bad = outcome.brightness < _BLACK or 0 < own.frames_waited <= _LONGEST_WAIT
    outcome.is_passed_over = loop.meters_early and is_bad


@entry
def settle_sensor(steering: Steering, own: ExposureState, course: Course, outcome: Outcome) -> bool:
    """Set the next exposure at once, and return whether the frame had it already."""
    excess = _send(steering, own, course, outcome)
    outcome.holds_exposure = True
    return abs(excess) < _SETTLED // 4


@entry
def give_gain(digital: Digital, outcome: Outcome, state: FrameState) -> None:
    state.has_given_gain, state.exposure_gain = True, to_code(outcome.digital_gain, digital.rule)


@kernel
def _send(steering: Steering, own: ExposureState, course: Course, outcome: Outcome) -> int:
    """Set the next exposure. Return how many stops the frame got over the goal, as the sensor can give it."""
    limits, hertz = steering.limits, mains_hertz(steering.mains)
    outcome.next_time, outcome.next_gain = split_exposure(course.exposure, limits, hertz)
    outcome.sets_exposure, outcome.holds_exposure = True, False
    return own.got - reachable(course.goal, limits, hertz)


@kernel
def _hold(own: ExposureState, outcome: Outcome) -> None:
    if own.held_time == 0:
        own.held_time, own.held_gain = own.time, own.gain
    outcome.next_time, outcome.next_gain = own.held_time, own.held_gain
    outcome.sets_exposure = outcome.holds_exposure = True


@kernel
def _got(own: ExposureState) -> int:
    return stops_of(own.time, own.gain) if own.time > 0 else 0
