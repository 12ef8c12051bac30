"""The colour matrix on a planar image, (3, pixels)."""

import numpy as np

from isp.fixed.arithmetic import (
    narrow,
    word,
)
from isp.fixed.jit import kernel
from isp.precision import Rule


@kernel
def apply_matrix(balanced: np.ndarray, matrix: np.ndarray, rule: Rule, out: np.ndarray) -> int:
    """`matrix` × `balanced`, summed in 32 bits and narrowed to `linear`."""
    red, green, blue = balanced[0], balanced[1], balanced[2]
    saturations = np.int32(0)
    for c in range(3):
        plane, from_r, from_g, from_b = out[c], matrix[c, 0], matrix[c, 1], matrix[c, 2]
        for i in range(len(plane)):
            plane[i], overflowed = narrow(word(from_r * red[i] + from_g * green[i] + from_b * blue[i]), rule)
            saturations = np.int32(saturations + overflowed)
    return int(saturations)
