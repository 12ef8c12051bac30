"""Offset, defects, demosaic and downscale in one pass, with no full-size image and the same bits.

The four kernels take turns on rings of rows, so a frame can also be fed a few rows at a time. The usual case,
a mosaic's viewfinder, has a shorter way in `folded`.
"""

from collections.abc import Callable, Iterable

import numpy as np

from isp.context import Mode
from isp.fixed.arrays import (
    Int32_2D,
    Int32_3D,
    UInt8_2D,
)
from isp.fixed.formats import INTEGER, Form, Rule
from isp.fixed.kernels import PIXELS, Call, entry, kernel
from isp.stage import Phase, Setup, Stage
from isp.stages.defects import REACH, Defects, Mending, mend_mosaic, mend_rgb
from isp.stages.demosaic import METHODS, Demosaic, Demosaicing, demosaic_rows
from isp.stages.downscale import Downscale, Downscaling, downscale_rows
from isp.stages.folded import Progress, begin_frame, can_fold, fold_rows, folding_for
from isp.stages.gamma import Gamma
from isp.stages.geometry import geometry_of
from isp.stages.offset import Offset, Offsetting, offset_mosaic_row, offset_rgb_row
from isp.stages.tone import Tone, TonedGamma
from isp.workspace import FrameState


class FusedFrontEnd(Stage):
    """Takes the place of its `parts` where they follow each other, with or without `Defects`."""

    name, phase, output_form = "front_end", Phase.FRONT_END, "viewfinder"
    parts = Offset, Defects, Demosaic, Downscale
    configured_by = ("size", "layout", "is_photograph", "defects", "image_size", "is_viewfinder", "demosaic")

    def __init__(self, setup: Setup, has_defects: bool) -> None:
        super().__init__(setup)
        self.offset, self.demosaic, self.downscale = Offset(setup), Demosaic(setup), Downscale(setup)
        self.defects, self.has_defects = Defects(setup), has_defects
        self.progress = self.memory.record("front_progress", Progress)

    def configure(self, mode: Mode) -> list[Call]:
        work, (self.output, self.valid, _) = self.work, self.work.viewfinder(mode)
        mending, self.is_mosaic = self.defects.prepare(mode, self.has_defects), bool(mode.layout.order)
        self.mends, first = mending.is_on, (PIXELS, self.state, self.progress)
        if can_fold(mode, self.precision):
            folding = folding_for(mode, self.memory.within("front"))
            return [fold_rows.on(*first, work.levels, mending, folding, self.output, self.valid)]
        spans, (reach, _) = geometry_of(mode).rows.spans, METHODS[mode.demosaic]
        ring = min(int(np.diff(spans).max()) + 2 * reach + REACH, mode.size[1])
        steps = self.offset.prepare(mode, ring), mending, self.precision.saturating_rule("pixel", 16)
        if not self.is_mosaic:
            return [rgb_in_rings.on(*first, *steps, self.downscale.prepare(mode), work.rgb)]
        later = self.demosaic.prepare(mode, ring), self.downscale.prepare(mode)
        return [mosaic_in_rings.on(*first, *steps, *later, work.mosaic, work.rgb)]

    def vectors(self, output: np.ndarray) -> dict[str, tuple[np.ndarray, Form]]:
        return {Downscale.name: (output, self.output_form), "valid": (self.valid, INTEGER)}

    def saturations(self, count: int) -> dict[str, int]:
        found = {Offset.name: self.progress.below_black}
        if self.mends:
            found[Defects.name] = 0
        if self.is_mosaic:
            found[Demosaic.name] = self.progress.overflowed
        return found | {Downscale.name: self.progress.saturated}

    def review(self) -> Iterable[str]:
        return *self.offset.review(), *self.defects.review()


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


@entry
def mosaic_in_rings(
    pixels: UInt8_2D,
    state: FrameState,
    progress: Progress,
    offsetting: Offsetting,
    mending: Mending,
    limit_rule: Rule,
    demosaicing: Demosaicing,
    downscaling: Downscaling,
    mosaic: Int32_2D,
    rgb: Int32_3D,
) -> None:
    """Take the next rows of a frame. Each kernel stays as many rows ahead as the next one reads."""
    begin_frame(state, progress)
    for i in range(len(pixels)):
        y, clipped = state.first_row + i, offsetting.clipped
        progress.below_black += offset_mosaic_row(pixels[i], y, state, offsetting, mosaic)
        is_last = y == mending.height - 1
        ready = y + 1 if is_last else max(y + 1 - REACH, 0)
        if mending.is_on:
            mend_mosaic(progress.mended, ready, mending, offsetting.levels, limit_rule, clipped, mosaic)
        for row in range(
            max(progress.mended - demosaicing.reach, 0), ready - (0 if is_last else demosaicing.reach)
        ):
            progress.overflowed += demosaic_rows(mosaic, row, row + 1, demosaicing, rgb)
            _give_rows(row + 1, progress, rgb, clipped, downscaling)
        progress.mended = ready


@entry
def rgb_in_rings(
    pixels: UInt8_2D,
    state: FrameState,
    progress: Progress,
    offsetting: Offsetting,
    mending: Mending,
    limit_rule: Rule,
    downscaling: Downscaling,
    rgb: Int32_3D,
) -> None:
    """As `mosaic_in_rings`, with no demosaic."""
    begin_frame(state, progress)
    for i in range(len(pixels)):
        y, clipped = state.first_row + i, offsetting.clipped
        progress.below_black += offset_rgb_row(pixels[i], y, state, offsetting, rgb)
        ready = y + 1 if y == mending.height - 1 else max(y + 1 - REACH, 0)
        if mending.is_on:
            mend_rgb(progress.mended, ready, mending, offsetting.levels, limit_rule, clipped, rgb)
        _give_rows(ready, progress, rgb, clipped, downscaling)
        progress.mended = ready


@kernel
def _give_rows(
    ready: int, progress: Progress, rgb: np.ndarray, clipped: np.ndarray, downscaling: Downscaling
) -> None:
    """Give the viewfinder's rows that lie over no more than the first `ready` of the frame."""
    while progress.given < len(downscaling.valid) and downscaling.row_spans[progress.given, 1] <= ready:
        progress.saturated += downscale_rows(rgb, clipped, progress.given, progress.given + 1, downscaling)
        progress.given += 1
