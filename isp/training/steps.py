"""Learning how far to step: for each category, each family of estimators, with and without daylight."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from isp.awb.estimators import TYPICAL, make_estimator
from isp.awb.lights import normalised
from isp.awb.recall import Recall
from isp.awb.refine import Refine
from isp.context import FrameContext
from isp.fixed.formats import FormatTable
from isp.metrics import stops_from
from isp.model import OTHER_ESTIMATOR, Model, Step, step_key
from isp.parallel import Progress, map_batches
from isp.result import Triple
from isp.stage import Chain, Setup, of_type
from isp.training.examples import Example, Viewer
from isp.training.network import LAMP, fit_step

FAMILIES = (*TYPICAL, OTHER_ESTIMATOR)
FEWEST_FRAMES = 8
DAYLIGHT_ERROR = 0.06  # stops: how far a camera's stated `d65_white` may be from its true one
RELIT_SHARE = 0.2  # of the weight goes to the same scenes under lamps
MISTAKE_WEIGHT = 2  # indoors, more detections are mistakes than in a mostly outdoor dataset
_COPIES = 4
_NEAR_MISS = 0.15  # frames this far below the threshold teach too: another camera may detect them
# The words have learned these very frames. This much error, in stops of R, G and B, stands in for new ones.
_UNFAMILIAR = np.array([[0.04, 0.015], [0, 0], [-0.045, 0.015]])
_TRACE = 0.02  # a mask that covers less of the frame counts as empty
_DAYLIGHT = slice(2, 4)  # of the network's inputs
# Words flip at the least change of a frame. Noise on what they decide keeps the step from following them.
_WOBBLE = [0.03, 0.03, 0, 0, 0, 0, 0.03, 0.03, 0.03, 0.03, 0.05, 0.5]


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


def typical_estimators(setup: Setup) -> list[tuple[str, Chain]]:
    """Return the family and the stages of each estimator that steps are trained on."""
    made = [(family, make_estimator(spec, setup)) for family, specs in TYPICAL.items() for spec in specs]
    return [(family, Chain([*estimator.earlier, estimator])) for family, estimator in made]


def initial_lights(
    view: FrameContext, truth: Triple, estimators: list[tuple[str, Chain]], precision: FormatTable
) -> list[tuple[str, np.ndarray]]:
    """Return each estimator's family and light. An unknown one may be perfect, so the truth is the last."""
    lights = []
    for family, chain in estimators:
        chain.run(view)
        lights.append((family, view.initial_light))
    return [*lights, (OTHER_ESTIMATOR, normalised(truth, precision))]


def daylight_cases(view: FrameContext) -> list[FrameContext]:
    """Return a view without its sensor's `d65_white`, and then as it is, if it has one."""
    unaided = view.changed(mode=view.mode._replace(sensor=replace(view.sensor, d65_white=None)))
    return [unaided, view] if view.sensor.d65_white else [view]


def _samples_of(tasks: Sequence[tuple[int, Example, np.ndarray]], model: Model) -> list[list[StepSample]]:
    viewer = Viewer(model)
    pipeline, precision, names = viewer.pipeline, viewer.precision, [c.name for c in model.categories]
    (refine,), estimators = of_type(Refine, pipeline.stages), typical_estimators(viewer.setup)
    recalls = {
        family: Chain([Recall(viewer.setup, family)] if model.word_memory else []) for family in FAMILIES
    }
    found = []
    for index, example, held_out in tasks:
        whole, mask = viewer.view(example)
        samples, rng = list[StepSample](), np.random.default_rng(index)
        found.append(samples)
        if not (model.learned_step and whole.grey.measurable and whole.sensor.ccm and example.row.light):
            continue
        scores = dict(zip(names, held_out.tolist(), strict=True))
        near = frozenset(name for name, score in scores.items() if score > -_NEAR_MISS)
        recognition = replace(pipeline.recognise(whole), scores=scores, detected=near)
        shown = {name for value, name in example.row.categories.items() if (mask == value).mean() > _TRACE}
        for view in daylight_cases(whole):
            outcomes, has_daylight = (
                pipeline.estimate(view, recognition).categories,
                bool(view.sensor.d65_white),
            )
            large = [
                (i, c.name)
                for i, c in enumerate(refine.categories)
                if outcomes[c.name].coverage > refine.limits[i]
            ]
            for family, initial in initial_lights(view, example.row.light, estimators, precision):
                view.initial_light = view.light = initial
                recalls[family].run(view)
                if model.word_memory:
                    view.light = normalised(
                        view.light / view.light.max() * np.exp2(_UNFAMILIAR @ rng.standard_normal(2)),
                        precision,
                    )
                wanted = stops_from(view.light, example.row.light)
                for i, name in large:
                    inputs = refine.network_inputs(i, view.light) / 2**precision.scalar_fraction
                    samples.append(
                        StepSample(index, name, family, inputs, wanted, has_daylight, name not in shown)
                    )
    return found


def learn_steps(
    samples: list[StepSample], may_abstain: bool, seed: int, jobs: int | None, progress: Progress | None
) -> dict[str, dict[str, Step]]:
    """Steps by category and `step_key`. Where few frames teach one, there is none.

    After the words' vote little is left to gain, and a step which `may_abstain` would learn to do only that.
    """
    tasks = []
    for category in dict.fromkeys(sample.category for sample in samples):
        for family in FAMILIES:
            for daylight in (False, True):
                chosen = [
                    sample
                    for sample in samples
                    if sample.category == category
                    and family in (sample.family, OTHER_ESTIMATOR)
                    and sample.has_daylight == daylight
                ]
                if len({sample.example for sample in chosen}) >= FEWEST_FRAMES:
                    tasks.append(
                        (category, step_key(family, daylight), _training_set(chosen, daylight, seed))
                    )
    fitted = map_batches(
        partial(_fit_batch, seed=seed, may_abstain=may_abstain),
        [task[2] for task in tasks],
        jobs,
        progress,
        "fitting steps",
    )
    steps: dict[str, dict[str, Step]] = {}
    for step, (category, key, _) in zip(fitted, tasks, strict=True):
        steps.setdefault(category, {})[key] = step
    return steps


def _fit_batch(tasks: Sequence[tuple[np.ndarray, ...]], seed: int, may_abstain: bool) -> list[Step]:
    with threadpool_limits(1):  # the products are tiny: threads only wait for each other
        return [fit_step(inputs, wanted, weights, seed, may_abstain) for inputs, wanted, weights in tasks]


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
    lamps = rng.uniform(0.35, 1.2, (len(drawn), 1)) * LAMP + rng.normal(0, 0.1, (len(drawn), 2))
    inputs[relit, _DAYLIGHT] = (wanted - lamps)[relit]
    wanted[relit] = 0
    inputs[:, _DAYLIGHT] += rng.normal(0, DAYLIGHT_ERROR, (len(drawn), 2))
    return inputs, wanted, np.where(relit, RELIT_SHARE, 1 - RELIT_SHARE)
