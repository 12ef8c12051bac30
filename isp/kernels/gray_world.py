"""The gray-world statistics of a planar image, (3, pixels)."""

import numpy as np

from isp.fixed.arithmetic import (
    Number,
    like,
    multiply_add,
    over,
    quotient,
    unit,
    word,
)
from isp.fixed.jit import kernel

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


@kernel
def judge_signal(means: np.ndarray, is_lit: bool, noise: Number) -> tuple[bool, Number, int]:
    """Whether there is a light to measure, the relative noise, and the trust in 256ths, rounded down.

    `means`, `noise` and the relative noise are scalars. Trust falls from a relative noise of 1/8 to one of
    5/16. A 640×480 frame at a gain of 8 has about 0.04, and rarely 0.08.
    """
    one, relative, largest = unit(means[0]), like(means, 0), max(means[0], means[1], means[2])
    # Noise alone lights pixels of a capped lens, but leaves their mean at 0.
    if not is_lit or largest <= 0 or largest < min(quotient(one, 512), noise):
        return False, relative, 256
    for c in range(3):
        relative += over(16 * noise, 3 * max(16 * means[c], largest))
    return True, relative, int(min(max(quotient(256 * (5 * one - 16 * relative), 3 * one), 0), 256))
