"""The control law: how exposure moves to its goal, and how it is split into time and analogue gain.

An exposure is held in *stops*: the base-2 logarithm of microseconds times gain. Stops, times and gains are
scalars, Q40.24 in int64, under every precision table. Stops stay within ±64, so no product nears 2**63.
Quotients and products are rounded down; `log2` and `exp2` are within 2**-23.
"""

from typing import NamedTuple

import numpy as np

from firmware_sim.loop.exposure.sensors import LONGEST_TIME, MOST_GAIN
from firmware_sim.loop.scalars import ONE, scalar
from firmware_sim.loop.target import Control
from isp.fixed.arithmetic import SCALAR_FRACTION, Number, exp2, log2
from isp.fixed.arrays import Scalars
from isp.fixed.formats import SCALAR
from isp.fixed.kernels import entry, kernel
from isp.fixed.memory import Memory, Record
from isp.sources.camera.controls import ExposureLimits

_RECENT = 12  # frames: whole beats of either mains against 24, 30 or 60 frames a second, or nearly
_SWINGS = 3  # a step crosses its own range once, and a flash twice
_NEARLY = 64  # to within one part in this
_ARRIVED = 8  # a move ends within one part in this of the band


class Course(Record):
    """The whole exposure, digital gain included, and the goal that it follows. In stops."""

    exposure: Number
    goal: Number
    is_moving: bool


class Easing(NamedTuple):
    """The last goals, and the `exposure_band` and `exposure_speed` of `Control` as scalars."""

    recent: Scalars
    band: int
    speed: int


class Limits(NamedTuple):
    """A sensor's times and analogue gains, as scalars."""

    shortest: int
    longest: int
    least_gain: int
    most_gain: int


def easing_for(control: Control, memory: Memory) -> Easing:
    recent = memory.kept("recent_goals", _RECENT, np.int64, SCALAR)
    return Easing(recent, scalar(control.exposure_band), scalar(control.exposure_speed))


def limits_of(limits: ExposureLimits) -> Limits:
    times = (min(max(round(time), 1), LONGEST_TIME) for time in limits.time)
    return Limits(*map(scalar, (*times, *(min(gain, MOST_GAIN) for gain in limits.gain))))


@kernel
def jump_to(exposure: int, easing: Easing, course: Course) -> None:
    """Take an exposure as if it had long been the goal."""
    course.exposure, course.goal, course.is_moving = exposure, exposure, False
    easing.recent[:] = exposure


@entry
def follow_goal(asked: int, easing: Easing, course: Course) -> None:
    """Move the exposure by one frame. It never passes its goal.

    It rests until the goal is over `band` stops away, and then goes the share `speed` of the rest of the way
    in each frame.
    """
    goal, ripple = steady_goal(easing.recent, asked)
    band, way = easing.band + ripple, goal - course.exposure
    is_under_way = course.is_moving and ripple <= easing.band
    course.goal, course.is_moving = goal, abs(way) > (band // _ARRIVED if is_under_way else band)
    if course.is_moving:
        course.exposure += way * easing.speed >> SCALAR_FRACTION


@kernel
def steady_goal(recent: np.ndarray, goal: int) -> tuple[int, int]:
    """Shift `goal` into `recent`. Return the goal to follow, and by how much it may still ripple.

    Goals that swing to and fro, as under a flickering lamp, give their mean: a sensor that followed each of
    them would do so late, and add to the flicker. All are in stops.
    """
    least, most, total, travel = goal, goal, goal, 0
    for i in range(len(recent) - 1):
        recent[i] = recent[i + 1]
    recent[len(recent) - 1] = goal
    for i in range(len(recent) - 1):
        least, most, total = min(least, recent[i]), max(most, recent[i]), total + recent[i]
        travel += abs(recent[i + 1] - recent[i])
    if travel > _SWINGS * (most - least):
        return total // len(recent), (most - least) // 4
    return goal, 0


@entry
def split_exposure(exposure: int, limits: Limits, mains_hz: int) -> tuple[int, int]:
    """Return the time and the analogue gain that come nearest to `exposure`, each saturated at its limits.

    Time comes first, since it adds no noise. It is rounded to a whole microsecond, and then down to a
    multiple of a lamp's flicker, if the limits hold one. A time that has nearly reached a multiple gets it,
    since a move ends just short of its goal. Times are below 2**30.
    """
    shortest, longest, least_gain, most_gain = limits
    flicker = 1_000_000 * ONE // (2 * mains_hz)
    wanted = exp2(min(exposure - log2(least_gain), 30 * ONE - 1))
    time = min(max(_whole(wanted), shortest), longest)
    stepped = _whole(min(time + time // _NEARLY, longest + ONE // 2 - 1) // flicker * flicker)
    if stepped >= shortest:
        time = stepped
    return time, min(max(exp2(min(exposure - log2(time), 29 * ONE)), least_gain), most_gain)


@kernel
def _whole(value: int) -> int:
    """Round a scalar half up to a whole number."""
    return (value + ONE // 2) >> SCALAR_FRACTION << SCALAR_FRACTION


@kernel
def stops_of(time: int, gain: int) -> int:
    return log2(time) + log2(gain)


@kernel
def reachable(exposure: int, limits: Limits, mains_hz: int) -> int:
    """Return the stops that the sensor gives when it is asked for `exposure`."""
    time, gain = split_exposure(exposure, limits, mains_hz)
    return stops_of(time, gain)
