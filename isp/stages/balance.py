"""White-balance gains on a planar image, (3, pixels): for the picture, and normalised for recognition."""

from typing import NamedTuple

import numpy as np

from isp.context import Mode
from isp.fixed.arithmetic import (
    Number,
    as32,
    drop,
    like,
    narrow,
    over,
    quotient,
    times,
    unit,
)
from isp.fixed.arrays import (
    Bool_1D,
    Int16_2D,
    Int64_1D,
    Scalars,
)
from isp.fixed.formats import Format, FormatTable, Rule, Signal
from isp.fixed.kernels import Call, entry, twinned
from isp.fixed.memory import Memory
from isp.stage import Image, Phase, Stage
from isp.stages.downscale import VIEWFINDER
from isp.workspace import Workspace

HEADROOM = 8  # a normalised image has its mean green at 1/8


def planar_codes(work: Workspace, signal: str) -> tuple[np.ndarray, float, float]:
    """Return the image that is being rendered as `Image.codes` does."""
    planes = work.balanced(work.mode).reshape(3, *work.mode.image_shape)
    return np.moveaxis(planes, 0, -1), 0, work.precision.one(signal)


BALANCED = Image("linear", lambda work: planar_codes(work, "balanced"))


class Exposing(NamedTuple):
    """The constants and the scratch of `expose`."""

    one: Number  # of `viewfinder`
    span: Number
    gains: Int64_1D
    caps: Int64_1D
    guard: int
    rule: Rule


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

    def configure(self, mode: Mode) -> list[Call]:
        precision, (planes, valid, _) = self.precision, self.work.viewfinder(mode)
        self.output = self.work.balanced(mode)
        no_caps = np.full(3, precision.highest("viewfinder"), precision.dtype(np.int64))
        formats = _formats(precision, precision.fraction("viewfinder") + precision.fraction("gain"))
        return [
            balance.on(planes.reshape(3, -1), valid.ravel(), self.work.gains, no_caps, *formats, self.output)
        ]


def _formats(precision: FormatTable, fraction: int) -> tuple[int, Rule]:
    """Return the guard and the rule of `balance`, for products with `fraction` bits after the point."""
    guard = int(fraction >= precision.fraction("balanced") + 2)
    return guard, precision.rule("balanced", fraction - guard)


def exposing_for(memory: Memory) -> Exposing:
    precision = memory.precision
    gains, caps = (
        memory.buffer(name, 3, np.int64, "30 bits") for name in ("exposure_gains", "exposure_caps")
    )
    span = precision.constant(1, precision.guard(30))
    return Exposing(precision.one("viewfinder"), span, gains, caps, *_formats(precision, precision.guard(30)))


@entry
def expose(
    view: Int16_2D, valid: Bool_1D, light: Scalars, means: Scalars, exposing: Exposing, out: Int16_2D
) -> int:
    """Balance `light` at a brightness that the exposure does not change; return the saturations."""
    exposure_gains(light, means, exposing)
    return balance(view, valid, exposing.gains, exposing.caps, exposing.guard, exposing.rule, out)


@entry
def exposure_gains(light: Scalars, means: Scalars, exposing: Exposing) -> None:
    """Gains that balance `light` and take `HEADROOM` times the mean green to `span` (2**30, or 1.0).

    `caps` are the viewfinder codes that reach `span`; held there, no product can overflow.
    """
    one, span, gains, caps, _, _ = exposing
    for c in range(3):
        full = times(HEADROOM * means[1], over(light[c], light[1])) * one
        full = max(full, quotient(unit(full) * one, 4096))  # keeps the gain of an empty channel finite
        gains[c] = min(quotient(span * unit(full), full), 1 << 30)
        caps[c] = min(quotient(span, gains[c]), one)


@twinned
def balance(
    view: Int16_2D, valid: Bool_1D, gains: Int64_1D, caps: Int64_1D, guard: int, rule: Rule, out: Int16_2D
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
