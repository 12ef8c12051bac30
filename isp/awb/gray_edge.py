"""Gray-edge: the light is the Minkowski mean of the image's Gaussian derivatives (van de Weijer et al.).

A derivative filter sums to zero, so it equals a filter on the differences between neighbours: its
running sum. Differences that touch an invalid pixel are set to zero before that filter. The rim of a
blanked or clipped area is then no edge, and no pixel within the filter's reach has to be given up.
"""

import math
from decimal import Context, Decimal
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from isp.awb.estimator import Estimator
from isp.awb.minkowski import Power, minkowski_means, peak, pixel_family, power_of
from isp.context import Mode
from isp.fixed.arithmetic import (
    Number,
    as16,
    as64,
    flatten,
    like,
    narrow,
    over,
    root,
)
from isp.fixed.arrays import (
    Bool_1D,
    Bool_2D,
    Int16_2D,
    Int16_3D,
    Int32_1D,
    Int32_2D,
    Int32_3D,
    Int64_2D,
    Scalars,
)
from isp.fixed.formats import Format, Rule, Signal
from isp.fixed.kernels import Call, entry, gated, kernel
from isp.fixed.memory import padded, round_up
from isp.stage import Phase, Setup, Stage

_FLAT = 256  # a step of 1% of a channel's mean responds with about the mean over this
TAP_GROUP = 4  # filters are padded with zeros to a multiple of this
_NARROWEST = 0.25  # at this σ the derivative filters are plain differences already
_ACROSS, _DOWN = 0, 1
# For each order, its responses: the difference that each reads, its order down and across, and its weight.
_RESPONSES = {
    0: [(_ACROSS, 0, 0, 1)],
    1: [(_ACROSS, 0, 1, 1), (_DOWN, 1, 0, 1)],
    2: [(_ACROSS, 0, 2, 1), (_ACROSS, 1, 1, 2), (_DOWN, 2, 0, 1)],
}


class GrayEdge(Estimator):
    """Gives gray-world's light when a channel has no edge."""

    fades = True

    def __init__(self, setup: Setup, n: int, p: float, sigma: float) -> None:
        super().__init__(setup)
        self.family = "gray-edge" if n else pixel_family(p)
        self.edges = Edges(setup, n, sigma)
        self.earlier, self.one = (self.edges,), self.precision.one("edge")
        self.power = power_of(p, self.memory)

    def estimate(self, mode: Mode, light: np.ndarray) -> list[Call]:
        return [
            edge_light.on(
                self.edges.strengths.reshape(3, -1), self.edges.keep.ravel(), self.one, self.power, light
            )
        ]


class Filters(NamedTuple):
    """The filters of one order and σ, and where they are applied."""

    order: int
    margin: int
    border: int
    row_step: int
    source_of: Int32_1D
    taps: Int16_3D
    rule: Rule


class EdgeScratch(NamedTuple):
    """The image with a margin, and what is made from it."""

    plane: Int16_2D
    mask: Bool_2D
    sources: Int16_2D
    usable: Bool_2D
    strip: Int32_1D
    sums: Int64_2D


class Edges(Stage):
    """Gives the blurred image (order 0), or the length of its first or second derivative.

    A blurred image changes little within σ/2, so only rows that far apart are computed, which keeps
    the cost level as σ grows.

    Attributes
    ----------
    strengths
        (3, computed rows, columns), in the format of `edge`.
    keep
        Which of them count: those not on or beside an invalid pixel, nor within σ + 1 of the border.
    """

    name, phase, output_form = "edges", Phase.WHITE_BALANCE, "edge"
    signals = {
        "tap": Signal(True, 16, Format(16, 14), "a weight of gray-edge's filters", constant=True),
        "edge": Signal(True, 22, Format(22, 20), "a Gaussian derivative of order n, times σ to the n"),
    }
    configured_by = ("image_size",)

    def __init__(self, setup: Setup, order: int, sigma: float) -> None:
        super().__init__(setup)
        precision, filters = self.precision, _filters(order, sigma)
        taps = padded(precision.quantise(filters, "tap", np.int16), 1, 1, TAP_GROUP)
        self.taps = self.memory.table("estimator_taps", taps, "tap", "by response, down then across")
        largest_gain = float(np.abs(self.taps[:, 0], dtype=np.float64).sum(axis=1).max())
        precision.require_fits(precision.highest("viewfinder") * largest_gain, "viewfinder", "tap")
        self.source_of = np.array([response[0] for response in _RESPONSES[order]], np.int32)
        self.rule = precision.rule("edge", precision.fraction("viewfinder") + 2 * precision.fraction("tap"))
        self.border, self.row_step = int(sigma) + 1, max(int(sigma / 2 + 0.5), 1)
        self.filters = Filters(
            order, filters.shape[2] // 2, self.border, self.row_step, self.source_of, self.taps, self.rule
        )

    def configure(self, mode: Mode) -> list[Call]:
        (rows, columns), reach, memory = mode.image_shape, self.taps.shape[2], self.memory.within(self.name)
        size = rows + reach, round_up(columns + reach, 32)
        scratch = EdgeScratch(
            memory.buffer("plane", size, np.int16, "viewfinder"),
            memory.buffer("valid", size, np.bool_),
            memory.buffer("differences", (2, math.prod(size)), np.int16, "viewfinder"),
            memory.buffer("usable", (2, math.prod(size)), np.bool_),
            memory.buffer("strip", size[1], np.int32, ("viewfinder", "tap")),
            memory.buffer("sums", (2, columns), np.int64, "exact sums"),
        )
        computed = len(range(self.border, rows - self.border, self.row_step))
        self.output = self.strengths = self.memory.buffer(self.name, (3, computed, columns), np.int32, "edge")
        self.keep = memory.buffer("keep", (computed, columns), np.bool_)
        planes, valid, _ = self.work.viewfinder(mode)
        measure = measure_edges.on(planes, valid, self.filters, scratch, self.keep, self.strengths)
        return gated([measure], self.state, "is_measurable")

    def computed_before(self, rows: np.ndarray) -> np.ndarray:
        """Return how many rows of `strengths` lie above each of some rows of the image."""
        return np.clip(-((self.border - rows) // self.row_step), 0, len(self.keep))


def gaussian_taps(order: int, sigma: float) -> np.ndarray:
    """A Gaussian or its derivative out to 3σ, for correlation; it takes x**order / order! to 1.

    `decimal` and `fsum` round correctly, so every machine gets the same bits.
    """
    radius = max(int(3 * sigma + 0.5), 1)
    x = np.arange(-radius, radius + 1.0)
    if order == 0 and sigma < 1 / 6:
        return (x == 0).astype(np.float64)
    sigma = max(sigma, _NARROWEST) if order else sigma
    squares = x * x / (sigma * sigma)
    taps = np.array([float(Decimal(-square / 2).exp(Context(20))) for square in squares])
    taps *= (1, x, squares - 1)[order]
    if order == 2:
        taps -= math.fsum(taps) / len(taps)
    return taps / math.fsum(taps * (1, x, x * x / 2)[order])


def _filters(order: int, sigma: float) -> np.ndarray:
    """(responses, down or across, taps), scaled by σ**order so that a step responds alike at every σ."""
    scale, responses = max(sigma, 1), []
    for source, down, across, weight in _RESPONSES[order]:
        pair = [gaussian_taps(down, sigma), gaussian_taps(across, sigma) * weight]
        if order:
            differenced = 1 - source
            pair[differenced] = -np.array([*accumulate(pair[differenced][:-1]), 0])
            # The 32-bit pass down has room for a factor only where its taps are a derivative still.
            factors_down = down - (source == _DOWN)
            for axis in [0] * factors_down + [1] * (order - factors_down):
                pair[axis] *= scale
        responses.append(pair)
    return np.array(responses)


@entry
def edge_light(strengths: Int32_2D, keep: Bool_1D, one: Number, power: Power, light: Scalars) -> None:
    """Replace the scalar channel means in `light` by the edges' Minkowski means, unless a channel is flat."""
    for c in range(3):
        if over(peak(strengths[c], keep), one) * _FLAT <= light[c]:
            return
    minkowski_means(strengths, keep, one, power, light)


@kernel
def _replicate(plane: np.ndarray, margin: int, out: np.ndarray) -> None:
    """Copy a plane into a larger one, `margin` from the top and the left, and repeat its edges around it."""
    rows, columns = plane.shape
    for y in range(len(out)):
        row, line = plane[min(max(y - margin, 0), rows - 1)], out[y]
        inner = line[margin:]
        for x in range(columns):
            inner[x] = row[x]
        line[:margin], inner[columns:] = row[0], row[columns - 1]


@kernel
def _both(first: np.ndarray, second: np.ndarray, count: int, out: np.ndarray) -> None:
    for i in range(count):
        out[i] = first[i] & second[i]


@entry
def measure_edges(
    view: Int16_3D, valid: Bool_2D, filters: Filters, scratch: EdgeScratch, keep: Bool_2D, out: Int32_3D
) -> int:
    """Fill `keep` and the strengths; return the saturations. Values below 0 count as 0 in a difference."""
    order, margin, border, row_step, source_of, taps, rule = filters
    plane, mask, sources, usable, strip, sums = scratch
    width, size, zero = mask.shape[1], mask.size, like(plane, 0)
    flat, pixels = flatten(mask), flatten(plane)

    usable[:] = False
    # The ring around invalid pixels is given up too, since they may have bled into it.
    _replicate(valid, margin, mask)
    for step in 1, width:
        _both(flat, flat[step:], size - step, usable[0])
        _both(usable[0], usable[0, step:], size - 2 * step, flat[step:])
    _both(flat, flat[1:], size - 1, usable[_ACROSS])
    _both(flat, flat[width:], size - width, usable[_DOWN])
    keep[:] = False
    for y in range(len(keep)):
        inner = mask[margin + border + y * row_step, margin + border :]
        _both(inner, inner, keep.shape[1] - 2 * border, keep[y, border:])

    saturations = 0
    sources[:] = 0
    for c in range(3):
        _replicate(view[c], margin, plane)
        for axis in range(2 if order else 1):
            step = width if axis == _DOWN else 1
            source, allowed, after = sources[axis], usable[axis], pixels[step:]
            for i in range(size - step if order else 0):
                # Read whether or not it is allowed, or a C compiler may not vectorise the loop.
                difference = as16(max(after[i], zero) - max(pixels[i], zero))
                source[i] = difference if allowed[i] else zero
            for i in range(0 if order else size):
                pixel = pixels[i]
                source[i] = pixel if flat[i] else zero
        saturations += edge_strengths(
            sources, source_of, taps, border, row_step, rule, strip, sums[0], sums[1], out[c]
        )
    return saturations


@kernel
def _correlate(source: np.ndarray, step: int, taps: np.ndarray, out: np.ndarray) -> None:
    """out[i] = Σ taps[k] × source[i + k × step], exact in the type of `out`."""
    out[:] = 0
    for k in range(0, len(taps), TAP_GROUP):
        a, b = source[k * step :], source[(k + 1) * step :]
        c, d = source[(k + 2) * step :], source[(k + 3) * step :]
        for_a, for_b, for_c, for_d = taps[k], taps[k + 1], taps[k + 2], taps[k + 3]
        for i in range(len(out)):
            out[i] += like(out, for_a * a[i] + for_b * b[i] + for_c * c[i] + for_d * d[i])


@kernel
def edge_strengths(
    sources: np.ndarray,
    source_of: np.ndarray,
    taps: np.ndarray,
    first_row: int,
    row_step: int,
    rule: Rule,
    strip: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
    out: np.ndarray,
) -> int:
    """The length of a vector of filter responses, on every `row_step`th row from `first_row`.

    Response j is `sources[source_of[j]]`, whose rows are as long as `strip`, filtered down by
    `taps[j, 0]` in 32 bits and across by `taps[j, 1]` in 64. Both sums are exact; the result is
    narrowed to `edge`. The root of the summed squares (below 2**44) is rounded down.
    """
    saturations = 0
    for y in range(len(out)):
        start = (first_row + y * row_step) * len(strip)
        squares[:] = 0
        for j in range(len(taps)):
            _correlate(sources[source_of[j], start:], len(strip), taps[j, 0], strip)
            _correlate(strip, 1, taps[j, 1], sums)
            for x in range(len(sums)):
                response, overflowed = narrow(sums[x], rule)
                squares[x] += as64(like(out, response)) * as64(like(out, response))
                saturations += overflowed
        row = out[y]
        for x in range(len(row)):
            row[x] = root(squares[x])
    return saturations
