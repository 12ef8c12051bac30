"""What the refinement did to one frame, as pictures and chromaticities for people to look at."""

from dataclasses import dataclass, replace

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

_SAMPLE_STEP = 3  # one pixel in nine is enough for a scatter plot


@dataclass(frozen=True, eq=False)
class SegmentPicture:
    image: np.ndarray  # the preview, white outside the segment
    sampled: np.ndarray  # which of `Explanation.chromaticities` are in it
    mean_before: np.ndarray
    mean_after: np.ndarray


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
    initial, refined = (
        chromaticities(pipeline, view, x) for x in (result.initial_illuminant, result.illuminant)
    )
    sample = np.s_[::_SAMPLE_STEP, ::_SAMPLE_STEP]
    segments = {}
    for name, found in result.categories.items():
        if found.segment is None:
            continue
        inside = segment_mask(view.viewfinder, found.segment)
        counted = inside & np.isfinite(initial + refined).all(axis=-1)
        if counted.any():
            image = to_aspect(np.where(inside[..., None], after, np.uint8(255)), frame.size)
            means = initial[counted].mean(axis=0), refined[counted].mean(axis=0)
            segments[name] = SegmentPicture(image, inside[sample].ravel(), *means)
    pulls = find_pulls(pipeline, view, pipeline.recognise(view), result.initial_illuminant)
    return Explanation(
        to_aspect(before, frame.size),
        to_aspect(after, frame.size),
        to_aspect(pipeline.render(view, gains_for(truth, pipeline.precision)), frame.size) if truth else None,
        initial[sample].reshape(-1, 2),
        before[sample].reshape(-1, 3),
        {category.name: category.colour for category in pipeline.model.categories if category.colour},
        segments,
        pulls.parts,
        to_aspect(pulls.picture(after), frame.size) if pulls.cells.any() else None,
    )


def segment_mask(view: Viewfinder, segment: np.ndarray) -> np.ndarray:
    """Return a segment, which may be of cells, at the viewfinder's size."""
    cell = len(view.valid) // len(segment)
    return segment.repeat(cell, axis=0).repeat(cell, axis=1)


def chromaticities(pipeline: Pipeline, view: FrameContext, light: Triple) -> np.ndarray:
    """Return (rows, columns, 2) under `light`, from the pipeline's own kernels; NaN where there is none."""
    stage = Chromaticity(replace(pipeline.setup, memory=Memory(pipeline.precision)), on_pixels=True)
    stage.measure_now(view, normalised(light, pipeline.precision))
    ratios = np.where(stage.usable, stage.chroma / pipeline.precision.one("chromaticity"), np.nan)
    return ratios.T.reshape(*view.valid.shape, 2)
