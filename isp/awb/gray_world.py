"""Gray-world: the statistics that every frame needs, and the estimator that is no more than them."""

import math

import numpy as np

from isp.awb.lights import MAX_GAIN, Lights
from isp.kernels.gray_world import channel_means
from isp.precision import Precision
from isp.stages.viewfinder import Viewfinder

DARK = 1 / 512  # of the range
MIN_LIT_SHARE = 0.01
NOTHING_TO_MEASURE = "Under 1% of the frame is neither dark nor clipped: there is nothing to measure."


# The relative noise at which what was learned from clean frames starts to fade, and at which it is gone.
# A 640x480 frame at a gain of 8 has about 0.04, and rarely 0.08.
FADE_START, FADE_END = 0.15, 1 / 3


def trust(view: Viewfinder) -> float:
    """From 1 down to 0: how far the learned estimator and the refinement may move the light of this view."""
    return min(max((FADE_END - view.relative_noise) / (FADE_END - FADE_START), 0.0), 1.0)


class Statistics:
    def __init__(self, precision: Precision) -> None:
        self.lights, self.dark = Lights(precision), precision.constant(DARK, precision.fraction("viewfinder"))
        self.unit = 2.0**precision.scalar_fraction

    def measure(self, view: Viewfinder) -> None:
        """Set the viewfinder's `means`, `measurable`, `relative_noise` and `grey_light`."""
        lights = self.lights
        view.means = np.empty_like(lights.neutral)
        lit = channel_means(view.planes.reshape(3, -1), view.valid.ravel(), self.dark, view.one, view.means)
        means = [mean / self.unit for mean in view.means.tolist()]
        # Noise alone lights pixels of a capped lens, but leaves their mean at 0.
        view.measurable = lit >= MIN_LIT_SHARE * view.valid.size and max(means) >= min(DARK, view.noise)
        if view.measurable and view.noise:
            weakest = max(means) / MAX_GAIN
            view.relative_noise = math.fsum(view.noise / max(mean, weakest) for mean in means) / 3
        if not view.measurable:
            view.warnings.append(NOTHING_TO_MEASURE)
        view.grey_light = (view.means if view.measurable else lights.neutral).copy()
        view.record("gray_world", view.grey_light, lights.settle(view.grey_light))


class GrayWorld:
    """The mean of the valid pixels, which `Statistics` has taken already."""

    family, measures = "gray-world", True

    def estimate(self, view: Viewfinder) -> np.ndarray:
        return view.means.copy()
