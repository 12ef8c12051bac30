"""The most work that a frame can cause on a target, whatever is in view, and the schedule that it needs."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from firmware_sim.loop.processor import MILLISECOND, SECOND, Processor
from firmware_sim.loop.target import Control, Target
from isp.frame import Frame
from isp.studies.worst_case import WorstCasePipeline

# Costs may be given for these as a whole, beside those of single stages.
RECOGNITION, RENDER = PHASES = "recognition", "render"
LONGEST_INTERVAL = 128


def shares_of(control: Control) -> int:
    """How many frames share the work of a recognition."""
    return control.interval if control.spread else 1


@dataclass(frozen=True)
class Workload:
    """Nanoseconds by stage, with every category found and refined."""

    each_frame: dict[str, int]
    recognition: dict[str, int]

    @staticmethod
    def of(frame: Frame, target: Target, settings: dict[str, Any]) -> "Workload":
        ran: list[str] = []
        pipeline = WorstCasePipeline(**settings, probe=lambda stage, _: ran.append(stage))
        view = pipeline.run_every_stage(frame)
        whole = Counter(ran + [RENDER] * pipeline.preview)
        ran.clear()
        pipeline.recognise(view)
        phases = whole - Counter(ran), Counter([*ran, RECOGNITION] * pipeline.refine)
        cost = Processor(target).cost
        return Workload(*({stage: cost([stage] * n) for stage, n in runs.items()} for runs in phases))

    @property
    def stages(self) -> dict[str, int]:
        return self.each_frame | self.recognition

    def worst_frame(self, shares: int) -> int:
        return sum(self.each_frame.values()) - (-sum(self.recognition.values()) // shares)

    def fits(self, target: Target) -> bool:
        return self.worst_frame(shares_of(target.control)) <= Processor(target).period

    def fitted(self, target: Target) -> Target | None:
        """At the shortest interval. A recognition that overruns misses however rare, so it is spread."""
        candidates = (target.tuned(k, k > 1) for k in range(1, LONGEST_INTERVAL + 1))
        return next(filter(self.fits, candidates), None)

    def as_dict(self, target: Target) -> dict[str, Any]:
        slowest = self.worst_frame(LONGEST_INTERVAL)
        return {
            "frame_ms": self.worst_frame(shares_of(target.control)) / MILLISECOND,
            "fits": self.fits(target),
            "highest_fps": SECOND / slowest if slowest else None,
            "each_frame_ms": {stage: cost / MILLISECOND for stage, cost in self.each_frame.items() if cost},
            "recognition_ms": {stage: cost / MILLISECOND for stage, cost in self.recognition.items() if cost},
        }
