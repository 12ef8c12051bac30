"""The integer weights that resize a frame by area."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from isp.context import Mode
from isp.errors import IspError
from isp.layout import Layout, Size

MAX_ROWS = 16384  # column sums of 18-bit values fill 32 bits here
MAX_COLUMNS = 1 << 18


class AreaWeights(NamedTuple):
    spans: np.ndarray  # (outputs, 2) int32: the inputs under each output, end excluded
    weights: np.ndarray  # (outputs, taps) int32: their overlaps, from the span's start


def area_weights(inputs: int, outputs: int) -> AreaWeights:
    """Exact overlaps along one axis, in the largest unit that makes them all whole."""
    common = math.gcd(inputs, outputs)
    input_length, output_length = outputs // common, inputs // common
    edges = np.arange(outputs + 1)[:, None] * output_length
    first, end = edges[:-1] // input_length, -(-edges[1:] // input_length)
    starts = (first + np.arange((end - first).max())) * input_length
    overlaps = np.minimum(starts + input_length, edges[1:]) - np.maximum(starts, edges[:-1])
    return AreaWeights(np.hstack([first, end]).astype(np.int32), np.maximum(overlaps, 0).astype(np.int32))


def red_site(order: str) -> int:
    """2y + x of red in the top-left 2×2."""
    return order.index("R")


class Geometry:
    """The area weights from a frame to an image of `out_size`. Those of one output pixel sum to `area`."""

    def __init__(self, size: Size, layout: Layout, out_size: Size) -> None:
        self.width, self.height = size
        if self.height > MAX_ROWS or self.width > MAX_COLUMNS:
            limit = f"{MAX_ROWS} rows and {MAX_COLUMNS} columns"
            raise IspError(f"{self.width}x{self.height} is over the limit of {limit}. Crop it.")
        self.layout, self.out_size = layout, out_size
        self.red_site = red_site(layout.order) if layout.order else 0
        self.rows = area_weights(self.height, out_size[1])
        self.columns = area_weights(self.width, out_size[0])
        self.area = int(self.rows.weights[0].sum()) * int(self.columns.weights[0].sum())


_geometries = lru_cache(8)(Geometry)  # a dataset may alternate between a few sizes


def geometry_of(mode: Mode) -> Geometry:
    return _geometries(mode.size, mode.layout, mode.image_size)
