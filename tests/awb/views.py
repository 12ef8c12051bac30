"""Viewfinders for the tests of the estimators."""

from dataclasses import replace

import numpy as np

from isp.awb.estimators import make_estimator
from isp.awb.gray_world import Statistics
from isp.precision import Precision
from tests.definitions import photograph, viewfinder_of

FIXED, FLOAT = Precision.load("fixed"), Precision.load("float")
LIGHT = np.array([0.5, 1.0, 0.7])


def scene(light=LIGHT):
    """(3, 240, 320) under `light`, in whole codes so that both precisions hold it exactly."""
    return np.round(photograph()[:, :240] * np.reshape(light, (3, 1, 1)) * 2**15) / 2**15


def measured(planes, precision=FIXED, valid=None, sensor=None):
    view = viewfinder_of(planes, precision, valid=valid)
    Statistics(precision).measure(view)
    return replace(view, sensor=sensor) if sensor else view


def light_of(spec, planes, precision=FIXED, valid=None, sensor=None):
    return make_estimator(spec, precision).estimate(measured(planes, precision, valid, sensor))
