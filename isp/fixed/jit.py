"""Numba's form of the kernels, and its disk cache. Only `isp.fixed.kernels` imports this, on first use."""

import hashlib
import os
import pickle
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps
from numba.core.types import unliteral
from numba.extending import overload

from isp.fixed import intrinsics
from isp.fixed.kernels import COMPILE_WATCHERS, OPERATIONS

# Without the reference-counting runtime a kernel cannot allocate, and taking a row costs nothing.
# Reassociation lets float sums vectorise; it leaves division and square root exact.
OPTIONS: Any = {"nogil": True, "error_model": "numpy", "_nrt": False, "fastmath": {"reassoc", "nsz"}}
# A call that is not inlined goes to one of several copies, whose float sums differ in their order.
_KERNEL_OPTIONS = OPTIONS | {"forceinline": True, "no_cfunc_wrapper": True}
_PACKAGES = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from ((?:isp|firmware_sim)\.[\w.]+) import (?!native$|arithmetic$)", re.MULTILINE)
_MARK = re.compile(r"^@(kernel|entry|twinned|primitive)\b", re.MULTILINE)
_SETTINGS: Any = numba.config  # filled at run time, so its names have no types


def _register(operation: Callable[..., Any], forms: tuple[Callable[..., Any], ...]) -> None:
    def choose(*kinds: Any) -> Callable[..., Any]:
        return forms[intrinsics.is_float(kinds[0])]

    if chooser := choose if forms else getattr(intrinsics, operation.__name__, None):
        overload(operation, jit_options=OPTIONS, strict=False)(chooser)


class _Watch(event.Listener):
    """Tells the watchers when Numba compiles. A kernel that is loaded from the cache raises no such event."""

    def on_start(self, _: event.Event) -> None:
        for watcher in COMPILE_WATCHERS:
            watcher(True)

    def on_end(self, _: event.Event) -> None:
        for watcher in COMPILE_WATCHERS:
            watcher(False)


event.register("numba:compile", _Watch())
for _operation in OPERATIONS:
    _register(*_operation)


def compile_on_use(function: Callable[..., Any]) -> Any:
    """Return Numba's dispatcher of `function`, cached on disk where there is a folder to write to."""
    compiled: Any = numba.njit(**_KERNEL_OPTIONS)(function)
    if folder := _cache_folder(function.__module__):
        setting, _SETTINGS.CACHE_DIR = _SETTINGS.CACHE_DIR, folder
        try:
            with suppress(OSError, RuntimeError):  # Numba found no folder to write to
                # Its fallback, __pycache__, is not keyed on the fingerprint.
                if (disk := _ExpendableCache(function)).cache_path.startswith(folder):
                    compiled._cache = disk
        finally:
            _SETTINGS.CACHE_DIR = setting
    return compiled


def compile_for_kernels(function: Callable[..., Any]) -> Any:
    """Return the dispatcher that other kernels call. They inline it, and are cached with it inside.

    It has no way in from Python, which for tuples of arrays takes longer to compile than most kernels. Nor is
    it compiled anew for each constant that it is given, as Numba would.
    """
    callee: Any = numba.njit(**_KERNEL_OPTIONS | {"no_cpython_wrapper": True})(function)
    template = callee.get_call_template
    callee.get_call_template = lambda kinds, named: template(tuple(map(unliteral, kinds)), named)
    return callee


class _ExpendableCache(FunctionCache):
    """Numba's disk cache, where an entry that cannot be read or written costs a compilation and no more."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):  # damaged bytes can raise anything
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _CheckedFiles:
    """Numba's index and data files, with a hash and the key in each entry.

    Machine code with a damaged block would still load, and then crash or miscalculate. The key shows
    when an index that was started anew points to another signature's file.
    """

    def __init__(self, files: Any) -> None:
        self.files, self.flush = files, files.flush

    def load(self, key: Any) -> Any:
        if stored := self.files.load(key):
            digest, entry = stored
            if hashlib.sha256(entry).digest() == digest:
                saved_key, data = pickle.loads(entry)
                return data if saved_key == key else None
        return None

    def save(self, key: Any, data: Any) -> None:
        entry = dumps((key, data))
        stored = hashlib.sha256(entry).digest(), entry
        try:
            self.files.save(key, stored)
        except Exception:  # saving reads the index first, so a damaged one must go
            self.flush()
            self.files.save(key, stored)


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
    """A hash of a kernel's module, of those that it imports, and so on through those that hold kernels.

    Numba itself would miss an edit to an imported kernel or constant.
    """
    source = _PACKAGES.joinpath(*module.split(".")).with_suffix(".py").read_text("utf-8")
    imported = _IMPORT.findall(source) if _MARK.search(source) else []
    imported += [intrinsics.__name__] * (module == "isp.fixed.arithmetic")
    return hashlib.sha256("".join([source, *map(_fingerprint, imported)]).encode()).hexdigest()[:16]
