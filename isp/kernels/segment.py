"""Segmentation by an ellipse in the chromaticity plane."""

import numpy as np

from isp.fixed.arithmetic import (
    Number,
    like,
    long,
    multiply_add,
    narrow,
    over,
    quotient,
    word,
)
from isp.fixed.jit import kernel
from isp.precision import Rule


@kernel
def chromaticities(
    linear: np.ndarray,
    valid: np.ndarray,
    dark: Number,
    scale: Number,
    rule: Rule,
    out: np.ndarray,
    usable: np.ndarray,
) -> int:
    """(R/G, B/G), toward zero with the fraction that `scale` gives, narrowed to `chromaticity`.

    A pixel is usable when it is valid and its green is above `dark`.
    """
    red, green, blue, out_red, out_blue = linear[0], linear[1], linear[2], out[0], out[1]
    dark, scale = like(linear, dark), word(scale)
    saturations = np.int32(0)
    for i in range(len(valid)):
        divisor = max(green[i], dark)
        out_red[i], first = narrow(quotient(word(red[i] * scale), divisor), rule)
        out_blue[i], second = narrow(quotient(word(blue[i] * scale), divisor), rule)
        usable[i] = valid[i] & (green[i] > dark)
        saturations = np.int32(saturations + first + second)
    return int(saturations)


@kernel
def segment(
    chroma: np.ndarray,
    usable: np.ndarray,
    centre: np.ndarray,
    whitening: np.ndarray,
    rule: Rule,
    radius: Number,
    one: Number,
    inside: np.ndarray,
    mean: np.ndarray,
) -> int:
    """Mark the usable pixels inside an ellipse; return their count and put their scalar mean in `mean`.

    `whitening` maps the ellipse to a circle of `radius`. Its 32-bit products are narrowed by `rule`,
    which saturates outside the circle. `one` is the 1 of `chromaticity`.
    """
    red, blue = chroma[0], chroma[1]
    red0, blue0, limit = centre[0], centre[1], word(radius * radius)
    ur, ub, vr, vb = whitening[0, 0], whitening[0, 1], whitening[1, 0], whitening[1, 1]
    zero = like(centre, 0)
    for i in range(len(usable)):
        r, b = word(red[i] - red0), word(blue[i] - blue0)
        u = narrow(multiply_add(multiply_add(zero, ur, r), ub, b), rule)[0]
        v = narrow(multiply_add(multiply_add(zero, vr, r), vb, b), rule)[0]
        inside[i] = usable[i] & (multiply_add(multiply_add(zero, u, u), v, v) <= limit)
    members, count = inside.view(np.uint8), np.int32(0)  # as bytes, the sums vectorise
    red_sum = blue_sum = zero
    for i in range(len(members)):
        count = np.int32(count + members[i])
        red_sum, blue_sum = (
            multiply_add(red_sum, members[i], red[i]),
            multiply_add(blue_sum, members[i], blue[i]),
        )
    mean[0], mean[1] = over(long(red_sum), max(count, 1) * one), over(long(blue_sum), max(count, 1) * one)
    return int(count)
