"""What libcamera's C++ and the kernel would provide: a camera, its requests, and a heap for their buffers.

Formats, controls, rectangles and orientations are the bindings' own, and picamera2 is not changed.
"""

import json
import os
import sys
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import libcamera
from libcamera import controls, properties

from isp.sources.camera.controls import usual_window
from isp.sources.camera.fake import FAKE_MARK, LISTED_ORDER, MOUNTED_ORDER
from isp.sources.camera.fake_optics import BLACK_16BIT, grant_raw, raw_bytes
from isp.sources.camera.options import MODELS
from isp.sources.readout import NOMINAL_EXPOSURE
from picamera2_trial import sensor
from picamera2_trial.sensor import BITS, NOISE_FRAMES, Module, View

_STARTUP_FRAMES = 7  # which libcamera marks, and picamera2 must pass over
_SENSOR_DELAY = 2  # frames
_LINE = 19  # µs: exposures and periods are whole lines
_AWB_SPEED = 0.1


@dataclass(eq=False)
class _Record:
    """Stands for one of libcamera's objects that is only a key or a mark."""

    name: str = ""


@dataclass(eq=False)
class _Request:
    cookie: int
    buffers: dict = field(default_factory=dict)
    metadata: dict = field(default_factory=dict)
    asked: dict = field(default_factory=dict)
    status = libcamera.Request.Status.Complete

    def add_buffer(self, stream: _Record, buffer: Any) -> None:
        self.buffers[stream] = buffer

    def set_control(self, control: Any, value: Any) -> None:
        self.asked[control] = value

    def reuse(self) -> None:
        self.asked = {}


class _FrameBuffer:
    Plane = libcamera.FrameBuffer.Plane

    def __init__(self, planes: list) -> None:
        self.planes, self.metadata = planes, SimpleNamespace(status=None)


class _Configuration(list):
    """A list of streams. It grants the raw format that the board would."""

    at, sensor_config, board = list.__getitem__, None, ""

    def validate(self) -> Any:
        for stream in self:
            if (name := str(stream.pixel_format)).startswith("S"):
                stream.size = size = self.sensor_config.output_size
                granted = grant_raw(MOUNTED_ORDER, (size.width, size.height), BITS, self.board, "_" in name)
                stream.pixel_format, stream.stride = (
                    libcamera.PixelFormat(granted["format"]),
                    granted["stride"],
                )
            else:
                stream.stride = stream.size.width * (4 if name.startswith("X") else 3)
            stream.frame_size = stream.stride * stream.size.height
        return libcamera.CameraConfiguration.Status.Adjusted


class _Camera:
    """A thread fills the queued requests. With `wanted`, its clock stands still until a frame is wanted."""

    def __init__(self, module: Module, manager: "_Manager", wanted: threading.Semaphore | None) -> None:
        self.id, self._module, self._manager, self._wanted = f"/base/{module.model}", module, manager, wanted
        self.properties = {
            properties.Model: module.model,
            properties.draft.ColorFilterArrangement: 0,
            properties.PixelArrayActiveAreas: (libcamera.Rectangle(*module.area),),
        }
        self._set_mode(max(module.modes))

    def acquire(self) -> None:
        """Nobody else can have it."""

    release = acquire

    def generate_configuration(self, roles: list) -> _Configuration:
        formats = SimpleNamespace(
            pixel_formats=[libcamera.PixelFormat(f"S{LISTED_ORDER}{BITS}_CSI2P")],
            sizes=lambda _: [libcamera.Size(*size) for size in self._module.modes],
        )
        streams = _Configuration(SimpleNamespace(formats=formats, stream=_Record()) for _ in roles)
        streams.board = self._module.board
        return streams

    def configure(self, streams: _Configuration) -> None:
        self._streams, size = streams, streams.sensor_config.output_size
        self._set_mode((size.width, size.height))

    def create_request(self, cookie: int) -> _Request:
        return _Request(cookie)

    def queue_request(self, request: _Request) -> None:
        self._queued.append(request)

    def start(self, first_controls: dict) -> None:
        self._queued, self._stopping, self._gains = deque(), threading.Event(), (1.0, 1.0)
        self._state, self._exposures = {controls.AwbEnable: True}, deque(maxlen=_SENSOR_DELAY + 1)
        self._take(first_controls)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        state = {control.name: value for control, value in self._state.items()} | {"ColourGains": self._gains}
        Path("last-frame.json").write_text(json.dumps(state, default=str))

    def _set_mode(self, size: tuple[int, int]) -> None:
        module, limits = self._module, MODELS[self._module.model]
        shares = usual_window(View.now(module).sensor, size)[:4]
        crop = libcamera.Rectangle(*(round(a * b) for a, b in zip(shares, module.area[2:] * 2, strict=True)))
        ranges = {
            controls.ExposureTime: (*limits.exposure, 20_000),
            controls.AnalogueGain: (*limits.gain, 1.0),
            controls.ExposureTimeMode: (0, 1, 0),
            controls.AnalogueGainMode: (0, 1, 0),
            controls.ColourGains: (0.0, 32.0, None),
            controls.AwbEnable: (False, True, None),
            controls.FrameDurationLimits: (int(1e6 / module.modes[size]), limits.longest_frame, 33_333),
            controls.ScalerCrop: (libcamera.Rectangle(0, 0, 64, 64), crop, crop),
            controls.draft.NoiseReductionMode: (0, 4, 0),
        }
        self.controls = {key: SimpleNamespace(min=a, max=b, default=c) for key, (a, b, c) in ranges.items()}

    def _take(self, asked: dict) -> None:
        if gains := asked.get(controls.ColourGains):
            self._state[controls.AwbEnable] = not all(gains)
            self._gains = tuple(gains) if all(gains) else self._gains
        self._state |= asked

    def _run(self) -> None:
        nanoseconds, taken = time.monotonic_ns(), count()
        while not self._stopping.is_set():
            period = self._state[controls.FrameDurationLimits][0] // _LINE * _LINE
            if not self._wanted:
                nanoseconds += 1000 * period
                late = (time.monotonic_ns() - nanoseconds) / 1e9
                time.sleep(max(-late, 0))
                if late < period / 1e6 and self._queued:
                    self._complete(self._queued.popleft(), next(taken), nanoseconds, period)
            elif self._queued and self._wanted.acquire(timeout=0.01):
                nanoseconds += 1000 * period
                self._complete(self._queued.popleft(), number := next(taken), nanoseconds, period)
                if number < _STARTUP_FRAMES:
                    self._wanted.release()

    def _exposure(self, period: int) -> tuple[int, float]:
        """Return this frame's time and gain. As in libcamera, a value counts only in manual mode."""
        state, limits = self._state, MODELS[self._module.model]
        time = state[controls.ExposureTime] if state.get(controls.ExposureTimeMode) else NOMINAL_EXPOSURE
        gain = state[controls.AnalogueGain] if state.get(controls.AnalogueGainMode) else 1.0
        self._exposures.append(
            (max(min(time, period) // _LINE * _LINE, limits.exposure[0]), max(gain, limits.gain[0]))
        )
        return self._exposures[0]

    def _complete(self, request: _Request, number: int, nanoseconds: int, period: int) -> None:
        self._take(request.asked)
        view, (time, gain), (main, raw) = View.now(self._module), self._exposure(period), self._streams
        if self._state[controls.AwbEnable]:
            speed, goals = _AWB_SPEED if number else 1, (1 / view.light[::2]).tolist()
            self._gains = tuple(
                old + speed * (new - old) for old, new in zip(self._gains, goals, strict=True)
            )
        main_size, raw_size = ((each.size.width, each.size.height) for each in (main, raw))
        codes = sensor.mosaic(view, raw_size, MOUNTED_ORDER, time, gain, number % NOISE_FRAMES)
        pictures = (
            sensor.processed(view, main_size, time * gain / NOMINAL_EXPOSURE, self._gains),
            raw_bytes(codes, BITS, {"format": str(raw.pixel_format), "stride": raw.stride}),
        )
        statuses = libcamera.FrameMetadata.Status
        for stream, picture in zip((main, raw), pictures, strict=True):
            buffer = request.buffers[stream.stream]
            os.pwrite(buffer.planes[0].fd, picture.tobytes(), 0)
            buffer.metadata.status = statuses.Success if number >= _STARTUP_FRAMES else statuses.Error
        request.metadata = {
            controls.SensorTimestamp: nanoseconds,
            controls.FrameDuration: period,
            controls.ExposureTime: time,
            controls.AnalogueGain: float(gain),
            controls.DigitalGain: 1.0,
            controls.SensorBlackLevels: (BLACK_16BIT,) * 4,
            controls.ColourGains: self._gains,
            controls.ColourTemperature: view.kelvin,
            controls.ColourCorrectionMatrix: tuple(view.matrix.ravel().tolist()),
            controls.Lux: 400.0,
            controls.ScalerCrop: self.controls[controls.ScalerCrop].max,
            _Record(FAKE_MARK): True,
        }
        self._manager.deliver(request)


class _Manager:
    def __init__(self, module: Module, wanted: threading.Semaphore | None) -> None:
        self.cameras, self.event_fd = [_Camera(module, self, wanted)], os.eventfd(0, os.EFD_NONBLOCK)
        self._ready, self._lock = [], threading.Lock()

    def deliver(self, request: _Request) -> None:
        with self._lock:
            self._ready.append(request)
            os.eventfd_write(self.event_fd, 1)

    def get_ready_requests(self) -> list[_Request]:
        with self._lock:
            ready, self._ready = self._ready, []
            if ready:
                os.eventfd_read(self.event_fd)
        return ready


def install(module: Module, waits_for_reader: bool) -> None:
    """Make `module` picamera2's only camera. Call it before anything imports picamera2."""
    wanted = threading.Semaphore(0) if waits_for_reader else None
    manager = _Manager(module, wanted)
    libcamera.CameraManager, libcamera.FrameBuffer = SimpleNamespace(singleton=lambda: manager), _FrameBuffer
    sys.modules["pykms"] = sys.modules["kms"] = MagicMock()  # only previews use it, and Debian lacks it

    from picamera2 import Picamera2, Platform
    from picamera2.allocators import dmaallocator
    from picamera2.dma_heap import UniqueFD

    def allocate(name: str, size: int) -> UniqueFD:
        os.ftruncate(descriptor := os.memfd_create(name), size)
        return UniqueFD(descriptor)

    dmaallocator.DmaHeap = lambda: SimpleNamespace(alloc=allocate, close=lambda: None)
    dmaallocator.fcntl = SimpleNamespace(ioctl=lambda *_: 0)  # plain memory needs no syncing
    Picamera2.platform = Platform[module.platform.upper()]
    if wanted:
        capture_request = Picamera2.capture_request

        def announced(*arguments: Any, **keywords: Any) -> Any:
            wanted.release()
            return capture_request(*arguments, **keywords)

        Picamera2.capture_request = announced
