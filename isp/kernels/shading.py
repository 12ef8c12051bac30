"""Lens shading correction."""

import numpy as np

from isp.fixed.arithmetic import Number, drop, narrow, word
from isp.fixed.jit import kernel
from isp.precision import Rule


@kernel
def shade(
    lines: np.ndarray,
    upper: np.ndarray,
    weights: np.ndarray,
    guard: int,
    bias: Number,
    rule: Rule,
    view: np.ndarray,
    valid: np.ndarray,
) -> int:
    """Multiply `view` in place by gains that are blended between two of `lines`; return the saturations.

    lines    (3, grid rows, columns) codes of `shading`, at most 15 bits
    upper    the line above each row of `view`
    weights  UQ1.`guard`: the share of the line below. The blend is rounded half up by `bias`
    product  at most 30 bits, narrowed to `viewfinder`. A pixel that saturates becomes invalid
    """
    saturations = np.int32(0)
    for y in range(len(upper)):
        weight, keep = weights[y], valid[y]
        for c in range(3):
            above, below, row = lines[c, upper[y]], lines[c, upper[y] + 1], view[c, y]
            for x in range(len(row)):
                gain = word(above[x] + drop(word(word(below[x] - above[x]) * weight + word(bias)), guard))
                row[x], overflowed = narrow(word(gain * row[x]), rule)
                keep[x] &= not overflowed
                saturations = np.int32(saturations + overflowed)
    return int(saturations)
