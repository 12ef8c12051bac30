"""The area downscale to the viewfinder. Rows lie as in `offset`."""

from typing import NamedTuple

import numpy as np

from isp.context import Mode
from isp.fixed.arithmetic import (
    as32,
    as64,
    drop,
    like,
    narrow,
)
from isp.fixed.arrays import (
    Bool_2D,
    Int16_3D,
    Int32_2D,
    Int32_3D,
    Int64_2D,
    UInt8_1D,
    UInt8_2D,
    UInt32_2D,
)
from isp.fixed.formats import INTEGER, Form, Format, Rule, Signal
from isp.fixed.kernels import Call, entry
from isp.stage import Image, Phase, Stage
from isp.stages.demosaic import FULL_SIZE
from isp.stages.geometry import geometry_of
from isp.stages.levels import Levels, guard_of, viewfinder_rule
from isp.workspace import Workspace


def _viewfinder_codes(work: Workspace) -> tuple[np.ndarray, float, float]:
    planes, _, one = work.viewfinder(work.mode)
    return np.moveaxis(planes, 0, -1), 0, one


def _invalidate(work: Workspace, mask: np.ndarray) -> None:
    work.viewfinder(work.mode).valid[mask] = False


VIEWFINDER = Image("linear", _viewfinder_codes, _invalidate)


class Downscaling(NamedTuple):
    """The `AreaWeights` of the rows and of the columns, the levels, scratch, and the viewfinder."""

    row_spans: Int32_2D
    row_weights: Int32_2D
    column_spans: Int32_2D
    column_weights: Int32_2D
    levels: Levels
    guard: int
    rule: Rule
    sums: UInt32_2D
    marks: UInt8_1D
    totals: Int64_2D
    view: Int16_3D
    valid: Bool_2D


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

    def configure(self, mode: Mode) -> list[Call]:
        downscaling = self.prepare(mode)
        self.output, self.valid = downscaling.view, downscaling.valid
        return [downscale_rows.on(self.work.rgb, self.work.clipped, 0, len(self.valid), downscaling)]

    def prepare(self, mode: Mode) -> Downscaling:
        geometry, memory, width = geometry_of(mode), self.memory.within(self.name), mode.size[0]
        spans, weights = "the inputs that lie under each output", "how far each of those overlaps the output"
        return Downscaling(
            memory.table("row_spans", geometry.rows.spans, INTEGER, spans),
            memory.table("row_weights", geometry.rows.weights, INTEGER, weights),
            memory.table("column_spans", geometry.columns.spans, INTEGER, spans),
            memory.table("column_weights", geometry.columns.weights, INTEGER, weights),
            self.work.levels,
            guard_of(mode, self.precision),
            self.precision.rule("viewfinder", self.precision.fraction("viewfinder")),
            memory.buffer("sums", (3, width), np.uint32, "exact sums"),
            memory.buffer("marks", width, np.uint8),
            memory.buffer("totals", (3, mode.image_size[0]), np.int64, "exact sums"),
            *self.work.viewfinder(mode)[:2],
        )

    def vectors(self, output: np.ndarray) -> dict[str, tuple[np.ndarray, Form]]:
        return super().vectors(output) | {"valid": (self.valid, INTEGER)}


@entry
def downscale_rows(rgb: Int32_3D, clipped: UInt8_2D, start: int, stop: int, downscaling: Downscaling) -> int:
    """Area-average into output rows `start` to `stop`; return the saturations.

    Column sums are unsigned 32-bit and totals 64-bit, both exact. A total is cut to 31 bits by the
    guard, multiplied by its channel's 31-bit scale, freed of the pedestal by its offset, and rounded once.
    """
    (
        row_spans,
        row_weights,
        column_spans,
        column_weights,
        levels,
        guard,
        rule,
        sums,
        marks,
        totals,
        view,
        valid,
    ) = downscaling
    scales, offsets, rule = levels.scales, levels.offsets, viewfinder_rule(rule, levels)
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
