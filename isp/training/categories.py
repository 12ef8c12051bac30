"""Which frames count as showing a category, and the published settings of its ellipse."""

from typing import NamedTuple

import numpy as np

POSITIVE, NEGATIVE, UNSCORED = 1, 0, -1


class Settings(NamedTuple):
    memory_radius: float  # r_m
    segment_radius: float  # r_s
    share: float  # p


_PUBLISHED = {"sky": Settings(0.6, 2.0, 0.25), "foliage": Settings(0.5, 3.0, 0.10)}


def published_settings(name: str) -> Settings:
    """A category that the paper does not have gets those of foliage."""
    return _PUBLISHED.get(name, _PUBLISHED["foliage"])


def positive_share(name: str) -> float:
    """How much of a frame the category must cover for the frame to be a positive."""
    return published_settings(name).share


def label_frames(name: str, coverage: np.ndarray) -> np.ndarray:
    """Positive from the category's share, negative below a fifth of it; otherwise, or where NaN, unscored."""
    share = positive_share(name)
    return np.select([coverage >= share, coverage < share / 5], [POSITIVE, NEGATIVE], UNSCORED)
