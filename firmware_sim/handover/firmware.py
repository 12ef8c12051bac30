"""What `isp export --firmware` adds: the library with the loop, and the numbers that its runner expects.

`harness/check.c` reads those numbers in the order in which they are written here.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from firmware_sim.handover.golden import Vector, golden_vectors
from firmware_sim.handover.library import MOST_HELD_BYTES, Library, numbers_of
from firmware_sim.handover.warning_flags import flags_of
from firmware_sim.loop.exposure.sensors import SensorExposure
from firmware_sim.loop.scalars import ONE
from firmware_sim.loop.step import LoopStep
from firmware_sim.loop.target import Target
from isp.errors import IspError
from isp.fixed.kernels import IDLE
from isp.frame import Frame
from isp.pipeline import Pipeline
from isp.result import RawStatistics, Result
from isp.sources.camera.controls import ExposureLimits
from isp.sources.readout import NOMINAL_EXPOSURE
from isp.stage import Chain, Phase, Stage, of_type, rows_of
from isp.stages.levels import DeriveLevels
from isp.stages.raw_statistics import MeasureRaw
from isp.workspace import NOISE_FRACTION

_INPUT, _SEQUENCE_INPUT = "input.bin", "sequence_input.bin"
_BLANK_ROW = -1


class _Way(IntEnum):
    WHOLE, IN_ROWS, DROPPED = range(3)


class _Shot(NamedTuple):
    """A frame of the sequence, whose `rows` are numbers of those in its input file."""

    frame: Frame
    rows: np.ndarray
    is_dropped: bool = False
    is_locked: bool = False
    periods_late: int = 0
    is_impatient: bool = False  # its step does not wait for a spread recognition that is due


@dataclass(frozen=True)
class Firmware:
    files: dict[str, bytes]  # by their paths in the folder
    vectors: list[Vector]
    result: Result
    facts: dict[str, Any]  # for the manifest


def build_firmware(
    pipeline: Pipeline, frames: Sequence[Frame], target: Target, limits: ExposureLimits | None
) -> Firmware:
    """Return all for a pipeline that has run no frame. Several `frames` are the loop's sequence too."""
    first = frames[0]
    step = LoopStep(pipeline, target, limits)
    if step.exposure.steering and (why := target.why_mains_are_hidden()):
        raise IspError(f"{target.name}: {why}")
    library = Library(pipeline, first, step)
    vectors, result = golden_vectors(pipeline, first)
    statistics, numbers = (
        pipeline.work.statistics,
        list(_result_numbers(pipeline, pipeline.chain, result, library)),
    )
    step, is_real = LoopStep(Pipeline.of(pipeline.settings), target, limits), len(frames) > 1
    shots = _shots_of(frames) if is_real else _made_up_shots(first, step)
    steps = list(_steps(step, shots, statistics, library))
    sequence = {
        "vectors": vectors[1:],
        "steps": len(steps),
        "sequence_input": _SEQUENCE_INPUT if is_real else _INPUT,
    }
    files = {name: text.encode() for name, text in library.files(statistics, [first], **sequence).items()}
    runs = {
        "result.bin": numbers,
        "sequence_given.bin": [number for given, _ in steps for number in given],
        "sequence.bin": [number for _, found in steps for number in found],
    }
    files |= {name: np.array(run, "<i8").tobytes() for name, run in runs.items()}
    if is_real:
        files[_SEQUENCE_INPUT] = b"".join(rows_of(frame).data for frame in frames)
    steered = limits if step.exposure.steering else None
    facts = {
        "memory_bytes": library.memory_bytes,
        "table_bytes": library.table_bytes,
        "steps": len(steps),
        **{name: getattr(target, name) for name in ("fps", "gain_delay", "exposure_delay")},
        "control": vars(target.control),
        "exposure_time": steered and list(steered.time),
        "analogue_gain": steered and list(steered.gain),
    }
    return Firmware(files, vectors, result, facts)


def _shots_of(frames: Sequence[Frame]) -> Iterator[_Shot]:
    for i, frame in enumerate(frames):
        yield _Shot(frame, i * frame.size[1] + np.arange(frame.size[1]))


def _made_up_shots(frame: Frame, step: LoopStep) -> Iterator[_Shot]:
    """Yield a tilt, a cut, a lock and a black frame, all from one frame's rows, so that none need be stored.

    The last frames state an exposure: the one that the step before them asked for.
    """
    rows, pairs = np.arange(height := frame.size[1]), height // 2
    tilted, top, bottom = (
        pair * 2 + rows % 2
        for pair in (
            (rows // 2 + pairs // 8) % pairs,
            rows // 4,
            pairs // 2 + rows // 4 % (pairs - pairs // 2),
        )
    )
    others = {
        name: value
        for name, value in frame.metadata.items()
        if name not in SensorExposure(0, 0).as_controls()
    }

    def shot(numbers: np.ndarray, exposure: SensorExposure | None = None, **events: Any) -> _Shot:
        pixels = frame.pixels[numbers]
        pixels[numbers == _BLANK_ROW] = 0
        metadata = others | (exposure.as_controls() if exposure else {})
        return _Shot(replace(frame, pixels=pixels, metadata=metadata), numbers, **events)

    yield from (shot(rows), shot(tilted), shot(tilted, periods_late=1), shot(top), shot(top, is_dropped=True))
    yield from (shot(top, is_locked=True), shot(np.full(height, _BLANK_ROW)))
    if step.is_spread:  # until a recognition of the task's has come in, a step late
        interval, outcome = step.loop.control.interval, step.outcome
        for _ in range(2 * interval):
            yield shot(rows, is_impatient=True)
            if outcome.share == interval and not outcome.is_recognised:
                break
        yield shot(rows)
    exposure = SensorExposure(NOMINAL_EXPOSURE, 1)
    for numbers in rows, bottom, bottom:
        yield shot(numbers, exposure)
        if step.outcome.sets_exposure:
            exposure = SensorExposure(step.outcome.next_time / ONE, step.outcome.next_gain / ONE)


def _steps(
    step: LoopStep, shots: Iterator[_Shot], statistics: RawStatistics, library: Library
) -> Iterator[tuple[list[int], list[int]]]:
    """Yield what each step is given and what it gives. Every second frame is taken as if it came in rows.

    A step interrupts the task of a spread recognition, unless that is due.
    """
    pipeline, state = step.pipeline, step.pipeline.work.state
    state.clip_level, state.raw_noise, state.brightest = _codes_of(statistics)
    (raw,), (levels,) = of_type(MeasureRaw, step.stages), of_type(DeriveLevels, step.stages)
    swapped: dict[Stage, Stage] = {raw: levels, levels: raw}  # so the levels come from the frame before
    in_rows = [swapped.get(stage, stage) for stage in step.stages]
    chains = Chain(step.stages), Chain(in_rows), Chain([step.admit])
    turns = step.schedule.turns

    def is_in_task(stage: Stage) -> bool:
        return step.is_spread and stage.phase is Phase.RECOGNITION and not turns.delivers

    def tap(stage: str, output: np.ndarray) -> None:
        (own,) = (each for each in step.stages if each.name == stage)
        if is_in_task(own):
            turns.is_behind = True
        else:
            found.extend(_checksum(values) for values, _ in own.vectors(output).values())

    for i, shot in enumerate(shots):
        is_whole = i % 2 == 0 and shot.frame.pixels.nbytes <= MOST_HELD_BYTES
        way, found = (
            _Way.DROPPED if shot.is_dropped else _Way.WHOLE if is_whole else _Way.IN_ROWS,
            list[int](),
        )
        (chain := chains[way]).configure(step.feed(shot.frame, i / step.loop.target.fps))
        step.given.is_locked, step.given.periods_late = shot.is_locked, shot.periods_late
        turns.is_behind &= shot.is_impatient or turns.turn + 1 < step.loop.control.interval
        given = [turns.is_behind, way, state.baseline_exposure, state.kilolux, *numbers_of(step.given)]
        given += shot.rows.tolist()
        chain.execute(tap)
        chain.program.counts[[*map(is_in_task, chain.stages)]] = IDLE
        if not shot.is_dropped:
            scores, detected = step.detections.svm.verdict(state.has_recognition and state.is_measurable)
            result = pipeline.result(scores, detected, {}, chain.warnings())
            result.image = pipeline.work.picture if pipeline.preview else None
            found += _result_numbers(pipeline, chain, result, library)
        yield given, [*found, *numbers_of(step.outcome), *step.written.tolist(), *step.estimated.tolist()]


def _result_numbers(pipeline: Pipeline, chain: Chain, result: Result, library: Library) -> Iterator[int]:
    """Yield the members of `isp_result` for the frame that `chain` has just run."""
    work, precision = pipeline.work, pipeline.precision
    yield from (*work.light.tolist(), *work.initial_light.tolist(), *work.gains.tolist(), result.kelvin or 0)
    yield round(result.exposure_gain * precision.one("exposure"))
    yield from (flags_of(pipeline, result.warnings), *_codes_of(work.statistics), _checksum(result.image))
    for found in result.categories.values():
        pixels = 0 if found.segment is None else round(found.coverage * found.segment.size)
        yield from (round(found.score * ONE), found.detected, found.refined, pixels, _checksum(found.segment))
    counts = dict(zip((stage.name for stage in chain.stages), chain.program.counts.tolist(), strict=True))
    yield from (counts.get(name, IDLE) for name in library.stages)


def _codes_of(statistics: RawStatistics) -> tuple[int, int, int]:
    return statistics.clip_level, round(statistics.noise * 2**NOISE_FRACTION), statistics.brightest


def _checksum(values: np.ndarray | None) -> int:
    return 0 if values is None else zlib.adler32(values.tobytes())
