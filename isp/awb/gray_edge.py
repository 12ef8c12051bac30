"""Gray-edge: the light is the Minkowski mean of the image's derivatives (van de Weijer et al.)."""

import math
from functools import cache

import numpy as np

from isp.awb.edges import Edges
from isp.awb.minkowski import MinkowskiMean, Region, pixel_family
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
        self.average, self.one = MinkowskiMean(1, precision), precision.one("edge")

    def estimate(self, view: Viewfinder) -> np.ndarray:
        edges = self._edges(view)
        return self._light(edges.strengths, edges.keep, view.means)

    def estimate_regions(self, view: Viewfinder, regions: list[Region]) -> list[np.ndarray]:
        """The frame is filtered once, so a region's rim is no border."""
        edges, lights = self._edges(view), []
        for rows, columns in regions:
            means = self.average.of(view.planes[:, rows, columns], view.valid[rows, columns], view.one)
            computed = edges.computed_within(rows), columns
            lights.append(self._light(edges.strengths[:, *computed], edges.keep[computed], means))
        return lights

    def _edges(self, view: Viewfinder) -> Edges:
        edges = self.edges_for(view.valid.shape)
        view.record("edges", edges.strengths, edges.measure(view))
        return edges

    def _light(self, strengths: np.ndarray, keep: np.ndarray, means: np.ndarray) -> np.ndarray:
        if (self.maximum.of(strengths, keep, self.one) * _FLAT <= means).any():
            return means.copy()
        return self.mean.of(strengths, keep, self.one)
