"""Gain control: the smoothing of the gains, and the registers that they are written to.

The kernels work on scalars: Q40.24 in int64, under every precision table. Products and quotients are
rounded down. Gains, lights, their ratios and distances saturate just below 2**15, so that no product or
shifted dividend reaches 2**63. Only a gain that has wrapped to nearly 0 comes that far.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from firmware_sim.loop.registers import DelayedRegister
from firmware_sim.loop.target import Control
from isp.awb.lights import gain_codes, gain_values
from isp.fixed.formats import SCALAR_FRACTION
from isp.fixed.kernels import kernel
from isp.precision import Precision
from isp.result import CELLS, LOOKS, Recognition, Triple

_ONE = 1 << SCALAR_FRACTION
_MAX = (1 << 15 + SCALAR_FRACTION) - 1
_STILL_SLOWDOWN = 4  # in a still scene only noise moves the goal, so it is followed this much more slowly
# A cut changes the looks by over the first, plus so many times their usual change: a pan changes them evenly.
_NEW_LOOKS, _SUDDEN = _ONE // 4, 3
_UNITY = (1.0, 1.0, 1.0)


@kernel
def colour_distance(start: np.ndarray, end: np.ndarray) -> int:
    """Return the spread of the channels' relative changes, which bounds the change of any ratio of two.

    `start` and `end` are three scalars from 1 LSB to 2**15. The result is a scalar from 0 to 2**15.
    """
    least, most = _MAX, 0
    for channel in range(3):
        change = min(end[channel] * _ONE // start[channel], _MAX)
        least, most = min(least, change), max(most, change)
    if least == 0:
        return _MAX
    return min((most - least) * _ONE // min(least, _ONE), _MAX)


@kernel
def move_towards(values: np.ndarray, goal: np.ndarray, share: int) -> None:
    """Move three scalars in place by `share`, a scalar from 0 to 1, of their way to `goal`."""
    for channel in range(3):
        values[channel] += (goal[channel] - values[channel]) * share >> SCALAR_FRACTION


@kernel
def smooth_gains(
    gains: np.ndarray,
    mean_light: np.ndarray,
    goal: np.ndarray,
    light: np.ndarray,
    hurried: bool,
    speed: int,
    still_slew: int,
    slew: int,
    cut: int,
) -> bool:
    """Move `gains` one frame towards `goal`, and return whether the slew limits stay lifted.

    Notes
    -----
    gains       three scalars, updated in place; the smallest becomes 1, and the others saturate at 2**15
    mean_light  the running mean of `light`, the gray-world light; updated in place
    hurried     what the previous call returned, or true to lift the limits
    speed, still_slew, slew, cut
                those of `Control` as scalars: `speed` is at most 1, and the others at most 100
    """
    scene_change = colour_distance(mean_light, light)
    move_towards(mean_light, light, speed)

    distance, share = colour_distance(gains, goal), speed
    step = distance * share >> SCALAR_FRACTION
    hurried = (hurried or scene_change > cut) and step > still_slew
    if not hurried:
        if scene_change < still_slew:
            share, step = share // _STILL_SLOWDOWN, step // _STILL_SLOWDOWN
        limit = min(max(scene_change, still_slew), slew)
        if step > limit:
            share = limit * _ONE // distance
    move_towards(gains, goal, share)

    smallest = min(gains[0], gains[1], gains[2])
    for channel in range(3):
        gains[channel] = min(gains[channel] * _ONE // smallest, _MAX)
    return hurried


@kernel
def detect_cut(previous: np.ndarray, light: np.ndarray, cut: int) -> bool:
    """Return whether `light` is further than `cut` from `previous`, and copy it there. All are scalars.

    `previous` is all 0 before the first frame, which is no cut.
    """
    is_cut = previous[0] > 0 and colour_distance(previous, light) > cut
    for channel in range(3):
        previous[channel] = light[channel]
    return is_cut


@kernel
def change_of_looks(previous: np.ndarray, looks: np.ndarray, cells: np.ndarray) -> int:
    """Return the most that the cells' mean size of a look has changed from `previous`, and put them there.

    All but the counts of `cells` are scalars, and means are rounded down. `previous` is below 0 before the
    first recognition, which is no change. Counts by word would not do: a plain wall changes word all at once.
    """
    change = 0
    for row in range(len(previous)):
        total = count = 0
        for word in range(len(cells)):
            total, count = total + cells[word] * abs(looks[row, word]), count + cells[word]
        mean = total // max(count, 1)
        if previous[row] >= 0:
            change = max(change, abs(mean - previous[row]))
        previous[row] = mean
    return change


class GainSmoother:
    """Moves the gains along the straight line to their goal, which they never pass.

    Their slew limit follows the change of the gray-world light, since neither a detection nor a noisy
    estimator moves that.
    """

    def __init__(self, control: Control) -> None:
        self._tuning = _scalars((control.speed, control.still_slew, control.slew, control.cut)).tolist()
        self._gains, self._mean_light, self._hurried = _scalars(_UNITY), _scalars(_UNITY), False
        self.follow(_UNITY, _UNITY)  # changes nothing, but compiles the kernel before a frame waits for it

    def reset(self, gains: Sequence[float], grey_light: Sequence[float] | None = None) -> None:
        """Jump to `gains`. With `grey_light`, take the scene to have been still under that light."""
        self._gains = _scalars(gains)
        if grey_light:
            self._mean_light = _scalars(grey_light)

    def hurry(self) -> None:
        """Lift the slew limits until the goal is near."""
        self._hurried = True

    def follow(self, goal_gains: Sequence[float], grey_light: Sequence[float]) -> Triple:
        """Return the next frame's gains, of which the smallest is 1."""
        goal, light = _scalars(goal_gains), _scalars(grey_light)
        self._hurried = smooth_gains(self._gains, self._mean_light, goal, light, self._hurried, *self._tuning)
        r, g, b = self._gains.tolist()
        return r / _ONE, g / _ONE, b / _ONE


class CutDetector:
    """Tells when the gray-world light jumps between frames, or the words' looks between recognitions."""

    def __init__(self, control: Control, precision: Precision) -> None:
        self._cut, self._previous = _scalars([control.cut]).item(), np.zeros(3, np.int64)
        detect_cut(self._previous.copy(), _scalars(_UNITY), self._cut)  # compiles the kernels now
        self._looks, self._per_code = np.full(LOOKS, -1, np.int64), _ONE / precision.one("look")
        change_of_looks(self._looks.copy(), np.zeros((LOOKS, 1), np.int64), np.zeros(1, np.int64))
        self._changes = 0, 0  # the last two, since one of them may have been a cut

    def has_new_looks(self, recognition: Recognition) -> bool:
        """Two scenes may have one gray-world light, and still need different steps."""
        if not (seen := recognition.looks):
            return False
        looks, cells = (seen.looks * self._per_code).astype(np.int64), seen.amounts[CELLS].astype(np.int64)
        before, change = self._changes, change_of_looks(self._looks, looks, cells)
        self._changes = before[1], change
        return change > _NEW_LOOKS + _SUDDEN * min(before)

    def is_cut(self, grey_light: Sequence[float]) -> bool:
        return detect_cut(self._previous, _scalars(grey_light), self._cut)


def _scalars(values: Sequence[float]) -> np.ndarray:
    """Round to the nearest scalar from 1 LSB to 2**15."""
    return np.array([min(max(round(value * _ONE), 1), _MAX) for value in values], np.int64)


class LatchedGains(NamedTuple):
    """The contents of the gain registers, and the frame that they were computed from."""

    codes: tuple[float, ...]  # in the precision table's `gain` format
    gains: Triple
    frame: int | None = None  # whose statistics gave them
    arrival: int = 0  # of that frame


class GainRegisters(DelayedRegister[LatchedGains]):
    """The gain registers, and the writes that have not reached them yet. Times are in nanoseconds."""

    def __init__(self, precision: Precision) -> None:
        self._precision = precision
        super().__init__(LatchedGains(*self._quantise(_UNITY)))

    def force(self, gains: Sequence[float]) -> None:
        """Set the registers now, and forget the writes on their way."""
        self.send(LatchedGains(*self._quantise(gains)))

    def write(self, gains: Sequence[float], frame: int, arrival: int, lands: int) -> None:
        """Send the gains computed from `frame`, which came at `arrival`. They take effect at `lands`."""
        self.send(LatchedGains(*self._quantise(gains), frame, arrival), lands)

    def _quantise(self, gains: Sequence[float]) -> tuple[tuple[float, ...], Triple]:
        codes = gain_codes(gains, self._precision)
        return tuple(codes.tolist()), gain_values(codes, self._precision)
