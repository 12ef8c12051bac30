"""Timing the stages of `Pipeline.process` through its probe."""

from collections import Counter
from dataclasses import dataclass
from time import perf_counter_ns

import numpy as np

from isp.frame import Frame
from isp.pipeline import Pipeline

_NANOSECONDS_PER_MS = 1e6


@dataclass(frozen=True)
class Lap:
    """One frame, in nanoseconds of `time.perf_counter_ns`. A stage starts where the last one ended."""

    start: int
    marks: list[tuple[str, int]]  # each stage, and when it ended
    end: int

    def spans(self) -> list[tuple[str, int, int]]:
        """Each stage's name, start and duration."""
        starts = [self.start, *(end for _, end in self.marks)]
        return [(name, start, end - start) for (name, end), start in zip(self.marks, starts, strict=False)]


def time_frame(pipeline: Pipeline, frame: Frame) -> Lap:
    marks: list[tuple[str, int]] = []
    pipeline.probe = lambda stage, _: marks.append((stage, perf_counter_ns()))
    start = perf_counter_ns()
    pipeline.process(frame)
    end = perf_counter_ns()
    pipeline.probe = None
    return Lap(start, marks, end)


def stage_milliseconds(laps: list[Lap]) -> dict[str, np.ndarray]:
    """For each stage, in the pipeline's order, a time for every lap: 0 where it did not run."""
    durations = [Counter[str]() for _ in laps]
    for lap, totals in zip(laps, durations, strict=True):
        for name, _, duration in lap.spans():
            totals[name] += duration
    orders = sorted(dict.fromkeys(map(tuple, durations)), key=len, reverse=True)
    names = dict.fromkeys(name for order in orders for name in order)
    return {name: np.array([totals[name] for totals in durations]) / _NANOSECONDS_PER_MS for name in names}


def slowest_stage(laps: list[Lap]) -> str:
    """By the median, which a moment of other load on the machine does not move."""
    stages = stage_milliseconds(laps)
    return max(stages, key=lambda stage: float(np.median(stages[stage])))


def total_milliseconds(laps: list[Lap]) -> np.ndarray:
    return np.array([lap.end - lap.start for lap in laps]) / _NANOSECONDS_PER_MS
