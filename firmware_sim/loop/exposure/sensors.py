"""The sensors whose exposure the loop can set: a camera, and the virtual sensor of the scenarios."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from isp.errors import in_range
from isp.frame import Frame
from isp.sensor.description import Sensor
from isp.sources.camera import Camera
from isp.sources.camera.controls import ExposureLimits, Range
from isp.sources.camera.options import MODELS
from isp.sources.readout import NOMINAL_EXPOSURE, Readout, Seed, lamp_flicker

LONGEST_TIME, MOST_GAIN = 10**9, 1000


class SensorExposure(NamedTuple):
    """How a sensor exposes a frame."""

    time: float  # µs
    gain: float  # analogue

    @staticmethod
    def of(frame: Frame) -> "SensorExposure | None":
        """Return what a frame's metadata states, or None unless it states both, as plausible numbers."""
        time, gain = frame.metadata.get("ExposureTime", 0), frame.metadata.get("AnalogueGain", 0)
        if in_range(time, 1, LONGEST_TIME) and in_range(gain, 1 / MOST_GAIN, MOST_GAIN):
            return SensorExposure(float(time), float(gain))
        return None

    def as_controls(self) -> dict[str, float]:
        """Return it under libcamera's names, and in its types."""
        return {"ExposureTime": round(self.time), "AnalogueGain": float(self.gain)}


class ControlledSensor(Protocol):
    """A source of frames that takes an exposure. Its frames' metadata must state the one that each got."""

    limits: ExposureLimits

    def send(self, value: SensorExposure, lands: int | None = None) -> None:
        """Set an exposure. A simulated sensor applies it from the nanosecond `lands`, or else at once."""


class ControlledCamera:
    """Sends exposures to a camera as soon as they are written, since it has a delay of its own.

    An exposure that has not changed is sent again, because picamera2 can lose a control.
    """

    def __init__(self, camera: Camera) -> None:
        self._camera, self.limits = camera, camera.exposure_limits

    def send(self, value: SensorExposure, lands: int | None = None) -> None:
        self._camera.set_controls(**value.as_controls())


class SimulatedSensor:
    """The virtual sensor's readout behind exposure registers, with the fake camera's limits.

    `flicker` is the hertz of the mains that the scene's lamp is on, or 0 for steady light.
    """

    def __init__(self, description: Sensor, fps: float, flicker: int = 0) -> None:
        self._description, self._period, self._flicker = description, 1 / fps, flicker
        self._readout, model = Readout(), MODELS["fake"]
        self.limits = ExposureLimits.at_rate(fps, Range(*model.exposure), Range(*model.gain))
        # A faster camera is given more light, so that it has as much room to expose longer.
        self._nominal = min(NOMINAL_EXPOSURE, max(self.limits.time.most // 3, self.limits.time.least))
        self.current = SensorExposure(self._nominal, 1.0)
        self._pending: deque[tuple[int, SensorExposure]] = deque()

    def send(self, value: SensorExposure, lands: int | None = None) -> None:
        """Have `value` take effect at `lands`. With no time it does so now, and earlier writes never do."""
        if lands is None:
            self.current = value
            self._pending.clear()
        else:
            self._pending.append((lands, value))

    def expose(self, scene: np.ndarray, time: int, seed: Seed) -> Frame:
        """Return the frame of linear sensor RGB that arrives at the nanosecond `time`."""
        while self._pending and self._pending[0][0] <= time:
            self.current = self._pending.popleft()[1]
        exposure = self.current
        light: float | np.ndarray = exposure.time / self._nominal
        if self._flicker:
            light *= lamp_flicker(self._flicker, time / 1e9, exposure.time / 1e6, self._period, len(scene))
        frame = self._readout.frame(scene, self._description, light, exposure.gain, seed)
        return replace(frame, metadata=exposure.as_controls())
