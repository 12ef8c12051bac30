"""One configuration of the pipeline: its start-up, its memory and its latency."""

import tracemalloc
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import numpy as np
from numba.core.event import install_timer

from isp.frame import Frame
from isp.pipeline import Pipeline
from isp.studies.stopwatch import Lap, slowest_stage, stage_milliseconds, time_frame, total_milliseconds


class Timing:
    """Making one warms its pipeline up on `frames`; `measure` then adds laps."""

    def __init__(
        self, build: Callable[[], Pipeline], frames: Sequence[Frame], mode: dict[str, Any], fps: float
    ) -> None:
        self.frames, self.budget_ms = frames, 1000 / fps
        self.laps: list[Lap] = []
        self.output_bytes: dict[str, int] = {}
        compiling: list[float] = []
        start = perf_counter()
        with install_timer("numba:compile", compiling.append):
            self.pipeline = pipeline = build()
            pipeline.probe = lambda stage, output: self.output_bytes.update({stage: output.nbytes})
            self.results = [pipeline.process(frame) for frame in frames]
        self.compile_ms = 1000 * sum(compiling)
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


def _memory(build: Callable[[], Pipeline], frames: Sequence[Frame]) -> dict[str, int]:
    """On a second pipeline, so that neither imports nor the compiler are counted. Kernels never allocate."""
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
