"""A trained model of the categories. `isp.archive` defines its file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from isp.archive import BUILT_IN, Archive, require
from isp.files import PathLike

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Feature:
    """One bag of words: a descriptor, its PCA, its vocabulary and its part of the kernel."""

    descriptor: str  # with `@correction`, if that is not gray-world
    grid_step: int
    mean: np.ndarray  # (descriptor length,)
    basis: np.ndarray  # (dimensions, descriptor length)
    words: np.ndarray  # (words, dimensions)
    gamma: float
    support: np.ndarray  # (support vectors, words): uint16 bins, shared by all categories
    damped: bool = False  # whether a bin is the root of its word's count; see `recognition.words.bin_values`

    def __post_init__(self) -> None:
        require(self.basis.shape == (self.words.shape[1], *self.mean.shape), "PCA shapes")
        require(self.support.dtype == np.uint16 and self.support.shape[1:] == self.words.shape[:1], "support")
        require(min(*self.basis.shape, *self.support.shape) > 0, "empty tables")
        require(isinstance(self.descriptor, str), "descriptor")
        require(type(self.grid_step) is int and 0 <= self.gamma < 100, "grid step or gamma")


@dataclass(frozen=True, eq=False)
class MemoryColour:
    """A category's ellipse in (R/G, B/G) of linear sRGB, and how it is used."""

    centre: np.ndarray  # (2,)
    axes: np.ndarray  # (2, 2): unit rows
    deviations: np.ndarray  # (2,): along the axes
    memory_radius: float  # r_m, in deviations
    segment_radius: float  # r_s
    min_coverage: float  # p

    def __post_init__(self) -> None:
        require(self.centre.shape == self.deviations.shape == (2,) and self.axes.shape == (2, 2), "ellipse")
        require(min(*self.centre, *self.deviations, self.memory_radius, self.segment_radius) > 0, "ellipse")
        require(0 <= self.min_coverage <= 1, "coverage limit")


@dataclass(frozen=True, eq=False)
class Step:
    """A learned step: a network with one hidden layer. See `isp.kernels.memory.learned_step`."""

    hidden: np.ndarray  # (units, inputs + 1); the last column is the bias
    output: np.ndarray  # (outputs, inputs + units + 1)

    def __post_init__(self) -> None:
        require(self.hidden.ndim == 2 and self.output.shape[1:] == (sum(self.hidden.shape),), "step")


@dataclass(frozen=True, eq=False)
class Category:
    """What finds a category, and what is done then."""

    name: str
    weights: np.ndarray  # (support vectors,)
    bias: float  # detected when the score is above 0
    colour: MemoryColour | None = None  # None when no frame with a measured light showed it
    votes: np.ndarray | None = None  # per colour word: whether its cells may join the segment
    steps: Mapping[str, Step] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require(isinstance(self.name, str) and abs(self.bias) < 1000, "category")


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that `isp train` learns. `card` says from what, and how."""

    features: tuple[Feature, ...]
    categories: tuple[Category, ...]
    learned_step: bool = False  # otherwise the closest point of the ellipse, as published
    card: Mapping[str, Any] = field(default_factory=dict)
    kernel_weights: np.ndarray | None = None  # by feature, of a sum of their kernels; None for the product

    def __post_init__(self) -> None:
        vectors = {(len(f.support),) for f in self.features} | {c.weights.shape for c in self.categories}
        require(len(vectors) == 1 and bool(self.features), "support vector counts")
        if self.kernel_weights is not None:
            require(self.kernel_weights.shape == (len(self.features),), "kernel weights")
        last = self.features[-1]
        for votes in (category.votes for category in self.categories if category.votes is not None):
            require(self.learned_step and last.descriptor == "colour", "votes")
            require(votes.dtype == np.bool_ and votes.shape == last.words.shape[:1], "votes")

    @staticmethod
    def load(source: "Model | PathLike | None" = None) -> "Model":
        """The default model, `paper`, or a file from `isp train`."""
        if isinstance(source, Model):
            return source
        if source is None or source in ("default", "paper"):
            return _built_in(source or "default")
        return _ARCHIVE.read(source)

    def save(self, path: PathLike) -> None:
        """Write the model atomically."""
        _ARCHIVE.write(self, path)


_ARCHIVE = Archive(
    Model,
    FORMAT_VERSION,
    "Give default, paper or a file from isp train.",
    (Feature, MemoryColour, Step, Category),
)


@cache
def _built_in(name: str) -> Model:
    return _ARCHIVE.read(BUILT_IN / f"{name}.npz")
