"""Lens shading: the sensor's table, at the frame's colour temperature and through its crop and flips."""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from isp.context import Mode
from isp.fixed.arithmetic import (
    Number,
    as32,
    drop,
    like,
    narrow,
    over,
    quotient,
    times,
    unit,
)
from isp.fixed.arrays import (
    Bool_2D,
    Int16_3D,
    Int16_4D,
    Int32_1D,
    Scalars,
    Scalars_2D,
)
from isp.fixed.curves import interpolate, segment_and_share
from isp.fixed.formats import INTEGER, SCALAR, Format, Rule, Signal
from isp.fixed.kernels import Call, entry, kernel
from isp.fixed.memory import Memory
from isp.shading import DEFAULT_KELVIN, Shading, Window
from isp.stage import Phase, Setup, Stage
from isp.stages.downscale import VIEWFINDER
from isp.stages.temperature import KILO, curve_of_greys, in_steps, locate, nearest_grey
from isp.workspace import FrameState

_KELVIN_STEP = 50  # so that the frames of a steady scene share one table
_WEIGHT_FRACTION = 12
_SAMPLES_A_SIDE = 20  # on the shorter one


class ShadingTables(NamedTuple):
    """The gains for one shape of image, and scratch."""

    temperatures: Scalars  # kilokelvin
    mean_gains: Scalars
    lines: Int16_4D  # by temperature and channel: the grid's rows at the image's width
    upper: Int32_1D  # the line above each row of the image
    weights: Int32_1D  # the share of the line below
    blended: Int16_3D


class Blending(NamedTuple):
    """The format of the weights, and the rule of a pixel times its gain."""

    guard: int
    bias: Number
    whole: Number
    rule: Rule


class LensShading(Stage):
    """Corrects the viewfinder in place, where the sensor has a table."""

    name, phase, output_form, optional = "shading", Phase.FRONT_END, "viewfinder", True
    signals = {"shading": Signal(False, 15, Format(15, 12), "a lens-shading gain", constant=True)}
    reads = writes = VIEWFINDER
    configured_by = ("sensor", "window", "image_size")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        precision, guard = self.precision, self.precision.guard(_WEIGHT_FRACTION)
        rule = precision.product_rule("viewfinder", "viewfinder", "shading")
        self.blending = Blending(
            guard,
            0.0 if precision.floating else 1 << guard - 1,
            precision.constant(1, guard),
            rule,
        )
        self.tables_for = lru_cache(4)(partial(_tables, self.memory.within(self.name)))

    def configure(self, mode: Mode) -> list[Call]:
        if not mode.sensor.shading:
            return []
        tables = self.tables_for(mode.sensor.shading, mode.window, mode.image_shape)
        curve, (self.output, valid, one) = (
            curve_of_greys(mode.sensor, self.memory),
            self.work.viewfinder(mode),
        )
        return [shade.on(self.output, valid, one, self.state, curve, tables, self.blending)]


def _tables(memory: Memory, shading: Shading, window: Window, shape: tuple[int, int]) -> ShadingTables:
    """Declare and return what `shade` takes for an image of this shape."""
    precision, (rows, columns) = memory.precision, shading.grid
    y, x = _positions(shading, window, shape)
    lines = np.moveaxis(interpolate(np.arange(columns), np.moveaxis(shading.gains, -1, 0), x), 0, -1)
    upper, share = segment_and_share(np.arange(rows), y)
    weights = share if precision.floating else np.floor(share * 2**_WEIGHT_FRACTION + 0.5)
    seen_y, seen_x = (np.rint(axis).astype(int) for axis in _positions(shading, window, shading.grid))
    seen = shading.at(DEFAULT_KELVIN)[:, seen_y][:, :, seen_x]
    gains = precision.quantise(shading.gains, "shading", np.int16)
    memory.table("gains", gains, "shading", "by temperature, channel, and cell of the whole sensor")
    memory.table(
        "kelvins", precision.scalars(shading.temperatures), SCALAR, "the temperatures of shading_gains"
    )
    return ShadingTables(
        precision.scalars(np.divide(shading.temperatures, KILO)),
        memory.table(
            "mean_gains",
            precision.scalars([math.fsum(p.ravel()) / p.size for p in seen]),
            SCALAR,
            "each channel's mean gain at 4500 K",
        ),
        memory.table(
            "lines",
            precision.quantise(lines, "shading", np.int16),
            "shading",
            "the grid's rows at the image's width",
        ),
        memory.table("upper", upper.astype(np.int32), INTEGER, "the line above each row of the image"),
        memory.table(
            "weights", weights.astype(precision.dtype(np.int32)), "UQ1.12", "the share of the line below"
        ),
        memory.buffer("blended", lines.shape[1:], np.int16, "shading"),
    )


def _positions(shading: Shading, window: Window, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Where the rows and the columns of an image lie, in cells from the first centre; held at the last."""

    def along(pixels: int, start: float, extent: float, flipped: bool, cells: int) -> np.ndarray:
        share = start + (np.arange(pixels) + 0.5) / pixels * extent
        return np.clip((1 - share if flipped else share) * cells - 0.5, 0, cells - 1)

    return (
        along(shape[0], window.top, window.height, window.vflip, shading.grid[0]),
        along(shape[1], window.left, window.width, window.hflip, shading.grid[1]),
    )


@entry
def shade(
    view: Int16_3D,
    valid: Bool_2D,
    one: Number,
    state: FrameState,
    curve: Scalars_2D,
    tables: ShadingTables,
    blending: Blending,
) -> int:
    """Multiply `view` in place by its gains, and the noise by green's mean one; return the saturations.

    Gains are blended between two temperatures, then between two lines: each time by a UQ1.`guard` weight,
    rounded half up. The product has at most 30 bits and is narrowed to `viewfinder`. A pixel that saturates
    becomes invalid.
    """
    (temperatures, mean_gains, lines, upper, weights, blended), (guard, bias, whole, rule) = tables, blending
    cooler, share = locate(temperatures, _scene_temperature(view, valid, one, curve, mean_gains))
    warmth = as32(times(min(max(share, like(share, 0)), unit(share)), whole))
    for c in range(3):
        for j in range(blended.shape[1]):
            first = lines[cooler, c, j]
            second = lines[min(cooler + 1, len(lines) - 1), c, j]
            out = blended[c, j]
            for x in range(len(out)):
                out[x] = _blend(first[x], second[x], warmth, bias, guard)
    saturations = np.int32(0)
    for y in range(len(upper)):
        weight, keep = weights[y], valid[y]
        for c in range(3):
            above, below, row = blended[c, upper[y]], blended[c, upper[y] + 1], view[c, y]
            for x in range(len(row)):
                row[x], overflowed = narrow(
                    as32(_blend(above[x], below[x], weight, bias, guard) * row[x]), rule
                )
                keep[x] &= not overflowed
                saturations = np.int32(saturations + overflowed)
    state.noise = times(state.noise, mean_gains[1])
    return int(saturations)


@kernel
def _blend(first: Number, second: Number, weight: Number, bias: Number, guard: int) -> Number:
    return as32(first + drop(as32(as32(second - first) * weight + as32(bias)), guard))


@kernel
def _scene_temperature(
    view: np.ndarray, valid: np.ndarray, one: Number, curve: np.ndarray, mean_gains: np.ndarray
) -> Number:
    """Return the temperature that picks the table, for a view that is not yet corrected.

    The light is known only after shading, and no earlier frame is kept. So this is the gray-world light of
    a sparse sample, under the mean gains of the table for 4500 K.
    """
    step, count = max(min(valid.shape[0], valid.shape[1]) // _SAMPLES_A_SIDE, 1), 0
    r = g = b = like(curve, 0)
    for y in range(step // 2, valid.shape[0], step):
        for x in range(step // 2, valid.shape[1], step):
            if valid[y, x]:
                r, g, b, count = r + view[0, y, x], g + view[1, y, x], b + view[2, y, x], count + 1
    whole = max(count, 1) * one
    r = times(over(r, whole), mean_gains[0])
    g = times(over(g, whole), mean_gains[1])
    b = times(over(b, whole), mean_gains[2])
    return quotient(in_steps(nearest_grey(curve, r, g, b)[0], _KELVIN_STEP) * unit(g), KILO)
