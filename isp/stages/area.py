"""Integer weights for resizing by area."""

import math
from typing import NamedTuple

import numpy as np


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
