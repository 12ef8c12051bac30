"""The real pipeline, made to do all the work that a frame can cause, and the memory that it then holds."""

from dataclasses import replace
from typing import Self

import numpy as np

from isp.awb.gray_world import GrayWorld
from isp.awb.segment import Segment
from isp.context import FrameContext
from isp.fixed.memory import BUFFER, TABLE, Allocation
from isp.frame import Frame
from isp.model import Category, Model
from isp.pipeline import Pipeline
from isp.recognition.svm import Svm
from isp.sensor.description import SRGB
from isp.settings import Settings
from isp.stage import Chain, Probe, of_type


class WorstCasePipeline(Pipeline):
    """Detects every category, segments every usable pixel and takes every step. Its lights mean nothing."""

    @classmethod
    def of(cls, settings: Settings, probe: Probe | None = None) -> Self:
        trained = Model.load(settings.model)
        forced = replace(trained, categories=tuple(map(_all_embracing, trained.categories)))
        pipeline = super().of(replace(settings, model=forced), probe)
        for stage in of_type(Segment, pipeline.stages):
            stage.grey_fifths = 5  # or a grey card would skip the steps
        for svm in of_type(Svm, pipeline.stages):
            svm.threshold = -(2.0**30)  # under any score
        return pipeline

    def run_every_stage(self, frame: Frame) -> FrameContext:
        """Process a frame, also one that is too dark to measure, or whose sensor has no matrix."""
        view = self.front_end(refinable(frame))
        if not view.grey.measurable:
            planes, valid, one = view.viewfinder
            planes[:], valid[:] = one / 4, True
            planes[:, ::8] *= 2  # some estimators skip a frame with no edges
            Chain(of_type(GrayWorld, self.stages)).run(view)  # with no probe, since it has been counted
        gains = self.estimate(view, self.recognise(view)).gains
        if self.preview:
            self.render(view, gains)
        return view


def refinable(frame: Frame) -> Frame:
    """Without a matrix nothing is refined, and which matrix it is does not change the time."""
    return replace(frame, sensor=replace(frame.sensor, ccm=frame.sensor.ccm or SRGB.ccm))


def _all_embracing(category: Category) -> Category:
    if category.colour is None:
        return category
    # The closest-point step returns early for a mean inside the memory ellipse, so that shrinks to a dot.
    colour = replace(category.colour, min_coverage=0.0, segment_radius=100.0, memory_radius=1e-3)
    votes = None if category.votes is None else np.ones_like(category.votes)
    return replace(category, colour=colour, votes=votes)


def inventory(frame: Frame, settings: Settings) -> list[Allocation]:
    """Return all that a pipeline holds once every stage has run on such a frame, the largest first."""
    pipeline = WorstCasePipeline.of(settings)
    pipeline.run_every_stage(frame)
    return sorted(pipeline.setup.memory.allocations.values(), key=lambda each: -each.values.nbytes)


def total_bytes(allocations: list[Allocation]) -> dict[str, int]:
    """Return the packed bytes of the tables and of the buffers."""
    return {f"{k}_bytes": sum(a.packed_bytes for a in allocations if a.kind == k) for k in (TABLE, BUFFER)}
