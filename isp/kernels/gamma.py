"""The output curve, and its look-up."""

import numpy as np

from isp.fixed.arithmetic import (
    exp2,
    log2,
    lookup,
    quotient,
    unit,
)
from isp.fixed.jit import kernel


@kernel
def apply_curve(linear: np.ndarray, curve: np.ndarray, out: np.ndarray) -> None:
    """Look every value up in `curve`, and interleave the planes into the flat `out`."""
    red, green, blue = linear[0], linear[1], linear[2]
    for i in range(len(red)):
        out[3 * i] = lookup(curve, red[i])
        out[3 * i + 1] = lookup(curve, green[i])
        out[3 * i + 2] = lookup(curve, blue[i])


@kernel
def srgb_curve(values: np.ndarray) -> None:
    """Encode scalars in 0 to 1 with the sRGB transfer function, in place."""
    one = unit(values[0])
    for i in range(len(values)):
        if values[i] * 10_000_000 <= 31_308 * one:
            values[i] = quotient(values[i] * 1292, 100)
        else:
            values[i] = quotient(1055 * exp2(quotient(log2(values[i]) * 5, 12)) - 55 * one, 1000)
