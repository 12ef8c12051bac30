"""Gray-edge: the light is the Minkowski mean of the image's derivatives (van de Weijer et al.)."""

import math
from functools import cache

import numpy as np

from isp.awb.edges import Edges
from isp.awb.minkowski import MinkowskiMean, pixel_family
from isp.precision import Precision
from isp.stages.viewfinder import Viewfinder

_FLAT = 256  # a step of 1% of a channel's mean responds with about the mean over this


class GrayEdge:
    """Gives gray-world's light when a channel has no edge."""

    measures = True

    def __init__(self, n: int, p: float, sigma: float, precision: Precision) -> None:
        self.family = "gray-edge" if n else pixel_family(p)
        self.edges_for = cache(lambda shape: Edges(n, sigma, shape, precision))
        self.mean, self.maximum = MinkowskiMean(p, precision), MinkowskiMean(math.inf, precision)
        self.one = precision.one("edge")

    def estimate(self, view: Viewfinder) -> np.ndarray:
        edges = self.edges_for(view.valid.shape)
        view.record("edges", edges.strengths, edges.measure(view))
        if (self.maximum.of(edges.strengths, edges.keep, self.one) * _FLAT <= view.means).any():
            return view.means.copy()
        return self.mean.of(edges.strengths, edges.keep, self.one)
