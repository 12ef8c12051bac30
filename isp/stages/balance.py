"""White-balance gains on a planar image, (3, pixels): for the picture, and normalised for recognition."""

import math
from typing import Any

import numpy as np

from isp.context import FrameContext, Mode
from isp.fixed.arithmetic import Number, as32, drop, like, narrow, over, quotient, times, unit
from isp.fixed.formats import Format, FormatTable, Rule, Signal
from isp.fixed.jit import kernel
from isp.fixed.memory import Memory
from isp.stage import Image, Output, Phase, Stage
from isp.stages.downscale import VIEWFINDER

HEADROOM = 8  # a normalised image has its mean green at 1/8


def planar_codes(planes: np.ndarray, context: FrameContext, one: float) -> tuple[np.ndarray, float, float]:
    """Return a (3, pixels) image of the context as `Image.codes` does."""
    return np.moveaxis(planes.reshape(3, *context.valid.shape), 0, -1), 0, one


BALANCED = Image(
    "linear", lambda context, precision: planar_codes(context.balanced, context, precision.one("balanced"))
)


def balanced_buffer(pixels: int, memory: Memory) -> np.ndarray:
    """Return the buffer that recognition, segmentation and rendering use in turn."""
    return memory.shared("balanced" if memory.prefix else "normalise", (3, pixels), np.int16, "balanced")


class Balance(Stage):
    """Applies the gains, and holds clipped pixels neutral."""

    name, phase, output_form = "balance", Phase.RENDER, "balanced"
    signals = {"balanced": Signal(False, 15, Format(14, 14), "an RGB value after the gains")}
    reads, writes = VIEWFINDER, BALANCED
    configured_by = ("image_size",)

    @classmethod
    def check(cls, precision: FormatTable) -> None:
        # The kernel makes room for its own rounding bias.
        gained = precision.highest("viewfinder") * precision.highest("gain")
        left_shift = precision.product_rule("balanced", "viewfinder", "gain").left
        precision.require_fits(gained * 2**left_shift, "viewfinder", "gain")

    def configure(self, mode: Mode) -> None:
        precision = self.precision
        self.out = balanced_buffer(math.prod(mode.image_size), self.memory)
        self.no_caps = np.full(3, precision.highest("viewfinder"), precision.dtype(np.int64))
        self.formats = _formats(precision, precision.fraction("viewfinder") + precision.fraction("gain"))

    def run(self, context: FrameContext) -> Output:
        (planes, valid, _), context.balanced = context.viewfinder, self.out
        return self.out, balance(
            planes.reshape(3, -1), valid.ravel(), context.gains, self.no_caps, *self.formats, self.out
        )


def _formats(precision: FormatTable, fraction: int) -> tuple[int, Rule]:
    """Return the guard and the rule of `balance`, for products with `fraction` bits after the point."""
    guard = int(fraction >= precision.fraction("balanced") + 2)
    return guard, precision.rule("balanced", fraction - guard)


def exposure_formats(precision: FormatTable) -> tuple[Any, ...]:
    """Return the constants and the scratch of `expose`."""
    gains, caps = np.zeros((2, 3), precision.dtype(np.int64))
    span = precision.constant(1, precision.guard(30))
    return precision.one("viewfinder"), span, gains, caps, *_formats(precision, precision.guard(30))


@kernel
def expose(
    view: np.ndarray,
    valid: np.ndarray,
    light: np.ndarray,
    means: np.ndarray,
    formats: tuple[Any, ...],
    out: np.ndarray,
) -> int:
    """Balance `light` at a brightness that the exposure does not change; return the saturations."""
    one, span, gains, caps, guard, rule = formats
    exposure_gains(light, means, HEADROOM, one, span, gains, caps)
    return balance(view, valid, gains, caps, guard, rule, out)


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
    gain_r, gain_g, gain_b = as32(gains[0]), as32(gains[1]), as32(gains[2])
    cap_r, cap_g, cap_b = as32(caps[0]), as32(caps[1]), as32(caps[2])
    zero = like(view, 0)
    least, widest = min(gain_r, gain_g, gain_b), max(cap_r, cap_g, cap_b)
    saturations = np.int32(0)
    for i in range(len(valid)):
        r, g, b = as32(max(red[i], zero)), as32(max(green[i], zero)), as32(max(blue[i], zero))
        ceiling = as32(min(max(r, g, b), widest) * least)
        r, g, b = as32(min(r, cap_r) * gain_r), as32(min(g, cap_g) * gain_g), as32(min(b, cap_b) * gain_b)
        out_red[i], first = narrow(drop(r if valid[i] else min(r, ceiling), guard), rule)
        out_green[i], second = narrow(drop(g if valid[i] else min(g, ceiling), guard), rule)
        out_blue[i], third = narrow(drop(b if valid[i] else min(b, ceiling), guard), rule)
        saturations = np.int32(saturations + first + second + third)
    return int(saturations)
