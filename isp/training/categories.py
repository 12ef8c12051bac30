"""What training knows of a category: the frames that show it, its ellipse and its colour words."""

from typing import NamedTuple

import numpy as np

from isp.model import MemoryColour

_LEAST_DEVIATION = 0.02  # a few frames of one place would give a needle
# With votes to guard it, a learned step can use a wider ellipse and a smaller segment.
_LEARNED_SEGMENT_RADIUS, _LEARNED_COVERAGE = 4.0, 0.02
_VOTE = 0.5
POSITIVE, NEGATIVE, UNSCORED = 1, 0, -1


class PublishedSettings(NamedTuple):
    memory_radius: float  # r_m
    segment_radius: float  # r_s
    share: float  # p


_PUBLISHED = {"sky": PublishedSettings(0.6, 2.0, 0.25), "foliage": PublishedSettings(0.5, 3.0, 0.10)}


def published_settings(name: str) -> PublishedSettings:
    """Return the paper's settings for a category, or those of foliage if it has none."""
    return _PUBLISHED.get(name, _PUBLISHED["foliage"])


def positive_share(name: str) -> float:
    """Return how much of a frame the category must cover for the frame to be a positive."""
    return published_settings(name).share


def label_frames(name: str, coverage: np.ndarray) -> np.ndarray:
    """Label frames positive from the category's share, negative below a fifth of it, and else unscored."""
    share = positive_share(name)
    return np.select([coverage >= share, coverage < share / 5], [POSITIVE, NEGATIVE], UNSCORED)


def fit_ellipse(name: str, means: np.ndarray, pixels: np.ndarray, learned_step: bool) -> MemoryColour | None:
    """Return the mean and covariance of the frames' mean chromaticities, weighted by their pixels."""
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
    """Return the words whose cells mostly lie inside the mask, over frames that show the category."""
    return hits.sum(axis=0) > _VOTE * counts.sum(axis=0)
