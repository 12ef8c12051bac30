"""The user's own estimator: a Python function, given as itself or as `file.py:function`."""

import sys
import traceback
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from isp.awb.steps import OTHER_ESTIMATOR
from isp.errors import IspError
from isp.precision import Precision
from isp.sensor.description import Sensor, as_light
from isp.stages.viewfinder import Viewfinder

# Gets the linear viewfinder (rows, columns, 3), its validity mask and the sensor; returns R, G and B.
LightFunction = Callable[[np.ndarray, np.ndarray, Sensor], ArrayLike]


class UserFunction:
    family, measures = OTHER_ESTIMATOR, True

    def __init__(self, function: LightFunction, precision: Precision, name: str | None = None) -> None:
        self.function, self.precision = function, precision
        self.name = name or getattr(function, "__name__", type(function).__name__)

    def estimate(self, view: Viewfinder) -> np.ndarray:
        try:
            light = self.function(view.linear(), view.valid.copy(), view.sensor)
        except (Exception, SystemExit) as error:
            file = getattr(getattr(self.function, "__code__", None), "co_filename", None)
            raise IspError(
                f"{self.name}: {_describe(error, file)}. "
                "Make it take (image, valid, sensor) and return the light's R, G and B."
            ) from error
        try:
            return self.precision.scalars(as_light(light, f"{self.name}: the light that it returned"))
        except IspError as error:
            hint = " Noise takes some pixels below 0: a root or a logarithm needs image.clip(0)."
            raise IspError(f"{error}{hint * bool(view.planes.min() < 0)}") from None


def load_function(file: str, name: str) -> LightFunction:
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
