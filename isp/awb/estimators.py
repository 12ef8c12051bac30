"""The table of estimators that give the initial light."""

from typing import Protocol

import numpy as np

from isp.errors import IspError
from isp.precision import Precision
from isp.stages.viewfinder import Viewfinder


class Estimator(Protocol):
    family: str  # picks the learned step
    measures: bool  # False for manual gains, which hold on a dark frame too and are never refined

    def estimate(self, view: Viewfinder) -> np.ndarray:
        """A new array of three scalars, at any scale."""
        ...


class GrayWorld:
    family, measures = "gray-world", True

    def estimate(self, view: Viewfinder) -> np.ndarray:
        return view.means.copy()


def make_estimator(spec: str, precision: Precision) -> Estimator:
    if spec != "gray-world":
        raise IspError(f"no estimator is called {spec!r}. Use gray-world.")
    return GrayWorld()
