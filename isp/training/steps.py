"""Learning how far to step: for each category, each family of estimators, with and without daylight."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from isp.awb.estimator import OTHER_ESTIMATOR
from isp.awb.estimators import TYPICAL, make_estimator
from isp.awb.lights import normalised
from isp.awb.refine import NEVER_STEPPED, Refine, step_key
from isp.model import Model, Step
from isp.parallel import Progress, map_batches
from isp.stage import Chain, of_type
from isp.training.examples import Example, Viewer
from isp.training.network import fit_step

FEWEST_FRAMES = 8
DAYLIGHT_ERROR = 0.06  # stops: how far a camera's stated `d65_white` may be from its true one
RELIT_SHARE = 0.2  # of the weight goes to the same scenes under lamps
MISTAKE_WEIGHT = 2  # indoors, more detections are mistakes than in a mostly outdoor dataset
_COPIES = 4
_NEAR_MISS = 0.15  # frames this far below the threshold teach too: another camera may detect them
_TRACE = 0.02  # a mask that covers less of the frame counts as empty
_DAYLIGHT = slice(2, 4)  # of the network's inputs
# Words flip at the least change of a frame. Noise on what they decide keeps the step from following them.
_WOBBLE = [0.03, 0.03, 0, 0, 0, 0, 0.03, 0.03, 0.03, 0.03, 0.05, 0.5]
_LAMP = np.array([0.85, -1.0])  # from daylight to tungsten, in log2 of R/G and B/G


@dataclass
class StepSample:
    """One segment of one frame, seen from one initial estimate."""

    example: int
    category: str
    family: str
    inputs: np.ndarray
    wanted: np.ndarray
    has_daylight: bool
    mistaken: bool  # the mask says that the category is not there


def gather_samples(
    examples: Sequence[Example], scores: np.ndarray, model: Model, jobs: int | None, progress: Progress | None
) -> list[StepSample]:
    """`scores` are held out, so the step meets the mistakes that the classifier makes on new frames."""
    tasks = [
        (i, e, scores[:, i])
        for i, e in enumerate(examples)
        if e.has_colours and scores[:, i].max() > -_NEAR_MISS
    ]
    found = map_batches(partial(_samples_of, model=model), tasks, jobs, progress, "segmenting")
    return [sample for samples in found for sample in samples]


def _samples_of(tasks: Sequence[tuple[int, Example, np.ndarray]], model: Model) -> list[list[StepSample]]:
    viewer = Viewer(model)
    pipeline, precision, names = viewer.pipeline, viewer.precision, [c.name for c in model.categories]
    (refine,) = of_type(Refine, pipeline.stages)
    made = [
        (family, make_estimator(spec, viewer.setup)) for family, specs in TYPICAL.items() for spec in specs
    ]
    estimators = [(family, Chain([*estimator.earlier, estimator])) for family, estimator in made]
    found = []
    for index, example, held_out in tasks:
        view, mask = viewer.view(example)
        samples: list[StepSample] = []
        found.append(samples)
        if not (model.learned_step and view.grey.measurable and view.sensor.ccm and example.row.light):
            continue
        scores = dict(zip(names, held_out.tolist(), strict=True))
        near = frozenset(name for name, score in scores.items() if score > -_NEAR_MISS)
        outcomes = pipeline.estimate(
            view, replace(pipeline.recognise(view), scores=scores, detected=near)
        ).categories
        large = [
            (i, c.name)
            for i, c in enumerate(refine.categories)
            if outcomes[c.name].coverage > refine.limits[i]
        ]
        shown = {name for value, name in example.row.categories.items() if (mask == value).mean() > _TRACE}
        truth = precision.scalars(example.row.light)
        initials = []
        for family, chain in estimators:
            chain.run(view)
            initials.append((family, view.initial_light))
        # An unknown estimator may be perfect, so its step is also taught on the measured light.
        for family, initial in [*initials, (OTHER_ESTIMATOR, normalised(example.row.light, precision))]:
            ratios = np.log2(truth / initial)
            for i, name in large:
                inputs = refine.network_inputs(view, i, initial) / 2**precision.scalar_fraction
                wanted, has_daylight = ratios[::2] - ratios[1], bool(view.sensor.d65_white)
                samples.append(
                    StepSample(index, name, family, inputs, wanted, has_daylight, name not in shown)
                )
    return found


def learn_steps(
    samples: list[StepSample], seed: int, jobs: int | None, progress: Progress | None
) -> dict[str, dict[str, Step]]:
    """Steps by category and `step_key`. Where few frames teach one, there is none."""
    tasks = []
    for category in dict.fromkeys(sample.category for sample in samples):
        for family in [*(name for name in TYPICAL if name not in NEVER_STEPPED), OTHER_ESTIMATOR]:
            for daylight in (False, True):
                chosen = [
                    sample
                    for sample in samples
                    if sample.category == category
                    and family in (sample.family, OTHER_ESTIMATOR)
                    and sample.has_daylight >= daylight
                ]
                if len({sample.example for sample in chosen}) >= FEWEST_FRAMES:
                    tasks.append(
                        (category, step_key(family, daylight), _training_set(chosen, daylight, seed))
                    )
    fitted = map_batches(
        partial(_fit_batch, seed=seed), [task[2] for task in tasks], jobs, progress, "fitting steps"
    )
    steps: dict[str, dict[str, Step]] = {}
    for step, (category, key, _) in zip(fitted, tasks, strict=True):
        steps.setdefault(category, {})[key] = step
    return steps


def _fit_batch(tasks: Sequence[tuple[np.ndarray, ...]], seed: int) -> list[Step]:
    with threadpool_limits(1):  # the products are tiny: threads only wait for each other
        return [fit_step(inputs, wanted, weights, seed) for inputs, wanted, weights in tasks]


def _training_set(samples: list[StepSample], daylight: bool, seed: int) -> tuple[np.ndarray, ...]:
    """Inputs, wanted steps and weights.

    Under another light every estimate moves with the truth, so of the inputs only the way to daylight
    changes. Shifting it teaches the step about a `d65_white` that is a little off, and to stay
    put under lamps, where a detection is as likely a poster as a plant.
    """
    inputs = np.array([sample.inputs for sample in samples])
    wanted = np.array([sample.wanted for sample in samples])
    perfect = np.array([sample.family == OTHER_ESTIMATOR for sample in samples])
    mistaken = np.array([sample.mistaken for sample in samples])
    weights = np.where(mistaken, MISTAKE_WEIGHT, 1) / np.bincount(perfect)[perfect.astype(int)]
    rng, frames = np.random.default_rng(seed), len({sample.example for sample in samples})
    drawn = rng.choice(len(samples), 2 * _COPIES * max(frames, 250), p=weights / weights.sum())
    inputs, wanted = inputs[drawn] + rng.normal(0, _WOBBLE, (len(drawn), len(_WOBBLE))), wanted[drawn]
    if not daylight:
        inputs[:, _DAYLIGHT] = 0
        return inputs, wanted, np.ones(len(drawn))
    relit = np.arange(len(drawn)) % 2 == 1
    lamps = rng.uniform(0.35, 1.2, (len(drawn), 1)) * _LAMP + rng.normal(0, 0.1, (len(drawn), 2))
    inputs[relit, _DAYLIGHT] = (wanted - lamps)[relit]
    wanted[relit] = 0
    inputs[:, _DAYLIGHT] += rng.normal(0, DAYLIGHT_ERROR, (len(drawn), 2))
    return inputs, wanted, np.where(relit, RELIT_SHARE, 1 - RELIT_SHARE)
