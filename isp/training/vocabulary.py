"""PCA and k-means words from a sample of descriptors."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from isp.context import LONG_SIDE, SHORT_SIDE
from isp.errors import IspError
from isp.fixed.memory import Memory
from isp.model import Feature
from isp.parallel import Progress, map_batches
from isp.precision import Precision
from isp.recognition.descriptors import make_descriptor
from isp.training.examples import Example, Viewer
from isp.training.recipe import Recipe

_FRAMES, _PATCHES = 800, 100_000
_TURNED = 3  # one frame in so many
_MOST_DAMPED_WORDS = 1024  # beyond this, counts are too small to need it, and χ² could overflow
# Beyond this many words k-means++ alone takes minutes, so k-means starts from patches, on a smaller sample.
_MOST_CAREFUL_WORDS, _QUICK_PATCHES, _QUICK_ITERATIONS = 1024, 60_000, 6


def check_features(recipe: Recipe) -> None:
    """Refuse a bad name or grid step before any frame is read."""
    Viewer().describers(recipe.descriptors, recipe.grid_step)


def learn_vocabularies(
    examples: Sequence[Example], recipe: Recipe, jobs: int | None, progress: Progress | None
) -> list[Feature]:
    """A feature for each descriptor, as yet with no γ and one empty support vector."""
    chosen = _even_over_sensors(examples, np.random.default_rng(recipe.seed))
    if recipe.augment:  # a horizon on its side needs words too
        chosen[::_TURNED] = [Example(e.row, turns=1 + 2 * (e.row.line % 2)) for e in chosen[::_TURNED]]
    words = max(map(recipe.words_of, recipe.descriptors))
    patches = min(_PATCHES, 200 * words) if words <= _MOST_CAREFUL_WORDS else _QUICK_PATCHES
    work = partial(_sample_patches, recipe=recipe, count=-(-patches // len(chosen)))
    samples = list(map_batches(work, chosen, jobs, progress, "sampling patches"))
    features = []
    for i, name in enumerate(recipe.descriptors):
        features.append(_cluster(name, np.vstack([sample[i] for sample in samples]), recipe))
        if progress:
            progress("clustering", i + 1, len(recipe.descriptors))
    return features


def _even_over_sensors(examples: Sequence[Example], rng: np.random.Generator) -> list[Example]:
    """Half photographs and half raw frames where there are both, however many there are of each."""
    is_photograph = np.array([example.is_photograph for example in examples])
    odds = 1 / np.bincount(is_photograph)[is_photograph.astype(int)]
    return [
        examples[i]
        for i in sorted(rng.choice(len(examples), min(_FRAMES, len(examples)), False, odds / odds.sum()))
    ]


def _sample_patches(examples: Sequence[Example], recipe: Recipe, count: int) -> list[list[np.ndarray]]:
    viewer, samples = Viewer(), []
    chain, stages = viewer.describers(recipe.descriptors, recipe.grid_step)
    for example in examples:
        chain.run(viewer.view(example)[0])
        sample, rng = [], np.random.default_rng([recipe.seed, example.row.line])
        for descriptor in (stage.descriptor for stage in stages):
            codes = descriptor.values[: descriptor.length, rng.permutation(descriptor.patches)[:count]]
            sample.append((codes.T / viewer.precision.one("descriptor")).astype(np.float32))
        samples.append(sample)
    return samples


def _cluster(name: str, patches: np.ndarray, recipe: Recipe) -> Feature:
    words = recipe.words_of(name)
    distinct = list({patch.tobytes(): i for i, patch in enumerate(patches)}.values())
    if len(distinct) < max(words, recipe.dimensions):
        raise IspError(
            f"the frames have only {len(distinct)} different {name} patches. Add frames, or use fewer words."
        )
    pca = PCA(min(recipe.dimensions_of(name), patches.shape[1]), random_state=recipe.seed).fit(patches)
    points, means = pca.transform(patches), KMeans(words, n_init=1, max_iter=25, random_state=recipe.seed)
    if words > _MOST_CAREFUL_WORDS:
        starts = np.random.default_rng(recipe.seed).choice(distinct, words, replace=False)
        means.set_params(init=points[starts], max_iter=_QUICK_ITERATIONS)
    with threadpool_limits(1, "openmp"):  # threads would add up the centres in any order
        means.fit(points)
    centres, support = means.cluster_centers_.astype(np.float32), np.zeros((1, words), np.uint16)
    damped = recipe.damped and words <= _MOST_DAMPED_WORDS
    return Feature(name, recipe.grid_step, pca.mean_, pca.components_, centres, 0.0, support, damped)


def patch_count(feature: Feature) -> int:
    shape = SHORT_SIDE, LONG_SIDE
    return len(make_descriptor(feature.descriptor, shape, feature.grid_step, Memory(Precision())).patches)
