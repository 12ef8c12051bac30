"""Viewfinders for the tests of the estimators."""

import numpy as np

from isp.awb.estimators import make_estimator
from isp.precision import Precision
from tests.definitions import photograph, run_calls, setup_of, through, view_of

FIXED, FLOAT = Precision.load("fixed"), Precision.load("float")
LIGHT = np.array([0.5, 1.0, 0.7])


def scene(light=LIGHT):
    """(3, 240, 320) under `light`, in whole codes so that both precisions hold it exactly."""
    return np.round(photograph()[:, :240] * np.reshape(light, (3, 1, 1)) * 2**15) / 2**15


def measured(planes, precision=FIXED, valid=None, sensor=None):
    return view_of(planes, precision, valid=valid, sensor=sensor)


def estimator_of(spec, precision=FIXED):
    return make_estimator(spec, setup_of(precision))


def light_under(estimator, view):
    """The estimator's light at its own scale, before it is normalised."""
    through([*estimator.earlier, estimator], view)
    light = view.grey.means.copy()
    run_calls(estimator.estimate(view.mode, light), estimator.precision)
    return light


def light_of(spec, planes, precision=FIXED, valid=None, sensor=None):
    return light_under(estimator_of(spec, precision), measured(planes, precision, valid, sensor))
