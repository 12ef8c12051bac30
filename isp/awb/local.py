"""Local colour constancy: an estimator's light for each region, and the image balanced on those."""

from functools import cache
from itertools import pairwise, product

import numpy as np

from isp.awb.estimators import Estimator
from isp.awb.gray_edge import GrayEdge
from isp.awb.gray_world import GrayWorld
from isp.awb.lights import Lights
from isp.awb.minkowski import ShadesOfGray
from isp.errors import IspError
from isp.fixed.buffers import buffer
from isp.kernels import local as kernels
from isp.precision import Precision
from isp.stages.viewfinder import LONG_SIDE, Viewfinder

REGIONAL_ESTIMATORS = ("gray-world", "max-rgb", "shades-of-gray", "gray-edge")
REGION_SIZES = range(8, LONG_SIDE + 1)


class _Tiling:
    """Near-equal regions of about `size` pixels a side, and each pixel's place between their centres."""

    def __init__(self, shape: tuple[int, ...], size: int, precision: Precision) -> None:
        self.counts = [max((side + size // 2) // size, 1) for side in shape]
        word, unit = precision.dtype(np.int32), 1 << kernels.WEIGHT_FRACTION
        spans, places = [], []
        for side, count in zip(shape, self.counts, strict=True):
            spans.append([slice(*ends) for ends in pairwise(i * side // count for i in range(count + 1))])
            position = (((2 * np.arange(side) + 1) * count - side) * unit + side) // (2 * side)
            before, weight = np.divmod(np.clip(position, 0, (count - 1) * unit), unit)
            places += [before, (weight / unit if precision.floating else weight).astype(word)]
        self.rows, self.row_weights, self.columns, self.column_weights = places
        self.regions = list(product(spans[0], spans[1]))
        self.gains = buffer((*self.counts, 3), word)
        self.lines, self.pixel_gains = buffer((self.counts[0], shape[1]), word), buffer((3, *shape), word)


class LocalBalance:
    """Green keeps its level, so that only colour is corrected. Gains are bilinear between regions' centres.

    Attributes
    ----------
    lights
        (grid rows, grid columns, 3): the latest settled lights.
    gains
        (3, rows, columns): the latest codes of `gain`.
    """

    def __init__(self, estimator: Estimator, region: int, precision: Precision) -> None:
        if isinstance(estimator, GrayWorld):
            estimator = ShadesOfGray(1, precision)  # the front end's means are of the whole frame
        if not isinstance(estimator, ShadesOfGray | GrayEdge):
            raise IspError(f"this estimator has no local form. Use {', '.join(REGIONAL_ESTIMATORS)}.")
        if region not in REGION_SIZES:
            raise IspError(f"a region of {region!r} pixels. Give {REGION_SIZES[0]} to {REGION_SIZES[-1]}.")
        self.estimator, self.formats = estimator, Lights(precision)
        self.tiling_for = cache(lambda shape: _Tiling(shape, int(region), precision))
        self.rule = precision.rule("balanced", precision.guard(30) + precision.fraction("gain"))

    def measure(self, view: Viewfinder) -> int:
        """Set `lights` and `gains`; return the saturations. An empty region gets the frame's gray-world."""
        tiling = self.tiling_for(view.valid.shape)
        lights = np.array(self.estimator.estimate_regions(view, tiling.regions))
        lights[~lights.any(axis=1) | (not view.measurable)] = view.grey_light
        saturations = sum(map(self.formats.settle, lights))
        saturations += kernels.green_keeping_gains(
            lights, self.formats.gain_rule, tiling.gains.reshape(-1, 3)
        )
        places = tiling.rows, tiling.row_weights, tiling.columns, tiling.column_weights
        kernels.spread_gains(tiling.gains, *places, tiling.lines, tiling.pixel_gains)
        self.lights, self.gains = lights.reshape(tiling.gains.shape), tiling.pixel_gains
        return saturations

    def apply(self, view: Viewfinder, exposure: float, out: np.ndarray) -> int:
        """Fill `out` with `balanced` codes; `exposure` takes a viewfinder code to 30 fraction bits."""
        planes, gains = view.planes.reshape(3, -1), self.gains.reshape(3, -1)
        return kernels.balance_pixels(planes, view.valid.ravel(), gains, exposure, self.rule, out)
