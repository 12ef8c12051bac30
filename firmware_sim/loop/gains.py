"""Gain control: when the gains may move, and how they are smoothed on their way to the registers.

The kernels work on the loop's scalars. Products and quotients are rounded down. Gains, lights, their ratios
and distances saturate just below 2**15, so that no product or shifted dividend reaches 2**63. Only a gain
that has wrapped to nearly 0 comes that far.
"""

from typing import NamedTuple

import numpy as np

from firmware_sim.loop.registers import Registers, force_gains, latch_gains, registers_for, send_gains
from firmware_sim.loop.scalars import ONE, from_code, scalar, to_code
from firmware_sim.loop.stage import Given, Loop, LoopStage, LoopState, Outcome
from firmware_sim.loop.target import Control
from isp.awb.lights import copy_light
from isp.context import Mode
from isp.fixed.arithmetic import SCALAR_FRACTION, Number
from isp.fixed.arrays import Int64_1D, Scalars
from isp.fixed.formats import SCALAR, Rule
from isp.fixed.kernels import Call, entry, gated, kernel
from isp.stage import Phase
from isp.workspace import FrameState

_MAX = (1 << 15 + SCALAR_FRACTION) - 1
_STILL_SLOWDOWN = 4  # in a still scene only noise moves the goal, so it is followed this much more slowly


class Slewing(NamedTuple):
    """Those of `Control` as scalars: `speed` is at most 1, and the others at most 100."""

    speed: int
    still_slew: int
    slew: int
    cut: int


class Smoothing(NamedTuple):
    """The smoother's arrays, and the format of the gains."""

    gains: Scalars
    goal: Scalars
    mean_light: Scalars
    estimated: Int64_1D  # the codes of the frame's own estimate
    written: Int64_1D  # and of the last write
    one: Number
    rule: Rule


def slewing_of(control: Control) -> Slewing:
    shares = control.speed, control.still_slew, control.slew, control.cut
    return Slewing(*(max(scalar(share), 1) for share in shares))


class WriteGains(LoopStage):
    """Moves the gains along the straight line to the frame's estimate, which they never pass, and sends them.

    Their slew limit follows the change of the gray-world light, since neither a detection nor a noisy
    estimator moves that. It leaves in the workspace the gains that this frame really got.
    """

    name, phase, output_form = "loop_gains", Phase.WHITE_BALANCE, "gain"

    def __init__(self, loop: Loop) -> None:
        super().__init__(loop)
        self.registers, precision = registers_for(loop), self.precision
        gains, goal, light = (loop.integers.kept(n, 3, np.int64, SCALAR) for n in ("gains", "goal", "light"))
        estimated, written = (loop.memory.kept(n, 3, np.int64, "gain") for n in ("estimated", "written"))
        rule = precision.saturating_rule("gain", precision.scalar_fraction)
        self.smoothing = Smoothing(gains, goal, light, estimated, written, precision.one("gain"), rule)
        self.output = self.registers.current

    def configure(self, mode: Mode) -> list[Call]:
        loop = self.loop
        write = write_gains.on(
            loop.pipeline.estimator.measures,
            slewing_of(loop.control),
            self.work.gains,
            loop.grey,
            self.smoothing,
            self.registers,
            self.state,
            loop.given,
            loop.state,
            loop.outcome,
        )
        return [write, self.latching()]

    def latching(self) -> Call:
        """Return the call that puts the given frame's gains in the workspace."""
        return latch_gains.on(self.registers, self.loop.given, self.loop.outcome, self.work.gains)

    def locking(self) -> list[Call]:
        """Return the calls that start the registers, and that hold them as a lock begins."""
        arrays, loop = (self.smoothing, self.registers), self.loop
        lock = lock_gains.on(*arrays, loop.outcome)
        return [start_registers.on(*arrays, loop.state), *gated([lock], loop.state, "locks")]


@entry
def start_registers(smoothing: Smoothing, registers: Registers, loop: LoopState) -> None:
    """Until a frame can be measured, the gains are 1."""
    if not loop.is_started:
        registers.current[:] = to_code(ONE, smoothing.rule)


@entry
def lock_gains(smoothing: Smoothing, registers: Registers, outcome: Outcome) -> None:
    """Hold the gains that the last frame got."""
    force_gains(registers.current, registers, outcome)
    as_ratios(registers.current, smoothing.one, smoothing.gains)


@entry
def write_gains(
    measures: bool,
    slewing: Slewing,
    estimate: Int64_1D,
    grey: Scalars,
    smoothing: Smoothing,
    registers: Registers,
    state: FrameState,
    given: Given,
    loop: LoopState,
    outcome: Outcome,
) -> None:
    """Send smoothed gains, unless they are to stay. The first frame that can be measured sets them directly.

    An estimator that `measures` nothing is followed on a dark frame too.
    """
    gains, goal, mean_light, estimated, written, one, rule = smoothing
    copy_light(estimate, estimated)
    if outcome.is_passed_over or (measures and not state.is_measurable):
        return
    as_ratios(estimate, one, goal)
    outcome.has_written = not (loop.is_locked or (loop.is_started and loop.waits_for_words))
    if not loop.is_started:
        loop.is_started = True
        copy_light(goal, gains)
        copy_light(grey, mean_light)
        force_gains(estimate, registers, outcome)
    if outcome.has_written:
        loop.is_hurried = smooth_gains(gains, mean_light, goal, grey, loop.is_hurried, slewing)
        for channel in range(3):
            written[channel] = to_code(gains[channel], rule)
        send_gains(written, registers, given, outcome)


@kernel
def as_ratios(values: np.ndarray, one: Number, out: np.ndarray) -> None:
    """Put three values over `one` in `out`, as scalars from 1 LSB to 2**15."""
    for channel in range(3):
        out[channel] = min(max(from_code(values[channel], one), 1), _MAX)


@kernel
def colour_distance(start: np.ndarray, end: np.ndarray) -> int:
    """Return the spread of the channels' relative changes, which bounds the change of any ratio of two.

    `start` and `end` are three scalars from 1 LSB to 2**15. The result is a scalar from 0 to 2**15.
    """
    least, most = _MAX, 0
    for channel in range(3):
        change = min(end[channel] * ONE // start[channel], _MAX)
        least, most = min(least, change), max(most, change)
    if least == 0:
        return _MAX
    return min((most - least) * ONE // min(least, ONE), _MAX)


@kernel
def move_towards(values: np.ndarray, goal: np.ndarray, share: int) -> None:
    """Move three scalars in place by `share`, a scalar from 0 to 1, of their way to `goal`."""
    for channel in range(3):
        values[channel] += (goal[channel] - values[channel]) * share >> SCALAR_FRACTION


@entry
def smooth_gains(
    gains: Scalars, mean_light: Scalars, goal: Scalars, light: Scalars, hurried: bool, slewing: Slewing
) -> bool:
    """Move `gains` one frame towards `goal`, and return whether the slew limits stay lifted.

    Notes
    -----
    gains       three scalars, updated in place; the smallest becomes 1, and the others saturate at 2**15
    mean_light  the running mean of `light`, the gray-world light; updated in place
    hurried     what the previous call returned, or true to lift the limits
    """
    speed, still_slew, slew, cut = slewing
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
            share = limit * ONE // distance
    move_towards(gains, goal, share)

    smallest = min(gains[0], gains[1], gains[2])
    for channel in range(3):
        gains[channel] = min(gains[channel] * ONE // smallest, _MAX)
    return hurried
