"""The gray-world statistics of a planar image, (3, pixels)."""

import numpy as np

from isp.kernels.arithmetic import (
    Number,
    like,
    multiply_add,
    over,
    word,
)
from isp.kernels.jit import kernel

_RUN = 4096  # this many 15-bit values sum safely in 32 bits, which vectorises twice as wide as 64


@kernel
def channel_means(view: np.ndarray, valid: np.ndarray, dark: Number, one: Number, means: np.ndarray) -> int:
    """Means of the valid pixels, as scalars from 0; return how many of those have a channel above `dark`."""
    means[:] = 0
    counted: Number = 0
    lit: Number = 0
    for start in range(0, len(valid), _RUN):
        keep = valid[start : start + _RUN].view(np.uint8)
        for c in range(3):
            plane, total = view[c, start:], word(like(view, 0))
            for i in range(len(keep)):
                total = multiply_add(total, keep[i], plane[i])
            means[c] += total
        red, green, blue, floor = view[0, start:], view[1, start:], view[2, start:], like(view, dark)
        run_counted = run_lit = np.int16(0)
        for i in range(len(keep)):
            run_counted = np.int16(run_counted + keep[i])
            run_lit = np.int16(run_lit + keep[i] * (max(red[i], max(green[i], blue[i])) > floor))
        counted, lit = counted + run_counted, lit + run_lit
    for c in range(3):
        means[c] = over(max(means[c], like(means, 0)), max(counted, 1) * one)
    return lit
