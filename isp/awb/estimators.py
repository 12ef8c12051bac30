"""The table of estimators that give the initial light, and the text that names one."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from isp.awb.bayes import Bayes
from isp.awb.gray_edge import GrayEdge
from isp.awb.gray_world import GrayWorld
from isp.awb.learned import Learned
from isp.awb.manual import Manual
from isp.awb.minkowski import ShadesOfGray
from isp.awb.user_function import LightFunction, UserFunction, load_function
from isp.errors import IspError
from isp.precision import Precision
from isp.stages.viewfinder import Viewfinder

EstimatorSpec = str | LightFunction


class Estimator(Protocol):
    family: str  # picks the learned step
    measures: bool  # False for manual gains, which hold on a dark frame too and are never refined

    def estimate(self, view: Viewfinder) -> np.ndarray:
        """A new array of three scalars, at any scale."""
        ...


class Parameter(NamedTuple):
    default: Any  # None when it must be given
    parse: Callable[[str], Any]
    allows: Callable[[Any], bool]
    wanted: str


class Entry(NamedTuple):
    build: Callable[..., Estimator]  # takes the parameters by name, and `precision`
    parameters: Mapping[str, Parameter] = {}


def _shades_of_gray(p: float, precision: Precision) -> Estimator:
    return GrayWorld() if p == 1 else ShadesOfGray(p, precision)


def _gray_edge(n: int, p: float, sigma: float, precision: Precision) -> Estimator:
    return GrayEdge(n, p, sigma, precision) if n or sigma else _shades_of_gray(p, precision)


_P = Parameter(1, float, lambda p: p >= 1, "a number from 1 to inf")
_ORDER = Parameter(1, int, lambda n: 0 <= n <= 2, "0, 1 or 2")
_SIGMA = Parameter(6, float, lambda sigma: 0 <= sigma <= 40, "0 to 40 viewfinder pixels")
_LUX = Parameter(-1, float, lambda lux: 0 <= lux < math.inf, "a light level from 0")
_GAIN = Parameter(None, float, lambda gain: 0 < gain < math.inf, "a gain above 0")

ESTIMATORS = {
    "gray-world": Entry(lambda precision: GrayWorld()),
    "max-rgb": Entry(lambda precision: ShadesOfGray(math.inf, precision)),
    "shades-of-gray": Entry(_shades_of_gray, {"p": _P._replace(default=5)}),
    "gray-edge": Entry(_gray_edge, {"n": _ORDER, "p": _P, "sigma": _SIGMA}),
    "learned": Entry(Learned, {"weights": Parameter("default", str, bool, "a file from isp train-awb")}),
    "bayes": Entry(Bayes, {"mode": Parameter("", str, bool, "a mode of the tuning file"), "lux": _LUX}),
    "manual": Entry(Manual, {"r": _GAIN, "g": _GAIN._replace(default=1), "b": _GAIN}),
}

MISLED_BY_NOISE = ("max-rgb", "shades-of-gray", "gray-edge", "learned")  # so they fade to gray-world

# For each family, specs that span its usual parameters, the default first. Steps are trained on these.
TYPICAL: dict[str, tuple[str, ...]] = {
    "gray-world": ("gray-world",),
    "max-rgb": ("max-rgb", "gray-edge:n=0,p=inf,sigma=2"),
    "shades-of-gray": ("shades-of-gray", "shades-of-gray:p=2", "shades-of-gray:p=12"),
    "gray-edge": ("gray-edge", "gray-edge:n=1,p=5,sigma=2", "gray-edge:n=2,p=2,sigma=3"),
    "learned": ("learned",),
}


def make_estimator(spec: EstimatorSpec, precision: Precision) -> Estimator:
    """The estimator for `name`, `name:key=value,…`, `file.py:function` or a function."""
    if callable(spec):
        return UserFunction(spec, precision)
    if not isinstance(spec, str):
        raise IspError(f"awb is a {type(spec).__name__}. Give an estimator's name, or a function.")
    if built_in := parse_spec(spec):
        name, arguments = built_in
        return ESTIMATORS[name].build(**arguments, precision=precision)
    if own := re.fullmatch(r"(.+\.py)(?::(.*))?", spec):
        return UserFunction(load_function(own[1], own[2] or ""), precision, spec)
    raise IspError(f"no estimator is called {spec!r}. Use {', '.join(ESTIMATORS)} or file.py:function.")


def parse_spec(spec: str) -> tuple[str, dict[str, Any]] | None:
    """The name in `ESTIMATORS` and the value of every parameter; None if `spec` names no entry."""
    name, _, settings = spec.partition(":")
    name = name.strip().lower().replace("grey", "gray").replace("_", "-")
    return (name, _arguments(name, settings, ESTIMATORS[name].parameters)) if name in ESTIMATORS else None


def _arguments(name: str, settings: str, parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    given: dict[str, Any] = {}
    # A comma inside a value, as in a file's name, is not followed by another key.
    for setting in re.split(r",(?=\s*\w+\s*=)", settings) if settings.strip() else ():
        key, _, text = (part.strip() for part in setting.partition("="))
        if (key := key.lower()) not in parameters:
            way_out = (
                f"Use {', '.join(f'{known}=…' for known in parameters)}" if parameters else "It has none"
            )
            raise IspError(f"{name}: no parameter is called {key!r}. {way_out}.")
        if key in given:
            raise IspError(f"{name}: {key} is given twice. Keep one.")
        given[key] = _value(f"{name}: {key}", text, parameters[key])
    arguments = {key: given.get(key, parameter.default) for key, parameter in parameters.items()}
    if missing := [key for key, value in arguments.items() if value is None]:
        example = ",".join(f"{key}=…" for key, parameter in parameters.items() if parameter.default is None)
        raise IspError(f"{name}: no value for {' and '.join(missing)}. Write {name}:{example}.")
    return arguments


def _value(place: str, text: str, parameter: Parameter) -> Any:
    try:
        if parameter.allows(value := parameter.parse(text)):
            return value
    except ValueError:
        pass
    raise IspError(f"{place} is {text!r}. Give {parameter.wanted}.")
