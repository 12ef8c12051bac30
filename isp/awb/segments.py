"""Finding a category's pixels by its wider ellipse."""

from dataclasses import dataclass

import numpy as np

from isp.fixed.buffers import buffer
from isp.kernels import segment as kernels
from isp.model import MemoryColour
from isp.precision import Precision
from isp.stages.colour import Colour
from isp.stages.viewfinder import Viewfinder

DARK = 1 / 512  # of the normalised image, whose mean is 1/8: below it chromaticity is noise
_CIRCLE_FRACTION = 12
# An image has no colours when this share of it lies within 0.03 of grey. Real scenes reach 0.4.
_GREY, _GREY_SHARE = MemoryColour(np.ones(2), np.eye(2), np.full(2, 0.03), 1, 1, 0), 0.6


@dataclass(frozen=True, eq=False)
class Segment:
    view: Viewfinder  # what was segmented
    mask: np.ndarray  # bool (rows, columns)
    count: int
    mean: np.ndarray  # scalars: the pixels' mean (R/G, B/G)


class SegmentEllipse:
    """The wider ellipse, quantised as a centre and the matrix that maps it to the unit circle."""

    def __init__(self, colour: MemoryColour, precision: Precision) -> None:
        whitening = colour.axes.astype(np.float64) / (
            colour.deviations[:, None].astype(np.float64) * colour.segment_radius
        )
        self.centre = precision.quantise(colour.centre, "chromaticity", np.int32)
        self.whitening = precision.quantise(whitening, "ellipse", np.int32)


class Segmenter:
    """Works on images of `pixels` pixels: `look` once a frame, then `segment` for each category."""

    def __init__(self, precision: Precision, colour: Colour) -> None:
        self.colour = colour
        pixels = colour.linear.shape[1]
        self.chroma, self.usable = buffer((2, pixels), colour.linear.dtype), buffer(pixels, np.bool_)
        self.scalar = precision.dtype(np.int64)
        self.grey, self.grey_share = SegmentEllipse(_GREY, precision), _GREY_SHARE
        self.chroma_formats = (
            precision.constant(DARK, precision.fraction("linear")) or 1,
            precision.constant(1, precision.guard(15)),
            precision.rule("chromaticity", precision.guard(15)),
        )
        fraction = precision.fraction("chromaticity") + precision.fraction("ellipse")
        kept = min(fraction, _CIRCLE_FRACTION)
        radius = precision.constant(1, kept)
        rule = (
            (1.0, 0.0, 0.0, -2.0, 2.0, 0.0)
            if precision.floating
            else (0, 0, fraction - kept, -2 * radius, 2 * radius, -1)
        )
        self.circle_formats = rule, radius, precision.one("chromaticity")

    def look(self, view: Viewfinder, light: np.ndarray) -> None:
        """Take the chromaticities of `view` under `light`."""
        self.view = view
        saturations = self.colour.normalise(view, light) + self.colour.apply_matrix(view.sensor.ccm)
        saturations += kernels.chromaticities(
            self.colour.linear, view.valid.ravel(), *self.chroma_formats, self.chroma, self.usable
        )
        view.record("chromaticity", self.chroma, saturations)

    def is_colourless(self) -> bool:
        """As a black-and-white photograph is, whose trees are known by their texture and are still grey."""
        return self.segment(self.grey).count > self.grey_share * int(np.count_nonzero(self.usable))

    def segment(self, ellipse: SegmentEllipse, allowed: np.ndarray | None = None) -> Segment:
        """The usable pixels, of those `allowed`, that lie inside the ellipse."""
        usable = self.usable if allowed is None else self.usable & allowed
        mask, mean = np.empty_like(self.view.valid), np.empty(2, self.scalar)
        count = kernels.segment(
            self.chroma, usable, ellipse.centre, ellipse.whitening, *self.circle_formats, mask.ravel(), mean
        )
        return Segment(self.view, mask, count, mean)
