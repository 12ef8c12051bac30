"""The pipeline on this machine and these frames."""

import resource
from dataclasses import replace
from pathlib import Path

import numpy as np

from hil_tests.bench import KEPT_FRAMES, Bench, timed
from isp.fixed.backend import native_instruction_sets
from isp.frame import Frame
from isp.pipeline import Pipeline
from isp.sources.drops import DropCounter
from isp.studies.profiling.timing import (
    Lap,
    is_disturbed,
    slowest_stage,
    time_frame,
    total_milliseconds,
    undisturbed_p95,
)
from isp.studies.profiling.worst_case import WorstCasePipeline, refinable


def test_backends(bench: Bench) -> None:
    """C and Numba give the same bits at every stage."""
    bench.need("lit")
    if not native_instruction_sets():
        bench.not_run("needs the C kernels. Reinstall with a C compiler")
    settings, compared = bench.setup.settings, 0
    names = "c" if settings.backend == "numba" else settings.backend, "numba"
    pipelines = [Pipeline.of(replace(settings, backend=name)) for name in names]
    if pipelines[0].backend.name != "c":
        bench.not_run(f"needs a precision that the C kernels cover, unlike {pipelines[0].precision.name}")
    for frame in bench.lit_frames(bench.limits["backends"]["frames"]):
        in_c, in_numba = (_stage_outputs(pipeline, frame) for pipeline in pipelines)
        for stage, output in in_c.items():
            compared += output.size
            if len(places := np.argwhere(output != in_numba[stage])):
                first = tuple(places[0].tolist())
                bench.fail(
                    f"{frame.name}: {stage} differs first at {first}: C has {output[first]}, and Numba "
                    f"{in_numba[stage][first]}. Use --backend numba, and report it with the kept frames."
                )
    bench.note("values compared, all equal", compared)


def test_latency_budget(bench: Bench) -> None:
    """A frame fits the budget when every category is found and refined."""
    bench.need("lit")
    limits, pipeline, laps = bench.limits["latency"], WorstCasePipeline.of(bench.setup.settings), list[Lap]()
    for frame in map(refinable, bench.lit_frames(limits["frames"])):
        if not laps:
            pipeline.process(frame)  # compiles and allocates
        laps.append(time_frame(pipeline, frame))
    bench.note("frames", len(laps))
    bench.note("median, ms", np.median(total_milliseconds(laps)))
    advice = f"The slowest stage is {slowest_stage(laps)}. See isp profile, or take a smaller mode."
    p95, budget = np.percentile(total_milliseconds(laps), 95), limits["p95_ms"]
    if is_disturbed(laps, budget):
        bench.note("95th percentile without the waits for other work, ms", own := undisturbed_p95(laps))
        if own <= budget < p95:
            bench.not_run(f"needs a quiet machine: other work raised p95 from {own:.1f} to {p95:.1f} ms")
    bench.at_most("95th percentile, ms", p95, budget, advice)


def test_soak(bench: Bench) -> None:
    """The frame loop runs on, with no stall, no drops, calm gains and flat memory."""
    bench.need("lit")
    fps, limits = bench.camera.fps, bench.limits["soak"]
    loop, drops = bench.loop(), DropCounter()
    # This compiles whatever the loop may need.
    WorstCasePipeline.of(bench.setup.settings).run_every_stage(next(bench.lit_frames(1)))
    for frame in bench.frames(KEPT_FRAMES + 4):  # until every buffer exists
        gains = np.array(loop.step(frame).gains)
    memory, largest_step, taken = _resident_mb(), 0.0, 0
    for frame in bench.frames(max(limits["seconds"] * fps, 2)):
        taken += 1
        drops.add(timed(bench, frame))
        earlier, gains = gains, np.array(loop.step(frame).gains)
        largest_step = max(largest_step, np.abs(gains / earlier - 1).max())
        if drops.dropped > limits["dropped"] or largest_step > limits["gain_step"]:
            break  # while the cause is among the frames that are kept
    bench.note("frames", taken)
    bench.require_light(frame)
    bench.at_most("dropped frames", drops.dropped, limits["dropped"], "Check the temperature, or lower fps.")
    bench.share_at_most(
        "largest step of a gain", largest_step, limits["gain_step"], "Keep scene and light still."
    )
    bench.at_most("memory growth, MB", _resident_mb() - memory, limits["growth_mb"], "Something leaks.")


def _stage_outputs(pipeline: Pipeline, frame: Frame) -> dict[str, np.ndarray]:
    outputs: dict[str, np.ndarray] = {}
    pipeline.probe = lambda stage, output: outputs.update({stage: output.copy()})
    pipeline.process(frame)
    return outputs


def _resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6
