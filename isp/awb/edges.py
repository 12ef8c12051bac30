"""Gaussian derivatives of a viewfinder, to which invalid pixels contribute nothing.

A derivative filter sums to zero, so it equals a filter on the differences between neighbours: its
running sum. Differences that touch an invalid pixel are set to zero before that filter. The rim of a
blanked or clipped area is then no edge, and no pixel within the filter's reach has to be given up.
"""

import math
from decimal import Context, Decimal
from itertools import accumulate

import numpy as np

from isp.fixed.buffers import buffer, padded, round_up
from isp.kernels import edges as kernels
from isp.precision import Precision
from isp.stages.viewfinder import Viewfinder

_NARROWEST = 0.25  # at this σ the derivative filters are plain differences already
_ACROSS, _DOWN = 0, 1
# For each order, its responses: the difference that each reads, its order down and across, and its weight.
_RESPONSES = {
    0: [(_ACROSS, 0, 0, 1)],
    1: [(_ACROSS, 0, 1, 1), (_DOWN, 1, 0, 1)],
    2: [(_ACROSS, 0, 2, 1), (_ACROSS, 1, 1, 2), (_DOWN, 2, 0, 1)],
}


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


def _replicate(plane: np.ndarray, margin: int, out: np.ndarray) -> None:
    """`np.pad(plane, mode="edge")` into `out`, with `margin` above and to the left."""
    bottom, right = margin + plane.shape[0], margin + plane.shape[1]
    rows = out[margin:bottom]
    rows[:, margin:right], rows[:, :margin], rows[:, right:] = plane, plane[:, :1], plane[:, -1:]
    out[:margin], out[bottom:] = rows[0], rows[-1]


class Edges:
    """The blurred image (order 0), or the length of its first or second derivative, for one image shape.

    A blurred image changes little within σ/2, so only rows that far apart are computed, which keeps
    the cost level as σ grows.

    Attributes
    ----------
    strengths
        (3, computed rows, columns), in the format of `edge`.
    keep
        Which of them count: those not on or beside an invalid pixel, nor within σ + 1 of the border.
    """

    def __init__(self, order: int, sigma: float, shape: tuple[int, ...], precision: Precision) -> None:
        filters = _filters(order, sigma)
        self.order, self.margin = order, filters.shape[2] // 2
        self.taps = padded(precision.quantise(filters, "tap", np.int16), 1, 1, kernels.TAP_GROUP)
        largest_gain = float(np.abs(self.taps[:, 0], dtype=np.float64).sum(axis=1).max())
        precision.require_fits(precision.highest("viewfinder") * largest_gain, "viewfinder", "tap")
        self.source_of = np.array([response[0] for response in _RESPONSES[order]])
        self.rule = precision.rule("edge", precision.fraction("viewfinder") + 2 * precision.fraction("tap"))

        rows, columns = shape
        self.border, self.row_step = int(sigma) + 1, max(int(sigma / 2 + 0.5), 1)
        reach = self.taps.shape[2]
        size = rows + reach, round_up(columns + reach, 32)
        self.plane, self.valid = buffer(size, precision.dtype(np.int16)), buffer(size, np.bool_)
        self.sources = buffer((2, self.plane.size), self.plane.dtype)
        self.usable = buffer(self.sources.shape, np.bool_)
        self.strip = buffer(size[1], precision.dtype(np.int32))
        self.sums, self.squares = buffer((2, columns), precision.dtype(np.int64))
        computed = len(range(self.border, rows - self.border, self.row_step))
        self.strengths = buffer((3, computed, columns), precision.dtype(np.int32))
        self.keep = buffer((computed, columns), np.bool_)

    def measure(self, view: Viewfinder) -> int:
        """Fill `strengths` and `keep`; return the saturations."""
        self._mask(view.valid)
        plane, width = self.plane.ravel(), self.plane.shape[1]
        saturations = 0
        for channel, out in zip(view.planes, self.strengths, strict=True):
            _replicate(channel, self.margin, self.plane)
            if self.order:
                np.maximum(plane, 0, out=plane)  # or a difference could overflow 16 bits
                np.subtract(plane[1:], plane[:-1], out=self.sources[_ACROSS, :-1])
                np.subtract(plane[width:], plane[:-width], out=self.sources[_DOWN, :-width])
                self.sources *= self.usable
            else:
                np.multiply(plane, self.valid.ravel(), out=self.sources[0])
            saturations += kernels.edge_strengths(
                self.sources,
                self.source_of,
                self.taps,
                self.border,
                self.row_step,
                self.rule,
                self.strip,
                self.sums,
                self.squares,
                out,
            )
        return saturations

    def computed_within(self, rows: slice) -> slice:
        """The rows of `strengths` that lie in some rows of the image."""
        return slice(*(max(-((self.border - end) // self.row_step), 0) for end in (rows.start, rows.stop)))

    def _mask(self, valid: np.ndarray) -> None:
        """Give up the ring around invalid pixels, where they may have bled; mark the usable differences."""
        _replicate(valid, self.margin, self.valid)
        flat, width, run = self.valid.ravel(), self.valid.shape[1], self.usable[0]
        for step in (1, width):
            np.logical_and(flat[:-step], flat[step:], out=run[:-step])
            np.logical_and(run[: -2 * step], run[step:-step], out=flat[step:-step])
        np.logical_and(flat[1:], flat[:-1], out=self.usable[_ACROSS, :-1])
        np.logical_and(flat[width:], flat[:-width], out=self.usable[_DOWN, :-width])
        (rows, columns), border = valid.shape, self.border
        inner = self.valid[self.margin :, self.margin :]
        self.keep[:, border:-border] = inner[
            border : rows - border : self.row_step, border : columns - border
        ]
