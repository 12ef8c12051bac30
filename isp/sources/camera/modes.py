"""Choosing a sensor mode, and the crops of the modes of Raspberry Pi's cameras."""

from collections.abc import Sequence
from typing import Any

from isp.errors import IspError
from isp.layout import Size
from isp.sensor.description import Sensor
from isp.sensor.tuning_file import name_words
from isp.shading import Window
from isp.sources.camera.options import CameraOptions

VIDEO_FPS = 30.0

Mode = dict[str, Any]  # an entry of `Picamera2.sensor_modes`

# A sensor's size, and the crops (x, y, width, height) of its modes that do not see all of it.
_CROPS: dict[str, tuple[Size, dict[Size, tuple[int, int, int, int]]]] = {
    "ov5647": ((2592, 1944), {(640, 480): (16, 0, 2560, 1920), (1920, 1080): (348, 434, 1928, 1080)}),
    "imx219": ((3280, 2464), {(640, 480): (1000, 752, 1280, 960), (1920, 1080): (680, 692, 1920, 1080)}),
    "imx477": (
        (4056, 3040),
        {
            (1332, 990): (696, 528, 2664, 1980),
            (2028, 1080): (0, 440, 4056, 2160),
            (4056, 2160): (0, 440, 4056, 2160),
        },
    ),
    "imx708": ((4608, 2592), {(1536, 864): (768, 432, 3072, 1728)}),
}


def choose_mode(modes: Sequence[Mode], options: CameraOptions) -> Mode:
    """Of those that `options` allow: fast enough, then the widest view, the fewest pixels, the most bits."""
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
    width, height = sensor_size
    return Window(crop[0] / width, crop[1] / height, crop[2] / width, crop[3] / height)


def usual_window(sensor: Sensor, size: Size) -> Window:
    """A file does not state its crop, but its size and the name of its tuning file tell the mode."""
    model = name_words(sensor.name)[0]
    if model in _CROPS and (crop := _CROPS[model][1].get(size)):
        return window_of(crop, _CROPS[model][0])
    return Window()
