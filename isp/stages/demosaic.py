"""The bilinear demosaic, as a stage and on its own. Rows lie as in `offset`."""

import numpy as np
from numpy.typing import ArrayLike

from isp.context import FrameContext, Mode
from isp.errors import IspError
from isp.fixed.arithmetic import as32, narrow
from isp.fixed.backend import named
from isp.fixed.formats import Format, FormatTable, Rule, Signal
from isp.fixed.jit import kernel
from isp.fixed.memory import read_only
from isp.layout import ORDERS
from isp.stage import Image, Output, Phase, Stage
from isp.stages.geometry import geometry_of, red_site
from isp.stages.offset import MOSAIC, flag_as_clipped

_QUARTERS = Rule(0, 2, 2, 0, 65535, -1)  # sums of four to whole samples, rounded half up


def _rgb_codes(context: FrameContext, precision: FormatTable) -> tuple[np.ndarray, float, np.ndarray]:
    signal = "demosaic" if context.mode.layout.order else "pixel"
    return context.rgb.transpose(0, 2, 1), *context.levels.ends(signal, False)


FULL_SIZE = Image("linear", _rgb_codes, flag_as_clipped)


class Demosaic(Stage):
    """Gives full-size RGB. A frame that is RGB already passes it by."""

    name, phase, output_form = "demosaic", Phase.FRONT_END, "demosaic"
    signals = {"demosaic": Signal(False, 18, Format(18, 18), "a full-size RGB value", fused=True)}
    reads, writes = MOSAIC, FULL_SIZE
    configured_by = ("size", "layout")

    def configure(self, mode: Mode, rows: int | None = None) -> None:
        """With `rows`, the buffer is a ring of so many."""
        (width, height), self.is_idle = mode.size, not mode.layout.order
        if not self.is_idle:
            self.rgb = self.memory.buffer(self.name, (rows or height, 3, width), np.int32, "demosaic")
            rule = self.precision.rule("demosaic", self.precision.fraction("pixel") + 2)
            self.arguments = height, geometry_of(mode).red_site, rule, self.rgb

    def run(self, context: FrameContext) -> Output:
        if self.is_idle:
            return None
        context.rgb = self.rgb
        return self.rgb.transpose(1, 0, 2), demosaic_rows(context.mosaic, 0, len(self.rgb), *self.arguments)

    def stand_aside(self, context: FrameContext) -> None:
        context.rgb = self.rgb


def demosaic(
    mosaic: ArrayLike, order: str, out: np.ndarray | None = None, *, backend: str = "auto"
) -> np.ndarray:
    """uint16 (H, W) to uint16 (H, W, 3), rounded half up. Borders mirror without repeating the edge.

    `order` names the top-left 2×2 by rows.

    >>> demosaic(np.array([[10, 20], [30, 40]], np.uint16), "RGGB")[0, 0].tolist()
    [10, 25, 40]
    """
    try:
        samples = np.asarray(mosaic)
    except ValueError:
        raise IspError("the mosaic's rows differ in length. Give uint16 (H, W).") from None
    if samples.ndim != 2 or min(samples.shape) < 2 or not np.can_cast(samples.dtype, np.uint16):
        raise IspError(f"the mosaic is {samples.dtype} {samples.shape}. Give uint16 (H, W), at least 2x2.")
    if str(order).upper() not in ORDERS:
        raise IspError(f"{order!r} is no Bayer order. Use {', '.join(ORDERS)}.")
    samples, site = np.require(samples, np.uint16, ("C", "A")), red_site(order.upper())
    height, width = samples.shape
    if out is None:
        out = np.empty((height, width, 3), np.uint16)
    elif not (isinstance(out, np.ndarray) and out.dtype == np.uint16 and out.shape == (height, width, 3)):
        raise IspError(f"out does not fit. Give uint16 {(height, width, 3)}.")
    elif not out.flags.carray or np.may_share_memory(out, samples):
        raise IspError("out is strided, read-only or part of the mosaic. Give a contiguous array of its own.")

    chosen = named(str(backend))
    if chosen.name == "c":
        chosen.native.demosaic(samples, site, out)
    else:
        rings = np.empty((3, width + 2), np.int32), np.empty((1, 3, width), np.int32)
        demosaic_image(read_only(samples), site, *rings, out.reshape(height, -1))
    return out


@kernel
def demosaic_rows(
    pixels: np.ndarray, start: int, stop: int, height: int, red_site: int, rule: Rule, rgb: np.ndarray
) -> int:
    """Bilinear demosaic into (rows, 3, width). `red_site` is 2y + x of red in the top-left 2×2.

    Sums are in quarters, so they have two more fraction bits than `pixels`; `rule` narrows them. The spare
    columns of `pixels` are filled with mirrored ones.
    """
    saturations = np.int32(0)
    for y in range(start, stop):
        above = pixels[abs(y - 1) % len(pixels)]
        here = pixels[y % len(pixels)]
        below = pixels[(height - 1 - abs(height - 2 - y)) % len(pixels)]
        for padded in above, here, below:
            padded[0], padded[-1] = padded[2], padded[-3]
        blue_row = (y ^ (red_site >> 1)) & 1
        planes = rgb[y % len(rgb)]
        own, green, other = planes[2 * blue_row], planes[1], planes[2 - 2 * blue_row]
        site = (red_site & 1) ^ blue_row
        for x in range(len(green)):
            centre = as32(4 * here[x + 1])
            across, upright = as32(here[x] + here[x + 2]), as32(above[x + 1] + below[x + 1])
            corners = as32(above[x] + above[x + 2] + below[x] + below[x + 2])
            on_site = np.int32(x & 1) == np.int32(site)
            own[x], first = narrow(centre if on_site else as32(across + across), rule)
            green[x], second = narrow(as32(across + upright) if on_site else centre, rule)
            other[x], third = narrow(corners if on_site else as32(upright + upright), rule)
            saturations = np.int32(saturations + first + second + third)
    return int(saturations)


@kernel
def demosaic_image(
    mosaic: np.ndarray, red_site: int, pixels: np.ndarray, rgb: np.ndarray, out: np.ndarray
) -> None:
    """uint16 to rows of interleaved uint16, rounded half up. `pixels` is a ring of three rows."""
    height, width = mosaic.shape
    for y in range(height + 1):
        if y < height:
            padded, row = pixels[y % 3], mosaic[y]
            for x in range(width):
                padded[x + 1] = row[x]
        if y:
            demosaic_rows(pixels, y - 1, y, height, red_site, _QUARTERS, rgb)
            red, green, blue, line = rgb[0, 0], rgb[0, 1], rgb[0, 2], out[y - 1]
            for x in range(width):
                line[3 * x], line[3 * x + 1], line[3 * x + 2] = red[x], green[x], blue[x]
