"""The recognition that the loop holds between two, with hysteresis on a category's score and its coverage.

With hysteresis alone, noise carries a value that lies at a threshold across it sooner or later, and the gains
would then move in a scene that has not changed. So each value is also held until it has left a *dead band*.
"""

import math
from itertools import compress
from typing import NamedTuple

import numpy as np

from firmware_sim.loop.budget import frames_per_recognition
from firmware_sim.loop.scalars import ONE, from_pipeline
from firmware_sim.loop.schedule import Turns
from firmware_sim.loop.stage import Loop, LoopStage, LoopState
from isp.awb.segment import Segment
from isp.context import FrameContext, Mode
from isp.fixed.arithmetic import Number, as64, flatten, like, quotient
from isp.fixed.arrays import Bool_1D, Int16_2D, Int32_1D, Int32_2D, Int64_1D, Scalars
from isp.fixed.formats import SCALAR
from isp.fixed.kernels import Call, entry, gated, kernel
from isp.fixed.memory import Memory, Record
from isp.recognition.svm import Svm
from isp.result import CELLS, LOOKS, CategoryResult
from isp.stage import Phase, of_type
from isp.stages.cells import CELL_COUNT
from isp.workspace import FrameState

# A cut changes the looks by over the first, plus so many times their usual change: a pan changes them evenly.
_NEW_LOOKS, _SUDDEN = ONE // 4, 3


class Seen(NamedTuple):
    """All that a recognition gives."""

    scores: Scalars
    detected: Bool_1D
    words: Int32_1D
    looks: Int16_2D
    amounts: Int32_2D


class History(Record):
    """What the detections know of earlier frames. With none, both switches are the pipeline's own."""

    last_change: Number  # of the looks, as a scalar. Two are kept, since one of them may have been a cut
    earlier_change: Number
    has_looks: bool
    has_new_looks: bool
    has_scores: bool
    has_coverage: bool


class Switches(NamedTuple):
    """By category: its score as the dead band holds it, and whether it counts as detected."""

    steady: Scalars
    detected: Bool_1D
    votes: Int32_1D  # consecutive recognitions that disagree with that
    margin: Number
    confirmations: int


class Coverages(NamedTuple):
    """By category with a memory colour: its segment's pixels, and whether that may move the light."""

    found: Int32_1D
    steady: Int32_1D
    engaged: Bool_1D


class Detections(LoopStage):
    """Gives white balance the latest recognition that has come in, with its detections confirmed."""

    name, phase = "loop_detections", Phase.WHITE_BALANCE

    def __init__(self, loop: Loop, turns: Turns) -> None:
        super().__init__(loop)
        memory, work, control, self.turns = self.memory, self.work, loop.control, turns
        (self.svm,) = of_type(Svm, loop.pipeline.stages)
        looks = self.svm.looks.found if self.svm.looks else work.looks(0)
        self.current = Seen(work.scores, work.detected, work.words(CELL_COUNT * self.svm.keeps_words), *looks)
        self.held = self.pending = _kept_like(self.current, memory.within("held"))
        if frames_per_recognition(control) > 1:
            self.pending = _kept_like(self.current, memory.within("pending"))
        self.history, count = loop.integers.record("history", History), len(work.scores)
        self.mean_looks = loop.integers.kept("mean_looks", LOOKS, np.int64, SCALAR)
        self.switches = Switches(
            memory.kept("steady_scores", count, np.int64, SCALAR),
            memory.kept("detected", count, np.bool_),
            memory.kept("votes", count, np.int32),
            self.precision.scalar(control.score_margin),
            control.confirmations,
        )
        self.output = self.switches.detected

    def configure(self, mode: Mode) -> list[Call]:
        precision, held, history, turns = self.precision, self.held, self.history, self.turns
        arrival = [] if self.pending is held else [copy_seen.on(self.pending, held)]
        if self.svm.looks:
            step = precision.constant(1, precision.scalar_fraction - precision.fraction("look"))
            arrival += [
                compare_looks.on(held.looks, held.amounts, step, self.mean_looks, history, self.loop.state)
            ]
        arrival += [confirm_detections.on(held.scores, held.detected, self.switches, turns, history)]
        return [
            *gated([forget_detections.on(history)], turns, "forgets"),
            *gated([copy_seen.on(self.current, self.pending)], self.state, "recognises"),
            *gated(arrival, turns, "delivers"),
            present_detections.on(held, self.switches.detected, history, self.state, self.current),
        ]

    def report(self, view: FrameContext) -> None:
        view.recognition = self.svm.recognition() if self.history.has_scores else None

    @property
    def scores(self) -> dict[str, float]:
        """Those of the latest recognition that has come in; none before the first."""
        scores = (self.held.scores / self.precision.scalar(1)).tolist()
        return dict(zip(self.svm.names, scores, strict=True)) if self.history.has_scores else {}

    @property
    def detected(self) -> frozenset[str]:
        return frozenset(compress(self.scores, self.switches.detected.tolist()))


class Engage(LoopStage):
    """Comes between segmentation and refinement, and hides the segments that have not joined yet."""

    name, phase = "loop_coverage", Phase.WHITE_BALANCE
    configured_by = ("image_size",)

    def __init__(self, loop: Loop, detections: Detections) -> None:
        super().__init__(loop)
        (self.segments,), self.detections = of_type(Segment, loop.pipeline.stages), detections
        self.categories = self.segments.source.categories
        count, kept = len(self.categories), self.memory.kept
        self.coverages = Coverages(
            kept("coverage", count, np.int32),
            kept("steady_coverage", count, np.int32),
            kept("engaged", count, np.bool_),
        )
        self.output = self.coverages.engaged

    def configure(self, mode: Mode) -> list[Call]:
        source, margin = self.segments.source, self.loop.control.coverage_margin
        self.pixels = math.prod(source.shape)
        shares = np.outer(
            [c.colour.min_coverage for c in self.categories if c.colour], [1, 1 + margin, margin / 2]
        )
        limits = np.floor(shares * self.pixels).astype(np.int32)
        self.memory.table("coverage_limits", limits, "pixels", "to stay, to join, and the dead band")
        counts, records = self.segments.counts, (self.state, self.detections.turns, self.detections.history)
        return [engage_segments.on(source.wanted, counts, limits, self.coverages, *records)]

    @property
    def engaged(self) -> frozenset[str]:
        """The categories that have passed both thresholds."""
        return frozenset(compress((c.name for c in self.categories), self.coverages.engaged.tolist()))

    def add_coverage(self, outcomes: dict[str, CategoryResult]) -> None:
        """Give each category that was just segmented its coverage, also where refinement did not see it."""
        for category, count in zip(self.categories, self.coverages.found.tolist(), strict=True):
            if count:
                outcomes[category.name].coverage = count / self.pixels


def _kept_like(seen: Seen, memory: Memory) -> Seen:
    return Seen(
        memory.kept("scores", seen.scores.shape, np.int64, SCALAR),
        memory.kept("detected", seen.detected.shape, np.bool_),
        memory.kept("words", seen.words.shape, np.int32),
        memory.kept("looks", seen.looks.shape, np.int16, "look"),
        memory.kept("amounts", seen.amounts.shape, np.int32, "exact sums"),
    )


@entry
def copy_seen(seen: Seen, out: Seen) -> None:
    _copy(seen.scores, out.scores)
    _copy(seen.detected, out.detected)
    _copy(seen.words, out.words)
    _copy(flatten(seen.looks), flatten(out.looks))
    _copy(flatten(seen.amounts), flatten(out.amounts))


@kernel
def _copy(values: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(values)):
        out[i] = values[i]


@entry
def forget_detections(history: History) -> None:
    history.has_scores = history.has_coverage = False


@entry
def compare_looks(
    looks: Int16_2D, amounts: Int32_2D, step: Number, means: Scalars, history: History, loop: LoopState
) -> None:
    """Note whether the cells' mean size of a look has changed much and suddenly, and if so hurry the gains.

    Two scenes may have one gray-world light, and still need different steps. Counts by word would not do: a
    plain wall changes word all at once. `step` is a code of `look` as a scalar, and `means` are rounded down.
    """
    change, cells = 0, amounts[CELLS]
    for row in range(len(means)):
        total = count = like(step, 0)
        for word in range(len(cells)):
            total, count = total + as64(cells[word]) * abs(as64(looks[row, word])), count + cells[word]
        mean = from_pipeline(quotient(total * step, max(count, like(step, 1))))
        if history.has_looks:
            change = max(change, abs(mean - means[row]))
        means[row] = mean
    history.has_new_looks = change > _NEW_LOOKS + _SUDDEN * min(history.last_change, history.earlier_change)
    history.earlier_change, history.last_change, history.has_looks = history.last_change, change, True
    loop.is_hurried = loop.is_hurried or history.has_new_looks


@entry
def confirm_detections(
    scores: Scalars, above_zero: Bool_1D, switches: Switches, turns: Turns, history: History
) -> None:
    """Take a new recognition. The first after a cut needs no confirming: the others saw another scene."""
    steady, detected, votes, margin, confirmations = switches
    needed = 1 if turns.follows_cut or history.has_new_looks else confirmations
    for i in range(len(scores)):
        if not history.has_scores:
            steady[i], detected[i], votes[i] = scores[i], above_zero[i], 0
            continue
        if 2 * abs(scores[i] - steady[i]) > margin:
            steady[i] = scores[i]
        wanted = steady[i] > -margin if detected[i] else steady[i] > 0
        votes[i] = 0 if wanted == detected[i] else votes[i] + 1
        if votes[i] >= needed:
            detected[i], votes[i] = wanted, 0
    history.has_scores = True


@entry
def present_detections(held: Seen, detected: Bool_1D, history: History, state: FrameState, out: Seen) -> None:
    """Put the held recognition in the workspace, with the confirmed detections."""
    state.has_recognition = history.has_scores
    state.has_words, state.has_looks = len(held.words) > 0, held.looks.shape[1] > 0
    if history.has_scores:
        copy_seen(held, out)
        for i in range(len(detected)):
            out.detected[i] = detected[i]
            # A learned step was trained on the scores of detections, which are above 0.
            if detected[i] and out.scores[i] < 0:
                out.scores[i] = 0


@entry
def engage_segments(
    wanted: Bool_1D,
    counts: Int64_1D,
    limits: Int32_2D,
    coverages: Coverages,
    state: FrameState,
    turns: Turns,
    history: History,
) -> None:
    """Update which categories are engaged, and take the others' `counts` to 0, so that they move no light.

    A row of `limits` has the pixels above which a segment stays, those above which it joins, and the band.
    """
    found, steady, engaged = coverages
    if turns.forgets or not state.has_recognition:
        engaged[:] = state.has_recognition
    is_judged = state.has_recognition and state.is_measurable
    for i in range(len(wanted)):
        found[i] = counts[i] if wanted[i] else 0
        if is_judged:
            if not history.has_coverage or abs(found[i] - steady[i]) > limits[i, 2]:
                steady[i] = found[i]
            engaged[i] = found[i] > limits[i, 0] if engaged[i] else steady[i] > limits[i, 1]
        if not engaged[i]:
            counts[i] = 0
    history.has_coverage = history.has_coverage or is_judged
