"""Offset, defects, demosaic and downscale in one pass, with no full-size image and the same bits.

On Numba, the four kernels take turns on bands of rows. The C goes further. In quarters, bilinear red and
blue are their samples filtered by [1 2 1] both ways, and green is its samples filtered by [1 2 1] down plus
[1 2 1] across. Nothing is rounded before the downscale, so those filters are folded into the area weights.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from isp.context import FrameContext, Mode
from isp.fixed.formats import INTEGER
from isp.fixed.jit import kernel
from isp.fixed.memory import BUFFER, Memory, buffer, round_up
from isp.sensor.defects import DefectList
from isp.stage import COUNTED_APART, Output, Phase, Setup, Stage
from isp.stages.defects import (
    LISTED,
    REACH,
    Defects,
    is_mended,
    list_warnings,
    listed_defects,
    listed_tables,
    mend_mosaic,
    mend_rgb,
)
from isp.stages.demosaic import METHODS, Demosaic, demosaic_rows
from isp.stages.downscale import Downscale, downscale_rows
from isp.stages.gamma import Gamma
from isp.stages.geometry import AreaWeights, Geometry, geometry_of
from isp.stages.levels import InputLevels
from isp.stages.offset import Offset, offset_mosaic, offset_rgb
from isp.stages.tone import Tone, TonedGamma

_BAND_PIXELS = 40_000  # at 17 bytes each, a band stays in the second-level cache


class FusedFrontEnd(Stage):
    """Takes the place of its `parts` where they follow each other, with or without `Defects`."""

    name, phase, output_form = "front_end", Phase.FRONT_END, "viewfinder"
    parts = Offset, Defects, Demosaic, Downscale
    configured_by = ("size", "layout", "is_photograph", "defects", "image_size", "is_viewfinder", "demosaic")

    def __init__(self, setup: Setup, has_defects: bool) -> None:
        super().__init__(setup)
        self.offset, self.demosaic, self.downscale = Offset(setup), Demosaic(setup), Downscale(setup)
        self.defects, self.has_defects = Defects(setup), has_defects
        self.native_plans = lru_cache(4)(NativePlan)

    def configure(self, mode: Mode) -> None:
        geometry, self.plan_for = geometry_of(mode), None
        self.counted = [
            part.name for part in (Offset, Demosaic, Downscale) if mode.layout.order or part is not Demosaic
        ]
        self.mends = self.has_defects and is_mended(mode)
        self.warnings = list_warnings(mode) if self.has_defects else []
        if self.backend.native and mode.layout.order and mode.is_viewfinder:
            plan = self.native_plans(geometry, self.mends, listed_defects(mode))
            native = self.backend.native
            memory = self.memory.within("front")
            plan.declare(memory)
            self.plan_for = lru_cache(16)(
                lambda levels: native.plan(plan.fields(levels), plan.tables | plan.scratch)
            )
            self.downscale.declare_output(mode)
            return
        out_height, spans = mode.image_size[1], geometry.rows.spans
        self.band = max(_BAND_PIXELS * out_height // math.prod(mode.size), 1)
        starts = np.arange(0, out_height, self.band)
        tallest = (spans[np.minimum(starts + self.band, out_height) - 1, 1] - spans[starts, 0]).max()
        reach, _ = METHODS[mode.demosaic]
        ring = min(int(tallest) + 2 * reach + REACH, geometry.height)
        self.offset.configure(mode, ring)
        self.defects.configure(mode)
        self.demosaic.configure(mode, ring)
        self.downscale.configure(mode)

    def run(self, context: FrameContext) -> Output:
        offset, downscale, levels = self.offset, self.downscale, context.levels
        planes, valid, _ = context.viewfinder = downscale.new_viewfinder()
        if self.plan_for:
            peak, counts = self.backend.native.front_end(
                self.plan_for(levels), context.frame.pixels, planes, valid
            )
        else:
            first = self.band, offset.arguments(context), self.mends, self.defects.arguments(context)
            down = downscale.areas, levels.for_downscale, downscale.scratch, planes, valid
            if offset.is_mosaic:
                peak, counts = _mosaic_in_bands(*first, self.demosaic.arguments, down)
            else:
                peak, counts = _rgb_in_bands(*first, down)
        context.frame.check_peak(peak)
        context.warnings += self.warnings
        for i, name in enumerate(self.counted):
            context.saturations[name] = counts[i]
        if self.mends:
            context.saturations[Defects.name] = 0
        return planes, COUNTED_APART


def fuse(stages: list[Stage], setup: Setup) -> list[Stage]:
    """Return the stages with each run that can be fused as one. Another stage inside a run prevents that."""
    fusions: dict[tuple[type[Stage], ...], Callable[[], Stage]] = {
        FusedFrontEnd.parts: lambda: FusedFrontEnd(setup, has_defects=True),
        (Offset, Demosaic, Downscale): lambda: FusedFrontEnd(setup, has_defects=False),
        (Tone, Gamma): lambda: TonedGamma(setup),
    }
    for parts, fused in fusions.items():
        for i in range(len(stages)):
            if tuple(map(type, stages[i : i + len(parts)])) == parts:
                stages = [*stages[:i], fused(), *stages[i + len(parts) :]]
    return stages


@kernel
def _mosaic_in_bands(
    band: int,
    offset: tuple[Any, ...],
    mends: bool,
    defects: tuple[Any, ...],
    demosaic: tuple[Any, ...],
    downscale: tuple[Any, ...],
) -> tuple[int, tuple[int, int, int]]:
    """Run the four kernels, `band` output rows at a time; return the largest sample and the saturations.

    Each kernel runs as many rows ahead as the next one reads.
    """
    source, levels, pixels, clipped = offset
    (height, reach, red_site, rule, rgb), (areas, scaling, scratch, view, valid) = demosaic, downscale
    peak = offset_done = mended = demosaic_done = below_black = overflowed = saturated = 0
    for start in range(0, len(valid), band):
        stop = min(start + band, len(valid))
        end = int(np.int64(areas[0][stop - 1, 1]))
        needed, ahead = min(end + reach, height), min(end + reach + REACH, height)
        below, largest = offset_mosaic(offset_done, ahead, source, levels, pixels, clipped)
        if mends:
            mend_mosaic(mended, needed, defects, pixels, clipped)
        overflowed += demosaic_rows(pixels, demosaic_done, end, height, reach, red_site, rule, rgb)
        saturated += downscale_rows(rgb, clipped, start, stop, areas, scaling, scratch, view, valid)
        peak, below_black = max(peak, largest), below_black + below
        offset_done, mended, demosaic_done = ahead, needed, end
    return peak, (below_black, overflowed, saturated)


@kernel
def _rgb_in_bands(
    band: int, offset: tuple[Any, ...], mends: bool, defects: tuple[Any, ...], downscale: tuple[Any, ...]
) -> tuple[int, tuple[int, int]]:
    """As `_mosaic_in_bands`, with no demosaic."""
    (samples, levels, rgb, clipped), (areas, scaling, scratch, view, valid) = offset, downscale
    peak = offset_done = mended = below_black = saturated = 0
    for start in range(0, len(valid), band):
        stop = min(start + band, len(valid))
        end = int(np.int64(areas[0][stop - 1, 1]))
        ahead = min(end + REACH, len(samples))
        below, largest = offset_rgb(offset_done, ahead, samples, levels, rgb, clipped)
        if mends:
            mend_rgb(mended, end, defects, rgb, clipped)
        saturated += downscale_rows(rgb, clipped, start, stop, areas, scaling, scratch, view, valid)
        peak, below_black, offset_done, mended = max(peak, largest), below_black + below, ahead, end
    return peak, (below_black, saturated)


class NativePlan:
    """The tables, scratch and numbers of an `isp_front_plan` (native/isp.h) for one geometry."""

    def __init__(self, geometry: Geometry, mends: bool, defects: DefectList | None) -> None:
        pairs = round_up((geometry.width + 1) // 2, 16)
        row_weights = _smoothed_and_plain(geometry.rows, geometry.height).astype(np.int16)
        pair_weights, pair_starts = _pair_weights(geometry.columns, geometry.width)
        row_taps, pair_taps = row_weights.shape[1], pair_weights.shape[1] // 4
        self.geometry, self.sizes = geometry, {"pairs": pairs, "row_taps": row_taps, "pair_taps": pair_taps}
        listed = dict(zip(LISTED, listed_tables(defects), strict=True))
        self.sizes |= {"mends": int(mends), "listed_column_count": len(listed["columns"])}
        self.tables = {f"listed_{name}": table for name, table in listed.items() if table.size} | {
            "row_spans": geometry.rows.spans,
            "column_spans": geometry.columns.spans,
            "row_weights": row_weights,
            "pair_starts": pair_starts,
            "pair_weights": pair_weights,
        }
        self.scratch = {
            "ring": buffer((row_taps + REACH, 2 * pairs), np.int16),
            "clips": buffer(row_taps + REACH, np.uint8),
            "suspects": buffer(2 * pairs, np.int32),
            "sums": buffer(6 * (pairs + 16) + 16, np.uint32),
            "quads": buffer((pairs + pair_taps, 4), np.uint32),
            "marks": buffer(2 * pairs + 16, np.int16),
        }

    def declare(self, memory: Memory) -> None:
        for name, values in self.tables.items():
            memory.table(name, values, INTEGER, "see isp_front_plan")
        for name, values in self.scratch.items():
            memory.declare(name, BUFFER, values, INTEGER)

    def fields(self, levels: InputLevels) -> dict[str, Any]:
        """Return every field that is no pointer. The packing is a `Layout`'s, and the rule a `Rule`."""
        geometry, shift = self.geometry, int(levels.rule.right)
        # The C shifts only positive numbers: it adds whole codes before the shift, and takes them off after.
        lift = -(-int(max(levels.offsets)) >> shift)
        return {
            "packing": geometry.layout.packing,
            "width": geometry.width,
            "height": geometry.height,
            "red_site": geometry.red_site,
            "out_width": geometry.out_size[0],
            "out_height": geometry.out_size[1],
            "lift": lift,
            "lifts": [(lift << shift) - offset for offset in levels.offsets],
            **self.sizes,
            **{
                name: getattr(levels, name)
                for name in ("rule", "justify", "white", "black", "defect_limits", "guard", "scales")
            },
        }


def _smoothed_and_plain(area: AreaWeights, inputs: int) -> np.ndarray:
    """(outputs, taps + 2, 2), from one input before each span: the weights with and without [1 2 1]."""
    plain = np.pad(area.weights, ((0, 0), (1, 1)))
    smoothed = 2 * plain + np.roll(plain, 1, axis=1) + np.roll(plain, -1, axis=1)
    positions = area.spans[:, :1] - 1 + np.arange(plain.shape[1])
    for outside, mirror in ((-1, 2), (inputs, -2)):
        output, tap = np.nonzero(positions == outside)
        smoothed[output, tap + mirror] += smoothed[output, tap]
        smoothed[output, tap] = 0
    return np.stack([smoothed, plain], axis=-1)


def _pair_weights(columns: AreaWeights, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The column weights by Bayer pair, each distinct set once, and where each output's start."""
    weights = _smoothed_and_plain(columns, width)
    first_pair = np.maximum(columns.spans[:, 0] - 1, 0) // 2
    output, tap = np.nonzero(weights[..., 0])
    column = columns.spans[output, 0] - 1 + tap - 2 * first_pair[output]
    table = np.zeros((len(weights), round_up(int(column.max()) + 1, 4), 2), np.uint32)
    table[output, column] = weights[output, tap]
    distinct, which = np.unique(table.reshape(len(table), -1), axis=0, return_inverse=True)
    return distinct, np.stack([4 * first_pair, which.ravel() * distinct.shape[1]], axis=1).astype(np.int32)
