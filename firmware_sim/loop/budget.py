"""What the loop costs on a target, in processor time and in memory.

Time is in whole nanoseconds, so that rounding never decides a deadline.
"""

import ctypes
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from firmware_sim.loop.scalars import SECOND
from firmware_sim.loop.target import Control, Target
from isp.fixed.formats import INTEGER
from isp.fixed.kernels import Kernel
from isp.fixed.memory import BUFFER, TABLE
from isp.fixed.native import flatten
from isp.fixed.overlay import Locator, Moment, Slot, lay_out
from isp.frame import Frame
from isp.settings import Settings
from isp.stage import Phase, Stage
from isp.studies.profiling.worst_case import WorstCasePipeline

MILLISECOND = SECOND // 1000
# Costs may be given for these as a whole, beside those of single stages. The last is for all that have none.
RECOGNITION, RENDER, OTHERS = PHASES = "recognition", "render", "others"
LONGEST_INTERVAL = 128


class Processor:
    """Works on frames in their order, each to its end. A frame is due one period after it arrived."""

    def __init__(self, target: Target) -> None:
        self.period = period_of(target)
        self.now = 0
        self._buffers = target.frame_buffers
        self._cost = cache(lambda stage: round((target.cost_ms(stage) or 0) * MILLISECOND))
        self._releases: deque[int] = deque()  # when each buffer in use becomes free

    def admit(self, arrival: int) -> bool:
        """Start on a frame as soon as the last is done. Return False if no buffer is free for it."""
        while self._releases and self._releases[0] <= arrival:
            self._releases.popleft()
        if len(self._releases) >= self._buffers:
            return False
        self.now = self._releases[-1] if self._releases else arrival
        return True

    def cost(self, stages: list[str]) -> int:
        return sum(map(self._cost, stages))

    def work(self, duration: int) -> None:
        self.now += duration

    def periods_late(self, arrival: int) -> int:
        """Return how many deadlines have passed since a frame arrived."""
        return max((self.now - arrival - 1) // self.period, 0)

    def release(self) -> None:
        """Free the current frame's buffer."""
        self._releases.append(self.now)


def period_of(target: Target) -> int:
    return round(SECOND / target.fps)


def frames_per_recognition(control: Control) -> int:
    """Return how many frames share the work of a recognition."""
    return control.interval if control.spread else 1


@dataclass(frozen=True)
class Workload:
    """The most work that a frame can cause: nanoseconds by stage, with every category found and refined."""

    each_frame: dict[str, int]
    recognition: dict[str, int]
    without_cost: tuple[str, ...] = ()  # the stages for which, and for whose phase, the target gives none

    @staticmethod
    def of(frame: Frame, target: Target, settings: Settings) -> "Workload":
        """Run every stage on `frame`, and charge each the target's cost."""
        ran: list[str] = []
        pipeline = WorstCasePipeline.of(settings, lambda stage, _: ran.append(stage))
        view = pipeline.run_every_stage(frame)
        whole = Counter([*ran, OTHERS] + [RENDER] * pipeline.preview)
        ran.clear()
        pipeline.recognise(view)
        phases = whole - Counter(ran), Counter([*ran, RECOGNITION] * pipeline.refine)
        cost = Processor(target).cost
        each_frame, recognition = ({stage: cost([stage] * n) for stage, n in runs.items()} for runs in phases)
        phase_of = dict.fromkeys(recognition, RECOGNITION)
        phase_of |= {stage.name: RENDER for stage in pipeline.stages if stage.phase is Phase.RENDER}
        without_cost = tuple(
            stage
            for stage in whole
            if stage not in PHASES
            and all(target.cost_ms(name) is None for name in (stage, phase_of.get(stage, stage), OTHERS))
        )
        return Workload(each_frame, recognition, without_cost)

    @property
    def stages(self) -> dict[str, int]:
        return self.each_frame | self.recognition

    def worst_frame(self, shares: int) -> int:
        """Return the nanoseconds of the longest frame, when `shares` frames share a recognition."""
        return sum(self.each_frame.values()) - (-sum(self.recognition.values()) // shares)

    def fits(self, target: Target) -> bool:
        return self.worst_frame(frames_per_recognition(target.control)) <= Processor(target).period

    def fitted(self, target: Target) -> Target | None:
        """Return the target with the shortest interval that meets every deadline, or None.

        Above an interval of 1 the recognition is spread, since one that overruns misses however rare it is.
        """
        candidates = (target.tuned(k, k > 1) for k in range(1, LONGEST_INTERVAL + 1))
        return next(filter(self.fits, candidates), None)

    def as_dict(self, target: Target) -> dict[str, Any]:
        slowest = self.worst_frame(LONGEST_INTERVAL)
        return {
            "frame_ms": self.worst_frame(frames_per_recognition(target.control)) / MILLISECOND,
            "fits": self.fits(target),
            "highest_fps": SECOND / slowest if slowest else None,
            "each_frame_ms": {stage: cost / MILLISECOND for stage, cost in self.each_frame.items() if cost},
            "recognition_ms": {stage: cost / MILLISECOND for stage, cost in self.recognition.items() if cost},
            "without_cost": list(self.without_cost),
        }


def memory_use(frame: Frame, target: Target, stages: Sequence[Stage], is_spread: bool) -> dict[str, Any]:
    """Return the tables and buffers of a step that has been fed such a frame.

    Scratch is laid over other scratch, as in the exported firmware, so the peak is less than the items' sum.
    """
    schedule = _schedule(stages)
    buffers = list({slot.allocation: None for moment in schedule for slot in moment.slots})
    tables = [each for each in stages[0].work.memory.allocations.values() if each.kind == TABLE]
    samples = frame.size[0] * frame.size[1] * (1 if frame.layout.order else 3) * target.frame_buffers
    raw = {"name": "raw_frames", "kind": BUFFER, "format": frame.layout.name, "bits": frame.layout.bits}
    sizes = {
        "bytes": frame.pixels.nbytes * target.frame_buffers,
        "packed_bytes": samples * frame.layout.bits // 8,
    }
    apart: list[dict[str, Any]] = [raw | {"values": samples} | sizes]
    schedules = {"bytes": schedule, "packed_bytes": _packed(schedule)}
    overlays = {size: lay_out([moments]) for size, moments in schedules.items()}
    laid_out = {size: overlay.kept_bytes + overlay.scratch_bytes for size, overlay in overlays.items()}
    if is_spread:  # firmware runs it in a second such block, and hands it the frame in a mailbox
        held = {size: laid_out[size] + _mail_bytes(moments) for size, moments in schedules.items()}
        block = {"name": "held_for_recognition", "kind": BUFFER, "format": INTEGER, "bits": 8}
        apart.append(block | {"values": held["bytes"]} | held)

    def totals(is_packed: bool) -> tuple[int, int]:
        size = "packed_bytes" if is_packed else "bytes"
        in_buffers = laid_out[size] + sum(item[size] for item in apart)
        return sum(each.as_dict()[size] for each in tables), in_buffers

    table_bytes, buffer_bytes = totals(target.packed)
    budget = None if target.memory_kib is None else round(1024 * target.memory_kib)
    items = [*(each.as_dict() for each in (*tables, *buffers)), *apart]
    return {
        "peak_bytes": table_bytes + buffer_bytes,
        "table_bytes": table_bytes,
        "buffer_bytes": buffer_bytes,
        "packed_peak_bytes": sum(totals(True)),
        "budget_bytes": budget,
        "fits": budget is None or table_bytes + buffer_bytes <= budget,
        "items": sorted(items, key=lambda item: -item["packed_bytes" if target.packed else "bytes"]),
    }


def _schedule(stages: Sequence[Stage]) -> list[Moment]:
    """Return the buffers that each call takes. A user's function might take any of its phase."""
    work = stages[0].work
    calls = [(stage.phase, call) for stage in stages for call in stage.calls_for(work.mode)]
    buffers = Locator(each for each in work.memory.allocations.values() if each.kind == BUFFER)
    moments = []
    for phase, call in calls:
        leaves: list[Any] = []
        flatten(call.arguments, leaves)
        held: list[Any] = [leaf for leaf in leaves if isinstance(leaf, np.ndarray) and leaf.size]
        held += [leaf for leaf in leaves if isinstance(leaf, ctypes.Structure)]
        moments.append(
            Moment(phase, [Slot.of(at[0], phase) for value in held if (at := buffers.find(value))])
        )
    return [
        moment
        if isinstance(call.function, Kernel)
        else Moment(phase, [slot for other in moments if other.phase is phase for slot in other.slots])
        for (phase, call), moment in zip(calls, moments, strict=True)
    ]


def _mail_bytes(schedule: list[Moment]) -> int:
    taken = {slot for moment in schedule if moment.phase is Phase.RECOGNITION for slot in moment.slots}
    return sum(slot.room for slot in taken if slot.allocation.is_kept)


def _packed(schedule: list[Moment]) -> list[Moment]:
    """Return it with buffers that have no bit to spare."""
    shrunk = cache(lambda whole: replace(whole, values=np.empty(whole.packed_bytes, np.uint8)))
    return [
        Moment(phase, [Slot(shrunk(slot.allocation), slot.phase) for slot in slots])
        for phase, slots in schedule
    ]
