"""Refining a light by the memory colours of the categories that were recognised."""

import numpy as np

from isp.awb.lights import Lights
from isp.awb.segments import Segment, SegmentEllipse, Segmenter
from isp.awb.steps import ClosestPointStep, LearnedStep
from isp.errors import IspError
from isp.model import Model
from isp.precision import Precision
from isp.result import CategoryResult, Recognition
from isp.stages.cells import CELL_COUNT, Cells
from isp.stages.colour import Colour
from isp.stages.viewfinder import Viewfinder


class Refiner:
    """`estimator` names the family of the initial estimator, which a learned step must suit."""

    def __init__(self, model: Model, estimator: str, precision: Precision, colour: Colour) -> None:
        self.lights = Lights(precision)
        self.cells = Cells(precision) if model.learned_step else None
        self.segmenter = Segmenter(precision, Colour(precision, CELL_COUNT) if self.cells else colour)
        self.votes = {category.name: category.votes for category in model.categories}
        self.ellipses: dict[str, SegmentEllipse] = {}
        self.steps: dict[str, LearnedStep | ClosestPointStep] = {}
        self.min_coverage: dict[str, float] = {}
        for category in model.categories:
            if memory := category.colour:
                self.ellipses[category.name] = SegmentEllipse(memory, precision)
                self.min_coverage[category.name] = memory.min_coverage
                self.steps[category.name] = (
                    LearnedStep(category, memory, estimator, precision)
                    if model.learned_step
                    else ClosestPointStep(memory, precision)
                )

    def segments(self, view: Viewfinder, recognition: Recognition, initial: np.ndarray) -> dict[str, Segment]:
        """A segment for each detected category that has a memory colour.

        As published, pixels are taken under the initial light. A learned step takes cells under
        gray-world, as recognition saw them, and only those whose word votes for the category.
        """
        names = [name for name in self.ellipses if name in recognition.detected]
        if not names:
            return {}
        if self.cells:
            self.segmenter.look(self.cells.shrink(view), view.grey_light)
        else:
            self.segmenter.look(view, initial)
        found = {}
        for name in names:
            allowed = self._voted_cells(name, view, recognition)
            found[name] = self.segmenter.segment(self.ellipses[name], allowed)
        view.record("segment", np.array([segment.mask for segment in found.values()]))
        return found

    def _voted_cells(self, name: str, view: Viewfinder, recognition: Recognition) -> np.ndarray | None:
        if (votes := self.votes[name]) is None or recognition.words is None:
            return None
        if recognition.word_layout != (*view.valid.shape, len(votes)):
            raise IspError("the recognition is of another model or shape of frame. Recognise this view.")
        return votes.take(recognition.words)

    def run(
        self,
        view: Viewfinder,
        recognition: Recognition,
        initial: np.ndarray,
        outcomes: dict[str, CategoryResult],
    ) -> np.ndarray:
        """The settled light; `outcomes` are filled in.

        Each category proposes a light. Where several do, the result is their mean, weighted by coverage.
        It fades to the initial light as noise drowns the frame.
        """
        proposals = []
        segments = self.segments(view, recognition, initial)
        colourless = bool(segments and self.cells) and self.segmenter.is_colourless()
        for name, segment in segments.items():
            outcome = outcomes[name]
            outcome.segment, outcome.coverage = segment.mask, segment.count / segment.mask.size
            if outcome.coverage > self.min_coverage[name] and not colourless and view.trust:
                light = self.steps[name].take(view, initial, segment, outcome.score)
                if light is not None:
                    outcome.refined = True
                    proposals.append((segment.count, light))
        light, saturations = initial, 0
        if proposals:
            light = self.lights.fade(self.lights.mean(proposals), initial, view.trust)
            saturations = self.lights.settle(light)
        if segments:
            view.record("refine", light, saturations)
        return light
