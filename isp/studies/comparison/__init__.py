"""Ranks features and their combinations by average precision: what `isp compare` does."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations
from typing import Any

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from isp.errors import IspError
from isp.io.files import PathLike
from isp.parallel import Progress
from isp.recognition.normalise import USUAL, feature_names
from isp.sources.classes import ClassSet
from isp.studies.comparison.histograms import Cache, count_words, default_folder
from isp.studies.comparison.results import Comparison
from isp.studies.comparison.scoring import KernelScorer
from isp.training.augment import RELIGHTINGS
from isp.training.recipe import choose_recipe
from isp.training.vocabulary import check_features

WORDS = 4000
MAX_KERNEL_BYTES = 8 << 30
# The paper's features, and the viewfinder's other descriptors.
FEATURES = (
    *(f"{name}@none" for name in ("sift", "opponent-sift", "c-sift", "w-sift", "joint-rgb-sift")),
    *(
        f"joint-rgb-sift@{scope}{name}"
        for scope in ("", "local-")
        for name in ("max-rgb", USUAL, "gray-edge")
    ),
    "centile@none",
    "colour",
)


def compare(
    dataset: PathLike,
    features: str | Iterable[str] | None = None,
    words: int = WORDS,
    *,
    relight: str | None = None,
    grid_step: int | None = None,
    seed: int = 0,
    cache: PathLike | bool = True,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Train and test every feature, every pair, the product of all, and multiple kernel learning.

    Parameters
    ----------
    dataset
        A dataset with a `label` column, a folder with a folder for each class, or PASCAL VOC 2007.
    features
        Names such as "c-sift" or "rgb-sift@local-gray-world"; by default `FEATURES`.
    words
        Of each vocabulary; `colour` gets no more than 256.
    relight
        "global" or "varying": cast random light on the test images.
    cache
        A folder for vocabularies and histograms; True for the user's cache folder, False for none.
    """
    names = tuple(feature_names(FEATURES if features is None else features))
    recipe = choose_recipe(
        "paper", descriptors=names, words=words, colour_words=min(words, 256), grid_step=grid_step, seed=seed
    )
    check_features(recipe)
    if relight is not None and relight not in RELIGHTINGS:
        raise IspError(f"no relighting is called {relight!r}. Use {' or '.join(RELIGHTINGS)}.")
    images = ClassSet.open(dataset)
    sizes = {"train": len(images.train.rows), "test": len(images.test.rows)}
    if (needed := 4 * (len(names) + 4) * sizes["train"] * sum(sizes.values())) > MAX_KERNEL_BYTES:
        raise IspError(
            f"{dataset}: its kernels would take {needed / 2**30:.1f} GB, and the limit is "
            f"{MAX_KERNEL_BYTES >> 30}. Use fewer features or images."
        )

    store = Cache(default_folder(), optional=True) if cache is True else Cache(cache or None)
    histograms = count_words(images, recipe, relight, store, jobs, progress)
    scorer = KernelScorer(images, seed)
    entries = [
        partial(scorer.add_feature, *entry) for entry in zip(recipe.descriptors, *histograms, strict=True)
    ]
    _in_threads(entries, jobs, progress, "χ² kernels")
    fits = [partial(scorer.product, "feature", [name]) for name in names]
    fits += [partial(scorer.product, "pair", pair) for pair in combinations(names, 2)]
    fits += [partial(scorer.product, "product", names)] * (len(names) > 2)
    fits += [partial(scorer.mkl, names)] * (len(names) > 1)
    results = _in_threads(fits[::-1], jobs, progress, "fitting")[::-1]  # MKL is the longest, so it starts

    settings = {"words": words, "grid_step": recipe.grid_step, "relight": relight, "seed": seed}
    warnings = [
        f"{name} and {name}@{USUAL} are one feature. For the uncorrected image write {name}@none."
        for name in names
        if f"{name}@{USUAL}" in names
    ]
    by_name = {scored.name: scored for scored in results}
    return Comparison({"dataset": str(dataset), **sizes, **settings}, images.classes, by_name, warnings)


def _in_threads(
    tasks: Sequence[Callable[[], Any]], jobs: int | None, progress: Progress | None, title: str
) -> list[Any]:
    """Run the tasks on threads, which share the kernels. Both libsvm and χ² release the GIL."""
    outcomes = []
    with threadpool_limits(1):
        for outcome in Parallel(jobs or -1, "threading", return_as="generator")(delayed(t)() for t in tasks):
            outcomes.append(outcome)
            if progress:
                progress(title, len(outcomes), len(tasks))
    return outcomes
