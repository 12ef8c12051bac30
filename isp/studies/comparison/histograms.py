"""Counts each feature's visual words in a set of images, and caches vocabularies and counts on disk."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from time import thread_time
from typing import TypeVar

import numpy as np

import isp
from isp.errors import IspError, blame
from isp.io.archive import Archive
from isp.io.cache import cache_folder
from isp.io.files import PathLike, file_bytes
from isp.model import Feature
from isp.parallel import Progress, map_batches
from isp.sources.classes import ClassSet
from isp.sources.dataset import Row
from isp.training.examples import Example, Viewer
from isp.training.recipe import Recipe
from isp.training.vocabulary import learn_vocabularies

FORMAT_VERSION = 1
Entry = TypeVar("Entry")
_VOCABULARY_IMAGES = 300


def default_folder() -> Path:
    """Return the cache's folder in the user's cache directory."""
    return cache_folder("histograms")


def key_of(*parts: object) -> str:
    """Return a hash of `parts` and of the package's code."""
    return hashlib.sha256(repr((_code_key(), parts)).encode()).hexdigest()[:32]


def rows_key(rows: list[Row]) -> str:
    """Return a hash of the images' contents and sensors, which ignores their names and dates."""
    layouts = [(r.line, r.sensor_name, r.reader.size, r.reader.format, r.reader.stride) for r in rows]
    sensors = [sensor.as_dict() for sensor in dict.fromkeys(row.reader.sensor for row in rows)]
    return key_of(layouts, sensors, _contents(row.path for row in rows))


@cache
def _code_key() -> list[bytes]:
    home = Path(isp.__file__).parent
    files = (file for file in sorted(home.rglob("*.py")))
    return [hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest(), np.__version__.encode()]


def _contents(paths: Iterable[Path]) -> list[bytes]:
    digests = []
    for path in paths:
        with blame(path):
            file_bytes(path)
            with open(path, "rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").digest())
    return digests


@dataclass(frozen=True)
class Cache:
    """Holds dataclasses of arrays. With no folder it holds nothing."""

    folder: PathLike | None
    optional: bool = False  # a folder that cannot be written is then no error

    def get(self, key: str, kind: type[Entry]) -> Entry | None:
        """Return an entry, or None if it is missing or damaged."""
        try:
            return _archive(kind).read(Path(self.folder, f"{key}.npz")) if self.folder else None
        except IspError:
            return None

    def put(self, key: str, entry: object) -> None:
        if self.folder:
            with suppress(IspError) if self.optional else nullcontext():
                _archive(type(entry)).write(entry, Path(self.folder, f"{key}.npz"))


def _archive(kind: type[Entry]) -> Archive[Entry]:
    return Archive(kind, FORMAT_VERSION, "Delete it.")


@dataclass(frozen=True, eq=False)
class Histograms:
    bins: np.ndarray  # (images, words) counts
    milliseconds: float  # the median CPU time from a viewfinder to its histogram


def count_words(
    images: ClassSet,
    recipe: Recipe,
    relight: str | None,
    cache: Cache,
    jobs: int | None,
    progress: Progress | None,
) -> tuple[list[Histograms], list[Histograms]]:
    """Return the histograms of each of the recipe's features, for `train` and for `test`."""
    train, test = images.train.rows, images.test.rows
    train_key, test_key = rows_key(train), rows_key(test)
    # A recipe each, so that a feature's words do not depend on its company.
    recipes = [replace(recipe, descriptors=(name,)) for name in recipe.descriptors]
    keys = {key_of(train_key, each): each for each in recipes}
    examples = [Example(row) for row in train]
    vocabularies = _vocabularies(examples, keys, recipe.seed, cache, jobs, progress)
    seeds = np.random.default_rng(recipe.seed).integers(2**31, size=len(test)).tolist()
    relit = [Example(row, relight, seed) for row, seed in zip(test, seeds, strict=True)]
    return (
        _histograms(examples, "train", vocabularies, cache, jobs, progress),
        _histograms(relit, (test_key, relight), vocabularies, cache, jobs, progress),
    )


def _vocabularies(
    examples: list[Example],
    recipes: dict[str, Recipe],
    seed: int,
    cache: Cache,
    jobs: int | None,
    progress: Progress | None,
) -> dict[str, Feature]:
    found = {key: feature for key in recipes if (feature := cache.get(key, Feature))}
    missing = [key for key in recipes if key not in found]
    sample = [
        examples[i] for i in np.random.default_rng(seed).permutation(len(examples))[:_VOCABULARY_IMAGES]
    ]
    work, wanted = partial(_learn, examples=sample), [recipes[key] for key in missing]
    learned = map_batches(work, wanted, jobs, progress, "learning words", frames_per_item=len(sample))
    for key, feature in zip(missing, learned, strict=True):
        found[key] = feature
        cache.put(key, feature)
    return {key: found[key] for key in recipes}


def _learn(recipes: Sequence[Recipe], examples: list[Example]) -> list[Feature]:
    return [learn_vocabularies(examples, recipe, 1, None)[0] for recipe in recipes]


def _histograms(
    examples: list[Example],
    identity: object,
    vocabularies: dict[str, Feature],
    cache: Cache,
    jobs: int | None,
    progress: Progress | None,
) -> list[Histograms]:
    features = {key_of(key, identity): feature for key, feature in vocabularies.items()}
    found = {key: histograms for key in features if (histograms := cache.get(key, Histograms))}
    if missing := [key for key in features if key not in found]:
        work = partial(_count, features=[features[key] for key in missing])
        by_image = list(map_batches(work, examples, jobs, progress, "counting words"))
        for i, key in enumerate(missing):
            bins, seconds = zip(*(counted[i] for counted in by_image), strict=True)
            found[key] = Histograms(np.array(bins), 1000 * float(np.median(seconds)))
            cache.put(key, found[key])
    return [found[key] for key in features]


def _count(examples: Sequence[Example], features: list[Feature]) -> list[list[tuple[np.ndarray, float]]]:
    """Return each image's histogram and CPU time by feature. The time includes the feature's correction."""
    viewer = Viewer()
    chains = [viewer.bags([feature]) for feature in features]
    by_image: list[list[tuple[np.ndarray, float]]] = []
    for example in examples:
        view, _ = viewer.view(example)
        by_image.append([])
        for chain, (bag,) in chains:
            start = thread_time()
            chain.run(view)
            by_image[-1].append((bag.histogram.astype(np.uint16), thread_time() - start))
    return by_image
