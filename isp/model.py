"""A trained model of the categories. `isp.io.archive` defines its file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from isp.errors import in_range
from isp.io.archive import BUILT_IN, Archive, is_table, require
from isp.io.files import PathLike

FORMAT_VERSION = 2
# Kernels check no bounds, so every part checks its own shapes and ranges. These limits keep the sum of a
# support vector's bins within 32 bits, and a small file from asking for gigabytes of buffers.
MAX_WORDS = 4096
_MAX_DIMENSIONS, _MAX_UNITS, _MAX_FEATURES, _MAX_CATEGORIES, _MAX_VECTORS = 1024, 1024, 32, 255, 1 << 17
_LARGEST_CHROMATICITY = 1024
_MAX_WORD_UNITS = 256
OTHER_ESTIMATOR = "other"  # the family of estimators that training does not know


def step_key(estimator: str, has_daylight: bool) -> str:
    """A step is learned for each family of estimators, with and without `d65_white`."""
    return f"{estimator}+daylight" if has_daylight else estimator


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
        require(
            is_table(self.mean, 1) and is_table(self.basis, 2) and is_table(self.words, 2), "PCA or words"
        )
        require(self.basis.shape == (self.words.shape[1], len(self.mean)), "PCA shapes")
        require(len(self.words) <= MAX_WORDS and max(self.basis.shape) <= _MAX_DIMENSIONS, "table sizes")
        require(is_table(self.support, 2) and self.support.dtype == np.uint16, "support")
        require(self.support.shape[1] == len(self.words) and len(self.support) <= _MAX_VECTORS, "support")
        require(_is_name(self.descriptor) and isinstance(self.damped, bool), "descriptor")
        require(type(self.grid_step) is int and in_range(self.gamma, 0, 100), "grid step or gamma")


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
        for pair in (self.centre, self.deviations):
            require(is_table(pair, 1, _LARGEST_CHROMATICITY) and len(pair) == 2 and pair.min() > 0, "ellipse")
        require(is_table(self.axes, 2, 1.001) and self.axes.shape == (2, 2), "axes")
        require(
            in_range(self.memory_radius, 1e-3, 1e6) and in_range(self.segment_radius, 1e-3, 1e6), "radius"
        )
        require(in_range(self.min_coverage, 0, 1), "coverage limit")


@dataclass(frozen=True, eq=False)
class Step:
    """A learned step: a network with one hidden layer. See `isp.awb.refine.learned_step`."""

    hidden: np.ndarray  # (units, inputs + 1); the last column is the bias
    output: np.ndarray  # (outputs, inputs + units + 1)

    def __post_init__(self) -> None:
        require(is_table(self.hidden, 2) and is_table(self.output, 2), "step")
        require(self.output.shape[1] == sum(self.hidden.shape) and len(self.hidden) <= _MAX_UNITS, "step")


@dataclass(frozen=True, eq=False)
class WordMemory:
    """The colour words' memory colours, and the network that weighs their votes. See `isp.awb.recall`.

    The last column of each of the four layers is its bias.
    """

    colours: np.ndarray  # (4, words): stops of R/G and B/G under the true light, of surfaces and of edges
    looks: np.ndarray  # (units, 6)
    biases: np.ndarray  # (units, words)
    context: np.ndarray  # reads the pooled units and 3 inputs of daylight
    queries: np.ndarray  # reads the context; a row for each of 2 ballots and each unit
    hidden: np.ndarray  # reads the inputs of daylight, the context and the ballots' 4 results
    output: np.ndarray  # reads the hidden units; 2 rows
    shares: Mapping[str, float]  # by `step_key`: of the way from the initial light to the words'

    def __post_init__(self) -> None:
        tables = self.colours, self.looks, self.biases, self.context, self.queries, self.hidden, self.output
        require(all(is_table(table, 2) for table in tables), "word memory")
        (units, words), context, hidden = self.biases.shape, len(self.context), len(self.hidden)
        shapes = [(4, words), (units, 6), (units, words), (context, units + 4), (2 * units, context + 1)]
        shapes += [(hidden, context + 8), (2, hidden + 1)]
        require([table.shape for table in tables] == shapes, "word memory's shapes")
        require(max(units, context, hidden) <= _MAX_WORD_UNITS, "word memory's size")
        require(isinstance(self.shares, Mapping), "shares")
        require(all(step_key(OTHER_ESTIMATOR, known) in self.shares for known in (False, True)), "shares")
        require(all(in_range(share, 0, 1) for share in self.shares.values()), "shares")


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
        require(_is_name(self.name), "category name")
        require(is_table(self.weights, 1) and in_range(self.bias, -1000, 1000), "weights or bias")
        require(isinstance(self.colour, MemoryColour | None), "memory colour")
        require(isinstance(self.votes, np.ndarray | None), "votes")
        require(isinstance(self.steps, Mapping) and _all_are(Step, self.steps.values()), "steps")


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that `isp train` learns. `card` says from what, and how."""

    features: tuple[Feature, ...]
    categories: tuple[Category, ...]
    learned_step: bool = False  # otherwise the closest point of the ellipse, as published
    card: Mapping[str, Any] = field(default_factory=dict)
    kernel_weights: np.ndarray | None = None  # by feature, of a sum of their kernels; None for the product
    gradual_step: bool = False  # whether a learned step grows from nothing at its category's thresholds
    word_memory: WordMemory | None = None  # of the last feature's words

    def __post_init__(self) -> None:
        require(_all_are(Feature, self.features) and 0 < len(self.features) <= _MAX_FEATURES, "features")
        require(_all_are(Category, self.categories) and len(self.categories) <= _MAX_CATEGORIES, "categories")
        require(
            len({category.name for category in self.categories}) == len(self.categories), "category names"
        )
        require(isinstance(self.learned_step, bool) and isinstance(self.card, Mapping), "header")
        require(isinstance(self.gradual_step, bool), "header")
        vectors = {len(f.support) for f in self.features} | {len(c.weights) for c in self.categories}
        require(len(vectors) == 1, "support vector counts")
        if (weights := self.kernel_weights) is not None:
            require(is_table(weights, 1) and len(weights) == len(self.features), "kernel weights")
        last = self.features[-1]
        for votes in (category.votes for category in self.categories if category.votes is not None):
            require(self.learned_step and last.descriptor == "colour", "votes")
            require(votes.dtype == np.bool_ and votes.shape == last.words.shape[:1], "votes")
        if (remembered := self.word_memory) is not None:
            require(isinstance(remembered, WordMemory) and self.learned_step, "word memory")
            require(
                last.descriptor == "colour" and remembered.biases.shape[1] == len(last.words), "word memory"
            )

    @staticmethod
    def load(source: "Model | PathLike | None" = None) -> "Model":
        """The default model, `paper`, or a file from `isp train`."""
        if isinstance(source, Model):
            return source
        if source is None or (isinstance(source, str) and source in ("default", "paper")):
            return _built_in(source or "default")
        return _ARCHIVE.read(source)

    def save(self, path: PathLike) -> None:
        """Write the model atomically."""
        _ARCHIVE.write(self, path)


def _is_name(name: object) -> bool:
    return isinstance(name, str) and name.isprintable()


def _all_are(kind: type, parts: Iterable[object]) -> bool:
    return all(isinstance(part, kind) for part in parts)


_ARCHIVE = Archive(
    Model,
    FORMAT_VERSION,
    "Give default, paper or a file from isp train.",
    (Feature, MemoryColour, Step, WordMemory, Category),
)


@cache
def _built_in(name: str) -> Model:
    return _ARCHIVE.read(BUILT_IN / f"{name}.npz")
