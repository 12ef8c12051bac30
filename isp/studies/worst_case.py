"""The real pipeline, made to do all the work that a frame can cause."""

from dataclasses import replace
from typing import Any

import numpy as np

from isp.frame import Frame
from isp.model import Category, Model
from isp.pipeline import Pipeline
from isp.result import Recognition
from isp.sensor.description import SRGB
from isp.stages.viewfinder import Viewfinder


class WorstCasePipeline(Pipeline):
    """Detects every category, segments every usable pixel and takes every step. Its lights mean nothing."""

    def __init__(self, model: Any = None, **settings: Any) -> None:
        trained = Model.load(model)
        forced = replace(trained, categories=tuple(map(_all_embracing, trained.categories)))
        super().__init__(model=forced, **settings)
        self._refiner.segmenter.grey_share = 1  # or a grey card would skip the steps

    def recognise(self, view: Viewfinder) -> Recognition:
        recognition = super().recognise(view)
        return replace(recognition, detected=frozenset(recognition.scores))

    def run_every_stage(self, frame: Frame) -> Viewfinder:
        """Also on a frame that is too dark to measure, or whose sensor has no matrix."""
        view = self.front_end(refinable(frame))
        if not view.measurable:
            view.planes[:], view.valid[:] = view.one / 4, True
            view.planes[:, ::8] *= 2  # some estimators skip a frame with no edges
            probe, view.probe = view.probe, None  # this stage has been counted
            self._statistics.measure(view)
            view.probe = probe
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
