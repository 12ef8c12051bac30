"""What the refinement did to one frame, as pictures and chromaticities for people to look at."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from isp.awb.lights import gains_for, normalised
from isp.awb.segment import Chromaticity
from isp.context import FrameContext, Viewfinder
from isp.fixed.memory import Memory
from isp.frame import Frame
from isp.io.images import to_aspect
from isp.model import MemoryColour
from isp.pipeline import Pipeline
from isp.result import Result, Triple
from isp.studies.batch.pulls import Pull, find_pulls

_SAMPLE = np.s_[::3, ::3]  # one pixel in nine is enough for a scatter plot or a median


class Step(NamedTuple):
    """A segment's median chromaticity under the initial light and under the refined one.

    It is a median, since a few dark pixels with almost no green would carry a mean of ratios away.
    """

    before: np.ndarray
    after: np.ndarray


@dataclass(frozen=True, eq=False)
class SegmentPicture:
    image: np.ndarray  # the preview, white outside the segment
    sampled: np.ndarray  # which of `Explanation.chromaticities` are in it
    step: Step


@dataclass(frozen=True, eq=False)
class Explanation:
    """Pictures have the frame's aspect ratio. Chromaticities are (R/G, B/G) in linear sRGB."""

    before: np.ndarray
    after: np.ndarray
    truth: np.ndarray | None  # under the measured light, where there is one
    chromaticities: np.ndarray  # (samples, 2) under the initial light; NaN for a pixel that has none
    colours: np.ndarray  # (samples, 3): those pixels in `before`
    memory_colours: dict[str, MemoryColour]
    segments: dict[str, SegmentPicture]
    pulls: list[Pull]
    pull_map: np.ndarray | None  # where the colour words pulled the light


def explain(pipeline: Pipeline, frame: Frame, result: Result, truth: Triple | None = None) -> Explanation:
    """Illustrate `result`, which `pipeline` gave for `frame`."""
    view = pipeline.front_end(frame)
    before = pipeline.render(view, gains_for(result.initial_illuminant, pipeline.precision))
    after = pipeline.render(view, result.gains)
    initial, segments = chromaticities(pipeline, view, result.initial_illuminant), {}
    masks = segment_masks(view.viewfinder, result)
    for name, step in segment_steps(pipeline, view, result, initial).items():
        image = to_aspect(np.where(masks[name][..., None], after, np.uint8(255)), frame.size)
        segments[name] = SegmentPicture(image, masks[name][_SAMPLE].ravel(), step)
    pulls = find_pulls(pipeline, view, pipeline.recognise(view), result.initial_illuminant)
    return Explanation(
        to_aspect(before, frame.size),
        to_aspect(after, frame.size),
        to_aspect(pipeline.render(view, gains_for(truth, pipeline.precision)), frame.size) if truth else None,
        initial[_SAMPLE].reshape(-1, 2),
        before[_SAMPLE].reshape(-1, 3),
        {category.name: category.colour for category in pipeline.model.categories if category.colour},
        segments,
        pulls.parts,
        to_aspect(pulls.picture(after), frame.size) if pulls.cells.any() else None,
    )


def segment_masks(view: Viewfinder, result: Result) -> dict[str, np.ndarray]:
    """Return each segment that is not empty, at the viewfinder's size also if it is of cells."""
    masks = {}
    for name, found in result.categories.items():
        if found.segment is not None and found.segment.any():
            cell = len(view.valid) // len(found.segment)
            masks[name] = found.segment.repeat(cell, axis=0).repeat(cell, axis=1)
    return masks


def segment_steps(
    pipeline: Pipeline, view: FrameContext, result: Result, initial: np.ndarray
) -> dict[str, Step]:
    """Return the step of each segment. `initial` holds the `chromaticities` under the initial light."""
    if not (masks := segment_masks(view.viewfinder, result)):
        return {}
    before, after = initial[_SAMPLE], chromaticities(pipeline, view, result.illuminant)[_SAMPLE]
    known = np.isfinite(before + after).all(axis=-1)
    return {
        name: Step(np.median(before[counted], axis=0), np.median(after[counted], axis=0))
        for name, mask in masks.items()
        if (counted := mask[_SAMPLE] & known).any()
    }


def chromaticities(pipeline: Pipeline, view: FrameContext, light: Triple) -> np.ndarray:
    """Return (rows, columns, 2) under `light`, from the pipeline's own kernels; NaN where there is none."""
    stage = Chromaticity(replace(pipeline.setup, memory=Memory(pipeline.precision)), on_pixels=True)
    stage.measure_now(view, normalised(light, pipeline.precision))
    ratios = np.where(stage.usable, stage.chroma / pipeline.precision.one("chromaticity"), np.nan)
    return ratios.T.reshape(*view.valid.shape, 2)
