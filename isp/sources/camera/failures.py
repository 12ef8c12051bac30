"""What picamera2's exceptions mean, each as a line with the cause and the way out."""

import errno
import re
from contextlib import suppress
from traceback import walk_tb

from isp.sources.camera.system import TUNING_VARIABLE

_LIST_CAMERAS = "rpicam-hello --list-cameras"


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
