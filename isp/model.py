"""A trained model, and its file: a zip of NumPy arrays and one JSON header. Nothing is pickled."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from isp.errors import IspError
from isp.files import PathLike, atomic_output

FORMAT_VERSION = 1
MAX_BYTES = 512 << 20  # of all arrays, unpacked
BUILT_IN = Path(__file__).with_name("models")


@dataclass(frozen=True, eq=False)
class Feature:
    """One bag of words: a descriptor, its PCA, its vocabulary and its part of the kernel."""

    descriptor: str
    grid_step: int
    mean: np.ndarray  # (descriptor length,)
    basis: np.ndarray  # (dimensions, descriptor length)
    words: np.ndarray  # (words, dimensions)
    gamma: float
    support: np.ndarray  # (support vectors, words): uint16 counts, shared by all categories

    def __post_init__(self) -> None:
        _require(self.basis.shape == (self.words.shape[1], *self.mean.shape), "PCA shapes")
        _require(
            self.support.dtype == np.uint16 and self.support.shape[1:] == self.words.shape[:1], "support"
        )
        _require(min(*self.basis.shape, *self.support.shape) > 0, "empty tables")
        _require(type(self.grid_step) is int and 0 <= self.gamma < 100, "grid step or gamma")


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
        _require(self.centre.shape == self.deviations.shape == (2,) and self.axes.shape == (2, 2), "ellipse")
        _require(min(*self.centre, *self.deviations, self.memory_radius, self.segment_radius) > 0, "ellipse")
        _require(0 <= self.min_coverage <= 1, "coverage limit")


@dataclass(frozen=True, eq=False)
class Step:
    """A learned step: a network with one hidden layer. See `isp.kernels.memory.learned_step`."""

    hidden: np.ndarray  # (units, inputs + 1); the last column is the bias
    output: np.ndarray  # (outputs, units + 1)

    def __post_init__(self) -> None:
        _require(self.hidden.ndim == 2 and self.output.shape[1:] == (len(self.hidden) + 1,), "step")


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
        _require(isinstance(self.name, str) and abs(self.bias) < 1000, "category")


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that `isp train` learns. `card` says from what, and how."""

    features: tuple[Feature, ...]
    categories: tuple[Category, ...]
    learned_step: bool = False  # otherwise the closest point of the ellipse, as published
    card: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        vectors = {(len(f.support),) for f in self.features} | {c.weights.shape for c in self.categories}
        _require(len(vectors) == 1 and bool(self.features), "support vector counts")
        last = self.features[-1]
        for votes in (category.votes for category in self.categories if category.votes is not None):
            _require(self.learned_step and last.descriptor == "colour", "votes")
            _require(votes.dtype == np.bool_ and votes.shape == last.words.shape[:1], "votes")

    @staticmethod
    def load(source: "Model | PathLike | None" = None) -> "Model":
        """The default model, `paper`, or a file from `isp train`."""
        if isinstance(source, Model):
            return source
        if source is None or source in ("default", "paper"):
            return _built_in(source or "default")
        return _read(Path(source))

    def save(self, path: PathLike) -> None:
        """Write the model atomically."""
        arrays: dict[str, Any] = {}
        header = {"version": FORMAT_VERSION, "model": _flatten(self, "model", arrays)}
        with atomic_output(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def _require(condition: bool, what: str) -> None:
    if not condition:
        raise ValueError(f"bad {what}")


@cache
def _built_in(name: str) -> Model:
    return _read(BUILT_IN / f"{name}.npz")


_PARTS = {part.__name__: part for part in (Feature, MemoryColour, Step, Category, Model)}


def _flatten(value: Any, place: str, arrays: dict[str, Any]) -> Any:
    """`value` as JSON, with its arrays moved to `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[place] = value.astype(np.float32) if value.dtype.kind == "f" else value
        return {"$array": place}
    if is_dataclass(value):
        members = {f.name: getattr(value, f.name) for f in fields(value)}
        return {"$type": type(value).__name__, **_flatten(members, place, arrays)}
    if isinstance(value, Mapping):
        return {key: _flatten(item, f"{place}.{key}", arrays) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_flatten(item, f"{place}.{i}", arrays) for i, item in enumerate(value)]
    return value


def _restore(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return tuple(_restore(item, archive) for item in value)
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return _read_array(archive, value["$array"])
    members = {key: _restore(item, archive) for key, item in value.items() if key != "$type"}
    return _PARTS[value["$type"]](**members) if "$type" in value else members


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Like `np.load`, but the data must be there before its claimed size is believed."""
    stream = io.BytesIO(archive.read(f"{name}.npy"))
    _require(np.lib.format.read_magic(stream) == (1, 0), "array version")
    shape, by_columns, dtype = np.lib.format.read_array_header_1_0(stream)
    _require(dtype.kind in "buif", "array type")
    array = np.frombuffer(stream.read(), dtype, math.prod(shape))
    _require(bool(np.isfinite(array).all()), "numbers")
    return array.reshape(shape, order="F" if by_columns else "C")


def _read(path: Path) -> Model:
    way_out = "Give default, paper or a file from isp train."
    malformed = (ValueError, KeyError, TypeError, IndexError, AttributeError, OverflowError, RuntimeError)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise IspError(f"{path}: its arrays are over the limit of {MAX_BYTES >> 20} MB. {way_out}")
            header = json.loads(_read_array(archive, "header").tobytes())
            if header["version"] != FORMAT_VERSION:
                raise IspError(
                    f"{path}: model format {header['version']} is unknown. Upgrade viewfinder-isp."
                )
            model = _restore(header["model"], archive)
            _require(isinstance(model, Model), "header")
            return model
    except OSError as error:
        raise IspError(f"{path}: {error.strerror}. {way_out}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, TokenError, *malformed) as error:
        raise IspError(f"{path}: not a model, or damaged ({error}). {way_out}") from None
