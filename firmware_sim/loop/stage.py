"""What the loop's own stages share: three records, and the memory that they are declared to."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from firmware_sim.loop.target import Target
from isp.fixed.arithmetic import Number
from isp.fixed.formats import SCALAR, FormatTable
from isp.fixed.memory import Record
from isp.pipeline import Pipeline
from isp.stage import Stage

_INTEGERS = FormatTable("loop", {}, floating=False)


class Given(Record):
    """What the caller says of a frame before its step. Times and gains are scalars, Q40.24."""

    index: Number  # of the frame
    arrival: Number  # the end of its exposure, in whole nanoseconds
    exposure_time: Number  # microseconds; this and the next are 0 where they are unknown
    analogue_gain: Number
    periods_late: Number  # the deadlines that have passed when its gains are written
    is_locked: bool  # the gains and the exposure are to stay as the last frame got them
    is_new_mode: bool  # its size or format is not that of the frame before


class Outcome(Record):
    """What a step decided. Times, gains and the brightness are scalars, Q40.24."""

    next_time: Number  # microseconds
    next_gain: Number  # analogue
    digital_gain: Number  # of this frame's picture
    brightness: Number  # the mean linear green before that gain
    gains_index: Number  # of the frame whose statistics gave this frame's gains
    gains_arrival: Number
    share: int  # which share of a recognition falls to this frame, from 1; or 0
    sets_exposure: bool  # next_time and next_gain are to go to the sensor
    holds_exposure: bool  # and at once, in place of any that are on their way
    is_passed_over: bool  # white balance left the frame out, for its exposure
    is_recognised: bool  # a recognition came in
    has_written: bool  # new gains are on their way to the registers
    has_source: bool  # gains_index and gains_arrival hold: not at the start, nor under a lock


class LoopState(Record):
    """What one stage of the loop tells another."""

    is_locked: bool
    locks: bool  # in this step
    unlocks: bool
    is_started: bool  # a frame has set the gains
    meters_early: bool  # before recognition, or else after the gains have been written
    meters_late: bool
    is_hurried: bool  # the gains' slew limits are lifted
    waits_for_words: bool


class Loop:
    """One loop's pipeline, target and records. All its memory is valid as zeros, so it needs no set-up.

    Attributes
    ----------
    memory, integers
        The pipeline's memory under the name `loop`. What `integers` declares has no floats under any table.
    grey
        The frame's gray-world light, as scalars with a green of 1.
    """

    def __init__(self, pipeline: Pipeline, target: Target) -> None:
        self.pipeline, self.target, self.control = pipeline, target, target.control
        self.memory = pipeline.setup.memory.within("loop")
        self.integers = integers = replace(self.memory, precision=_INTEGERS)
        self.given, self.outcome = integers.record("given", Given), integers.record("outcome", Outcome)
        self.state = integers.record("state", LoopState)
        self.grey = integers.kept("grey", 3, np.int64, SCALAR)


class LoopStage(Stage):
    """A stage of the loop's own. What it keeps is declared when it is built, and so outlasts a mode."""

    configured_by: ClassVar[tuple[str, ...]] = ()

    def __init__(self, loop: Loop) -> None:
        super().__init__(loop.pipeline.setup)
        self.loop, self.memory = loop, loop.memory

    def saturations(self, count: int) -> dict[str, int]:
        return {}
