"""Memory ellipses, and the colour words that vote for a category."""

import numpy as np

from isp.model import MemoryColour
from isp.training.categories import published_settings

_LEAST_DEVIATION = 0.02  # a few frames of one place would give a needle
# With votes to guard it, a learned step can use a wider ellipse and a smaller segment.
_LEARNED_SEGMENT_RADIUS, _LEARNED_COVERAGE = 4.0, 0.02
_VOTE = 0.5


def fit_ellipse(name: str, means: np.ndarray, pixels: np.ndarray, learned_step: bool) -> MemoryColour | None:
    """The mean and covariance of the frames' mean chromaticities, weighted by their pixels."""
    if not pixels.any():
        return None
    variances, axes = np.linalg.eigh(np.cov(means.T, aweights=pixels, ddof=0))
    memory_radius, segment_radius, coverage = published_settings(name)
    centre = np.maximum(np.average(means, axis=0, weights=pixels), _LEAST_DEVIATION)
    deviations = np.sqrt(np.maximum(variances, _LEAST_DEVIATION**2))
    if learned_step:
        # It segments under gray-world, which drags a category that fills the frame all the way to grey.
        to_grey = float(np.linalg.norm((1 - centre) @ axes / deviations))
        segment_radius, coverage = max(_LEARNED_SEGMENT_RADIUS, to_grey + 1), _LEARNED_COVERAGE
    arrays = [array.astype(np.float32) for array in (centre, axes.T, deviations)]
    return MemoryColour(arrays[0], arrays[1], arrays[2], memory_radius, segment_radius, coverage)


def word_votes(hits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The words whose cells mostly lie inside the mask, over frames that show the category."""
    return hits.sum(axis=0) > _VOTE * counts.sum(axis=0)
