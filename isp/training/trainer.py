"""Datasets to a model: the order of training's steps."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from isp import __version__
from isp.errors import IspError
from isp.io.files import PathLike
from isp.model import Category, Feature, Model
from isp.parallel import Progress
from isp.recognition.normalise import feature_names
from isp.sources.dataset import Dataset
from isp.training import classifier
from isp.training.categories import NEGATIVE, POSITIVE, fit_ellipse, label_frames, positive_share, word_votes
from isp.training.classifier import learn_kernel_weights, rates, run_folds, sensor_sets, weighted_sum
from isp.training.examples import Example, altered
from isp.training.recipe import Recipe, choose_recipe
from isp.training.steps import gather_samples, learn_steps
from isp.training.survey import Survey, survey
from isp.training.vocabulary import check_features, learn_vocabularies, patch_count
from isp.training.word_memory import with_word_memory

MAX_FRAMES = 20_000  # the kernel matrices grow with its square: about 10 GB here
_MOST_EXAMPLES = 15_000  # altered copies stop here
_FEWEST_OF_A_KIND = 3


def train(
    datasets: PathLike | Iterable[PathLike],
    recipe: str = "default",
    *,
    descriptors: str | Sequence[str] | None = None,
    combine: str | None = None,
    words: int | None = None,
    colour_words: int | None = None,
    grid_step: int | None = None,
    support_vectors: int | None = None,
    augment: bool | None = None,
    word_memory: bool | None = None,
    seed: int | None = None,
    validate: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Model:
    """Learn a model from the masked rows of the datasets' `train` splits (all rows, where there is no split).

    `recipe` is `default` or `paper`; the arguments that are not None change it. `validate` adds
    leave-one-sensor-out rates to the model's card.
    """
    plan = choose_recipe(
        recipe,
        descriptors=tuple(feature_names(descriptors)) if descriptors else None,
        combine=combine,
        words=words,
        colour_words=colour_words,
        grid_step=grid_step,
        support_vectors=support_vectors,
        augment=augment,
        word_memory=word_memory,
        seed=seed,
    )
    check_features(plan)
    opened = [Dataset.open(d) for d in ([datasets] if isinstance(datasets, str | os.PathLike) else datasets)]
    by_dataset = [_examples(dataset) for dataset in opened]
    examples = [example for found in by_dataset for example in found]
    if not 0 < len(examples) <= MAX_FRAMES:
        raise IspError(f"{len(examples)} frames to train on. Give datasets with 1 to {MAX_FRAMES} in all.")
    names = list(dict.fromkeys(name for dataset in opened for name in dataset.categories.values()))
    frames = {
        dataset.folder.resolve().name: len(found) for dataset, found in zip(opened, by_dataset, strict=True)
    }

    features = learn_vocabularies(examples, plan, jobs, progress)
    seen = survey(examples, features, names, jobs, progress)
    _require_both_kinds(names, _labels(names, seen))
    if plan.augment:
        empty = np.nan_to_num(seen.coverage, nan=0).max(axis=1) < 0.002
        if copies := altered(examples, empty, _MOST_EXAMPLES - len(examples), plan.seed):
            examples, seen = examples + copies, seen.join(survey(copies, features, names, jobs, progress))

    model, held_out = _fit(
        examples, seen, features, names, plan, validate, jobs or effective_n_jobs(-1), progress
    )
    if plan.word_memory and plan.learned_step and features[-1].descriptor == "colour":
        rows = [row for dataset in opened for row in dataset.training_rows()]
        model = with_word_memory(model, rows, plan.seed, jobs, progress)
    if plan.learned_step:
        samples = gather_samples(examples, held_out, model, jobs, progress)
        steps = learn_steps(samples, not model.word_memory, plan.seed, jobs, progress)
        model = replace(
            model, categories=tuple(replace(c, steps=steps.get(c.name, {})) for c in model.categories)
        )
    return replace(
        model, card={"made_by": __version__, "recipe": asdict(plan), "frames": frames, **model.card}
    )


def _examples(dataset: Dataset) -> list[Example]:
    if not (examples := [Example(row) for row in dataset.training_rows() if row.has_mask]):
        raise IspError(f"{dataset.folder}: no train row has a mask or boxes. Add a mask or boxes column.")
    return examples


def _labels(names: list[str], seen: Survey) -> np.ndarray:
    return np.array([label_frames(name, seen.coverage[:, i]) for i, name in enumerate(names)])


def _require_both_kinds(names: list[str], labels: np.ndarray) -> None:
    for name, kinds in zip(names, labels, strict=True):
        counts = [np.count_nonzero(kinds == kind) for kind in (POSITIVE, NEGATIVE)]
        if min(counts) < _FEWEST_OF_A_KIND:
            raise IspError(
                f"{name} covers {positive_share(name):.0%} of {counts[0]} frames and is absent from "
                f"{counts[1]}. Give at least {_FEWEST_OF_A_KIND} of each, or leave it out in categories.json."
            )


def _fit(
    examples: list[Example],
    seen: Survey,
    features: list[Feature],
    names: list[str],
    plan: Recipe,
    validate: bool,
    jobs: int,
    progress: Progress | None,
) -> tuple[Model, np.ndarray]:
    """Return the model without its steps, and every example's held-out scores."""
    labels, folds, sets = _labels(names, seen), run_folds(examples), sensor_sets(examples)
    real = slice(sum(example.alteration is None for example in examples))  # originals come first
    distances = [
        classifier.pairwise_chi2(bins, patch_count(feature), jobs)
        for bins, feature in zip(seen.histograms, features, strict=True)
    ]
    if plan.combine == "mkl":
        gammas, cost = [1 / classifier.mean_chi2(d[real, real]) for d in distances], classifier.COSTS[0]
        kernel, kernel_weights = _learned_sum(distances, gammas, labels, cost)
    else:
        gammas, cost = classifier.choose_kernel(
            [d[real, real] for d in distances], labels[:, real], folds[real], jobs, progress
        )
        kernel, kernel_weights = classifier.kernel_matrix(distances, gammas), None
    del distances

    held_out = classifier.held_out_scores(kernel, labels, folds, cost, jobs)
    thresholds = np.zeros(len(names))
    if plan.false_positive_rate:
        thresholds = classifier.thresholds_at(plan.false_positive_rate, held_out[:, real], labels[:, real])
    weights, biases = map(
        np.array, zip(*(classifier.fit_svm(kernel, kinds, cost) for kinds in labels), strict=True)
    )
    support, weights, biases = classifier.share_support(
        kernel, weights, biases - thresholds, plan.support_vectors
    )

    def rates_by_sensor(scores: np.ndarray) -> dict[str, Any]:
        members = {str(name): np.flatnonzero(sets[real] == name) for name in np.unique(sets)}
        return {
            name: {
                sensor: rates(scores[c, at] - thresholds[c], labels[c, at]) for sensor, at in members.items()
            }
            for c, name in enumerate(names)
        }

    card = {"examples": len(examples), "cost": cost, "cross_validation": rates_by_sensor(held_out)}
    if validate and len(np.unique(sets)) > 1:
        card["leave_one_sensor_out"] = rates_by_sensor(
            classifier.held_out_scores(kernel, labels, sets, cost, jobs)
        )

    categories = []
    for c, name in enumerate(names):
        colour = fit_ellipse(name, seen.chromaticity[:, c], seen.pixels[:, c], plan.learned_step)
        shown, votes = labels[c] == POSITIVE, None
        if plan.learned_step and features[-1].descriptor == "colour":
            votes = word_votes(seen.word_hits[shown, c], seen.word_hits[shown, -1])
        categories.append(Category(name, weights[c].astype(np.float32), float(biases[c]), colour, votes))
    fitted = [
        replace(f, gamma=g, support=h[support])
        for f, g, h in zip(features, gammas, seen.histograms, strict=True)
    ]
    model = Model(
        tuple(fitted), tuple(categories), plan.learned_step, card, kernel_weights, plan.learned_step
    )
    return model, held_out - thresholds[:, None]


def _learned_sum(
    distances: list[np.ndarray], gammas: list[float], labels: np.ndarray, cost: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the kernel, and its weights. The kernels take the place of `distances`, to save memory."""
    for i, gamma in enumerate(gammas):
        distances[i] = classifier.kernel_matrix([distances[i]], [gamma])
    weights = learn_kernel_weights(distances, labels, cost)[0].astype(np.float32)
    return weighted_sum(distances, weights), weights
