"""The area downscale to the viewfinder. Rows lie as in `offset`."""

import numpy as np

from isp.context import FrameContext, Mode, Viewfinder
from isp.fixed.arithmetic import as32, as64, drop, like, narrow
from isp.fixed.formats import INTEGER, Form, Format, FormatTable, Rule, Signal
from isp.fixed.jit import kernel
from isp.stage import Image, Output, Phase, Stage
from isp.stages.demosaic import FULL_SIZE
from isp.stages.geometry import geometry_of


def _viewfinder_codes(context: FrameContext, precision: FormatTable) -> tuple[np.ndarray, float, float]:
    return np.moveaxis(context.viewfinder.planes, 0, -1), 0, context.viewfinder.one


def _invalidate(context: FrameContext, mask: np.ndarray) -> None:
    context.valid[mask] = False


VIEWFINDER = Image("linear", _viewfinder_codes, _invalidate)


class Downscale(Stage):
    """Gives the viewfinder, and which of its pixels have no clipped sample under them."""

    name, phase, output_form = "downscale", Phase.FRONT_END, "viewfinder"
    signals = {
        "viewfinder": Signal(
            False, 15, Format(15, 15), "a 240×320 RGB value; 1 is the white level", extra_sign=True
        )
    }
    reads, writes = FULL_SIZE, VIEWFINDER
    configured_by = ("size", "layout", "image_size")

    @classmethod
    def runs_in_c(cls, precision: FormatTable) -> bool:
        return precision.formats["viewfinder"].overflow == "saturate"

    def configure(self, mode: Mode) -> None:
        geometry, memory, width = geometry_of(mode), self.memory.within(self.name), mode.size[0]
        self.c_function = "isp_front_end" if mode.layout.order else None
        self.declare_output(mode)
        names = "row_spans", "row_weights", "column_spans", "column_weights"
        meanings = "the inputs that lie under each output", "how far each of those inputs overlaps the output"
        self.areas = tuple(
            memory.table(name, values, INTEGER, meaning)
            for name, values, meaning in zip(
                names, (*geometry.rows, *geometry.columns), 2 * meanings, strict=True
            )
        )
        self.scratch = (
            memory.buffer("sums", (3, width), np.uint32, "exact sums"),
            memory.buffer("marks", width, np.uint8),
            memory.buffer("totals", (3, mode.image_size[0]), np.int64, "exact sums"),
        )

    def declare_output(self, mode: Mode) -> None:
        self.new_planes = self.memory.output("viewfinder", (3, *mode.image_shape), np.int16, "viewfinder")
        self.new_valid = self.memory.output("valid", mode.image_shape, np.bool_, INTEGER)
        self.one = self.precision.one("viewfinder")

    def new_viewfinder(self) -> Viewfinder:
        return Viewfinder(self.new_planes(), self.new_valid(), self.one)

    def run(self, context: FrameContext) -> Output:
        planes, self.valid, _ = context.viewfinder = self.new_viewfinder()
        scaling = context.levels.for_downscale
        return planes, downscale_rows(
            context.rgb,
            context.clipped,
            0,
            len(self.valid),
            self.areas,
            scaling,
            self.scratch,
            planes,
            self.valid,
        )

    def vectors(self, output: np.ndarray) -> dict[str, tuple[np.ndarray, Form, str | None]]:
        return super().vectors(output) | {"valid": (self.valid, INTEGER, self.c_function)}


@kernel
def downscale_rows(
    rgb: np.ndarray,
    clipped: np.ndarray,
    start: int,
    stop: int,
    areas: tuple[np.ndarray, ...],
    scaling: tuple[int, np.ndarray, np.ndarray, Rule],
    scratch: tuple[np.ndarray, ...],
    view: np.ndarray,
    valid: np.ndarray,
) -> int:
    """Area-average into output rows `start` to `stop`. `areas` is the rows' `AreaWeights`, then the columns'.

    Column sums are unsigned 32-bit and totals 64-bit, both exact. A total is cut to 31 bits by
    `guard`, multiplied by its channel's 31-bit scale, freed of the pedestal by its offset, and rounded
    once, by `rule`.
    """
    row_spans, row_weights, column_spans, column_weights = areas
    (guard, scales, offsets, rule), (sums, marks, totals) = scaling, scratch
    red, green, blue = sums[0], sums[1], sums[2]
    saturations = 0
    for out_y in range(start, stop):
        red[:], green[:], blue[:], marks[:] = 0, 0, 0, 0
        for y in range(row_spans[out_y, 0], row_spans[out_y, 1]):
            weight = like(rgb, row_weights[out_y, y - row_spans[out_y, 0]])
            for c in range(3):
                total, row = sums[c], rgb[y % len(rgb), c]
                for x in range(len(total)):
                    total[x] += as32(weight * row[x])
            flags = clipped[y % len(clipped)]
            for x in range(len(marks)):
                marks[x] |= flags[x]
        for out_x in range(valid.shape[1]):
            r = g = b = as64(like(sums, 0))
            marked = 0
            first, weights = np.uint64(column_spans[out_x, 0]), column_weights[out_x]
            for tap in range(np.uint64(column_spans[out_x, 1] - column_spans[out_x, 0])):
                at, share = first + tap, like(r, weights[tap])
                r, g, b = r + share * as64(red[at]), g + share * as64(green[at]), b + share * as64(blue[at])
                marked |= marks[at]
            valid[out_y, out_x] = marked == 0
            totals[0, out_x], totals[1, out_x], totals[2, out_x] = r, g, b
        for c in range(3):
            out, total, scale, offset = view[c, out_y], totals[c], scales[c], offsets[c]
            for out_x in range(len(out)):
                out[out_x], overflowed = narrow(drop(total[out_x], guard) * scale - offset, rule)
                saturations += overflowed
    return saturations
