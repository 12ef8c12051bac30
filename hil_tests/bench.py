"""The camera or recording under test, as one check sees it."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from typing import Any, NoReturn, SupportsFloat

import numpy as np
import pytest

from firmware_sim import FrameLoop, Target
from hil_tests.light_box import LightBox
from hil_tests.limits import Limits
from hil_tests.scenes import SCENES, provides, shares, signal
from isp.errors import IspError
from isp.frame import Frame
from isp.report.qualification import Measurement
from isp.report.tables import in_full
from isp.sensor.description import Sensor
from isp.settings import Settings
from isp.sources.camera import Camera, fake_defaults, is_camera
from isp.sources.inputs import expand

_HIGHLIGHT, _SHORTEST, _LEAST_SIGNAL = 0.85, 800, 0.08
KEPT_FRAMES, KEPT_BYTES = 32, 128 << 20
DARKEST_SIGNAL = 0.02
_FAKE_SCENES: dict[str, dict[str, Any]] = {
    "capped": {"capped": True},
    "card": {"scene": "patches"},
    "chart": {"scene": "chart"},
}


@dataclass(frozen=True)
class Setup:
    source: str
    sensor: Sensor
    scene: str | None
    limits: Limits
    settings: Settings  # of the pipeline under test
    light_box: LightBox
    chart: str  # its edition
    corners: np.ndarray | None  # of the chart; None searches for it

    @property
    def is_fake(self) -> bool:
        return is_camera(self.source) and self.source.startswith("fake")

    @property
    def rig_name(self) -> str:
        """The fake's lens cap and scene do not make it another rig."""
        if not self.is_fake:
            return self.source
        kept = [part for part in re.split("[:,]", self.source)[1:] if not re.match("capped|scene|$", part)]
        return f"fake:{','.join(kept)}".rstrip(":")


class Bench:
    """Opens the camera when it is first used. It holds the last frames, for a failure to keep."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.limits, self.is_live = setup, setup.limits, is_camera(setup.source)
        self.measurements: list[Measurement] = []
        self.kept: deque[Frame] = deque()
        self._scene = ""

    def need(self, scene: str) -> None:
        """Skip the check unless the rig shows `scene`. Without --scene, the fake is set up to show it."""
        setup = self.setup
        if not (provides(setup.scene, scene) or (setup.is_fake and not setup.scene)):
            self.not_run(f"needs --scene {scene}: {SCENES[scene]}")
        self._scene = scene

    @cached_property
    def camera(self) -> Camera:
        setup = self.setup
        if not self.is_live:
            self.not_run("needs a camera, not a recording")
        # In its own time the fake loses no frames to a busy machine.
        arranged = fake_defaults(setup.source, paced=False, **_FAKE_SCENES.get(setup.scene or "", {}))
        if setup.is_fake and not setup.scene:
            arranged |= _FAKE_SCENES.get(self._scene, {})
        return Camera(setup.source, setup.sensor, **arranged)

    def loop(self, **changes: Any) -> FrameLoop:
        """Return the frame loop of the pipeline under test, with some of `FrameLoop`'s keywords changed."""
        return FrameLoop(Target(fps=self.camera.fps), **vars(self.setup.settings) | changes)

    def frames(self, most: float | None = None) -> Iterator[Frame]:
        """Return the next frames. A recording may have fewer."""
        if self.is_live:
            stream = (self.camera.capture() for _ in count())
        else:
            stream = (item.read() for item in expand(self.setup.source, sensor=self.setup.sensor))
        return map(self.keep, islice(stream, None if most is None else int(most)))

    def lit_frames(self, most: float) -> Iterator[Frame]:
        """Yield the next frames, and fail if the first is too dark or too bright to measure."""
        for place, frame in enumerate(self.frames(most)):
            if place == 0:
                self.require_light(frame)
            yield frame

    def settle(self, **controls: Any) -> Frame:
        """Set controls, and return the first frame that reports them."""
        try:
            return self.keep(self.camera.settle(**controls)[0])
        except IspError:
            with suppress(IspError):
                self.keep(self.camera.capture())  # it shows the controls that the camera has instead
            raise

    def capture_with_main(self) -> tuple[Frame, np.ndarray]:
        frame, main = self.camera.capture_with_main()
        return self.keep(frame), main

    def keep(self, frame: Frame) -> Frame:
        if not frame.layout.order:
            raise IspError(f"{frame.name}: it is RGB, not a mosaic. Give a camera or a recording of one.")
        self.kept.append(frame)
        if len(self.kept) > max(min(KEPT_FRAMES, KEPT_BYTES // frame.pixels.nbytes), 2):
            self.kept.popleft()
        return frame

    def require_light(self, frame: Frame) -> None:
        if not DARKEST_SIGNAL <= (level := signal(frame)) <= 0.95:
            self.fail(f"the middle of the picture is at {level:.1%} of white. Light it to about a third.")

    def at_most(self, name: str, value: SupportsFloat, limit: float, advice: str) -> None:
        self._judge(
            Measurement(name, float(value), f"at most {in_full(limit)}", float(value) <= limit), advice
        )

    def share_at_most(self, name: str, value: SupportsFloat, limit: float, advice: str) -> None:
        """Judge a share of 1, which is shown in percent."""
        bound = f"at most {in_full(100 * limit)}%"
        self._judge(Measurement(name, float(value), bound, float(value) <= limit, is_share=True), advice)

    def at_least(self, name: str, value: SupportsFloat, limit: float, advice: str) -> None:
        self._judge(
            Measurement(name, float(value), f"at least {in_full(limit)}", float(value) >= limit), advice
        )

    def between(self, name: str, value: SupportsFloat, least: float, most: float, advice: str) -> None:
        bounds = f"{in_full(least)} to {in_full(most)}"
        self._judge(Measurement(name, float(value), bounds, least <= float(value) <= most), advice)

    def note(self, name: str, value: SupportsFloat, is_share: bool = False) -> None:
        """Record a figure that has no limit."""
        self.measurements.append(Measurement(name, float(value), is_share=is_share))

    def fail(self, why: str) -> NoReturn:
        pytest.fail(why, pytrace=False)

    def not_run(self, why: str) -> NoReturn:
        pytest.skip(f"not run: {why}")

    def close(self) -> None:
        self.kept.clear()
        if "camera" in vars(self):
            self.camera.close()

    def _judge(self, measurement: Measurement, advice: str) -> None:
        self.measurements.append(measurement)
        if not measurement.met:
            self.fail(f"{measurement.name}: {measurement.shown}, but must be {measurement.limit}. {advice}")


def timed(bench: Bench, frame: Frame) -> Frame:
    """Return the frame if it has timestamps. Without them a check of drops would always pass."""
    for key in ("SensorTimestamp", "FrameDuration"):
        if not (isinstance(value := frame.metadata.get(key), int) and value > 0):
            (bench.fail if bench.is_live else bench.not_run)(f"needs {key}, which {frame.name} lacks")
    return frame


def least_gain(bench: Bench) -> float:
    """Return the sensor's least analogue gain, which is above 1 on a Camera Module 3."""
    return bench.camera.ranges["AnalogueGain"].least


def rising(bench: Bench, control: str, factor: int) -> tuple[dict[str, float], float]:
    """Return controls from which `control` can rise without clipping, and the value that it can rise to.

    That is `factor` times its start, or less if the sensor's range ends before. It at least doubles.
    """
    ranges = bench.camera.ranges
    exposure = ranges["ExposureTime"].clamp((longest := longest_unclipped(bench)) // factor)
    start = {"ExposureTime": exposure, "AnalogueGain": least_gain(bench)}
    end = ranges[control].clamp(start[control] * min(factor, longest // exposure))
    if end < 2 * start[control]:
        bench.not_run(f"needs a sensor whose {control} can double without clipping")
    return start, end


def longest_unclipped(bench: Bench) -> int:
    """Set and return the longest exposure, in µs at the least gain, that does not clip."""
    times = bench.camera.ranges["ExposureTime"]
    exposure, shortest = times.clamp(int(0.9e6 / bench.camera.fps)), max(_SHORTEST, times.least)
    while True:
        frame = bench.settle(ExposureTime=exposure, AnalogueGain=least_gain(bench))
        if max(np.percentile(green, 99) for green in shares(frame)[1:3]) <= _HIGHLIGHT:
            break
        if (exposure := exposure * 2 // 3) < shortest:
            bench.fail(f"the picture clips even at {shortest} µs. Dim the light.")
    if (level := signal(frame)) < _LEAST_SIGNAL:
        bench.fail(f"the longest exposure gives {level:.1%} of white. Add light, or lower fps.")
    return exposure
