"""The table of estimators that give the initial light, and the text that names one."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from isp.awb.bayes import Bayes
from isp.awb.estimator import Estimator, GrayWorldEstimator, Manual, UserFunction
from isp.awb.gray_edge import Edges, GrayEdge
from isp.awb.histograms import Histograms
from isp.awb.learned import Candidates, Learned
from isp.awb.minkowski import ShadesOfGray
from isp.errors import IspError
from isp.io.spec import Parameter, number, parse_settings, split_spec, text
from isp.stage import Setup, Stage
from isp.stages.user_function import resolve

EstimatorSpec = str | Callable[..., Any]


class Entry(NamedTuple):
    build: Callable[..., Estimator]  # takes the setup, and the parameters by name
    parameters: Mapping[str, Parameter] = {}


def _shades_of_gray(setup: Setup, p: float) -> Estimator:
    return GrayWorldEstimator(setup) if p == 1 else ShadesOfGray(setup, p)


def _gray_edge(setup: Setup, n: int, p: float, sigma: float) -> Estimator:
    return GrayEdge(setup, n, p, sigma) if n or sigma else _shades_of_gray(setup, p)


_P = number(1, wanted="a number from 1 to inf", default=1)
_ORDER = number(0, 2, whole=True, wanted="0, 1 or 2", default=1)
_SIGMA = number(0, 40, wanted="0 to 40 viewfinder pixels", default=6)
_LUX = number(0, sys.float_info.max, wanted="a light level from 0", default=-1)
_GAIN = number(math.ulp(0), sys.float_info.max, wanted="a gain above 0")

ESTIMATORS = {
    "gray-world": Entry(GrayWorldEstimator),
    "max-rgb": Entry(partial(ShadesOfGray, p=math.inf)),
    "shades-of-gray": Entry(_shades_of_gray, {"p": _P._replace(default=5)}),
    "gray-edge": Entry(_gray_edge, {"n": _ORDER, "p": _P, "sigma": _SIGMA}),
    "learned": Entry(Learned, {"weights": text("a file from isp train-awb", default="default")}),
    "bayes": Entry(Bayes, {"mode": text("a mode of the tuning file", default=""), "lux": _LUX}),
    "manual": Entry(Manual, {"r": _GAIN, "g": _GAIN._replace(default=1), "b": _GAIN}),
}

# For each family, specs that span its usual parameters, the default first. Steps are trained on these.
TYPICAL: dict[str, tuple[str, ...]] = {
    "gray-world": ("gray-world",),
    "max-rgb": ("max-rgb", "gray-edge:n=0,p=inf,sigma=2"),
    "shades-of-gray": ("shades-of-gray", "shades-of-gray:p=2", "shades-of-gray:p=12"),
    "gray-edge": ("gray-edge", "gray-edge:n=1,p=5,sigma=2", "gray-edge:n=2,p=2,sigma=3"),
    "learned": ("learned",),
}


class Estimate(Stage):
    """The entry of the stage list that stands for the chosen estimator, after the stages that it reads."""

    name, phase = Estimator.name, Estimator.phase
    signals = {**Edges.signals, **Histograms.signals, **Candidates.signals}

    @classmethod
    def build(cls, setup: Setup, earlier: Sequence[Stage]) -> list[Stage]:
        estimator = make_estimator(setup.awb, setup)
        return [*estimator.earlier, estimator]


def make_estimator(spec: EstimatorSpec, setup: Setup) -> Estimator:
    """Return the estimator for `name`, `name:key=value,…`, `file.py:function` or a function."""
    if isinstance(spec, str) and (built_in := parse_spec(spec)):
        name, arguments = built_in
        return ESTIMATORS[name].build(setup, **arguments)
    if own := resolve(spec):
        return UserFunction(setup, *own)
    if not isinstance(spec, str):
        raise IspError(f"awb is a {type(spec).__name__}. Give an estimator's name, or a function.")
    raise IspError(f"no estimator is called {spec!r}. Use {', '.join(ESTIMATORS)} or file.py:function.")


def parse_spec(spec: str) -> tuple[str, dict[str, Any]] | None:
    """Return the name in `ESTIMATORS` and the value of every parameter; None if `spec` names no entry."""
    name, settings = split_spec(spec)
    return (
        (name, parse_settings(settings, ESTIMATORS[name].parameters, name=name))
        if name in ESTIMATORS
        else None
    )
