"""Local colour constancy: an estimator's light for each region, and the image balanced on those."""

from typing import NamedTuple

import numpy as np

from isp.awb.estimator import Estimator, GrayWorldEstimator
from isp.awb.gray_edge import GrayEdge, edge_light
from isp.awb.lights import LightFormat, copy_light, light_format, normalise_light
from isp.awb.minkowski import Power, ShadesOfGray, minkowski_means, power_of
from isp.context import LONG_SIDE, Mode
from isp.errors import IspError
from isp.fixed.arithmetic import (
    Number,
    as32,
    as64,
    drop,
    like,
    narrow,
    over,
)
from isp.fixed.arrays import (
    Bool_1D,
    Bool_2D,
    Int16_2D,
    Int16_3D,
    Int32_1D,
    Int32_2D,
    Int32_3D,
    Int64_1D,
    Scalars,
    Scalars_2D,
)
from isp.fixed.formats import SCALAR, FormatTable, Rule
from isp.fixed.kernels import Call, entry, gated, kernel
from isp.stage import Setup
from isp.workspace import FrameState

REGIONAL_ESTIMATORS = ("gray-world", "max-rgb", "shades-of-gray", "gray-edge")
REGION_SIZES = range(8, LONG_SIDE + 1)
WEIGHT_FRACTION = 7  # a 24-bit gain times a weight fits 32 bits


class Regions(NamedTuple):
    """The edges of a grid of regions on some planes, and room for the mask of one."""

    rows: Int32_1D
    columns: Int32_1D
    keep: Bool_1D


def _places(side: int, count: int, precision: FormatTable) -> tuple[np.ndarray, np.ndarray]:
    """Return the region whose centre precedes each pixel of a side, and the weight of the next one."""
    whole = 1 << WEIGHT_FRACTION
    position = (((2 * np.arange(side) + 1) * count - side) * whole + side) // (2 * side)
    before, weight = np.divmod(np.clip(position, 0, (count - 1) * whole), whole)
    return before.astype(np.int32), (weight / whole if precision.floating else weight).astype(
        precision.dtype(np.int32)
    )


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
        self.estimator, self.region, self.memory, self.work = estimator, int(region), setup.memory, setup.work

    def measure(self, mode: Mode) -> list[Call]:
        """Return the calls that fill `lights` and `gains`. An empty region gets the frame's gray-world."""
        memory, precision, shape, work = self.memory, self.memory.precision, mode.image_shape, self.work
        counts = [max((side + self.region // 2) // self.region, 1) for side in shape]
        self.lights = memory.buffer("region_lights", (*counts, 3), np.int64, SCALAR)
        self.gains = memory.buffer("pixel_gains", (3, *shape), np.int32, "gain")
        by_region, lights = (
            memory.buffer("region_gains", (*counts, 3), np.int32, "gain"),
            self.lights.reshape(-1, 3),
        )
        lines = memory.buffer("line_gains", (counts[0], shape[1]), np.int32, "gain")
        formats = light_format(precision), precision.rule("gain", precision.scalar_fraction)
        places = *_places(shape[0], counts[0], precision), *_places(shape[1], counts[1], precision)
        return [
            *gated(self._estimate(mode, counts, lights), work.state, "is_measurable"),
            green_keeping_gains.on(lights, work.grey_light, work.state, *formats, by_region.reshape(-1, 3)),
            spread_gains.on(by_region, *places, lines, self.gains),
        ]

    def apply(self, mode: Mode, exposure: np.ndarray, out: np.ndarray, is_picture: bool = False) -> Call:
        """Return the call that fills `out` with `balanced` codes.

        `exposure[1]` takes a code to 30 fraction bits. Only a picture may pass 1: the descriptors' 32-bit
        sums are made for what `expose` gives.
        """
        (planes, valid, _), precision = self.work.viewfinder(mode), self.memory.precision
        rule = precision.rule("balanced", precision.guard(30) + precision.fraction("gain"))
        if not is_picture:
            rule = rule._replace(highest=min(rule.highest, precision.one("balanced")))
        return balance_pixels.on(
            planes.reshape(3, -1), valid.ravel(), self.gains.reshape(3, -1), exposure, rule, out
        )

    def _estimate(self, mode: Mode, counts: list[int], lights: np.ndarray) -> list[Call]:
        estimator, memory, (planes, valid, one) = self.estimator, self.memory, self.work.viewfinder(mode)
        rows, columns = (
            (np.arange(n + 1) * side // n).astype(np.int32)
            for n, side in zip(counts, valid.shape, strict=True)
        )
        area = int(np.diff(rows).max() * np.diff(columns).max())
        regions = Regions(rows, columns, memory.buffer("region_mask", area, np.bool_))
        pixels = memory.buffer("region_pixels", (3, area), np.int16, "viewfinder")
        if isinstance(estimator, ShadesOfGray):
            return [pixel_lights.on(planes, valid, regions, pixels, one, estimator.power, lights)]
        # The frame is filtered once, so a region's rim is no border.
        edges, strengths = estimator.edges, memory.buffer("region_edges", (3, area), np.int32, "edge")
        filtering = edges.calls_for(mode)  # this gives the edges the mode's size
        computed = regions._replace(rows=edges.computed_before(rows).astype(np.int32))
        return [
            *filtering,
            pixel_lights.on(planes, valid, regions, pixels, one, power_of(1, memory), lights),
            edge_lights.on(
                edges.strengths, edges.keep, computed, strengths, estimator.one, estimator.power, lights
            ),
        ]


@kernel
def _cut_out(planes: np.ndarray, valid: np.ndarray, regions: Regions, region: int, out: np.ndarray) -> int:
    """Copy one region to the start of `out` and of the regions' mask; return its pixels."""
    rows, columns, keep = regions
    row, column, count = region // (len(columns) - 1), region % (len(columns) - 1), 0
    for y in range(rows[row], rows[row + 1]):
        for x in range(columns[column], columns[column + 1]):
            keep[count] = valid[y, x]
            for c in range(3):
                out[c, count] = planes[c, y, x]
            count += 1
    return count


@entry
def pixel_lights(
    planes: Int16_3D,
    valid: Bool_2D,
    regions: Regions,
    pixels: Int16_2D,
    one: Number,
    power: Power,
    lights: Scalars_2D,
) -> None:
    """Take the Minkowski means of each region."""
    for region in range(len(lights)):
        count = _cut_out(planes, valid, regions, region, pixels)
        minkowski_means(pixels, regions.keep[:count], one, power, lights[region])


@entry
def edge_lights(
    strengths: Int32_3D,
    keep: Bool_2D,
    regions: Regions,
    edges: Int32_2D,
    one: Number,
    power: Power,
    lights: Scalars_2D,
) -> None:
    """Replace each region's means by the light of its edges, as `edge_light` does."""
    for region in range(len(lights)):
        count = _cut_out(strengths, keep, regions, region, edges)
        edge_light(edges, regions.keep[:count], one, power, lights[region])


@entry
def green_keeping_gains(
    lights: Scalars_2D,
    fallback: Scalars,
    state: FrameState,
    formats: LightFormat,
    rule: Rule,
    gains: Int32_2D,
) -> int:
    """Normalise (regions, 3) lights, and narrow green over each channel to `gain`; return the saturations."""
    saturations = 0
    for i in range(len(lights)):
        light = lights[i]
        if not state.is_measurable or (light[0] == 0 and light[1] == 0 and light[2] == 0):
            copy_light(fallback, light)
        saturations += normalise_light(light, formats)
        for c in range(3):
            gains[i, c], overflowed = narrow(over(light[1], light[c]), rule)
            saturations += overflowed
    return saturations


@kernel
def _blend(first: Number, second: Number, weight: Number) -> Number:
    """`weight` (UQ0.7) of the way from one code of `gain` to another, rounded down."""
    return as32(first + drop(as32(as32(second - first) * weight), WEIGHT_FRACTION))


@entry
def spread_gains(
    gains: Int32_3D,
    rows: Int32_1D,
    row_weights: Int32_1D,
    columns: Int32_1D,
    column_weights: Int32_1D,
    lines: Int32_2D,
    out: Int32_3D,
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


@entry
def balance_pixels(
    view: Int16_2D, valid: Bool_1D, gains: Int32_2D, exposures: Int64_1D, rule: Rule, out: Int16_2D
) -> int:
    """max(pixel, 0) × its gain (31 bits) × green's exposure (30 bits) in 64 bits, narrowed to `balanced`.

    An invalid pixel is held at the level where it clipped, as in `balance`.
    """
    red, green, blue, for_red, for_green, for_blue = view[0], view[1], view[2], gains[0], gains[1], gains[2]
    exposure, zero, saturations = as32(exposures[1]), like(view, 0), np.int32(0)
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
