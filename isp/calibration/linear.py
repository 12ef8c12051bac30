"""A frame as numbers to measure on: a linear image of bounded size, or the statistics of a dark frame."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import IspError
from isp.frame import Frame
from isp.layout import Size
from isp.pipeline import Pipeline
from isp.sensor.description import Levels
from isp.stages.unpack import samples_of

_DARKEST_LIT = 0.3  # of the range: no black level is this high

_pipeline = cache(Pipeline)


@dataclass(frozen=True, eq=False)
class LinearImage:
    rgb: np.ndarray  # float32 (H, W, 3), with 0 at the black level and 1 where samples clip
    valid: np.ndarray  # (H, W): neither clipped nor blanked
    frame_size: Size

    @staticmethod
    def of(frame: Frame, longest: int) -> "LinearImage":
        """The pipeline's own front end and shading, to at most `longest` pixels a side."""
        shrink = max(max(frame.size) / longest, 1)
        width, height = (max(round(side / shrink), 2) for side in frame.size)
        view = _pipeline().resized(frame, (width, height))
        return LinearImage(view.linear(), view.valid, frame.size)

    @cached_property
    def scale(self) -> np.ndarray:
        """Multiplies the frame's (x, y) into this image's."""
        return np.divide(self.valid.shape[::-1], self.frame_size)


def balanced(rgb: np.ndarray, light: ArrayLike) -> np.ndarray:
    """Under `light`, and brightened so that all but the highlights fill 0 to 1."""
    gains = np.max(light) / np.asarray(light)
    neutral = np.clip(rgb * gains.astype(np.float32), 0, 1)
    return np.minimum(neutral / max(np.percentile(neutral[::4, ::4], 99.5), 1e-4), 1)


def dark_statistics(frame: Frame, sound: np.ndarray | None = None) -> tuple[Levels, float]:
    """The mean code of R, Gr, Gb and B in a frame taken without light, and the noise in codes.

    Of a mosaic, only the samples that are `sound` count.
    """
    if order := frame.layout.order:
        samples, red = samples_of(frame), order.index("R")
        sites = [np.s_[site // 2 :: 2, site % 2 :: 2] for site in (red, red ^ 1, red ^ 2, red ^ 3)]
        channels = [
            samples[at] if sound is None or not sound[at].any() else samples[at][sound[at]] for at in sites
        ]
    else:
        channels = [frame.pixels[..., channel] for channel in (0, 1, 1, 2)]
    means, deviations = np.transpose([_without_hot_pixels(channel) for channel in channels])
    if means.max() > _DARKEST_LIT * min(frame.white) or deviations.max() > 0.03 * min(frame.white):
        raise IspError(f"{frame.name}: too bright or uneven for a dark frame. Take it with the lens covered.")
    r, gr, gb, b = means.round(2).tolist()
    return (r, gr, gb, b), float(deviations.mean())


def _without_hot_pixels(channel: np.ndarray) -> tuple[float, float]:
    codes = channel.ravel()[:: channel.size >> 18 | 1]
    kept = codes[codes <= np.percentile(codes, 99.99, method="lower")]
    return kept.mean(), kept.std()
