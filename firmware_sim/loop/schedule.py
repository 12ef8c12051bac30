"""When a recognition starts and when its result comes in. A jump of the gray-world light starts one."""

from typing import NamedTuple

import numpy as np

from firmware_sim.loop.budget import frames_per_recognition
from firmware_sim.loop.gains import as_ratios, colour_distance, slewing_of
from firmware_sim.loop.stage import Loop, LoopStage, LoopState, Outcome
from isp.awb.lights import copy_light
from isp.awb.segment import why_unrefined
from isp.context import Mode
from isp.fixed.arrays import Scalars
from isp.fixed.formats import SCALAR
from isp.fixed.kernels import Call, entry
from isp.fixed.memory import Record
from isp.stage import Phase
from isp.workspace import FrameState

_LONGEST_WAIT = 4  # frames: the gains wait for a recognition that is spread over at most so many


class Turns(Record):
    """Where the schedule stands."""

    turn: int  # how far into the interval the next frame is
    rows: int  # of the viewfinder that the detections are of
    is_pending: bool  # a recognition has run, but not all the frames that share its work have passed
    has_seen_cut: bool  # and no recognition has started since
    follows_cut: bool  # the latest to start did so after one
    forgets: bool  # in this step, the detections start anew
    delivers: bool  # and the latest recognition reaches them
    is_behind: bool  # set by firmware, whose task has not finished the pending one yet


class Plan(NamedTuple):
    """The constants of the schedule."""

    interval: int
    shares: int  # the frames that share a recognition's work
    cut: int  # a scalar
    rows: int
    may_wait: bool


class Schedule(LoopStage):
    """Decides whether the stages of recognition run on this frame."""

    name, phase, output_form = "loop_schedule", Phase.FRONT_END, SCALAR
    configured_by = ("sensor", "image_size")

    def __init__(self, loop: Loop) -> None:
        super().__init__(loop)
        self.turns, self.output = loop.integers.record("turns", Turns), loop.grey
        self.previous = loop.integers.kept("previous_grey", 3, np.int64, SCALAR)

    def configure(self, mode: Mode) -> list[Call]:
        loop, control = self.loop, self.loop.control
        shares = frames_per_recognition(control)
        # After a cut, the words of the scene before might send the gains the wrong way. If only the light has
        # changed they are still right, so a long wait would do more harm than they do.
        words_count = bool(loop.pipeline.model.word_memory) and not why_unrefined(mode.sensor)
        may_wait = words_count and shares <= _LONGEST_WAIT
        plan = Plan(control.interval, shares, slewing_of(control).cut, mode.image_shape[0], may_wait)
        lights = self.work.grey_light, loop.grey, self.previous
        return [take_turn.on(plan, *lights, self.state, loop.state, self.turns, loop.outcome)]


@entry
def take_turn(
    plan: Plan,
    light: Scalars,
    grey: Scalars,
    previous: Scalars,
    state: FrameState,
    loop: LoopState,
    turns: Turns,
    outcome: Outcome,
) -> None:
    """Put the gray-world `light` in `grey`, and move the schedule on, unless the frame is passed over."""
    as_ratios(light, light[1], grey)
    state.recognises = turns.delivers = False
    turns.forgets = plan.rows != turns.rows or not (state.refines and loop.is_started)
    if turns.forgets:
        turns.rows, turns.turn, turns.is_pending = plan.rows, 0, False
    # A badly exposed frame clips other pixels, and so shows another light and other categories.
    if state.refines and not outcome.is_passed_over:
        if state.is_measurable and detect_cut(previous, grey, plan.cut):
            # The slew limits are about to lift, and a stale recognition would send the gains the wrong way.
            # A recognition that has itself followed a cut is finished, or flicker would starve them all.
            turns.has_seen_cut = True
            if not (turns.is_pending and turns.follows_cut):
                turns.turn = 0
        if turns.turn == 0:
            state.recognises = turns.is_pending = state.is_measurable
        if state.recognises:
            turns.follows_cut, turns.has_seen_cut = turns.has_seen_cut, False
        if turns.is_pending:
            outcome.share = turns.turn + 1
            outcome.is_recognised = outcome.share == plan.shares and not turns.is_behind
            turns.is_pending = not outcome.is_recognised
            turns.delivers = outcome.is_recognised or not loop.is_started
        if not (turns.is_pending and outcome.share == plan.shares):  # a late one keeps its last turn
            turns.turn = (turns.turn + 1) % plan.interval
    loop.waits_for_words = plan.may_wait and turns.is_pending and turns.follows_cut


@entry
def detect_cut(previous: Scalars, light: Scalars, cut: int) -> bool:
    """Return whether `light` is further than `cut` from `previous`, and copy it there. All are scalars.

    `previous` is all 0 before the first frame, which is no cut.
    """
    is_cut = previous[0] > 0 and colour_distance(previous, light) > cut
    copy_light(light, previous)
    return is_cut
