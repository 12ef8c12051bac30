"""The demosaic, bilinear or by Malvar, He and Cutler, as a stage and on its own. Rows lie as in `offset`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from isp.context import BORDER, Mode
from isp.errors import IspError
from isp.fixed.arithmetic import (
    as32,
    narrow,
)
from isp.fixed.arrays import (
    Int32_2D,
    Int32_3D,
    UInt16_2D,
)
from isp.fixed.backend import named
from isp.fixed.formats import Format, Rule, Signal
from isp.fixed.kernels import Call, entry, kernel, twinned
from isp.fixed.memory import read_only
from isp.layout import ORDERS
from isp.stage import Image, Phase, Stage
from isp.stages.geometry import geometry_of, red_site
from isp.stages.levels import ends_of
from isp.stages.offset import MOSAIC, flag_as_clipped
from isp.workspace import Workspace

# By method: the rows above and below that it reads, and the fraction bits that its sums add.
METHODS = {"bilinear": (1, 2), "malvar": (2, 4)}


def _rgb_codes(work: Workspace) -> tuple[np.ndarray, float, np.ndarray]:
    return work.rgb.transpose(0, 2, 1), *ends_of(work, True)


FULL_SIZE = Image("linear", _rgb_codes, flag_as_clipped)


class Demosaicing(NamedTuple):
    """How a mosaic is read."""

    height: int
    reach: int  # of the method
    red_site: int  # 2y + x of red in the top-left 2×2
    rule: Rule  # narrows the method's sums


class Demosaic(Stage):
    """Gives full-size RGB. A frame that is RGB already passes it by."""

    name, phase, output_form = "demosaic", Phase.FRONT_END, "demosaic"
    signals = {"demosaic": Signal(False, 18, Format(18, 18), "a full-size RGB value", fused=True)}
    reads, writes = MOSAIC, FULL_SIZE
    configured_by = ("size", "layout", "demosaic")

    def configure(self, mode: Mode) -> list[Call]:
        if not mode.layout.order:
            return []
        demosaicing, work = self.prepare(mode, mode.size[1]), self.work
        self.output = work.rgb.transpose(1, 0, 2)
        return [demosaic_rows.on(work.mosaic, 0, mode.size[1], demosaicing, work.rgb)]

    def prepare(self, mode: Mode, rows: int) -> Demosaicing:
        """Make the workspace's RGB image, of so many rows."""
        (width, height), (reach, extra_bits) = mode.size, METHODS[mode.demosaic]
        self.work.rgb = self.memory.buffer(self.name, (rows, 3, width), np.int32, "demosaic")
        rule = self.precision.rule("demosaic", self.precision.fraction("pixel") + extra_bits)
        return Demosaicing(height, reach, geometry_of(mode).red_site, rule)

    def stand_aside(self, mode: Mode) -> list[Call]:
        self.calls_for(mode)
        return []


def checked_method(method: object) -> str:
    """Return the name of a method in its plain spelling."""
    if (name := str(method).strip().lower()) not in METHODS:
        raise IspError(f"no demosaic is called {method!r}. Use {', '.join(METHODS)}.")
    return name


def demosaic(
    mosaic: ArrayLike,
    order: str,
    out: np.ndarray | None = None,
    *,
    method: str = "bilinear",
    backend: str = "auto",
) -> np.ndarray:
    """uint16 (H, W) to uint16 (H, W, 3), rounded half up. Borders mirror without repeating the edge.

    `order` names the top-left 2×2 by rows. `method` is "bilinear" or "malvar", whose overshoot is
    held within 0 and 65535.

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

    chosen, (reach, extra_bits) = named(str(backend)), METHODS[checked_method(method)]
    rings = np.empty((2 * reach + 1, width + 2 * BORDER), np.int32), np.empty((1, 3, width), np.int32)
    whole_samples = Demosaicing(height, reach, site, Rule(0, 1 << extra_bits - 1, extra_bits, 0, 65535, -1))
    chosen.run(demosaic_image.on(read_only(samples), whole_samples, *rings, out.reshape(height, -1)))
    return out


@entry
def demosaic_rows(pixels: Int32_2D, start: int, stop: int, demosaicing: Demosaicing, rgb: Int32_3D) -> int:
    """Demosaic some rows into (rows, 3, width); return the saturations."""
    height, reach, red_site, rule = demosaicing
    saturations = 0
    for y in range(start, stop):
        blue_row, planes = (y ^ (red_site >> 1)) & 1, rgb[y % len(rgb)]
        out, site = (planes[2 * blue_row], planes[1], planes[2 - 2 * blue_row]), (red_site & 1) ^ blue_row
        above = pixels[_padded(pixels, y - 1, height)]
        below = pixels[_padded(pixels, y + 1, height)]
        here = pixels[_padded(pixels, y, height)]
        if reach == 1:
            saturations += _bilinear_row(above[1:], here[1:], below[1:], site, rule, out)
        else:
            top = pixels[_padded(pixels, y - 2, height)]
            bottom = pixels[_padded(pixels, y + 2, height)]
            saturations += _malvar_row((top, above, here, below, bottom), site, rule, out)
    return saturations


@kernel
def _mirrored(place: int, length: int) -> int:
    """Return the place inside the frame that stands for one up to 2 beyond it. The edge is not repeated."""
    return abs(length - 1 - abs(length - 1 - abs(place)))


@kernel
def _padded(pixels: np.ndarray, y: int, height: int) -> int:
    """Fill the spare columns of row y of the mirrored frame, and return where it lies in `pixels`."""
    index = _mirrored(y, height) % len(pixels)
    row, width = pixels[index], pixels.shape[1] - 2 * BORDER
    for away in range(1, BORDER + 1):
        row[BORDER - away] = row[BORDER + _mirrored(-away, width)]
        row[BORDER + width - 1 + away] = row[BORDER + _mirrored(width - 1 + away, width)]
    return index


@kernel
def _bilinear_row(
    above: np.ndarray, here: np.ndarray, below: np.ndarray, site: int, rule: Rule, out: tuple[np.ndarray, ...]
) -> int:
    """Fill the row's own chroma, which lies at the columns of parity `site`, green, and the other chroma.

    The rows start at column −1. Sums are exact, in quarters.
    """
    (own, green, other), saturations = out, np.int32(0)
    for x in range(len(green)):
        centre = as32(4 * here[x + 1])
        across, upright = as32(here[x] + here[x + 2]), as32(above[x + 1] + below[x + 1])
        corners = as32(above[x] + above[x + 2] + below[x] + below[x + 2])
        on_site = np.int32(x & 1) == np.int32(site)
        own[x], first = narrow(centre if on_site else as32(across + across), rule)
        green[x], second = narrow(as32(across + upright) if on_site else centre, rule)
        other[x], third = narrow(corners if on_site else as32(upright + upright), rule)
        saturations = np.int32(saturations + np.int32(first + second + third))
    return int(saturations)


@kernel
def _malvar_row(rows: tuple[np.ndarray, ...], site: int, rule: Rule, out: tuple[np.ndarray, ...]) -> int:
    """As `_bilinear_row`, from five rows that start at column −2. Sums are exact, in sixteenths, and signed.

    Each estimate is the bilinear one plus a share of the Laplacian of the colour that was sampled there
    (Malvar, He and Cutler, "High-quality linear interpolation for demosaicing of Bayer-patterned color
    images", 2004).
    """
    (top, above, here, below, bottom), (own, green, other), saturations = rows, out, np.int32(0)
    for x in range(len(green)):
        centre = here[x + 2]
        across, upright = as32(here[x + 1] + here[x + 3]), as32(above[x + 2] + below[x + 2])
        far_across, far_upright = as32(here[x] + here[x + 4]), as32(top[x + 2] + bottom[x + 2])
        corners = as32(above[x + 1] + above[x + 3] + below[x + 1] + below[x + 3])
        sampled, bend = as32(16 * centre), as32(4 * centre - far_across - far_upright)
        at_green = as32(10 * centre - 2 * corners)
        from_row = as32(at_green + 8 * across - 2 * far_across + far_upright)
        from_column = as32(at_green + 8 * upright - 2 * far_upright + far_across)
        on_site = np.int32(x & 1) == np.int32(site)
        own[x], first = narrow(sampled if on_site else from_row, rule)
        green[x], second = narrow(as32(4 * (across + upright) + 2 * bend) if on_site else sampled, rule)
        other[x], third = narrow(as32(4 * corners + 3 * bend) if on_site else from_column, rule)
        saturations = np.int32(saturations + np.int32(first + second + third))
    return int(saturations)


@twinned
def demosaic_image(
    mosaic: UInt16_2D, demosaicing: Demosaicing, pixels: Int32_2D, rgb: Int32_3D, out: UInt16_2D
) -> None:
    """Whole samples to rows of interleaved ones.

    `pixels` is a ring of the rows that one row of `out` reads.
    """
    (height, width), reach = mosaic.shape, demosaicing.reach
    for y in range(height + reach):
        if y < height:
            padded, row = pixels[y % len(pixels)], mosaic[y]
            for x in range(width):
                padded[x + BORDER] = row[x]
        if y >= reach:
            demosaic_rows(pixels, y - reach, y - reach + 1, demosaicing, rgb)
            red, green, blue, line = rgb[0, 0], rgb[0, 1], rgb[0, 2], out[y - reach]
            for x in range(width):
                line[3 * x], line[3 * x + 1], line[3 * x + 2] = red[x], green[x], blue[x]
