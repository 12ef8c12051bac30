"""One live run: a feed through the frame loop, with controls that other threads may use."""

import os
import threading
from collections import deque
from dataclasses import dataclass, replace
from time import perf_counter_ns
from typing import Unpack

from firmware_sim.live.feed import CameraFeed, FileFeed
from firmware_sim.loop.budget import SECOND
from firmware_sim.loop.exposure.sensors import ControlledCamera
from firmware_sim.loop.frame_loop import FrameLoop, FrameRecord, with_loaded_files
from firmware_sim.loop.target import Target, load_target
from isp.awb.estimators import ESTIMATORS
from isp.errors import IspError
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

    frame: Frame
    record: FrameRecord
    laps: tuple[Lap, ...]  # of the recent frames
    settings: Settings  # those that it ran under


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
        self.name, self.applies = os.fspath(source), apply
        if apply and not is_camera(source):
            raise IspError(f"{source}: only a camera can take gains. Leave --apply out, or give pi or fake.")
        (reader, settings), device = split_options(options), load_target(target).tuned(interval)
        checked = Pipeline.of(settings)  # before the camera is opened
        self.settings = replace(with_loaded_files(settings, checked), preview=True)
        self.estimator: str = option_name(settings.awb)
        self.estimators = {name: name for name in _ESTIMATORS_WITH_DEFAULTS} | {self.estimator: settings.awb}
        self.frames = self.late = 0
        self.warnings: list[str] = []
        self.latest: LiveFrame | None = None
        self._between_frames, self._published = threading.Lock(), threading.Condition()
        self._marks: list[tuple[str, int]] = []
        self._laps: deque[Lap] = deque(maxlen=RECENT_FRAMES)
        self._drops, self._began = DropCounter(), 0
        self.feed = (
            CameraFeed(source, fps, reader) if is_camera(source) else FileFeed(source, fps, reader, paced)
        )
        try:
            real_time = replace(device, fps=self.feed.fps, costs_ms={})
            camera = self.feed.camera
            # The fake has no automatic exposure of its own that ours would displace.
            controls = ControlledCamera(camera) if camera and (apply or camera.rig) else None
            self.loop = FrameLoop(real_time, probe=self._mark, controls=controls, **vars(self.settings))
            self._writer = GainWriter(camera) if apply and camera else None
            self._warm_up(self.feed.sample)
        except BaseException:
            self.feed.close()
            raise

    def __enter__(self) -> "LiveSession":
        return self

    def __exit__(self, *_: object) -> None:
        self.feed.close()

    @property
    def dropped(self) -> int:
        return self._drops.dropped

    def step(self) -> FrameRecord:
        """Wait for the next frame, and run the loop on it."""
        frame = self.feed.next()
        self._drops.add(frame)
        with self._between_frames:
            self._marks, start = [], perf_counter_ns()
            record = self.loop.step(frame, (self.frames + self.dropped) * self.loop.period)
            lap = Lap(start, self._marks, perf_counter_ns())
            self._marks, settings = [], self.settings
        if self._writer:
            self._writer.send(record)
        self._began = self._began or start
        self._laps.append(lap)
        self.frames += 1
        self.late += lap.end - start > self.loop.period * SECOND
        for warning in record.result.warnings if record.result else ():
            if warning not in self.warnings and len(self.warnings) < MAX_WARNINGS:
                self.warnings.append(warning)
        with self._published:
            self.latest = LiveFrame(frame, record, tuple(self._laps), settings)
            self._published.notify_all()
        return record

    def wait(self, after: int, seconds: float) -> LiveFrame | None:
        """Return the latest frame as soon as it is not frame `after`, or when the time is up."""
        with self._published:
            self._published.wait_for(lambda: self.latest and self.latest.record.index != after, seconds)
            return self.latest

    def set_locked(self, locked: bool) -> None:
        with self._between_frames:
            (self.loop.lock if locked else self.loop.unlock)()

    def set_estimator(self, name: str) -> None:
        """Take one of `estimators`. No other text is tried, since it could name a Python file to run."""
        if name not in self.estimators:
            raise IspError(f"no estimator is called {name!r}. Use {', '.join(self.estimators)}.")
        # Outside the lock, so that frames go on while it compiles, and a refusal changes nothing.
        settings = replace(self.settings, awb=self.estimators[name])
        WorstCasePipeline.of(settings).run_every_stage(self.feed.sample)
        with self._between_frames:
            self.loop.set_estimator(settings.awb)
            self.estimator, self.settings = name, settings

    def summary(self) -> LiveSummary:
        latest = self.latest
        seconds = (latest.laps[-1].start - self._began) / SECOND if latest else 0
        return LiveSummary(
            self.frames,
            self.dropped,
            self.late,
            (self.frames - 1) / seconds if seconds else None,
            latest.record.gains if latest else None,
            self.feed.sample.sensor.name,
            tuple(self.warnings),
            tuple(self.feed.problems),
            exposure_time=latest.record.exposure_time if latest else None,
            analogue_gain=latest.record.analogue_gain if latest else None,
            digital_gain=latest.record.digital_gain if latest else None,
        )

    def _warm_up(self, frame: Frame) -> None:
        """Compile and allocate now, or the first frames and the first detection would cost drops."""
        self.loop.pipeline.process(frame)
        self.loop.exposure.warm_up(self.loop.pipeline.front_end(frame))
        WorstCasePipeline.of(self.settings).run_every_stage(frame)
        if self.feed.camera:
            self.feed.next()  # picamera2 holds one frame, which is stale by now

    def _mark(self, stage: str, _: object) -> None:
        self._marks.append((stage, perf_counter_ns()))
