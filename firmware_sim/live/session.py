"""One live run: a feed through the frame loop, with controls that other threads may use."""

import os
import threading
from collections import deque
from dataclasses import dataclass, replace
from time import monotonic
from typing import NamedTuple, Unpack

from firmware_sim.live.feed import CameraFeed, FedFrame, FileFeed
from firmware_sim.live.runner import Runner
from firmware_sim.loop.budget import SECOND
from firmware_sim.loop.exposure.sensors import ControlledCamera
from firmware_sim.loop.frame_loop import FrameLoop, FrameRecord, with_loaded_files
from firmware_sim.loop.target import Target, load_target
from isp.awb.estimators import ESTIMATORS
from isp.errors import IspError, StageError, blame
from isp.frame import Frame
from isp.io.files import PathLike
from isp.options import Options, option_name, split_options
from isp.pipeline import Pipeline
from isp.result import Triple
from isp.settings import Settings
from isp.sources.camera import Camera, is_camera
from isp.sources.drops import DropCounter
from isp.studies.profiling.timing import Lap
from isp.studies.profiling.worst_case import WorstCasePipeline

RECENT_FRAMES = 60
MAX_WARNINGS = 20
OVERDUE_SECONDS = 0.5
_ESTIMATORS_WITH_DEFAULTS = [
    name
    for name, entry in ESTIMATORS.items()
    if all(parameter.default is not None for parameter in entry.parameters.values())
]


class GainWriter:
    """Sends the loop's gains to a camera as soon as they are written, since it has a delay of its own."""

    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self._sent: tuple[float, float] | None = None

    def send(self, record: FrameRecord) -> None:
        if not (gains := record.gains if record.locked else record.written):
            return
        red, green, blue = gains
        relative = red / green, blue / green
        if relative != self._sent:
            self._camera.set_controls(ColourGains=relative)
            self._sent = relative


@dataclass(frozen=True, eq=False)
class LiveFrame:
    """The latest frame. Nothing in it changes afterwards, so a viewer may take its time."""

    serial: int  # it also rises when a control has a still run again
    fed: FedFrame
    record: FrameRecord
    laps: tuple[Lap, ...]  # of the recent frames
    settings: Settings  # those that it ran under
    time: float  # at which it was finished, by `time.monotonic`

    @property
    def frame(self) -> Frame:
        return self.fed.frame


class Ending(NamedTuple):
    interrupted: bool = False
    error: str | None = None


class Stall(NamedTuple):
    seconds: float  # since the last frame
    cause: str
    advice: str


@dataclass(frozen=True)
class LiveSummary:
    frames: int
    dropped: int  # gaps in the sensor's timestamps
    late: int  # frames whose work took longer than a period
    fps: float | None  # by the clock; None before the second frame
    gains: Triple | None  # the last frame's
    sensor: str
    warnings: tuple[str, ...]
    problems: tuple[str, ...]  # files that were left out, and why it ended early
    interrupted: bool = False
    exposure_time: float | None = None  # µs. These three are the last frame's
    analogue_gain: float | None = None
    digital_gain: float | None = None


class LiveSession:
    """Runs the frame loop on a camera or on files. Use it in a `with`, which releases the camera.

    One thread calls `step`; any may call the rest.
    `paced` plays files at their frame rate. The other arguments are those of `isp.live`.

    Attributes
    ----------
    refusal
        Why the estimator that `set_estimator` took has been given up; None if it has not.
    ending
        Why the run has ended, once `end` has said so.
    """

    def __init__(
        self,
        source: PathLike = "pi",
        *,
        apply: bool = False,
        fps: float | None = None,
        paced: bool = True,
        target: Target | PathLike | None = None,
        interval: int | None = None,
        **options: Unpack[Options],
    ) -> None:
        self.name, self.applies, self.options = os.fspath(source), apply, options
        if apply and not is_camera(source):
            raise IspError(f"{source}: only a camera can take gains. Leave --apply out, or give pi or fake.")
        (reader, settings), device = split_options(options), load_target(target).tuned(interval)
        checked = Pipeline.of(settings)  # before the camera is opened
        self._first_settings = replace(with_loaded_files(settings, checked), preview=True)
        own: str = option_name(settings.awb)
        self.estimators = {name: name for name in _ESTIMATORS_WITH_DEFAULTS} | {own: settings.awb}
        self.frames = self.dropped = self.late = 0
        self.warnings: list[str] = []
        self.refusal: str | None = None
        self.latest: LiveFrame | None = None
        self.ending: Ending | None = None
        self._between_frames, self._published = threading.Lock(), threading.Condition()
        self._laps: deque[Lap] = deque(maxlen=RECENT_FRAMES)
        self._starts: tuple[int, ...] = ()  # of the recent frames that came by themselves
        self._drops, self._began = DropCounter(), 0
        self._working_since: float | None = None
        self.feed = (
            CameraFeed(source, fps, reader) if is_camera(source) else FileFeed(source, fps, reader, paced)
        )
        try:
            camera = self.feed.camera
            # The fake has no automatic exposure of its own that ours would displace.
            controls = ControlledCamera(camera) if camera and (apply or camera.rig) else None
            may_flicker = camera and controls and (not camera.rig or camera.rig.flicker)
            if may_flicker and (why := replace(device, fps=self.feed.sample.fps).why_mains_are_hidden()):
                controls = None
                self._warn(f"The camera keeps its own exposure: {why}")
            self._runner = Runner(self.feed.sample, device, self._first_settings, controls)
            self._writer = GainWriter(camera) if apply and camera else None
            if camera:
                self.feed.next()  # picamera2 holds one frame, which is stale by now
        except BaseException:
            self.feed.close()
            raise
        self._opened = monotonic()

    def __enter__(self) -> "LiveSession":
        return self

    def __exit__(self, *_: object) -> None:
        self.feed.close()

    @property
    def loop(self) -> FrameLoop:
        """The frame loop of the camera or of the latest clip."""
        return self._runner.loop

    @property
    def settings(self) -> Settings:
        return self._runner.settings

    @property
    def estimator(self) -> str:
        return option_name(self.settings.awb)

    @property
    def locked(self) -> bool:
        return self._runner.locked

    @property
    def rate(self) -> float | None:
        """Frames a second by the clock, lately; None until two have come."""
        starts = self._starts
        return (len(starts) - 1) * SECOND / (starts[-1] - starts[0]) if len(starts) > 1 else None

    def step(self) -> FrameRecord:
        """Wait for the next frame that the pipeline takes, and run it."""
        while not (record := self.try_step()):
            pass
        return record

    def try_step(self) -> FrameRecord | None:
        """Wait for the next frame, and run it. Return None if it is a file's and had to be left out."""
        fed = self.feed.next()
        self._working_since = monotonic()
        try:
            return self._take(fed)
        except IspError as error:
            if isinstance(error, StageError) or not isinstance(self.feed, FileFeed):
                raise
            self.feed.leave_out(str(error))
            return None
        finally:
            self._working_since = None

    def wait(self, after: int, seconds: float) -> LiveFrame | None:
        """Return the latest frame once its serial is not `after`, the run has ended, or the time is up."""
        with self._published:
            self._published.wait_for(
                lambda: self.ending or (self.latest and self.latest.serial != after), seconds
            )
            return self.latest

    def stall(self) -> Stall | None:
        """Return for how long no frame has come and why, if one is overdue."""
        now, working_since = monotonic(), self._working_since
        last = self.latest.time if self.latest else self._opened
        if now - (working_since or max(self.feed.due, last)) < OVERDUE_SECONDS:
            return None
        if working_since:
            advice = "A stage is slow or is being compiled, or the machine is busy."
            return Stall(now - last, "the pipeline is still at work", advice)
        return Stall(now - last, *self.feed.why_late())

    def set_locked(self, locked: bool) -> None:
        with self._between_frames:
            self._runner.set_locked(locked)
            self._run_still_again()

    def set_estimator(self, name: str) -> None:
        """Take one of `estimators`. No other text is tried, since it could name a Python file to run."""
        if name not in self.estimators:
            raise IspError(f"no estimator is called {name!r}. Use {', '.join(self.estimators)}.")
        # Outside the lock, so that frames go on while it compiles, and a refusal changes nothing.
        settings, frame = (
            replace(self.settings, awb=self.estimators[name]),
            (self.latest or self.feed.sample).frame,
        )
        with blame(frame.name):
            WorstCasePipeline.of(settings).run_every_stage(frame)
        with self._between_frames:
            self._runner.set_estimator(settings.awb)
            self.refusal = None
            self._run_still_again()

    def end(self, ending: Ending) -> None:
        """Let the pages know that no more frames will come."""
        with self._published:
            self.ending = ending
            self._published.notify_all()

    def summary(self) -> LiveSummary:
        latest, (interrupted, error) = self.latest, self.ending or Ending()
        seconds = (self._starts[-1] - self._began) / SECOND if self._starts else 0
        return LiveSummary(
            self.frames,
            self.dropped,
            self.late,
            (self.frames - 1) / seconds if seconds else None,
            latest.record.gains if latest else None,
            self.feed.sample.frame.sensor.name,
            tuple(self.warnings),
            (*self.feed.problems, *([error] if error else [])),
            interrupted,
            exposure_time=latest.record.exposure_time if latest else None,
            analogue_gain=latest.record.analogue_gain if latest else None,
            digital_gain=latest.record.digital_gain if latest else None,
        )

    def _take(self, fed: FedFrame) -> FrameRecord:
        if not (self.latest and fed.follows(self.latest.fed)):
            self._drops = DropCounter()  # the time between two files is no drop, nor is a jump within one
        lost = self._drops.add(fed.frame)
        self.dropped += lost
        with self._between_frames:
            record, lap = self._run(fed, self.frames, lost)
            self._began = self._began or lap.start
            self._starts = (*(() if fed.by_hand else self._starts[1 - RECENT_FRAMES :]), lap.start)
            self.frames += 1
            self.late += lap.end - lap.start > SECOND / fed.fps
            self._publish(fed, record, lap)
        if self._writer:
            self._writer.send(record)
        return record

    def _run(self, fed: FedFrame, index: int, lost: int = 0) -> tuple[FrameRecord, Lap]:
        """Run a frame. If only an estimator from `set_estimator` refuses it, go back to the first one."""
        first, chosen = self._first_settings, self.estimator
        with blame(fed.frame.name):
            try:
                return self._runner.run(fed, index, lost)
            except IspError as error:
                if self.settings.awb == first.awb:
                    raise
                Pipeline.of(first).process(fed.frame)
                self._runner.set_estimator(first.awb)
                self.refusal = f"Went back from {chosen} to {self.estimator} at {fed.name}: {error}"
                self._warn(self.refusal)
                return self._runner.run(fed, index, lost)

    def _run_still_again(self) -> None:
        """A still stays on show for long, so a control does not wait for the next."""
        if (latest := self.latest) and not latest.fed.clip:
            self._publish(latest.fed, *self._run(latest.fed, latest.record.index))

    def _publish(self, fed: FedFrame, record: FrameRecord, lap: Lap) -> None:
        self._laps.append(lap)
        self._warn(*record.result.warnings if record.result else ())
        with self._published:
            serial = self.latest.serial + 1 if self.latest else 0
            self.latest = LiveFrame(serial, fed, record, tuple(self._laps), self.settings, monotonic())
            self._published.notify_all()

    def _warn(self, *warnings: str) -> None:
        for warning in warnings:
            if warning not in self.warnings and len(self.warnings) < MAX_WARNINGS:
                self.warnings.append(warning)
