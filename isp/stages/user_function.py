"""Loading and calling the user's own Python functions, which may be stages or estimators."""

import re
import sys
import traceback
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from isp.errors import IspError


def resolve(function: Callable[..., Any] | str) -> tuple[Callable[..., Any], str] | None:
    """Return a function, given as itself or as `file.py:name`, and its name; None for anything else."""
    if callable(function):
        inner = getattr(function, "func", function)  # of a partial
        return function, getattr(inner, "__name__", type(inner).__name__)
    named = re.fullmatch(r"(.+\.py)(?::(.*))?", function) if isinstance(function, str) else None
    return (load_function(named[1], named[2] or ""), function) if named else None


def call(function: Callable[..., Any], label: str, way_out: str, *arguments: Any) -> Any:
    """Call a user's function. Whatever it raises becomes one line that names it."""
    try:
        return function(*arguments)
    except (Exception, SystemExit) as error:
        file = getattr(getattr(function, "__code__", None), "co_filename", None)
        raise IspError(f"{label}: {_describe(error, file)}. {way_out}") from error


def load_function(file: str, name: str) -> Callable[..., Any]:
    """Run a Python file, which may import its neighbours, and take a function from it."""
    path = Path(file).expanduser().absolute()
    spec = spec_from_file_location(f"_isp_awb_{path.stem}", path)
    if not (path.is_file() and spec and spec.loader):
        raise IspError(f"{file}: no such Python file. Check the path.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise IspError(f"{file}: {_describe(error, str(path))}. Correct it so that it imports.") from error
    if not callable(function := getattr(module, name, None)):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == spec.name]
        way_out = f"Write {file}:NAME with one of {', '.join(own)}" if own else "Define one in it"
        raise IspError(f"{file}: no function is called {name!r}. {way_out}.")
    return function


def _describe(error: BaseException, file: str | None) -> str:
    """An exception on one line, with the last line of `file` that it passed through."""
    lines = [entry.lineno for entry in traceback.extract_tb(error.__traceback__) if entry.filename == file]
    place = f" at line {lines[-1]}" if lines else ""
    return f"{type(error).__name__}{place} ({' '.join(str(error).split()) or 'no message'})"
