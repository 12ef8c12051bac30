"""The decorator that compiles kernels, and their disk cache."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Without the reference-counting runtime a kernel cannot allocate, and taking a row costs nothing.
# Reassociation lets float sums vectorise; it leaves division and square root exact.
OPTIONS: Any = {"nogil": True, "error_model": "numpy", "_nrt": False, "fastmath": {"reassoc", "nsz"}}
_SETTINGS: Any = numba.config  # filled at run time, so its names have no types


def kernel(function: Function) -> Function:
    """Compile `function` on first use, cached on disk where there is a folder to write to."""
    compiled: Any = numba.njit(**OPTIONS)(function)
    if folder := _cache_folder(function.__module__.rpartition(".")[2]):
        setting, _SETTINGS.CACHE_DIR = _SETTINGS.CACHE_DIR, folder
        try:
            compiled.enable_caching()
        finally:
            _SETTINGS.CACHE_DIR = setting
    return compiled


@cache
def _cache_folder(module: str) -> str | None:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = os.path.join(_SETTINGS.CACHE_DIR or home, "viewfinder-isp", _fingerprint(module))
    try:
        os.makedirs(folder, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


@cache
def _fingerprint(module: str) -> str:
    """A hash of a kernel module and of those it imports: Numba itself would miss edits to the latter."""
    source = Path(__file__).with_name(f"{module}.py").read_text("utf-8")
    imported = re.findall(r"^from isp\.kernels\.(\w+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_fingerprint, imported)]).encode()).hexdigest()[:16]
