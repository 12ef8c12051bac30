"""The text that names a camera: `pi`, `pi:1,mode=1640x1232,gain=2`, `fake:board=pi5,fault=drop`."""

import os
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, TypedDict

from isp.errors import IspError
from isp.io.files import PathLike
from isp.io.spec import Parameter, choice, number, parse_settings, switch
from isp.layout import Size, parse_size
from isp.sources.readout import MAINS_HZ

BOARDS = ("pi4", "pi5")
SCENES = ("patches", "grey", "photo", "pan", "chart")
FAULTS = {
    "absent": "no camera is connected",
    "busy": "another program has it",
    "no-heap": "the system has no DMA heap for its buffers",
    "mono": "the sensor is monochrome",
    "usb": "it is a USB camera, without a raw stream",
    "compressed": "it grants PISP_COMP1 whatever was asked for",
    "stall": "no frame comes after the first `after`, for ever or for `lasting` seconds",
    "drop": "every `after`-th frame is lost",
    "slow": "it runs at half the frame rate",
    "wrong-order": "red and blue are not where the format says",
    "wrong-black": "the pixels' black level is 1.5 times the reported one",
    "nonlinear": "the signal grows with the square root of the exposure time",
    "stuck-gain": "the analogue gain is reported as set, but stays 1",
    "stuck-colour-gains": "colour gains are reported as set, but the processed stream keeps gains of 1",
    "late": "controls take 20 frames longer",
    "deaf": "controls set while it runs never arrive",
    "forgetful": "a control that is set while it runs arrives only when it is sent a second time",
    "wrong-awb": "its own white balance has a red gain 40% too high",
    "hot-pixels": "one sample in 1,000 is a quarter of the range too bright",
    "dead-pixels": "one sample in 1,000 stays black",
    "dead-column": "one column stays black",
    "noisy": "the read noise is 25 electrons, and not 2.5",
    "shallow-wells": "white is 1,500 electrons, and not 6,000",
    "crosstalk": "each channel takes a third of its signal from the other two",
    "stuck-lamp": "the light stays as it was at the start, whatever `kelvin` is set to",
}


class SensorLimits(NamedTuple):
    """The limits that the fake camera takes from a sensor model."""

    gain: tuple[float, float]
    exposure: tuple[int, int]  # µs
    longest_frame: int  # µs


# As `camera_controls` lists them in one mode of each. The times vary with the mode and the kernel.
MODELS = {
    "fake": SensorLimits((1.0, 16.0), (20, 10**7), 10**7),
    "ov5647": SensorLimits((1.0, 1023 / 16), (130, 3_066_985), 3_067_365),
    "imx219": SensorLimits((1.0, 256 / 24), (75, 1_238_765), 1_238_841),
    "imx477": SensorLimits((1.0, 1024 / 46), (60, 674_181_621), 674_193_371),
    "imx708": SensorLimits((1024 / 912, 16.0), (26, 220_416_802), 220_535_845),
    # Its gain is libcamera's cap of 23.9 dB, and its longest frame is four lines over the exposure.
    "imx296": SensorLimits((1.0, 10 ** (239 / 200)), (29, 15_534_385), 15_534_444),
}


@dataclass(frozen=True)
class CameraOptions:
    """The options that every camera takes. None leaves the choice to the camera."""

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
    flicker: int = 0  # the hertz of the mains that its lamp is on; 0 is steady light
    lasting: float = 0  # the seconds of a stall; 0 is for ever


class CameraKeywords(TypedDict, total=False):
    """The fields of `CameraOptions` and `Rig`, as keywords of `Camera`."""

    number: int
    mode: Size | str | None
    bits: int | None
    fps: float | None
    exposure: int | None
    gain: float | None
    hflip: bool
    vflip: bool
    frames: int
    timeout: float
    board: str
    scene: str
    kelvin: float
    brightness: float
    capped: bool
    paced: bool
    fault: str | Iterable[str]
    after: int
    seed: int
    model: str
    flicker: int
    lasting: float


def is_camera(source: PathLike) -> bool:
    """Whether `source` names a camera. A file or folder called `pi` wins; the camera is then `pi:0`."""
    return bool(re.match(r"(pi|fake)(:|\Z)", os.fspath(source))) and not os.path.lexists(source)


def parse(source: str, overrides: CameraKeywords | None = None) -> tuple[CameraOptions, Rig | None]:
    """Read a camera's options, and its rig if it is the fake. `overrides` replace those in the text."""
    kind, _, settings = source.partition(":")
    if kind not in ("pi", "fake"):
        raise IspError("not a camera. Give pi, pi:1 or fake.")
    own, rig = asdict(CameraOptions()), asdict(Rig()) if kind == "fake" else {}
    parameters = {key: _PARAMETERS[key]._replace(default=default) for key, default in (own | rig).items()}
    values = parse_settings(settings, parameters, noun="option", positional="number", overrides=overrides)
    options = CameraOptions(**{key: values.pop(key) for key in own})
    return options, Rig(**values) if rig else None


def fake_defaults(source: PathLike, **defaults: Any) -> dict[str, Any]:
    """Return those of `defaults` that the fake's text leaves open, as keywords; none for any other source.

    >>> fake_defaults("fake:Scene=grey", scene="pan", paced=False), fake_defaults("pi", scene="pan")
    ({'paced': False}, {})
    """
    kind, _, settings = os.fspath(source).partition(":")
    stated = {part.partition("=")[0].strip().lower() for part in settings.split(",")}
    return {key: value for key, value in defaults.items() if kind == "fake" and key not in stated}


def _faults(given: str | Iterable[str]) -> frozenset[str]:
    return frozenset(map(choice(FAULTS).convert, given.split("+") if isinstance(given, str) else given))


def _mains_hz(given: str | int) -> int:
    if (hertz := int(given)) not in (0, *MAINS_HZ):
        raise ValueError
    return hertz


_PARAMETERS = {
    "number": number(0, 99, whole=True),
    "mode": Parameter(parse_size, "a sensor mode as WxH"),
    "bits": number(8, 16, whole=True),
    "fps": number(0.001, 10_000),
    "exposure": number(1, 10**9, whole=True, wanted=f"a whole number from 1 to {10**9} (microseconds)"),
    "gain": number(1, 1000),
    "frames": number(1, 500_000, whole=True),
    "timeout": number(0.001, 3600, wanted="a number from 0.001 to 3600 (seconds)"),
    "board": choice(BOARDS),
    "model": choice(MODELS),
    "scene": choice(SCENES),
    "kelvin": number(2000, 12_000),
    "brightness": number(0, 1000),
    "flicker": Parameter(_mains_hz, "50 or 60 (hertz of the mains), or 0 for steady light"),
    "fault": Parameter(_faults, f"some of {', '.join(FAULTS)}, joined by +"),
    "after": number(2, 10**9, whole=True),
    "lasting": number(0, 3600, wanted="a number from 0 to 3600 (seconds)"),
    "seed": number(0, 10**9, whole=True),
} | dict.fromkeys(("hflip", "vflip", "capped", "paced"), switch())
