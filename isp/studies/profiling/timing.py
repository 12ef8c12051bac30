"""Times the stages of one configuration of the pipeline, and measures its start-up and memory."""

import tracemalloc
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from time import perf_counter, perf_counter_ns
from typing import Any

import numpy as np

from isp.fixed.kernels import watch_compiling
from isp.frame import Frame
from isp.pipeline import Pipeline
from isp.studies.profiling.machine import nanoseconds_waited

_NANOSECONDS_PER_MS = 1e6
_DISTURBING = 1.1  # a p95 that waiting has raised by this factor is not the pipeline's


@dataclass(frozen=True)
class Lap:
    """One frame, in nanoseconds of `time.perf_counter_ns`. A stage starts where the last one ended."""

    start: int
    marks: list[tuple[str, int]]  # each stage, and when it ended
    end: int
    waited: int = 0  # for the processor, while other work had it

    def spans(self) -> list[tuple[str, int, int]]:
        """Each stage's name, start and duration."""
        starts = [self.start, *(end for _, end in self.marks)]
        return [(name, start, end - start) for (name, end), start in zip(self.marks, starts, strict=False)]


def time_frame(pipeline: Pipeline, frame: Frame) -> Lap:
    """Process one frame, and return when each stage ended."""
    pipeline.probe, pipeline.is_timed = None, True
    waited_before = nanoseconds_waited()
    start = perf_counter_ns()
    pipeline.process(frame)
    end = perf_counter_ns()
    pipeline.is_timed = False
    return Lap(start, pipeline.chain.ends(), end, min(nanoseconds_waited() - waited_before, end - start))


def stage_milliseconds(laps: list[Lap]) -> dict[str, np.ndarray]:
    """Return each stage's time in every lap, in the pipeline's order: 0 where it did not run."""
    durations = [Counter[str]() for _ in laps]
    for lap, totals in zip(laps, durations, strict=True):
        for name, _, duration in lap.spans():
            totals[name] += duration
    orders = sorted(dict.fromkeys(map(tuple, durations)), key=len, reverse=True)
    names = dict.fromkeys(name for order in orders for name in order)
    return {name: np.array([totals[name] for totals in durations]) / _NANOSECONDS_PER_MS for name in names}


def slowest_stage(laps: list[Lap]) -> str:
    """Return the stage with the largest median time, which brief load on the machine does not move."""
    stages = stage_milliseconds(laps)
    return max(stages, key=lambda stage: float(np.median(stages[stage])))


def total_milliseconds(laps: list[Lap]) -> np.ndarray:
    """Return each lap's whole time."""
    return np.array([lap.end - lap.start for lap in laps]) / _NANOSECONDS_PER_MS


def undisturbed_p95(laps: list[Lap]) -> float:
    """Return the 95th percentile in milliseconds, without the time that other work had the processor."""
    return float(np.percentile([lap.end - lap.start - lap.waited for lap in laps], 95)) / _NANOSECONDS_PER_MS


def is_disturbed(laps: list[Lap], budget_ms: float) -> bool:
    """Return whether other work has raised the 95th percentile by a tenth, or pushed it over the budget."""
    own, measured = undisturbed_p95(laps), float(np.percentile(total_milliseconds(laps), 95))
    return measured > _DISTURBING * own or own <= budget_ms < measured


class Timing:
    """Making one warms its pipeline up on `frames`; `measure` then adds laps."""

    def __init__(
        self, build: Callable[[], Pipeline], frames: Sequence[Frame], mode: dict[str, Any], fps: float
    ) -> None:
        self.frames, self.budget_ms = frames, 1000 / fps
        self.laps: list[Lap] = []
        self.output_bytes: dict[str, int] = {}
        compiling: list[tuple[bool, float]] = []
        start = perf_counter()
        with watch_compiling(lambda starts: compiling.append((starts, perf_counter()))):
            self.pipeline = pipeline = build()
            pipeline.probe = lambda stage, output: self.output_bytes.update({stage: output.nbytes})
            self.results = [pipeline.process(frame) for frame in frames]
        self.compile_ms = 1000 * _outermost_seconds(compiling)
        self.warm_up_ms = 1000 * (perf_counter() - start) - self.compile_ms
        self.memory = _memory(build, frames) | {"frame_bytes": frames[0].pixels.nbytes}
        self.mode = mode | {
            "precision": pipeline.precision.name,
            "backend": pipeline.backend.name,
            "instruction_set": pipeline.backend.instruction_set,
        }

    @property
    def name(self) -> str:
        return "{backend} ({instruction_set}), {precision}".format(**self.mode)

    def measure(self, count: int) -> None:
        """Time `count` more frames, after one that brings this pipeline's tables back into the cache."""
        frames, done = self.frames, len(self.laps)
        laps = [time_frame(self.pipeline, frames[i % len(frames)]) for i in range(done - 1, done + count)]
        self.laps += laps[1:]

    def as_dict(self) -> dict[str, Any]:
        totals = total_milliseconds(self.laps)
        total = self._latency("total", totals)
        stages = [
            self._latency(name, times) | {"output_bytes": self.output_bytes.get(name)}
            for name, times in stage_milliseconds(self.laps).items()
        ]
        return {
            "name": self.name,
            "mode": self.mode,
            "stages": stages,
            "total": total,
            "slowest_stage": slowest_stage(self.laps),
            "meets_budget": total["p95_ms"] <= self.budget_ms,
            "disturbed": is_disturbed(self.laps, self.budget_ms),
            "undisturbed_p95_ms": undisturbed_p95(self.laps),
            "frames_over_budget": int(np.count_nonzero(totals > self.budget_ms)),
            "compile_ms": self.compile_ms,
            "warm_up_ms": self.warm_up_ms,
            "memory": self.memory,
        }

    def _latency(self, name: str, times: np.ndarray) -> dict[str, Any]:
        p25, p50, p75, p95, p99, most = np.percentile(times, [25, 50, 75, 95, 99, 100]).tolist()
        return {
            "name": name,
            "p50_ms": p50,
            "p95_ms": p95,
            "p99_ms": p99,
            "max_ms": most,
            "mean_ms": float(times.mean()),
            "iqr_ms": p75 - p25,
            "budget_share": p50 / self.budget_ms,
            "frames": int(np.count_nonzero(times)),
        }


def _outermost_seconds(events: list[tuple[bool, float]]) -> float:
    """Return the time during which any of some nested spans, given by their starts and ends, was open."""
    depths = accumulate(1 if starts else -1 for starts, _ in events)
    return sum(
        later[1] - now[1] for (now, later), depth in zip(pairwise(events), depths, strict=False) if depth
    )


def _memory(build: Callable[[], Pipeline], frames: Sequence[Frame]) -> dict[str, int]:
    """Measure held and peak bytes on a second pipeline, so that imports and compiling are not counted."""
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        before, _ = tracemalloc.get_traced_memory()
        pipeline = build()
        pipeline.process(frames[0])
        tracemalloc.reset_peak()
        for frame in frames:
            pipeline.process(frame)
        held, peak = tracemalloc.get_traced_memory()
    finally:
        if not was_tracing:
            tracemalloc.stop()
    return {"held_bytes": held - before, "peak_bytes": peak - before}
