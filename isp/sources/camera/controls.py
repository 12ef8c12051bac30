"""A camera's sensor modes and controls: which mode to use, and which values a control can take."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple, TypedDict

import numpy as np

from isp.errors import IspError
from isp.layout import Size, flips_between
from isp.sensor.description import Sensor
from isp.sensor.tuning import name_words
from isp.shading import Window
from isp.sources.camera.options import CameraOptions

VIDEO_FPS = 30.0
EXPOSURE_MARGIN = 1000  # µs of a frame's period in which the sensor cannot expose

ControlValue = float | Sequence[float]  # of one of libcamera's controls
Controls = Mapping[str, ControlValue]


class _Module(NamedTuple):
    """One of Raspberry Pi's camera modules."""

    order: str  # of its frames without hflip and vflip
    size: Size
    binned: Size
    crops: dict[Size, tuple[int, int, int, int]]  # x, y, width and height of its other modes

    def has_mode(self, size: Size) -> bool:
        return size in (self.size, self.binned, *self.crops)


_MODULES = {
    "ov5647": _Module(
        "GBRG",
        (2592, 1944),
        (1296, 972),
        {(640, 480): (16, 0, 2560, 1920), (1920, 1080): (348, 434, 1928, 1080)},
    ),
    "imx219": _Module(
        "BGGR",
        (3280, 2464),
        (1640, 1232),
        {(640, 480): (1000, 752, 1280, 960), (1920, 1080): (680, 692, 1920, 1080)},
    ),
    "imx477": _Module(
        "BGGR",
        (4056, 3040),
        (2028, 1520),
        {
            (1332, 990): (696, 528, 2664, 1980),
            (2028, 1080): (0, 440, 4056, 2160),
            (4056, 2160): (0, 440, 4056, 2160),
        },
    ),
    "imx708": _Module("BGGR", (4608, 2592), (2304, 1296), {(1536, 864): (768, 432, 3072, 1728)}),
}
_SHARED_SIZES = {(640, 480), (1920, 1080), (2028, 1520), (2592, 1944), (4056, 3040)}  # among several sensors
_MODEL = re.compile(r"(?<![a-z])(imx|ov|ar|os|og|sc|se|gc|vd|s5k|mira|arducam)[-_ ]?(\d+)", re.IGNORECASE)
_PI_GRIDS = (12, 16), (32, 32)

# Relative and absolute: a sensor exposes in whole lines, and has gain steps of up to a sixteenth.
TOLERANCES = {"ExposureTime": (0.02, 50.0), "AnalogueGain": (0.0625, 0.0), "ColourGains": (0.005, 0.0)}
_LIMITED = (*TOLERANCES, "FrameDurationLimits")
RESEND_FRAMES = 12  # a control takes about ten: the six queued buffers and the sensor's delay
# The other controls that decide each of them.
_RIVALS = {
    "ExposureTime": {"AeEnable", "ExposureTimeMode"},
    "AnalogueGain": {"AeEnable", "AnalogueGainMode"},
    "ColourGains": {"AwbEnable", "ColourTemperature"},
}


class Mode(TypedDict):
    """An entry of `Picamera2.sensor_modes`. A USB camera's entries lack these keys."""

    unpacked: str
    bit_depth: int
    size: Size
    fps: float
    crop_limits: tuple[int, int, int, int]


def choose_mode(modes: Sequence[Mode], options: CameraOptions) -> Mode:
    """Choose among the modes that `options` allow: by speed, then widest view, fewest pixels, most bits."""
    modes = [mode for mode in modes if "bit_depth" in mode]
    if not modes:
        raise IspError("it gives no raw frames, as with a USB camera. Choose a ribbon-cable camera: pi:N.")
    if not any(mode["unpacked"].startswith("S") for mode in modes):
        raise IspError("the sensor is monochrome, so there is no colour to balance. Use a colour camera.")
    allowed = [
        mode
        for mode in modes
        if options.mode in (None, tuple(mode["size"]))
        and options.bits in (None, mode["bit_depth"])
        and (options.fps or 0) <= mode["fps"]
    ]
    if not allowed:  # picamera2 would take the nearest without a word.
        listed = ("mode={}x{},bits={bit_depth} up to fps={fps:g}".format(*m["size"], **m) for m in modes)
        raise IspError(f"the sensor has no such mode. Use {'; '.join(listed)}.")

    def merit(mode: Mode) -> tuple:
        (width, height), crop = mode["size"], mode["crop_limits"]
        return min(mode["fps"], VIDEO_FPS), crop[2] * crop[3], -width * height, mode["bit_depth"]

    return max(allowed, key=merit)


def window_of(crop: Sequence[int], sensor_size: Sequence[int]) -> Window:
    """Convert a crop (x, y, width, height) in pixels to shares of the sensor."""
    width, height = sensor_size
    return Window(crop[0] / width, crop[1] / height, crop[2] / width, crop[3] / height)


def usual_window(sensor: Sensor, size: Size, order: str | None = None, camera: str = "") -> Window:
    """Infer which part of the sensor's shading table a frame in a file shows, and which way round.

    A Pi's table spans the sensor, as it lies without flips. The model is that in `camera`, a DNG's own
    word, or else that in the tuning file's name, or else the only one with a mode of this size.
    """
    if sensor.shading and sensor.shading.grid in _PI_GRIDS:
        model = _model_in(camera) or _model_in(PurePath(sensor.name).name) or _model_of_size(sensor, size)
    else:  # A measured table lies as its flat frame did, which may have had this very crop.
        model, order = name_words(sensor.name)[0], None
    if not ((module := _MODULES.get(model)) and module.has_mode(size)):
        return Window()
    grid = sensor.shading and sensor.shading.grid
    if grid and _has_shape(grid, size) and not _has_shape(grid, module.size):
        return Window()  # the table was measured in this crop
    window = window_of(module.crops.get(size, (0, 0, *module.size)), module.size)
    hflip, vflip = flips_between(module.order, order or module.order)
    return window._replace(hflip=hflip, vflip=vflip)


def name_with_model(name: str, origin: Sensor) -> str:
    """Name a sensor that takes over `origin`'s shading, so that a Pi table's crops can still be told."""
    is_pi_table = origin.shading and origin.shading.grid in _PI_GRIDS
    model = _model_in(PurePath(origin.name).name)
    return f"{name} ({model})" if is_pi_table and model not in ("", _model_in(name)) else name


def _has_shape(grid: tuple[int, int], size: Size) -> bool:
    return grid[0] == round(grid[1] * size[1] / size[0])


def _model_in(name: str) -> str:
    """A known model outranks whatever else looks like one, as in arducam_8mp_imx219.json."""
    found = ["".join(parts).lower() for parts in _MODEL.findall(name)]
    return max(found, key=_MODULES.__contains__, default="")


def _model_of_size(sensor: Sensor, size: Size) -> str:
    if size not in _SHARED_SIZES:
        return next((model for model, module in _MODULES.items() if module.has_mode(size)), "")
    is_tuning_file = sensor.tuning and sensor.black_16bit
    if is_tuning_file and any(size in module.crops for module in _MODULES.values()):
        raise IspError(
            "{}x{} is another part of the shading table on each sensor, and ".format(*size)
            + f"{sensor.name} names no sensor. Put the model in that name, as in my-imx219.json."
        )
    return ""


class Range(NamedTuple):
    """The values that a control can take in the configured mode."""

    least: float
    most: float

    def clamp(self, value: Any) -> Any:
        """A number, or each of several, held to the range. A zero, which means automatic, stays."""
        if np.ndim(value):
            return tuple(map(self.clamp, value))
        return value and min(max(value, self.least), self.most)


class ExposureLimits(NamedTuple):
    """What automatic exposure may ask of a sensor. A fixed control has a range of one value."""

    time: Range  # µs
    gain: Range

    @staticmethod
    def at_rate(fps: float, time: Range, gain: Range) -> "ExposureLimits":
        """Return a sensor's ranges, without the times that do not fit in a frame."""
        period = 1e6 / fps
        longest = time.clamp(math.ceil(max(period - EXPOSURE_MARGIN, period / 2)))
        return ExposureLimits(Range(time.least, longest), gain)


def ranges_of(camera_controls: Mapping[str, tuple]) -> dict[str, Range]:
    """The ranges of exposure, gains and frame duration. They belong to the mode that is configured."""
    listed = {name: camera_controls[name] for name in _LIMITED if name in camera_controls}
    # Some releases of libcamera give 0 for the longest exposure.
    return {name: Range(least, most or math.inf) for name, (least, most, _) in listed.items()}


def clamped(controls: Controls, ranges: Mapping[str, Range]) -> Controls:
    """`controls` as the camera will apply them."""
    return {name: ranges[name].clamp(value) if name in ranges else value for name, value in controls.items()}


def require_reachable(controls: Controls, ranges: Mapping[str, Range]) -> None:
    """Refuse a value above its range. One below it asks for the least, as a gain of 1 does of an imx708."""
    for name, (relative, absolute) in TOLERANCES.items():
        if name in controls and name in ranges:
            least, most = ranges[name]
            if np.max(controls[name]) * (1 - relative) - absolute > most:
                advice = f"Give {round(least, 3)} to {round(most, 3)}."
                raise IspError(f"{name} cannot reach {controls[name]} on this sensor. {advice}")


def unmet(controls: Controls, metadata: Mapping[str, Any]) -> list[str]:
    """The controls that `metadata` does not show yet. A zero hands one back to the camera, and is met."""
    return [
        name
        for name, tolerance in TOLERANCES.items()
        if np.all(controls.get(name, 0))
        and not np.allclose(metadata.get(name, -1e9), controls[name], *tolerance)
    ]


class Outbox:
    """The exposure and gains that were last set. picamera2 can lose a control, so each is checked once."""

    def __init__(self) -> None:
        self._sent: dict[str, tuple[ControlValue, int]] = {}  # with the frames that it may still take

    def note(self, controls: Controls) -> None:
        """Take the controls that are being set. They replace earlier ones, or hand those back."""
        overruled = {name for name, rivals in _RIVALS.items() if rivals & controls.keys()}
        self._sent = {name: entry for name, entry in self._sent.items() if name not in overruled}
        self._sent |= {name: (value, RESEND_FRAMES) for name, value in controls.items() if name in TOLERANCES}

    def lost(self, metadata: Mapping[str, Any]) -> Controls:
        """Count a frame. Return the controls whose time is up, and which its metadata does not show."""
        due = {name: value for name, (value, frames) in self._sent.items() if frames == 1}
        self._sent = {name: (value, frames - 1) for name, (value, frames) in self._sent.items() if frames > 1}
        return {name: due[name] for name in unmet(due, metadata)}
