"""A stand-in for `Picamera2`, so that the real camera source runs where there is no camera."""

import math
import time
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from isp.layout import Size
from isp.sensor.description import Triple
from isp.sources.camera import fake_optics as optics
from isp.sources.camera.controls import clamped, ranges_of
from isp.sources.camera.fake_optics import flipped_order, grant_raw, processed, raw_bytes
from isp.sources.camera.fake_scenes import MOVING, scene_of
from isp.sources.camera.options import MODELS, Rig
from isp.sources.camera.system import System
from isp.sources.readout import NOMINAL_EXPOSURE, Readout, lamp_flicker, unit_noise

SENSOR_SIZE = 3280, 2464
# Size, bits, the highest frame rate, and the central share of the sensor that is seen.
MODES = (
    ((320, 240), 10, 200.0, 0.5),
    ((640, 480), 8, 120.0, 1.0),
    ((640, 480), 10, 120.0, 1.0),
    ((1024, 768), 12, 60.0, 1.0),
    ((1640, 1232), 10, 42.0, 1.0),
)
LISTED_ORDER, MOUNTED_ORDER = "RGGB", "BGGR"  # it is mounted upside down, as an imx219 is
SENSOR_DELAY = 3  # frames beyond the queued buffers; colour gains skip the sensor's two
LATE_FRAMES = 20
AWB_SPEED = 0.2
NOISE_FRAMES = 4  # exposures of one state that are made and then repeated, to keep up the frame rate
FAKE_MARK = "FakeCamera"  # a key of its metadata, which a recording keeps
_BOOT_NANOSECONDS = 10**12
_POLL_SECONDS = 0.02
_kept_noise = lru_cache(NOISE_FRAMES)(unit_noise)  # drawing it is a third of an exposure's work


class Transform(NamedTuple):
    """Stands in for `libcamera.Transform`."""

    hflip: bool = False
    vflip: bool = False


class _Exposure(NamedTuple):
    """All that a mosaic depends on."""

    readout: Readout
    scene: str
    size: Size
    share: float
    flips: Transform
    light: Triple
    exposure: float
    gain: float
    seed: tuple[int, int]
    lamp: tuple[int, float, float, float] | None  # the arguments of `lamp_flicker`
    seconds: float  # 0 for a still scene
    faults: frozenset[str]

    def mosaic(self) -> np.ndarray:
        view = self.scene, self.size, self.share, self.seconds
        lit = _lit(view, self.flips, self.light, "crosstalk" in self.faults)
        exposure = self.exposure * (lamp_flicker(*self.lamp, len(lit)) if self.lamp else 1)
        mosaic = self.readout.mosaic(lit, exposure, self.gain, self.seed, _kept_noise)
        optics.add_defects(mosaic, self.faults, round(self.readout.black), self.readout.white)
        return mosaic


@lru_cache(maxsize=2)
def _lit(
    view: tuple[str, Size, float, float], flips: Transform, light: Triple, crosstalk: bool
) -> np.ndarray:
    """Return what the sensor sees of `scene_of(*view)`, which outlasts a change of exposure."""
    seen = scene_of(*view)[:: -1 if flips.vflip else 1, :: -1 if flips.hflip else 1]
    seen = optics.with_crosstalk(seen) if crosstalk else seen
    return seen * np.full((seen.shape[1], 3), light, np.float32)  # faster than broadcasting three


class FakeRequest:
    """Stands in for picamera2's `CompletedRequest`."""

    def __init__(self, streams: Mapping[str, Callable[[], np.ndarray]], metadata: dict[str, Any]) -> None:
        self._streams, self._metadata, self.released = streams, metadata, False

    def make_array(self, name: str) -> np.ndarray:
        return self._streams[name]()

    def get_metadata(self) -> dict[str, Any]:
        return dict(self._metadata)

    def release(self) -> None:
        if self.released:
            raise RuntimeError("the request was released twice")
        self.released = True


class FakePicamera2:
    """Stands in for `Picamera2`. Unpaced, a capture returns at once. Paced, a slow reader loses frames."""

    def __init__(self, rig: Rig, camera_num: int = 0, tuning: str | None = None) -> None:
        if camera_num or "absent" in rig.fault:
            raise RuntimeError(f"No camera number {camera_num} found")
        if "busy" in rig.fault:
            reason = RuntimeError("Failed to acquire camera: Device or resource busy")
            raise RuntimeError("Camera __init__ sequence did not complete.") from reason
        if "no-heap" in rig.fault:
            raise RuntimeError("Could not open any dmaHeap device")
        limits = MODELS[rig.model]
        self.rig, self.is_open, self.started = rig, True, False
        self.camera_properties = {"Model": rig.model, "PixelArrayActiveAreas": [(8, 8, *SENSOR_SIZE)]}
        self.camera_controls: dict[str, tuple] = {
            "ExposureTime": (*limits.exposure, NOMINAL_EXPOSURE),
            "AnalogueGain": (*limits.gain, 1.0),
            "ColourGains": (0.0, 32.0, None),
            "AwbEnable": (False, True, None),
            "FrameDurationLimits": (33333, limits.longest_frame, 33333),
        }
        self._controls: dict[str, Any] = {"FrameDurationLimits": (33333, 33333), "AwbEnable": True}
        self._pending: list[tuple[int, str, Any]] = []
        self._heard: dict[str, Any] = {}
        self._held: list[FakeRequest] = []
        self._number, self._nanoseconds, self._origin = -1, 0, 0.0
        self._gains: tuple[float, float] | None = None
        self._job_waits, self._first_kelvin = False, rig.kelvin
        self._buffers = lru_cache(NOISE_FRAMES)(self._expose)

    @property
    def light(self) -> Triple:
        """The true light."""
        return optics.light_of(self._first_kelvin if "stuck-lamp" in self.rig.fault else self.rig.kelvin)

    @property
    def sensor_modes(self) -> list[dict[str, Any]]:
        if "usb" in self.rig.fault:
            return [{"format": "MJPEG"}]
        order = "R" if "mono" in self.rig.fault else f"S{LISTED_ORDER}"
        return [
            {
                "unpacked": f"{order}{bits}",
                "bit_depth": bits,
                "size": size,
                "fps": fps,
                "crop_limits": _crop(share),
            }
            for size, bits, fps, share in MODES
        ]

    def create_video_configuration(
        self,
        main: dict,
        *,
        raw: dict,
        transform: Transform,
        sensor: dict,
        controls: dict | None = None,
        buffer_count: int = 6,
    ) -> dict[str, Any]:
        streams = {"main": main, "raw": raw, "sensor": sensor}
        return streams | {"transform": transform, "controls": controls or {}, "buffer_count": buffer_count}

    def configure(self, camera_config: dict[str, Any]) -> None:
        (width, _), depth = camera_config["sensor"]["output_size"], camera_config["sensor"]["bit_depth"]
        size, self._bits, fps, self._share = min(
            MODES, key=lambda m: (abs(m[0][0] - width), abs(m[1] - depth))
        )
        self._order = flipped_order(MOUNTED_ORDER, *camera_config["transform"])
        compressed = "compressed" in self.rig.fault
        board, packed = "pi5" if compressed else self.rig.board, "_" in camera_config["raw"]["format"]
        self._config: dict[str, Any] = camera_config | {
            "raw": grant_raw(self._order, size, self._bits, board, packed or compressed),
            "sensor": {"output_size": size, "bit_depth": self._bits},
        }
        self.camera_controls["ScalerCrop"] = (0, 0, 64, 64), _crop(self._share), _crop(self._share)
        _, longest, usual = self.camera_controls["FrameDurationLimits"]
        self.camera_controls["FrameDurationLimits"] = int(1e6 / fps), longest, usual
        self.set_controls(camera_config["controls"])

    def camera_configuration(self) -> dict[str, Any]:
        return self._config

    def set_controls(self, controls: Mapping[str, Any]) -> None:
        for name, value in clamped(controls, ranges_of(self.camera_controls)).items():
            if name not in self.camera_controls:
                raise RuntimeError(f"it has no control {name}")
            delay = self._config["buffer_count"] + SENSOR_DELAY - 2 * (name in ("ColourGains", "AwbEnable"))
            delay += LATE_FRAMES * ("late" in self.rig.fault)
            is_new, self._heard[name] = self._heard.get(name) != value, value
            is_lost = "deaf" in self.rig.fault or ("forgetful" in self.rig.fault and is_new)
            if not (self.started and is_lost):
                self._pending.append((self._number + delay if self.started else 0, name, value))

    def start(self) -> None:
        self.started = True

    def capture_request(self, wait: float) -> FakeRequest:
        self._held = [request for request in self._held if not request.released]
        deadline = time.monotonic() + wait * self.rig.paced
        is_stopped = not self.started or len(self._held) >= self._config["buffer_count"]
        while is_stopped or self._stall_left(self._number + 1) > wait:
            if time.monotonic() >= deadline:
                self._job_waits = True
                raise TimeoutError
            time.sleep(_POLL_SECONDS)  # the fault may be taken away meanwhile
        self._advance()
        while self._is_lost():
            self._advance()
        began = time.monotonic()
        self._held.append(self._request())
        if self._number == 0 or not self.rig.paced:
            self._origin = began - self._nanoseconds / 1e9
        due, now = self._origin + self._nanoseconds / 1e9, time.monotonic()
        self._origin += max(now - max(began, due), 0)  # its clock stands still if its pixels make it late
        if self.rig.paced:
            time.sleep(max(due - now, 0))
        return self._held[-1]

    def cancel_all_and_flush(self) -> None:
        self._job_waits = False

    def close(self) -> None:
        if self._job_waits:
            raise RuntimeError("a real camera would now hang behind the capture that timed out")
        self.is_open = self.started = False
        self._buffers.cache_clear()

    @property
    def _period(self) -> int:
        return self._controls["FrameDurationLimits"][0] * (2 if "slow" in self.rig.fault else 1)

    def _stall_left(self, number: int) -> float:
        """Return the seconds of a stall that remain at that frame."""
        if "stall" not in self.rig.fault or number < self.rig.after:
            return 0
        return max((self.rig.lasting or math.inf) - (number - self.rig.after) * self._period / 1e6, 0)

    def _is_lost(self) -> bool:
        overtaken = self._origin + (self._nanoseconds / 1e3 + self._period) / 1e6 <= time.monotonic()
        dropped = "drop" in self.rig.fault and (self._number + 1) % self.rig.after == 0
        stalled = 0 < self._stall_left(self._number) < math.inf
        return dropped or stalled or (overtaken and self.rig.paced and self._number > 0)

    def _advance(self) -> None:
        """One frame of the sensor: controls that are due arrive, and its white balance takes a step."""
        self._number += 1
        for _, name, value in (entry for entry in self._pending if entry[0] <= self._number):
            self._controls[name] = value
            if name == "ColourGains":
                self._controls["AwbEnable"] = not all(value)  # a zero hands them back
                self._gains = (float(value[0]), float(value[1])) if all(value) else self._gains
        self._pending = [entry for entry in self._pending if entry[0] > self._number]
        self._nanoseconds += 1000 * self._period
        if self._controls["AwbEnable"] or not self._gains:
            red, blue = (1.4 if "wrong-awb" in self.rig.fault else 1) / self.light[0], 1 / self.light[2]
            old_red, old_blue = self._gains or (red, blue)
            self._gains = old_red + AWB_SPEED * (red - old_red), old_blue + AWB_SPEED * (blue - old_blue)

    def _request(self) -> FakeRequest:
        rig, bits, share = self.rig, self._bits, self._share
        asked = self._controls.get("ExposureTime") or NOMINAL_EXPOSURE
        whole_lines = min(int(asked), self._period) // 20 * 20
        microseconds = max(whole_lines, self.camera_controls["ExposureTime"][0])
        gain = float(self._controls.get("AnalogueGain") or self.camera_controls["AnalogueGain"][0])
        red, green, blue = (loss * share**2 for loss in optics.CORNER_LOSS)
        readout = Readout(
            self._order[::-1] if "wrong-order" in rig.fault else self._order,
            bits,
            optics.BLACK_16BIT / 2 ** (16 - bits) * (1.5 if "wrong-black" in rig.fault else 1),
            full_well=Readout.full_well / (4 if "shallow-wells" in rig.fault else 1),
            read_noise=Readout.read_noise * (10 if "noisy" in rig.fault else 1),
            shading=(red, green, blue),
        )
        exposure = (microseconds / NOMINAL_EXPOSURE) ** (0.5 if "nonlinear" in rig.fault else 1)
        seconds = self._nanoseconds / 1e9, microseconds / 1e6, self._period / 1e6
        mosaic, rows = self._buffers(
            _Exposure(
                readout,
                rig.scene,
                self._config["raw"]["size"],
                share,
                self._config["transform"],
                self.light,
                0 if rig.capped else exposure * rig.brightness,
                1 if "stuck-gain" in rig.fault else gain,
                (rig.seed, self._number % NOISE_FRAMES),
                (rig.flicker, *seconds) if rig.flicker else None,
                seconds[0] if rig.scene == MOVING else 0,
                frozenset(rig.fault),
            )
        )
        gains = self._gains if self._gains and "stuck-colour-gains" not in rig.fault else (1, 1)
        main = partial(processed, mosaic, self._order, bits, share, gains, self._config["main"]["size"])
        metadata = {
            "SensorTimestamp": _BOOT_NANOSECONDS + self._nanoseconds,
            "FrameDuration": self._period,
            "ExposureTime": microseconds,
            "AnalogueGain": gain,
            "DigitalGain": 1.0,
            "SensorBlackLevels": (optics.BLACK_16BIT,) * 4,
            "ColourGains": self._gains,
            "ColourTemperature": round(rig.kelvin),
            "ColourCorrectionMatrix": sum(optics.CCM, ()),
            "Lux": 0.0 if rig.capped else 400.0 * rig.brightness,
            FAKE_MARK: True,
        }
        return FakeRequest({"raw": rows.copy, "main": main}, metadata)

    def _expose(self, exposure: _Exposure) -> tuple[np.ndarray, np.ndarray]:
        mosaic = exposure.mosaic()
        return mosaic, raw_bytes(mosaic, self._bits, self._config["raw"])


def fake_system(rig: Rig) -> System:
    """Return a system whose only camera is the fake, looking at `rig`."""
    return System(partial(FakePicamera2, rig), Transform, lambda _: optics.fake_sensor(rig.board))


def _crop(share: float) -> tuple[int, int, int, int]:
    width, height = (round(side * share) for side in SENSOR_SIZE)
    return (SENSOR_SIZE[0] - width) // 2, (SENSOR_SIZE[1] - height) // 2, width, height
