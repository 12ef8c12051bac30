"""One step of the loop as a list of stages: from raw rows to the picture, with no Python between."""

from firmware_sim.loop.detections import Detections, Engage
from firmware_sim.loop.exposure.control import ExposureControl, FirstExposure, FollowExposure, GiveGain
from firmware_sim.loop.exposure.sensors import SensorExposure
from firmware_sim.loop.gains import WriteGains
from firmware_sim.loop.scalars import SECOND, scalar
from firmware_sim.loop.schedule import Schedule
from firmware_sim.loop.stage import Given, Loop, LoopStage, LoopState, Outcome
from firmware_sim.loop.target import Target
from isp.context import Mode
from isp.fixed.kernels import Call, entry
from isp.fixed.memory import Allocation
from isp.frame import Frame
from isp.layout import Layout, Size
from isp.pipeline import Pipeline, new_view
from isp.sources.camera.controls import ExposureLimits
from isp.stage import Phase, Stage


class Admit(LoopStage):
    """Takes a change of the lock and a frame's exposure, and latches its gains. A dropped frame gets this."""

    name, phase = "loop_admit", Phase.FRONT_END

    def __init__(self, loop: Loop, gains: WriteGains, exposure: ExposureControl) -> None:
        super().__init__(loop)
        self.locking = [
            note_lock.on(loop.given, loop.state, loop.outcome),
            *gains.locking(),
            *exposure.locking(),
        ]
        self.calls = [
            *self.locking,
            open_step.on(loop.state, loop.outcome),
            exposure.admitting(),
            gains.latching(),
        ]

    def configure(self, mode: Mode) -> list[Call]:
        return self.calls


class LoopStep:
    """The pipeline's stages with the loop's own among them, which declare to the pipeline's memory.

    `limits` are the sensor's, or None for a digital gain alone.

    Attributes
    ----------
    stages
        All of one step, in order.
    given, outcome
        The record that the caller fills before a step, and that of what the step decided.
    registers, written, estimated
        Codes of `gain`: those that the frame got, the last that were written, and the frame's own estimate.
    """

    def __init__(self, pipeline: Pipeline, target: Target, limits: ExposureLimits | None) -> None:
        self.pipeline, self.loop = pipeline, (loop := Loop(pipeline, target))
        self.given, self.outcome = loop.given, loop.outcome
        self.exposure, self.gains, self.schedule = (
            ExposureControl(loop, limits),
            WriteGains(loop),
            Schedule(loop),
        )
        self.admit = Admit(loop, self.gains, self.exposure)
        self.detections = Detections(loop, self.schedule.turns)
        self.engage = Engage(loop, self.detections)
        self.registers, self.written = self.gains.registers.current, self.gains.smoothing.written
        self.estimated = self.gains.smoothing.estimated

        front_end, recognition, balance, render = (
            [stage for stage in pipeline.stages if stage.phase is phase] for phase in Phase
        )
        balance.insert(balance.index(self.engage.segments) + 1, self.engage)
        # Between two of these parts, a simulation charges time or talks to its sensor.
        self.front_end = front_end
        self.metering: list[Stage] = [FollowExposure(self.exposure)]
        self.estimating = [self.schedule, *recognition, self.detections, *balance]
        self.writing: list[Stage] = [self.gains, FirstExposure(self.exposure), GiveGain(self.exposure)]
        self.rendering = [s for s in render if pipeline.preview and s not in self.exposure.metering]
        self.stages = [
            self.admit,
            *front_end,
            *self.metering,
            *self.estimating,
            *self.writing,
            *self.rendering,
        ]
        self._frames = 0
        self._kind: tuple[Size, Layout] | None = None

    @property
    def is_spread(self) -> bool:
        """Whether a recognition's work outlasts the step that starts it."""
        return self.pipeline.refine and self.detections.pending is not self.detections.held

    @property
    def allocations(self) -> dict[str, Allocation]:
        """The tables and buffers of the loop's own."""
        memory = self.loop.memory
        return {name: each for name, each in memory.allocations.items() if name.startswith(memory.prefix)}

    def feed(self, frame: Frame, time: float) -> Mode:
        """Take the next frame, whose exposure ended at `time` in seconds; return its mode."""
        view = new_view(frame, None)
        self.give(frame, round(time * SECOND))
        self.pipeline.work.begin(view.frame, view.mode, self.pipeline.refine)
        return view.mode

    def give(self, frame: Frame, arrival: int) -> None:
        """Fill `given` for the next frame, but for the lock. It is taken to be in time."""
        given, kind = self.given, (frame.size, frame.layout)
        given.index, given.arrival, given.periods_late = self._frames, arrival, 0
        given.exposure_time, given.analogue_gain = stated_exposure(frame)
        given.is_new_mode = self._kind not in (None, kind)
        self._frames, self._kind = self._frames + 1, kind

    def resume(self, earlier: "LoopStep") -> None:
        """Go on from the step of a pipeline that had another estimator, and follow the new one at once."""
        own = self.allocations
        for name, allocation in earlier.allocations.items():
            if allocation.is_kept:
                own[name].values[:] = allocation.values
        self._frames, self._kind, self.loop.state.is_hurried = earlier._frames, earlier._kind, True


def stated_exposure(frame: Frame) -> tuple[int, int]:
    """Return a frame's time and analogue gain as `Given` holds them."""
    time, gain = SensorExposure.of(frame) or (0, 0)
    return scalar(time), scalar(gain)


@entry
def note_lock(given: Given, loop: LoopState, outcome: Outcome) -> None:
    """Note whether a lock begins or ends. After one, the gains have no slew limits until they are near."""
    loop.locks = given.is_locked and not loop.is_locked
    loop.unlocks = loop.is_locked and not given.is_locked
    loop.is_locked, loop.is_hurried = given.is_locked, loop.is_hurried or loop.unlocks
    outcome.sets_exposure = False


@entry
def open_step(loop: LoopState, outcome: Outcome) -> None:
    """Start a step that has decided nothing. Exposure is metered under gains that a first frame must set."""
    loop.meters_early, loop.meters_late = loop.is_started, not loop.is_started
    outcome.is_passed_over = outcome.is_recognised = outcome.has_written = False
    outcome.share = 0
