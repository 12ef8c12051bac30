"""The text that names a camera: `pi`, `pi:1,mode=1640x1232,gain=2`, `fake:board=pi5,fault=drop`."""

import math
import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from typing import Any

from isp.errors import IspError
from isp.io.files import PathLike
from isp.layout import Size, parse_size
from isp.sources.camera.fake_models import MODELS

BOARDS = ("pi4", "pi5")
SCENES = ("patches", "grey", "photo")
FAULTS = {
    "absent": "no camera is connected",
    "busy": "another program has it",
    "no-heap": "the system has no DMA heap for its buffers",
    "mono": "the sensor is monochrome",
    "usb": "it is a USB camera, without a raw stream",
    "compressed": "it grants PISP_COMP1 whatever was asked for",
    "stall": "no frame comes after the first `after`",
    "drop": "every `after`-th frame is lost",
    "slow": "it runs at half the frame rate",
    "wrong-order": "red and blue are not where the format says",
    "wrong-black": "the pixels' black level is 1.5 times the reported one",
    "nonlinear": "the signal grows with the square root of the exposure time",
    "stuck-gain": "the analogue gain is reported as set, but stays 1",
    "stuck-colour-gains": "colour gains are reported as set, but the processed stream keeps gains of 1",
    "late": "controls take 20 frames longer",
    "deaf": "controls set while it runs never arrive",
    "wrong-awb": "its own white balance has a red gain 40% too high",
}


@dataclass(frozen=True)
class CameraOptions:
    number: int = 0
    mode: Size | None = None
    bits: int | None = None
    fps: float | None = None
    exposure: int | None = None  # µs
    gain: float | None = None
    hflip: bool = False
    vflip: bool = False
    frames: int = 1  # how many it gives to a batch
    timeout: float = 2.0  # seconds


@dataclass
class Rig:
    """The fake camera's world. All but `board` and `model` may be changed while it runs."""

    board: str = "pi4"
    scene: str = "patches"
    kelvin: float = 5500
    brightness: float = 1.0
    capped: bool = False
    paced: bool = True  # whether frames take real time
    fault: frozenset[str] = frozenset()
    after: int = 10
    seed: int = 0
    model: str = "fake"  # whose limits it has


def is_camera(source: PathLike) -> bool:
    """A file or folder of the same name comes first; `pi:0` is then the camera."""
    return bool(re.match(r"(pi|fake)(:|\Z)", os.fspath(source))) and not os.path.lexists(source)


def parse(source: str, **overrides: Any) -> tuple[CameraOptions, Rig | None]:
    """The options, and the rig if the camera is the fake. `overrides` of None are left out."""
    kind, _, listed = source.partition(":")
    if kind not in ("pi", "fake"):
        raise IspError("not a camera. Give pi, pi:1 or fake.")
    own = [field.name for field in fields(CameraOptions)]
    known = own + [field.name for field in fields(Rig) if kind == "fake"]
    given = {}
    for setting in filter(None, map(str.strip, re.split("[,:]", listed))):
        key, has_value, text = ("number", "=", setting) if setting.isdigit() else setting.partition("=")
        if (key := key.strip().lower()) in given:
            raise IspError(f"{key} is given twice. Keep one.")
        given[key] = text.strip() if has_value else "yes"
    values = {}
    for key, value in (given | {k: v for k, v in overrides.items() if v is not None}).items():
        if key not in known:
            raise IspError(f"no option is called {key!r}. Use {', '.join(known)}.")
        convert, wanted = _FORMS[key]
        try:
            values[key] = convert(value)
        except (ValueError, KeyError, TypeError, IspError):
            raise IspError(f"{key} is {value!r}. Give {wanted}.") from None
    options = CameraOptions(**{key: values.pop(key) for key in own if key in values})
    return options, Rig(**values) if kind == "fake" else None


Form = tuple[Callable[[Any], Any], str]


def _number(kind: type, least: float, most: float = math.inf, unit: str = "") -> Form:
    def convert(text: Any) -> Any:
        if not least <= (value := kind(text)) <= most:
            raise ValueError
        return value

    return convert, f"{'a whole' if kind is int else 'a'} number from {least} to {most}{unit}"


def _one_of(names: Collection[str]) -> Form:
    return lambda text: {name: name for name in names}[text.lower()], " or ".join(names)


def _faults(value: Any) -> frozenset[str]:
    return frozenset(map(_one_of(FAULTS)[0], value.split("+") if isinstance(value, str) else value))


_ANSWERS = dict.fromkeys(("yes", "true", "1"), True) | dict.fromkeys(("no", "false", "0"), False)
_SWITCH: Form = lambda text: _ANSWERS[str(text).lower()], "yes or no"
_FORMS: dict[str, Form] = {
    "number": _number(int, 0, 99),
    "mode": (parse_size, "a sensor mode as WxH"),
    "bits": _number(int, 8, 16),
    "fps": _number(float, 0.001, 10_000),
    "exposure": _number(int, 1, 10**9, " (microseconds)"),
    "gain": _number(float, 1, 1000),
    "frames": _number(int, 1, 500_000),
    "timeout": _number(float, 0.001, 3600, " (seconds)"),
    "board": _one_of(BOARDS),
    "model": _one_of(MODELS),
    "scene": _one_of(SCENES),
    "kelvin": _number(float, 2000, 12_000),
    "brightness": _number(float, 0, 1000),
    "fault": (_faults, f"some of {', '.join(FAULTS)}, joined by +"),
    "after": _number(int, 2, 10**9),
    "seed": _number(int, 0, 10**9),
} | dict.fromkeys(("hflip", "vflip", "capped", "paced"), _SWITCH)
