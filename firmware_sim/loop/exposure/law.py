"""The control law: how exposure moves to its goal, and how it is split into time and analogue gain.

An exposure is held in *stops*: the base-2 logarithm of microseconds times gain. Stops, times and gains are
scalars, Q40.24 in int64, under every precision table. Stops stay within ±64, so no product nears 2**63.
Quotients and products are rounded down; `log2` and `exp2` are within 2**-23.
"""

import numpy as np

from firmware_sim.loop.exposure.sensors import LONGEST_TIME, MOST_GAIN, SensorExposure
from firmware_sim.loop.target import Control
from isp.fixed.arithmetic import exp2, log2
from isp.fixed.formats import SCALAR_FRACTION
from isp.fixed.kernels import kernel
from isp.sources.camera.controls import ExposureLimits

ONE = 1 << SCALAR_FRACTION
_RECENT = 12  # frames: whole beats of either mains against 24, 30 or 60 frames a second, or nearly
_SWINGS = 3  # a step crosses its own range once, and a flash twice
_NEARLY = 64  # to within one part in this
_ARRIVED = 8  # a move ends within one part in this of the band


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


@kernel
def move_exposure(exposure: int, moving: bool, goal: int, band: int, speed: int) -> tuple[int, bool]:
    """Return the next frame's exposure, and whether it is on its way. It never passes `goal`.

    It rests until the goal is over `band` stops away, and then goes the share `speed` of the rest of the way
    in each frame.
    """
    moving = abs(goal - exposure) > (band // _ARRIVED if moving else band)
    if moving:
        exposure += (goal - exposure) * speed >> SCALAR_FRACTION
    return exposure, moving


@kernel
def split_exposure(
    exposure: int, shortest: int, longest: int, least_gain: int, most_gain: int, flicker: int
) -> tuple[int, int]:
    """Return the time and the analogue gain that come nearest to `exposure`, each saturated at its limits.

    Time comes first, since it adds no noise. It is rounded to a whole microsecond, and then down to a
    multiple of `flicker`, the period of a lamp, if the limits hold one. A time that has nearly reached a
    multiple gets it, since a move ends just short of its goal. Times are below 2**30.
    """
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
def _stops(time: int, gain: int) -> int:
    return log2(time) + log2(gain)


@kernel
def _factor(stops: int) -> int:
    return exp2(min(max(stops, -SCALAR_FRACTION * ONE), 29 * ONE))


def scalar(value: float) -> int:
    return round(value * ONE)


def stops_of(time: float, gain: float = 1) -> int:
    """Return the stops of a time and a gain, or those of one factor."""
    return _stops(scalar(time), scalar(gain))


def factor_of(stops: int) -> float:
    return _factor(stops) / ONE


class ExposureSmoother:
    """Holds the whole exposure, digital gain included, and moves it towards each frame's goal. In stops."""

    def __init__(self, control: Control) -> None:
        self._band, self._speed = scalar(control.exposure_band), scalar(control.exposure_speed)
        self._recent = np.zeros(_RECENT, np.int64)
        self.reset(0)
        self.follow(0)  # changes nothing, but compiles the kernels before a frame waits for them

    def reset(self, exposure: int) -> None:
        """Jump to an exposure, as if it had long been the goal."""
        self.exposure = self.goal = self._recent[:] = exposure
        self._moving = False

    def follow(self, goal: int) -> None:
        self.goal, ripple = steady_goal(self._recent, goal)
        self.exposure, self._moving = move_exposure(
            self.exposure,
            self._moving and not ripple > self._band,
            self.goal,
            self._band + ripple,
            self._speed,
        )


class ExposureSplitter:
    """Splits exposures within a sensor's limits."""

    def __init__(self, limits: ExposureLimits) -> None:
        shortest, longest = (scalar(min(max(round(time), 1), LONGEST_TIME)) for time in limits.time)
        least_gain, most_gain = (scalar(min(gain, MOST_GAIN)) for gain in limits.gain)
        self._limits = shortest, longest, least_gain, most_gain

    def split(self, exposure: int, mains_hz: int) -> SensorExposure:
        time, gain = split_exposure(exposure, *self._limits, 10**6 * ONE // (2 * mains_hz))
        return SensorExposure(time // ONE, gain / ONE)
