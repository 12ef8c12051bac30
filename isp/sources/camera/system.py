"""What a Pi provides (picamera2 and the tuning files), and what its failures mean."""

import errno
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from traceback import walk_tb
from typing import Any, NamedTuple

from isp.errors import IspError
from isp.sensor.description import UNKNOWN, Sensor

TUNING_VARIABLE = "LIBCAMERA_RPI_TUNING_FILE"
TUNING_FOLDERS = ("/usr/local/share/libcamera/ipa/rpi", "/usr/share/libcamera/ipa/rpi")

_INSTALL = "sudo apt install python3-picamera2, and make the environment with --system-site-packages"

_LIST_CAMERAS = "rpicam-hello --list-cameras"


class System(NamedTuple):
    """What `Camera` needs from a Pi, or from the fake."""

    open: Callable[..., Any]  # as `Picamera2`
    transform: Callable[..., Any]  # as `libcamera.Transform`
    sensor_of: Callable[[Any], Sensor]  # the tuning of an open camera


def pi_system() -> System:
    """Import picamera2 and libcamera, or raise an IspError that says how to install them."""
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


def opening_failure(error: Exception, number: int, tuning: str | None) -> str:
    """Why `Picamera2(number, tuning=tuning)` raised `error`."""
    reason: BaseException = error
    if "__init__ sequence" in str(error):  # before 0.3.35 the reason is only its context
        reason = error.__cause__ or error.__context__ or error
    text = " ".join(str(reason).split())
    if isinstance(error, IndexError) or re.match("no camera", text, re.IGNORECASE):
        also = f", and {TUNING_VARIABLE}" if tuning else ""
        return f"there is no camera {number}. Check the cable with {_LIST_CAMERAS}{also}."
    if "busy" in text.lower():
        return (
            f"the camera is busy ({text}). Stop the program that has it: sudo fuser -v /dev/media* names it."
        )
    if isinstance(reason, PermissionError) and "dma_heap" in text:
        return (
            f"this user may not open the DMA heap {reason.filename}, which holds the camera's buffers. "
            "Run sudo usermod -aG video $USER, and log in again."
        )
    if "dmaHeap" in text:
        return (
            "the camera was found, but no DMA heap for its buffers: /dev/dma_heap has neither vidbuf_cached "
            "nor linux,cma. Boot Raspberry Pi's own kernel; in a container, pass /dev/dma_heap in."
        )
    return f"the camera does not start ({text}). Try {_LIST_CAMERAS}."


def running_failure(error: Exception) -> str:
    """Why an open camera raised `error`."""
    if getattr(error, "errno", None) == errno.ENOMEM:
        return (
            "the DMA heap has no room for the camera's buffers. "
            "Stop other programs that use it, or give a smaller mode=WxH."
        )
    return f"the camera failed ({error}). Try {_LIST_CAMERAS}."


def release_half_open(error: Exception) -> None:
    """Close the objects of picamera2 whose constructors raised `error`; only it still leads to them.

    `Picamera2` looks for the DMA heap last, so it would otherwise keep the camera until the program ends.
    """
    for frame, _ in walk_tb(error.__traceback__):
        if frame.f_code.co_name == "__init__" and frame.f_globals["__name__"].startswith("picamera2"):
            half_built = frame.f_locals["self"]
            with suppress(AttributeError, OSError):  # it frees what it has, and then misses a part
                half_built.close()
            half_built.close = lambda: None  # or its destructor would fail alike, and print a traceback
