"""Gray-world: the statistics that every frame needs, and the estimator that is no more than them."""

import numpy as np

from isp.awb.lights import Lights
from isp.kernels.gray_world import channel_means, judge_signal
from isp.precision import Precision
from isp.stages.viewfinder import Viewfinder

DARK = 1 / 512  # of the range
MIN_LIT_SHARE = 0.01
NOTHING_TO_MEASURE = "Under 1% of the frame is neither dark nor clipped: there is nothing to measure."


class Statistics:
    def __init__(self, precision: Precision) -> None:
        self.lights, self.dark = Lights(precision), precision.constant(DARK, precision.fraction("viewfinder"))

    def measure(self, view: Viewfinder) -> None:
        """Set the viewfinder's `means`, `measurable`, `relative_noise` and `grey_light`."""
        lights = self.lights
        view.means = np.empty_like(lights.neutral)
        lit = channel_means(view.planes.reshape(3, -1), view.valid.ravel(), self.dark, view.one, view.means)
        view.measurable, view.relative_noise, view.trust = judge_signal(
            view.means, lit >= MIN_LIT_SHARE * view.valid.size, view.means.dtype.type(view.noise)
        )
        if not view.measurable:
            view.warnings.append(NOTHING_TO_MEASURE)
        view.grey_light = (view.means if view.measurable else lights.neutral).copy()
        view.record("gray_world", view.grey_light, lights.settle(view.grey_light))


class GrayWorld:
    """The mean of the valid pixels, which `Statistics` has taken already."""

    family, measures = "gray-world", True

    def estimate(self, view: Viewfinder) -> np.ndarray:
        return view.means.copy()
