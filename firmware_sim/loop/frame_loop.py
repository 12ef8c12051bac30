"""The frame loop: the loop's step, run a frame at a time on a simulated processor."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

from firmware_sim.loop.budget import (
    MILLISECOND,
    OTHERS,
    RECOGNITION,
    RENDER,
    Processor,
    frames_per_recognition,
)
from firmware_sim.loop.exposure.link import SensorLink
from firmware_sim.loop.exposure.sensors import ControlledSensor
from firmware_sim.loop.scalars import ONE, SECOND
from firmware_sim.loop.stage import LoopStage
from firmware_sim.loop.step import LoopStep
from firmware_sim.loop.target import Target
from isp.awb.lights import gain_values
from isp.context import FrameContext
from isp.errors import IspError
from isp.fixed.kernels import IDLE
from isp.fixed.program import Program
from isp.frame import Frame
from isp.pipeline import Pipeline, new_view
from isp.result import Result, Triple
from isp.settings import LightFunction, PipelineOptions, Settings
from isp.stage import Chain, Phase, Probe, Stage

OWN_WORK = "loop"  # what a probe calls each of the loop's own stages
_HIDDEN_FRAMES = 16
_LATEST = 9e9  # seconds, whose nanoseconds fit 64 bits


@dataclass(eq=False)
class FrameRecord:
    """What happened to one frame."""

    index: int
    time: float  # seconds, at the end of its exposure
    gains: Triple  # those it really got
    registers: tuple[float, ...]  # their codes
    gains_from: int | None  # the frame whose statistics gave them; None at the start, and when locked
    latency_ms: float | None  # since that frame's exposure
    locked: bool
    dropped: bool = False  # no buffer was free, so nothing below is known
    missed: bool = False  # it was finished more than a period after its exposure
    work_ms: float | None = None
    response_ms: float | None = None  # waiting and work
    recognised: bool = False  # a recognition came in
    engaged: tuple[str, ...] = ()  # the categories that have passed both thresholds
    written: Triple | None = None  # the smoothed gains that it sent to the registers
    result: Result | None = None  # its own estimate, unsmoothed; `image` is rendered with `gains`
    view: FrameContext | None = field(default=None, repr=False)
    exposure: float = 1.0  # time × analogue gain, relative to the first frame's
    exposure_time: float | None = None  # µs; None where the frame does not state it
    analogue_gain: float | None = None
    digital_gain: float = 1.0  # the smoothed one, which `image` is rendered with
    brightness: float | None = None  # the mean linear green before it, from 0 to 1
    passed_over: bool = False  # it was so badly exposed that white balance left it out

    def as_dict(self) -> dict[str, Any]:
        """Return everything but the pictures, ready for JSON."""
        own = {name: value for name, value in vars(self).items() if name not in ("result", "view")}
        estimate = self.result.as_dict() if self.result else {}
        return own | {
            "goal_gains": estimate.get("gains"),
            "illuminant": estimate.get("illuminant"),
            "initial_illuminant": estimate.get("initial_illuminant"),
            "categories": estimate.get("categories", {}),
        }


def with_loaded_files(settings: Settings, pipeline: Pipeline) -> Settings:
    """Return `settings` with what `pipeline` has read from them, so that more pipelines can share it."""
    return replace(settings, model=pipeline.model, precision=pipeline.precision, skip=pipeline.skip)


class FrameLoop:
    """Runs the pipeline on frames in order, in simulated time. It keeps no frame, and serves one thread.

    The first frame that can be measured sets the gains directly, as a camera hides its first frames.
    `options` are `Pipeline`'s. `probe` is called as each stage ends, with "loop" for the loop's own.
    `controls` is the sensor that the frames come from, if the loop is to set its exposure; without it,
    exposure is a digital gain alone.
    """

    def __init__(
        self,
        target: Target | None = None,
        *,
        probe: Probe | None = None,
        controls: ControlledSensor | None = None,
        **options: Unpack[PipelineOptions],
    ) -> None:
        self.target, self.probe, settings = target or Target(), probe, Settings(**options)
        self._processor, self._limits = Processor(self.target), controls.limits if controls else None
        self.period = self._processor.period / SECOND
        self._take(LoopStep(Pipeline.of(settings, probe), self.target, self._limits))
        self.settings = with_loaded_files(settings, self.pipeline)
        self.exposure = SensorLink(self._step, controls)
        self._arrival: int | None = None
        self._recognition_cost = 0

    @property
    def locked(self) -> bool:
        return self._step.given.is_locked

    def step(self, frame: Frame, time: float | None = None) -> FrameRecord:
        """Take the frame whose exposure ended at `time`, in seconds; by default a period after the last."""
        processor, step = self._processor, self._step
        self._arrival = arrival = self._arrival_at(time)
        with self.pipeline.turn():
            step.give(frame, arrival)
            self.exposure.admit(frame)
            self._admit.run()
            if not processor.admit(arrival):
                return self._record(dropped=True)
            start, view = processor.now, new_view(frame, None)
            result = self._work_on(view)
        processor.release()
        red, green, blue = (step.gains.smoothing.gains / ONE).tolist()
        return self._record(
            missed=processor.periods_late(arrival) > 0,
            work_ms=(processor.now - start) / MILLISECOND,
            response_ms=(processor.now - arrival) / MILLISECOND,
            recognised=step.outcome.is_recognised,
            engaged=tuple(sorted(step.engage.engaged)),
            written=(red, green, blue) if step.outcome.has_written else None,
            result=result,
            view=view,
            brightness=step.outcome.brightness / ONE,
            passed_over=step.outcome.is_passed_over,
        )

    def settle_exposure(self, take: Callable[[], Frame]) -> None:
        """Start as a camera does: find the exposure on frames from `take`, which are hidden and cost no time.

        The sensor must give each exposure at once, as a simulated one can.
        """
        for _ in range(_HIDDEN_FRAMES if self.exposure.sensor else 0):
            with self.pipeline.turn():
                view = self.pipeline.front_end(take())
                self.pipeline.estimate(view, self.pipeline.recognise(view) if self.pipeline.refine else None)
                if self.exposure.settle(view):
                    break

    def lock(self) -> None:
        """Hold the gains and the exposure that the last frame got. Statistics and recognition go on."""
        self._set_lock(True)

    def unlock(self) -> None:
        """Let both follow the scene again, the gains without slew limits until they are near its light."""
        self._set_lock(False)

    def set_estimator(self, awb: str | LightFunction) -> None:
        """Change `awb` and keep every other option. An estimator that is refused changes nothing."""
        settings = replace(self.settings, awb=awb)
        step = LoopStep(Pipeline.of(settings, self.probe), self.target, self._limits)
        step.resume(self._step)
        self._take(step)
        self.settings, self.exposure.step = settings, step

    def capture(self, frame: Frame, bits: int = 8) -> Result:
        """Return a still at full size, from its own statistics and words, and the viewfinder's detections.

        It takes no simulated time. It is as bright as the viewfinder, and under a lock gets the locked gains.
        """
        step, pipeline = self._step, self.pipeline
        with pipeline.turn():
            view = pipeline.front_end(frame)
            seen, detected = pipeline.recognise(view), step.detections.detected
            if (scores := step.detections.scores) and len(view.valid) == step.schedule.turns.rows:
                scores |= {name: max(scores[name], 0.0) for name in detected}
                seen = replace(seen, scores=scores, detected=detected & step.engage.engaged)
            result = pipeline.estimate(view, seen)
            if self.locked:
                result.gains = gain_values(step.registers, pipeline.precision)
            result.exposure_gain = self.exposure.gain_for_still(view, result.gains)
        result.image = pipeline.develop(frame, result.gains, bits, result.exposure_gain)
        return result

    def _take(self, step: LoopStep) -> None:
        """Run this step from now on, in the parts between which time is charged."""
        self._step, self.pipeline, backend = step, step.pipeline, step.pipeline.backend
        self._admit, self._locking = (
            Program([step.admit.calls], backend),
            Program([step.admit.locking], backend),
        )
        parts = step.front_end, step.metering, step.estimating, step.writing, step.rendering
        self._front_end, self._metering, self._estimating, self._writing, self._rendering = map(Chain, parts)
        self._own_names = {stage.name for stage in step.stages if isinstance(stage, LoopStage)}

    def _set_lock(self, is_locked: bool) -> None:
        """The step would take it with the next frame, but a simulated sensor exposes that one first."""
        self._step.given.is_locked = is_locked
        self._locking.run()
        self.exposure.send()

    def _arrival_at(self, time: float | None) -> int:
        """Return the next frame's time of arrival in nanoseconds."""
        last = self._arrival
        if time is None:
            return 0 if last is None else last + self._processor.period
        if abs(time) < _LATEST and (last is None or time * SECOND >= last + 1):
            return round(time * SECOND)
        index = 0 if last is None else self._step.given.index + 1
        raise IspError(f"frame {index} has the time {time}. Give seconds that increase, below 9e9.")

    def _work_on(self, view: FrameContext) -> Result:
        """Run the step on an admitted frame, and charge the processor for it."""
        step, pipeline, processor = self._step, self.pipeline, self._processor
        view.refines = pipeline.refine
        pipeline.run_front_end(self._front_end, view, self.probe)
        processor.work(self._cost(self._front_end, Phase.FRONT_END))
        self._run(self._metering, view)
        self._send_exposure()

        self._run(self._estimating, view)
        view.notes = self._estimating.warnings()
        result = self._result(view)
        if pipeline.work.state.recognises:
            self._recognition_cost = self._cost(self._estimating, Phase.RECOGNITION, RECOGNITION)
        if share := step.outcome.share:
            cost, shares = self._recognition_cost, frames_per_recognition(self.target.control)
            processor.work(cost * share // shares - cost * (share - 1) // shares)
        processor.work(self._cost(self._estimating, Phase.WHITE_BALANCE, OTHERS))

        step.given.periods_late = processor.periods_late(step.given.arrival)
        self._run(self._writing, view)
        if step.loop.state.meters_late:
            self._send_exposure()
        result.exposure_gain = view.exposure_gain = step.outcome.digital_gain / ONE
        if step.rendering:
            view.gains = step.registers.copy()
            self._run(self._rendering, view)
            processor.work(self._cost(self._rendering, Phase.RENDER, RENDER))
            result.image = view.picture
        return result

    def _run(self, chain: Chain, view: FrameContext) -> None:
        """Run some stages on the workspace, which holds the view still, and add to it what they give."""
        chain.configure(view.mode)
        chain.execute(self._note_stage if self.probe else None)
        view.saturations.update(chain.saturations())
        for stage in _ran(chain):
            stage.report(view)

    def _result(self, view: FrameContext) -> Result:
        """Return the frame's own estimate, which the workspace holds until its gains are written."""
        detections, warnings = self._step.detections, view.warnings + view.notes
        result = self.pipeline.result(detections.scores, detections.detected, view.saturations, warnings)
        self._step.engage.add_coverage(result.categories)
        if view.recognition:
            hidden = {name for name, found in result.categories.items() if found.coverage}
            hidden -= self._step.engage.engaged
            view.recognition = replace(view.recognition, detected=view.recognition.detected - hidden)
        return result

    def _send_exposure(self) -> None:
        """Each missed deadline adds a frame to the delay. A frame may come half a period early."""
        processor, arrival = self._processor, self._step.given.arrival
        periods = self.target.exposure_delay + processor.periods_late(arrival)
        self.exposure.send(arrival + periods * processor.period - processor.period // 2)

    def _cost(self, chain: Chain, phase: Phase, *whole: str) -> int:
        """Return the nanoseconds of the pipeline's stages of a phase that have just run, and of `whole`."""
        ran = [stage.name for stage in _ran(chain) if stage.phase is phase and stage.output is not None]
        return self._processor.cost([*(name for name in ran if name not in self._own_names), *whole])

    def _record(self, **outcome: Any) -> FrameRecord:
        step, has_source = self._step, self._step.outcome.has_source
        return FrameRecord(
            step.given.index,
            step.given.arrival / SECOND,
            gain_values(step.registers, self.pipeline.precision),
            tuple(step.registers.tolist()),
            step.outcome.gains_index if has_source else None,
            (step.given.arrival - step.outcome.gains_arrival) / MILLISECOND if has_source else None,
            self.locked,
            **outcome | self.exposure.frame._asdict(),
        )

    def _note_stage(self, stage: str, output: Any) -> None:
        if self.probe:
            self.probe(OWN_WORK if stage in self._own_names else stage, output)


def _ran(chain: Chain) -> list[Stage]:
    """Return the stages that did something in a chain's last run."""
    counts = chain.program.counts.tolist()
    return [stage for stage, count in zip(chain.stages, counts, strict=True) if count != IDLE]
