"""Per-pixel colour work on planar images of shape (3, pixels): statistics, gains, matrix and gamma."""

import numpy as np

from isp.kernels.arithmetic import (
    Number,
    drop,
    exp2,
    like,
    log2,
    lookup,
    multiply_add,
    narrow,
    over,
    quotient,
    times,
    unit,
    word,
)
from isp.kernels.jit import kernel
from isp.precision import Rule

_RUN = 4096  # this many 15-bit values sum safely in 32 bits, which vectorises twice as wide as 64


@kernel
def channel_means(view: np.ndarray, valid: np.ndarray, dark: Number, one: Number, means: np.ndarray) -> int:
    """Means of the valid pixels, as scalars; return how many of those have a channel above `dark`."""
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
        means[c] = over(means[c], max(counted, 1) * one)
    return lit


@kernel
def settle_light(light: np.ndarray, weakest: Number, rule: Rule, code: Number) -> int:
    """Scale a light (scalars below 2**39) in place so that its largest channel is 1.

    No channel falls below `weakest`. Each is narrowed to `light`, whose LSB is the scalar `code`.
    """
    largest = max(light[0], light[1], light[2])
    saturations = 0
    for c in range(3):
        share = over(light[c], largest) if largest > 0 else unit(largest)
        kept, overflowed = narrow(max(share, weakest), rule)
        light[c] = max(kept * code, weakest)
        saturations += overflowed or share < weakest
    return saturations


@kernel
def gains_for(light: np.ndarray, rule: Rule, gains: np.ndarray) -> int:
    """Equation 1: the largest channel of the light over each, narrowed to `gain`."""
    saturations = 0
    for c in range(3):
        gains[c], overflowed = narrow(over(max(light[0], light[1], light[2]), light[c]), rule)
        saturations += overflowed
    return saturations


@kernel
def exposure_gains(
    light: np.ndarray,
    means: np.ndarray,
    headroom: int,
    one: Number,
    span: Number,
    gains: np.ndarray,
    caps: np.ndarray,
) -> None:
    """Gains that balance `light` and take `headroom` times the mean green to `span` (2**30, or 1.0).

    `caps` are the viewfinder codes that reach `span`; held there, no product can overflow.
    """
    for c in range(3):
        full = times(headroom * means[1], over(light[c], light[1])) * one
        full = max(full, quotient(unit(full) * one, 4096))  # keeps the gain of an empty channel finite
        gains[c] = min(quotient(span * unit(full), full), 2**30)
        caps[c] = min(quotient(span, gains[c]), one)


@kernel
def balance(
    view: np.ndarray,
    valid: np.ndarray,
    gains: np.ndarray,
    caps: np.ndarray,
    guard: int,
    rule: Rule,
    out: np.ndarray,
) -> int:
    """min(pixel, cap) × gain in 32 bits, narrowed to `balanced`.

    The product may fill all 31 bits. It first loses `guard` bits, which lie below the rounding bias
    and so change nothing, to make room for that bias.

    A pixel with clipped samples under it is held at the level where they clipped. Otherwise the
    gains would lift its red and blue past the green that stopped, and turn it pink.
    """
    red, green, blue = view[0], view[1], view[2]
    out_red, out_green, out_blue = out[0], out[1], out[2]
    gain_r, gain_g, gain_b = word(gains[0]), word(gains[1]), word(gains[2])
    cap_r, cap_g, cap_b = word(caps[0]), word(caps[1]), word(caps[2])
    least, widest = min(gain_r, gain_g, gain_b), max(cap_r, cap_g, cap_b)
    saturations = np.int32(0)
    for i in range(len(valid)):
        r, g, b = word(red[i]), word(green[i]), word(blue[i])
        ceiling = word(min(max(r, g, b), widest) * least)
        r, g, b = word(min(r, cap_r) * gain_r), word(min(g, cap_g) * gain_g), word(min(b, cap_b) * gain_b)
        out_red[i], first = narrow(drop(r if valid[i] else min(r, ceiling), guard), rule)
        out_green[i], second = narrow(drop(g if valid[i] else min(g, ceiling), guard), rule)
        out_blue[i], third = narrow(drop(b if valid[i] else min(b, ceiling), guard), rule)
        saturations = np.int32(saturations + first + second + third)
    return int(saturations)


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
