"""Takes each frame through the pipeline: a camera's or a clip's in the frame loop, and a still on its own."""

from dataclasses import replace
from time import perf_counter_ns
from typing import NamedTuple

from firmware_sim.live.feed import FedFrame
from firmware_sim.loop.exposure.sensors import ControlledSensor, SensorExposure
from firmware_sim.loop.frame_loop import FrameLoop, FrameRecord
from firmware_sim.loop.target import Target
from isp.awb.lights import gain_codes
from isp.pipeline import Pipeline
from isp.result import Triple
from isp.settings import LightFunction, Settings
from isp.studies.profiling.timing import Lap
from isp.studies.profiling.worst_case import WorstCasePipeline


class _Held(NamedTuple):
    gains: Triple
    digital_gain: float


class Runner:
    """Nothing passes from one file to the next, but the gains under a lock. One thread at a time uses it."""

    def __init__(
        self, first: FedFrame, target: Target, settings: Settings, controls: ControlledSensor | None
    ) -> None:
        self.settings, self.locked = settings, False
        self._target, self._controls = target, controls
        self._marks: list[tuple[str, int]] = []
        self._last: _Held | None = None
        self._clip: str | None = None  # that the loop has been following
        self._stills = Pipeline.of(settings, self._mark)
        self._start_loop(first)
        # Compile and allocate now, or the first frames and the first detection would cost drops.
        self.loop.pipeline.process(first.frame)
        self.loop.exposure.warm_up(self.loop.pipeline.front_end(first.frame))
        WorstCasePipeline.of(settings).run_every_stage(first.frame)

    def run(self, fed: FedFrame, index: int, lost: int = 0) -> tuple[FrameRecord, Lap]:
        """Run the frame that has this `index` in the run, and that came after so many `lost` ones."""
        if fed.clip and fed.clip != self._clip:
            self._start_loop(fed)
        self._clip = None  # a frame that fails leaves the loop halfway, so the next gets a new one
        self._marks, start = [], perf_counter_ns()
        record = self._in_loop(fed, lost) if fed.clip else self._alone(fed)
        lap, self._marks = Lap(start, self._marks, perf_counter_ns()), []
        self._clip, record.index = fed.clip, index
        if self.locked and self._last and fed.place:
            self._hold(record, self._last)
        self._last = _Held(record.gains, record.digital_gain)
        return record, lap

    def set_locked(self, locked: bool) -> None:
        self.locked = locked
        (self.loop.lock if locked else self.loop.unlock)()

    def set_estimator(self, awb: str | LightFunction) -> None:
        self.loop.set_estimator(awb)
        self.settings = replace(self.settings, awb=awb)
        self._stills = Pipeline.of(self.settings, self._mark)

    def _start_loop(self, fed: FedFrame) -> None:
        real_time = replace(self._target, fps=fed.fps, costs_ms={})
        self.loop = FrameLoop(real_time, probe=self._mark, controls=self._controls, **vars(self.settings))
        self._clip, self._periods = fed.clip, 0
        if self.locked:
            self.loop.lock()

    def _in_loop(self, fed: FedFrame, lost: int) -> FrameRecord:
        time = (self._periods + lost) * self.loop.period
        self._periods += lost + 1
        return self.loop.step(fed.frame, time)

    def _alone(self, fed: FedFrame) -> FrameRecord:
        """Return the result of `Pipeline.process`, with the view that the page needs."""
        pipeline = self._stills
        view = pipeline.front_end(fed.frame)
        result = pipeline.estimate(view, pipeline.recognise(view))
        result.image = pipeline.render(view, result.gains)
        time, gain = SensorExposure.of(fed.frame) or (None, None)
        return FrameRecord(
            index=0,
            time=0.0,
            gains=result.gains,
            registers=self._registers(result.gains),
            gains_from=None,
            latency_ms=None,
            locked=self.locked,
            recognised=True,
            result=result,
            view=view,
            exposure_time=time,
            analogue_gain=gain,
            digital_gain=result.exposure_gain,
        )

    def _hold(self, record: FrameRecord, held: _Held) -> None:
        """Give a file's frame the locked gains, which a still or a new loop knows nothing of."""
        if held != (record.gains, record.digital_gain):
            assert record.view and record.result
            record.gains, record.digital_gain = held
            record.registers, record.result.exposure_gain = self._registers(held.gains), held.digital_gain
            record.result.image = self._stills.render(record.view, *held)

    def _registers(self, gains: Triple) -> tuple[float, ...]:
        return tuple(gain_codes(gains, self._stills.precision).tolist())

    def _mark(self, stage: str, _: object) -> None:
        self._marks.append((stage, perf_counter_ns()))
