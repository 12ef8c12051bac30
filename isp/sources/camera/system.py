"""What a Pi provides: picamera2, and the tuning files."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from isp.errors import IspError
from isp.sensor.description import UNKNOWN, Sensor

TUNING_VARIABLE = "LIBCAMERA_RPI_TUNING_FILE"
TUNING_FOLDERS = ("/usr/local/share/libcamera/ipa/rpi", "/usr/share/libcamera/ipa/rpi")

_INSTALL = "sudo apt install python3-picamera2, and make the environment with --system-site-packages"


class System(NamedTuple):
    open: Callable[..., Any]  # as `Picamera2`
    transform: Callable[..., Any]  # as `libcamera.Transform`
    sensor_of: Callable[[Any], Sensor]  # the tuning of an open camera


def pi_system() -> System:
    try:
        from picamera2 import Picamera2  # isort: skip
        from libcamera import Transform
    except (ImportError, ValueError, OSError, AttributeError) as error:
        raise IspError(_import_failure(error)) from None
    return System(Picamera2, Transform, _installed_tuning)


def chosen_tuning() -> str | None:
    """The file that the user has told libcamera to use."""
    path = os.environ.get(TUNING_VARIABLE) or None
    if path and not os.path.isfile(path):
        raise IspError(f"{TUNING_VARIABLE} is {path}, which is no file. Give the full path, or unset it.")
    return path


def _installed_tuning(device: Any) -> Sensor:
    name = Path(device.platform.name.lower(), f"{device.camera_properties['Model']}.json")
    path = chosen_tuning() or next(filter(os.path.isfile, (Path(f, name) for f in TUNING_FOLDERS)), None)
    return Sensor.load(path) if path else UNKNOWN


def _import_failure(error: Exception) -> str:
    cause, missing = " ".join(str(error).split())[:200], getattr(error, "name", None)
    if isinstance(error, ModuleNotFoundError):
        return f"{missing} is not installed. On a Pi, run {_INSTALL}. Elsewhere, try the input fake."
    if "numpy" in cause.lower() or "_ARRAY_API" in cause:
        return (
            f"picamera2's modules were built for another NumPy ({cause}). "
            "Run pip install --upgrade simplejpeg, or on Bookworm pip install numpy==1.24.2."
        )
    return f"picamera2 does not load ({cause}). Run sudo apt full-upgrade, so that it matches libcamera."
