"""Frames from a camera, each with its metadata and within a deadline."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import IspError, blame
from isp.frame import Frame, LevelSources
from isp.io.files import PathLike
from isp.layout import Layout
from isp.sensor.description import Levels, Sensor, SensorLike, as_levels, as_sensor, at_depth, show_levels
from isp.sources.camera.controls import (
    EXPOSURE_MARGIN,
    VIDEO_FPS,
    Controls,
    ControlValue,
    ExposureLimits,
    Mode,
    Outbox,
    Range,
    choose_mode,
    clamped,
    ranges_of,
    require_reachable,
    unmet,
    window_of,
)
from isp.sources.camera.fake import fake_system
from isp.sources.camera.options import CameraKeywords, parse
from isp.sources.camera.system import (
    System,
    chosen_tuning,
    opening_failure,
    pi_system,
    release_half_open,
    running_failure,
)
from isp.sources.drops import DropCounter
from isp.sources.levels import check_samples, with_warning

MAIN_SIZE = 320, 240
SETTLE_FRAMES = 60
_STARTUP_FRAMES = 12  # libcamera withholds its first frames, until exposure and white balance converge


class Camera:
    """An open, running camera. Use it in a `with`, which releases it; so does any failure of the camera.

    Parameters
    ----------
    source
        "pi", "pi:1" or "fake", with any options: "pi:1,mode=1640x1232,exposure=10000,gain=2".
    sensor, black, white
        As for `isp.read`. They override the camera's tuning file and the black level that it reports.
    **options
        The same options as keywords.

    Attributes
    ----------
    device
        The `Picamera2`, or the fake.
    rig
        The fake's scene, light, lens cap and faults, which may be changed; None for a real camera.
    size, format, stride, bits
        The raw stream as granted, and the sensor's true depth.
    fps
        The frame rate that was asked for.
    ranges
        The `least` and `most` of `ExposureTime`, `AnalogueGain`, `ColourGains` and `FrameDurationLimits` in
        this mode, from the camera's `camera_controls`.
    """

    device: Any = None

    def __init__(
        self,
        source: PathLike = "pi",
        sensor: SensorLike = None,
        black: ArrayLike | None = None,
        white: ArrayLike | None = None,
        **options: Unpack[CameraKeywords],
    ) -> None:
        self.name, self.sensor = os.fspath(source), as_sensor(sensor)
        self._black, self._white, self._drops, self._captured = black, white, DropCounter(), 0
        self._closed, self._outbox = False, Outbox()
        with self._failing_closes():
            self.options, self.rig = parse(self.name, options)
            system = fake_system(self.rig) if self.rig else pi_system()
            self._open(system)
            mode = choose_mode(self.device.sensor_modes, self.options)
            self.sensor = system.sensor_of(self.device).overridden_by(self.sensor)
            self._configure(system, mode)
            self._awaited = self._set_first_controls(mode)
            # picamera2 starts its thread in a deprecated way, which is nothing that a user can mend.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self.device.start()

    def __enter__(self) -> "Camera":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Frame]:
        """Frames without end."""
        return (self.capture() for _ in count())

    @property
    def dropped(self) -> int:
        """Frames that the sensor took since the first capture, and that were never captured."""
        return self._drops.dropped

    @property
    def exposure_limits(self) -> ExposureLimits:
        """The times and gains that fit the frame rate, and any `exposure` and `gain` of the options."""
        times, gains = self.ranges["ExposureTime"], self.ranges["AnalogueGain"]
        free = ExposureLimits.at_rate(self.fps, times, gains)
        time, gain = times.clamp(self.options.exposure), gains.clamp(self.options.gain)
        return ExposureLimits(Range(time, time) if time else free.time, Range(gain, gain) if gain else gains)

    def capture(self) -> Frame:
        """The next frame. The first is one that has the `exposure` and `gain` of the options."""
        return self._next(with_main=False)[0]

    def capture_with_main(self) -> tuple[Frame, np.ndarray]:
        """The next frame, and the camera's own rendering of it: uint8 RGB of about 320×240."""
        return self._next(with_main=True)

    def set_controls(self, **controls: ControlValue) -> None:
        """Set libcamera's controls, such as `ColourGains=(r, b)`, held to `ranges`.

        They take several frames to arrive. An exposure or gains that do not are sent again.
        """
        self._require_open()
        self._awaited = {}
        self._send(clamped(controls, self.ranges))

    def settle(self, limit: int = SETTLE_FRAMES, **controls: ControlValue) -> tuple[Frame, int]:
        """Set controls; return the first frame that shows them, and how many captures that took.

        It waits for `ExposureTime`, `AnalogueGain` and `ColourGains`, for at most `limit` frames. A value
        below its range gives the least, and one above it is refused.
        """
        with blame(self.name):
            require_reachable(controls, self.ranges)
        self.set_controls(**controls)
        frame, _, captures = self._await(clamped(controls, self.ranges), limit, with_main=False)
        return frame, captures

    def close(self) -> None:
        """Release the camera. It may be called twice."""
        closed, self._closed = self._closed, True
        if self.device is not None and not closed:
            try:
                self.device.cancel_all_and_flush()  # or close() waits behind a capture that timed out
            finally:
                self.device.close()

    def _open(self, system: System) -> None:
        # Picamera2() deletes the variable unless it is given the file.
        tuning = None if self.rig else chosen_tuning()
        try:
            self.device = system.open(self.options.number, tuning=tuning)
        except (RuntimeError, IndexError, OSError) as error:
            release_half_open(error)
            raise IspError(opening_failure(error, self.options.number, tuning)) from None

    def _configure(self, system: System, mode: Mode) -> None:
        """Ask for unpacked samples, and read back what was granted."""
        options, device = self.options, self.device
        device.configure(
            device.create_video_configuration(
                main={"size": MAIN_SIZE, "format": "BGR888"},  # which is R, G, B in memory
                raw={"format": mode["unpacked"], "size": mode["size"]},
                sensor={"output_size": mode["size"], "bit_depth": mode["bit_depth"]},
                transform=system.transform(hflip=options.hflip, vflip=options.vflip),
            )
        )
        granted = device.camera_configuration()
        raw, transform = granted["raw"], granted["transform"]
        self.size, self.stride, self.format = tuple(raw["size"]), raw["stride"], raw["format"]
        self.bits, self._layout = granted["sensor"]["bit_depth"], Layout.parse(self.format)
        crop = device.camera_controls["ScalerCrop"][1]
        area = device.camera_properties["PixelArrayActiveAreas"][0]
        self.window = window_of(crop, area[2:])._replace(
            hflip=bool(transform.hflip), vflip=bool(transform.vflip)
        )
        self.ranges = ranges_of(device.camera_controls)

    def _set_first_controls(self, mode: Mode) -> Controls:
        """Set the frame rate, and any exposure and gain of the options; return those two as they were set."""
        options, durations = self.options, self.ranges["FrameDurationLimits"]
        fixed = {"ExposureTime": options.exposure, "AnalogueGain": options.gain}
        asked = {name: value for name, value in fixed.items() if value}
        require_reachable(asked, self.ranges)
        slowest = 1e6 / durations.most
        if options.fps and options.fps < slowest:
            raise IspError(
                f"fps={options.fps:g} is too slow for this sensor, whose longest frame takes "
                f"{durations.most / 1e6:g} s. Raise it."
            )
        shortest = options.exposure + EXPOSURE_MARGIN if options.exposure else 1
        self.fps = options.fps or max(min(VIDEO_FPS, mode["fps"], 1e6 / shortest), slowest)
        period, controls = durations.clamp(round(1e6 / self.fps)), clamped(asked, self.ranges)
        if np.max(controls.get("ExposureTime", 0)) > period:
            raise IspError(f"an exposure of {options.exposure} µs does not fit fps={self.fps:g}. Lower one.")
        self.device.set_controls({"FrameDurationLimits": (period, period), **controls})
        self._period = period / 1e6
        return controls

    def _send(self, controls: Controls) -> None:
        try:
            self.device.set_controls(controls)
        except RuntimeError as error:
            raise IspError(f"{self.name}: {error}. See camera.device.camera_controls.") from None
        self._outbox.note(controls)

    def _next(self, with_main: bool) -> tuple[Frame, Any]:
        awaited, self._awaited = self._awaited, {}
        return self._await(awaited, SETTLE_FRAMES, with_main)[:2]

    def _await(self, controls: Controls, limit: int, with_main: bool) -> tuple[Frame, Any, int]:
        for captures in count(1):
            frame, main = self._request(with_main)
            if not (waiting := unmet(controls, frame.metadata)):
                return frame, main, captures
            if captures >= limit:
                break
        state = ", ".join(f"{n} is {frame.metadata.get(n)} and not {controls[n]}" for n in waiting)
        raise IspError(
            f"{self.name}: after {limit} frames, {state}. Ask for what the sensor and the frame rate allow."
        )

    def _request(self, with_main: bool) -> tuple[Frame, Any]:
        self._require_open()
        deadline = self.options.timeout + self._period * (1 if self._captured else _STARTUP_FRAMES)
        with self._failing_closes():
            try:
                request = self.device.capture_request(wait=deadline)
            except TimeoutError:
                raise IspError(
                    f"no frame came within {deadline:.3g} s, after {self._captured} that did. "
                    "Check the camera's cable and the power supply, or raise timeout=SECONDS."
                ) from None
            try:
                rows, metadata = request.make_array("raw"), request.get_metadata()
                main = request.make_array("main") if with_main else None
            finally:
                request.release()
        if lost := self._outbox.lost(metadata):
            self._send(lost)
        frame = self._frame(rows, metadata)
        self._drops.add(frame)
        self._captured += 1
        self._period = metadata.get("FrameDuration", 0) / 1e6 or self._period
        return _checked(frame) if self._captured == 1 else frame, main

    def _frame(self, rows: np.ndarray, metadata: dict[str, Any]) -> Frame:
        sensor, black, white, depth = self.sensor, self._black, self._white, self._layout.bits
        sources = LevelSources()
        reported = metadata.get("SensorBlackLevels")
        if black is None and not (sensor.black_level or sensor.black_16bit) and reported:
            black = at_depth(as_levels(reported, "SensorBlackLevels"), depth)
            sources["black_source"] = "camera"
        if white is None and not sensor.white_level and self._layout.packing != "pisp":
            # A Pi 5 left-justifies its samples, so they clip below 65535.
            white, sources["white_source"] = (2**self.bits - 1) << (depth - self.bits), "camera"
        name = f"{self.name} frame {self._captured}"
        frame = Frame.from_array(rows, self.format, sensor, self.size, black, white, name=name)
        return replace(frame, window=self.window, metadata=metadata, **sources)

    def _require_open(self) -> None:
        if self._closed:
            raise IspError(f"{self.name}: the camera is closed. Open it again.")

    @contextmanager
    def _failing_closes(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.close()
            if isinstance(error, IspError):
                raise IspError(f"{self.name}: {error}") from None
            if isinstance(error, RuntimeError | OSError):
                raise IspError(f"{self.name}: {running_failure(error)}") from None
            raise


def _checked(frame: Frame) -> Frame:
    """Add warnings about the frame's levels, comparing its black level with the camera's own.

    A sensor file made on a Pi 4 has levels 64 times too low for a Pi 5, which the samples do not show.
    """
    frame, reported = check_samples(frame), frame.metadata.get("SensorBlackLevels")
    if reported and 4 * max(frame.black) < min(own := at_depth(reported, frame.layout.bits)):
        return with_warning(
            frame,
            f"The black level is {show_levels(frame.black)} ({frame.black_source}), but the camera reports "
            f"{show_levels(own)} for {frame.layout.name}. Give --black in those codes, or leave it out.",
        )
    return frame


class Burst:
    """A camera as a fixed number of frames, for the commands that take batches.

    The first read opens the camera. It is released after the last, on a failure, or when this is dropped.
    """

    def __init__(self, source: str, sensor: Sensor, black: Levels | None, white: Levels | None) -> None:
        with blame(source):
            self.count = parse(source)[0].frames
        self._open = partial(Camera, source, sensor, black, white)
        self._frames: Iterator[Frame] | None = None
        self._failure: str | None = None

    def read(self) -> Frame:
        """The next frame. After the last, a new burst starts."""
        if self._failure:
            raise IspError(self._failure)
        self._frames = self._frames or _bursts(self._open, self.count)
        try:
            return next(self._frames)
        except IspError as error:
            self._failure = str(error)
            raise


def _bursts(open_camera: Callable[[], Camera], count: int) -> Iterator[Frame]:
    while True:
        with open_camera() as camera:
            for _ in range(count - 1):
                yield camera.capture()
            last = camera.capture()
        yield last
