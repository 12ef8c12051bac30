"""From a light to gains, and gains on a planar image, (3, pixels)."""

import numpy as np

from isp.fixed.arithmetic import (
    Number,
    drop,
    like,
    narrow,
    over,
    quotient,
    times,
    unit,
    word,
)
from isp.fixed.jit import kernel
from isp.precision import Rule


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
    """A pixel, held between 0 and its cap, × its gain in 32 bits, narrowed to `balanced`.

    The product may fill all 31 bits. It first loses `guard` bits, which lie below the rounding bias
    and so change nothing, to make room for that bias.

    A pixel with clipped samples under it is held at the level where they clipped. Otherwise the
    gains would lift its red and blue past the green that stopped, and turn it pink.
    """
    red, green, blue = view[0], view[1], view[2]
    out_red, out_green, out_blue = out[0], out[1], out[2]
    gain_r, gain_g, gain_b = word(gains[0]), word(gains[1]), word(gains[2])
    cap_r, cap_g, cap_b = word(caps[0]), word(caps[1]), word(caps[2])
    zero = like(view, 0)
    least, widest = min(gain_r, gain_g, gain_b), max(cap_r, cap_g, cap_b)
    saturations = np.int32(0)
    for i in range(len(valid)):
        r, g, b = word(max(red[i], zero)), word(max(green[i], zero)), word(max(blue[i], zero))
        ceiling = word(min(max(r, g, b), widest) * least)
        r, g, b = word(min(r, cap_r) * gain_r), word(min(g, cap_g) * gain_g), word(min(b, cap_b) * gain_b)
        out_red[i], first = narrow(drop(r if valid[i] else min(r, ceiling), guard), rule)
        out_green[i], second = narrow(drop(g if valid[i] else min(g, ceiling), guard), rule)
        out_blue[i], third = narrow(drop(b if valid[i] else min(b, ceiling), guard), rule)
        saturations = np.int32(saturations + first + second + third)
    return int(saturations)
