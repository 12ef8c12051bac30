"""Local colour constancy: an estimator's light for each region, and the image balanced on those."""

from functools import cache
from itertools import pairwise, product
from typing import Any

import numpy as np

from isp.awb.estimator import Estimator, GrayWorldEstimator
from isp.awb.gray_edge import GrayEdge
from isp.awb.lights import light_formats, normalise_light
from isp.awb.minkowski import ShadesOfGray
from isp.context import LONG_SIDE, FrameContext, Viewfinder
from isp.errors import IspError
from isp.fixed.arithmetic import Number, as32, as64, drop, like, narrow, over
from isp.fixed.formats import Rule
from isp.fixed.jit import kernel
from isp.fixed.memory import Memory
from isp.stage import Chain, Setup

REGIONAL_ESTIMATORS = ("gray-world", "max-rgb", "shades-of-gray", "gray-edge")
REGION_SIZES = range(8, LONG_SIDE + 1)
WEIGHT_FRACTION = 7  # a 24-bit gain times a weight fits 32 bits


class _Tiling:
    """Near-equal regions of about `size` pixels a side, and each pixel's place between their centres."""

    def __init__(self, shape: tuple[int, ...], size: int, memory: Memory) -> None:
        self.counts, precision = [max((side + size // 2) // size, 1) for side in shape], memory.precision
        spans, self.places, whole = [], [], 1 << WEIGHT_FRACTION
        for side, count in zip(shape, self.counts, strict=True):
            spans.append([slice(*ends) for ends in pairwise(i * side // count for i in range(count + 1))])
            position = (((2 * np.arange(side) + 1) * count - side) * whole + side) // (2 * side)
            before, weight = np.divmod(np.clip(position, 0, (count - 1) * whole), whole)
            self.places += [
                before,
                (weight / whole if precision.floating else weight).astype(precision.dtype(np.int32)),
            ]
        self.regions = list(product(spans[0], spans[1]))
        self.gains = memory.buffer("region_gains", (*self.counts, 3), np.int32, "gain")
        self.lines = memory.buffer("line_gains", (self.counts[0], shape[1]), np.int32, "gain")
        self.pixel_gains = memory.buffer("pixel_gains", (3, *shape), np.int32, "gain")


class LocalBalance:
    """Green keeps its level, so that only colour is corrected. Gains are bilinear between regions' centres.

    Attributes
    ----------
    lights
        (grid rows, grid columns, 3): the latest normalised lights.
    gains
        (3, rows, columns): the latest codes of `gain`.
    """

    def __init__(self, estimator: Estimator, region: int, setup: Setup) -> None:
        if isinstance(estimator, GrayWorldEstimator):
            estimator = ShadesOfGray(setup, 1)  # the front end's means are of the whole frame
        if not isinstance(estimator, ShadesOfGray | GrayEdge):
            raise IspError(f"this estimator has no local form. Use {', '.join(REGIONAL_ESTIMATORS)}.")
        if region not in REGION_SIZES:
            raise IspError(f"a region of {region!r} pixels. Give {REGION_SIZES[0]} to {REGION_SIZES[-1]}.")
        precision, self.estimator, self.earlier = setup.precision, estimator, Chain(estimator.earlier)
        self.formats = light_formats(precision), precision.rule("gain", precision.scalar_fraction)
        self.tiling_for = cache(lambda shape: _Tiling(shape, int(region), setup.memory))
        self.rule = precision.rule("balanced", precision.guard(30) + precision.fraction("gain"))

    def measure(self, context: FrameContext) -> int:
        """Set `lights` and `gains`; return the saturations. An empty region gets the frame's gray-world."""
        tiling = self.tiling_for(context.valid.shape)
        grey = context.grey
        aside = context.changed(saturations={})
        lights = np.zeros((len(tiling.regions), 3), grey.light.dtype)
        if grey.measurable:
            self.earlier.run(aside)
            lights[:] = self.estimator.estimate_regions(context, tiling.regions)
        saturations = green_keeping_gains(lights, grey.light, *self.formats, tiling.gains.reshape(-1, 3))
        rows, row_weights, columns, column_weights = tiling.places
        spread_gains(
            tiling.gains, rows, row_weights, columns, column_weights, tiling.lines, tiling.pixel_gains
        )
        self.lights, self.gains = lights.reshape(tiling.gains.shape), tiling.pixel_gains
        return saturations + sum(aside.saturations.values())

    def apply(self, view: Viewfinder, exposure: float, out: np.ndarray) -> int:
        """Fill `out` with `balanced` codes; `exposure` takes a viewfinder code to 30 fraction bits."""
        planes, gains = view.planes.reshape(3, -1), self.gains.reshape(3, -1)
        return balance_pixels(planes, view.valid.ravel(), gains, exposure, self.rule, out)


@kernel
def green_keeping_gains(
    lights: np.ndarray, fallback: np.ndarray, formats: tuple[Any, ...], rule: Rule, gains: np.ndarray
) -> int:
    """Normalise (regions, 3) lights, and narrow green over each channel to `gain`; return the saturations."""
    saturations = 0
    for i in range(len(lights)):
        light = lights[i]
        if light[0] == 0 and light[1] == 0 and light[2] == 0:
            light[0], light[1], light[2] = fallback[0], fallback[1], fallback[2]
        saturations += normalise_light(light, formats)
        for c in range(3):
            gains[i, c], overflowed = narrow(over(light[1], light[c]), rule)
            saturations += overflowed
    return saturations


@kernel
def _blend(first: Number, second: Number, weight: Number) -> Number:
    """`weight` (UQ0.7) of the way from one code of `gain` to another, rounded down."""
    return as32(first + drop(as32(as32(second - first) * weight), WEIGHT_FRACTION))


@kernel
def spread_gains(
    gains: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
    lines: np.ndarray,
    out: np.ndarray,
) -> None:
    """Interpolate (grid rows, grid columns, 3) gains to (3, rows, columns): across into `lines`, then down.

    `rows` and `columns` hold the region whose centre precedes each pixel; the weights are the next one's.
    """
    last_row, last_column = gains.shape[0] - 1, gains.shape[1] - 1
    for c in range(3):
        for j in range(len(lines)):
            for x in range(len(columns)):
                left, right = gains[j, columns[x], c], gains[j, min(columns[x] + 1, last_column), c]
                lines[j, x] = _blend(left, right, column_weights[x])
        for y in range(len(rows)):
            above, below, weight = lines[rows[y]], lines[min(rows[y] + 1, last_row)], row_weights[y]
            row = out[c, y]
            for x in range(len(row)):
                row[x] = _blend(above[x], below[x], weight)


@kernel
def balance_pixels(
    view: np.ndarray, valid: np.ndarray, gains: np.ndarray, exposure: Number, rule: Rule, out: np.ndarray
) -> int:
    """max(pixel, 0) × its gain (31 bits) × `exposure` (30 bits), exact in 64 bits, narrowed to `balanced`.

    An invalid pixel is held at the level where it clipped, as in `colour.balance`.
    """
    red, green, blue, for_red, for_green, for_blue = view[0], view[1], view[2], gains[0], gains[1], gains[2]
    exposure, zero, saturations = as32(exposure), like(view, 0), np.int32(0)
    for c in range(3):
        plane, factors, result = view[c], gains[c], out[c]
        for i in range(len(valid)):
            brightest = max(red[i], green[i], blue[i], zero)
            ceiling = as32(brightest * min(for_red[i], for_green[i], for_blue[i]))
            gained = as32(max(plane[i], zero) * factors[i])
            result[i], overflowed = narrow(
                as64(gained if valid[i] else min(gained, ceiling)) * exposure, rule
            )
            saturations = np.int32(saturations + overflowed)
    return int(saturations)
