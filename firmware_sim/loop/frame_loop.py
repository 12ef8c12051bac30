"""The frame loop: the one pipeline, run a frame at a time as firmware would."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Unpack

from firmware_sim.loop.budget import (
    MILLISECOND,
    RECOGNITION,
    RENDER,
    SECOND,
    Processor,
    frames_per_recognition,
)
from firmware_sim.loop.detections import Detections
from firmware_sim.loop.exposure.control import ExposureControl
from firmware_sim.loop.exposure.sensors import ControlledSensor
from firmware_sim.loop.gains import CutDetector, GainRegisters, GainSmoother, LatchedGains
from firmware_sim.loop.target import Target
from isp.awb.lights import as_illuminant
from isp.awb.segment import why_unrefined
from isp.context import FrameContext
from isp.errors import IspError
from isp.frame import Frame
from isp.pipeline import Pipeline
from isp.result import Recognition, Result, Triple
from isp.settings import LightFunction, PipelineOptions, Settings
from isp.stage import Probe

_HIDDEN_FRAMES = 16
_LONGEST_WAIT = 4  # frames: the gains wait for a recognition that is spread over at most so many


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


class _PendingRecognition(NamedTuple):
    """A recognition whose result is known, but whose cost has not all been charged."""

    recognition: Recognition
    cost: int
    after_cut: bool


class FrameLoop:
    """Runs the pipeline on frames in order, in simulated time. It keeps no frame, and serves one thread.

    The first frame that can be measured sets the gains directly, as a camera hides its first frames.
    `options` are `Pipeline`'s. `probe` is called as each stage ends. `controls` is the sensor that the frames
    come from, if the loop is to set its exposure; without it, exposure is a digital gain alone.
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
        self.pipeline = Pipeline.of(settings, self._note_stage)
        self.settings = with_loaded_files(settings, self.pipeline)
        self.locked = False
        self._processor = Processor(self.target)
        self.period = self._processor.period / SECOND
        self._registers = GainRegisters(self.pipeline.precision)
        self._smoother = GainSmoother(self.target.control)
        self._cuts = CutDetector(self.target.control, self.pipeline.precision)
        self._detections = Detections(self.pipeline.model, self.target.control)
        self.exposure = ExposureControl(self.target, self.pipeline, controls)
        self._stages: list[str] = []
        self._index, self._arrival, self._started = -1, -self._processor.period, False
        self._shape: tuple[int, ...] = ()
        self._turn = 0  # how far into the interval of recognition the next frame is
        self._pending: _PendingRecognition | None = None
        self._after_cut = False  # no recognition has started since the last cut

    def step(self, frame: Frame, time: float | None = None) -> FrameRecord:
        """Take the frame whose exposure ended at `time`, in seconds; by default a period after the last."""
        processor, arrival = self._processor, self._advance(time)
        self.exposure.admit(frame)
        if not processor.admit(arrival):
            return self._record(self._latched_gains(), dropped=True)
        start = processor.now
        view = self.pipeline.front_end(frame)
        processor.work(self._take_cost())
        # Exposure is metered under the frame's gains, which the first frame has yet to set.
        if started := self._started:
            self._follow_exposure(view)
        # A badly exposed frame clips other pixels, and so shows another light and other categories.
        passed_over = started and self.exposure.is_badly_exposed
        recognised = not passed_over and self._recognise(view)
        result = self._estimate(view)
        processor.work(self._take_cost())
        written = None if passed_over else self._write_gains(view, result, arrival)
        if not started:
            self._follow_exposure(view)
        latched, result.exposure_gain = self._latched_gains(), self.exposure.frame.digital_gain
        if self.pipeline.preview:
            result.image = self.pipeline.render(view, latched.gains, result.exposure_gain)
            processor.work(self._take_cost(RENDER))
        processor.release()
        return self._record(
            latched,
            missed=processor.periods_late(arrival) > 0,
            work_ms=(processor.now - start) / MILLISECOND,
            response_ms=(processor.now - arrival) / MILLISECOND,
            recognised=recognised,
            engaged=tuple(sorted(self._detections.engaged)),
            written=written,
            result=result,
            view=view,
            brightness=self.exposure.brightness,
            passed_over=passed_over,
        )

    def settle_exposure(self, take: Callable[[], Frame]) -> None:
        """Start as a camera does: find the exposure on frames from `take`, which are hidden and cost no time.

        The sensor must give each exposure at once, as a simulated one can.
        """
        for _ in range(_HIDDEN_FRAMES if self.exposure.sensor else 0):
            view = self.pipeline.front_end(take())
            recognition = self.pipeline.recognise(view) if self.pipeline.refine else None
            if self.exposure.settle(view, self.pipeline.estimate(view, recognition).gains):
                break

    def lock(self) -> None:
        """Hold the gains and the exposure that the last frame got. Statistics and recognition go on."""
        self.locked = True
        self.exposure.lock()
        self._registers.force(self._registers.current.gains)
        self._smoother.reset(self._registers.current.gains)

    def unlock(self) -> None:
        """Let both follow the scene again, the gains without slew limits until they are near its light."""
        self.exposure.unlock()
        if self.locked:
            self._smoother.hurry()
        self.locked = False

    def set_estimator(self, awb: str | LightFunction) -> None:
        """Change `awb` and keep every other option. An estimator that is refused changes nothing."""
        settings = replace(self.settings, awb=awb)
        self.pipeline, self.settings = Pipeline.of(settings, self._note_stage), settings
        self._smoother.hurry()

    def capture(self, frame: Frame, bits: int = 8) -> Result:
        """Return a still at full size, from its own statistics and words, and the viewfinder's detections.

        It takes no simulated time. It is as bright as the viewfinder, and under a lock gets the locked gains.
        """
        view, latest = self.pipeline.front_end(frame), self._detections.latest
        seen = self.pipeline.recognise(view)
        if latest and view.valid.shape == self._shape:
            seen = replace(seen, scores=latest.scores, detected=latest.detected & self._detections.engaged)
        result = self.pipeline.estimate(view, seen)
        if self.locked:
            result.gains = self._registers.current.gains
        result.exposure_gain = self.exposure.gain_for_still(view, result.gains)
        result.image = self.pipeline.develop(frame, result.gains, bits, result.exposure_gain)
        self._stages.clear()
        return result

    def _advance(self, time: float | None) -> int:
        """Count a new frame, and return its time of arrival in nanoseconds."""
        if time is None:
            arrival = self._arrival + self._processor.period
        elif math.isfinite(time) and (self._index < 0 or time * SECOND >= self._arrival + 1):
            arrival = round(time * SECOND)
        else:
            raise IspError(f"frame {self._index + 1} has the time {time}. Give seconds that increase.")
        self._index, self._arrival = self._index + 1, arrival
        self._stages.clear()
        return arrival

    def _recognise(self, view: FrameContext) -> bool:
        """Do this frame's share of the recognition; return whether one came in."""
        control = self.target.control
        if view.valid.shape != self._shape or not self.pipeline.refine or not self._started:
            self._detections.forget()
            self._shape, self._turn, self._pending = view.valid.shape, 0, None
        if not self.pipeline.refine:
            return False
        if view.grey.measurable and self._cuts.is_cut(as_illuminant(view.grey.light)):
            # The slew limits are about to lift, and a stale recognition would send the gains the wrong way.
            # A recognition that has itself followed a cut is finished, or flicker would starve them all.
            self._after_cut = True
            if not (self._pending and self._pending.after_cut):
                self._turn = 0
        turn, self._turn = self._turn, (self._turn + 1) % control.interval
        if turn == 0:
            recognition, self._pending = self.pipeline.recognise(view), None
            if view.grey.measurable:
                self._pending = _PendingRecognition(
                    recognition, self._take_cost(RECOGNITION), self._after_cut
                )
                self._after_cut = False
        if not self._pending:
            return False
        (recognition, cost, after_cut), shares = self._pending, frames_per_recognition(control)
        self._processor.work(cost * (turn + 1) // shares - cost * turn // shares)
        if finished := turn + 1 == shares:
            self._pending = None
        if finished or not self._started:
            if is_new := self._cuts.has_new_looks(recognition):
                self._smoother.hurry()
            self._detections.update(recognition, after_cut or is_new)
        return finished

    def _estimate(self, view: FrameContext) -> Result:
        """Estimate the light, refined only by the categories that have passed both thresholds."""
        detections = self._detections
        result = self.pipeline.estimate(view, detections.latest)
        if view.grey.measurable and (fewer := detections.gate(result)):
            # Firmware would leave the proposal out, so this second pass costs nothing.
            seen, charged = result.categories, len(self._stages)
            result = self.pipeline.estimate(view, fewer)
            del self._stages[charged:]
            for name in seen.keys() - fewer.detected:
                result.categories[name] = replace(seen[name], refined=False)
        for name, found in result.categories.items():
            found.score = detections.scores[name]
        return result

    def _write_gains(self, view: FrameContext, result: Result, arrival: int) -> Triple | None:
        """Write the smoothed gains and return them; or return None, if they are to stay as they are."""
        if (self.locked and self._started) or (self.pipeline.estimator.measures and not view.grey.measurable):
            return None
        if self._started and self._waits_for_words(view):
            return None
        grey_light = as_illuminant(view.grey.light)
        if not self._started:
            self._started = True
            self._smoother.reset(result.gains, grey_light)
            self._registers.force(result.gains)
            if self.locked:
                return None
        gains = self._smoother.follow(result.gains, grey_light)
        self._registers.write(gains, self._index, arrival, self._landing(self.target.gain_delay))
        return gains

    def _waits_for_words(self, view: FrameContext) -> bool:
        """After a cut, the words of the scene before might send the gains the wrong way.

        If only the light has changed they are still right, so a long wait would do more harm than they do.
        """
        return bool(
            self._pending
            and self._pending.after_cut
            and self._pending.recognition.looks
            and not why_unrefined(view.sensor)
            and frames_per_recognition(self.target.control) <= _LONGEST_WAIT
        )

    def _follow_exposure(self, view: FrameContext) -> None:
        lands = self._landing(self.target.exposure_delay) - self._processor.period // 2
        self.exposure.follow(view, self._latched_gains().gains, self._arrival, lands)

    def _landing(self, delay: int) -> int:
        """Return when a write that is made now takes effect. Each missed deadline adds a frame to `delay`."""
        periods = delay + self._processor.periods_late(self._arrival) if delay else 0
        return self._arrival + periods * self._processor.period

    def _latched_gains(self) -> LatchedGains:
        """Return this frame's gains. A write may be half a period late, since timestamps jitter."""
        return self._registers.read(self._arrival + self._processor.period // 2)

    def _record(self, latched: LatchedGains, **outcome: Any) -> FrameRecord:
        latency = None if latched.frame is None else (self._arrival - latched.arrival) / MILLISECOND
        time, outcome = self._arrival / SECOND, outcome | self.exposure.frame._asdict()
        return FrameRecord(
            self._index, time, latched.gains, latched.codes, latched.frame, latency, self.locked, **outcome
        )

    def _note_stage(self, stage: str, output: Any) -> None:
        self._stages.append(stage)
        if self.probe:
            self.probe(stage, output)

    def _take_cost(self, *phase: str) -> int:
        """Return the cost in nanoseconds of `phase` and of the stages that ran since the last call."""
        cost = self._processor.cost([*self._stages, *phase])
        self._stages.clear()
        return cost
