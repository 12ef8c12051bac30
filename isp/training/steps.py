"""Learning how far to step: for each category, each family of estimators, with and without daylight."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from isp.awb.estimators import TYPICAL, make_estimator
from isp.awb.refine import Refiner
from isp.awb.steps import NEVER_STEPPED, OTHER_ESTIMATOR, LearnedStep, step_key
from isp.model import Model, Step
from isp.parallel import Progress, map_batches
from isp.recognition.recogniser import Recogniser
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
class Lesson:
    """One segment of one frame, seen from one initial estimate."""

    example: int
    category: str
    family: str
    inputs: np.ndarray
    wanted: np.ndarray
    has_daylight: bool
    mistaken: bool  # the mask says that the category is not there


def gather_lessons(
    examples: Sequence[Example], scores: np.ndarray, model: Model, jobs: int | None, progress: Progress | None
) -> list[Lesson]:
    """`scores` are held out, so the step meets the mistakes that the classifier makes on new frames."""
    tasks = [
        (i, e, scores[:, i])
        for i, e in enumerate(examples)
        if e.has_colours and scores[:, i].max() > -_NEAR_MISS
    ]
    found = map_batches(partial(_lessons_of, model=model), tasks, jobs, progress, "segmenting")
    return [lesson for lessons in found for lesson in lessons]


def _lessons_of(tasks: Sequence[tuple[int, Example, np.ndarray]], model: Model) -> list[list[Lesson]]:
    viewer = Viewer()
    precision = viewer.precision
    recogniser = Recogniser(model, precision, viewer.backend, viewer.colour)
    refiner = Refiner(model, OTHER_ESTIMATOR, precision, viewer.colour)
    estimators = [
        (family, make_estimator(spec, precision)) for family, specs in TYPICAL.items() for spec in specs
    ]
    found = []
    for index, example, held_out in tasks:
        view, mask = viewer.view(example)
        lessons: list[Lesson] = []
        found.append(lessons)
        if not (view.measurable and view.sensor.ccm and example.row.light):
            continue
        scores = dict(zip(recogniser.names, held_out.tolist(), strict=True))
        near = frozenset(name for name, score in scores.items() if score > -_NEAR_MISS)
        segments = refiner.segments(
            view, replace(recogniser.run(view), scores=scores, detected=near), view.grey_light
        )
        shown = {name for value, name in example.row.categories.items() if (mask == value).mean() > _TRACE}
        truth = precision.scalars(example.row.light)
        # An unknown estimator may be perfect, so its step is also taught on the measured light.
        for family, initial in [
            *((f, e.estimate(view)) for f, e in estimators),
            (OTHER_ESTIMATOR, truth.copy()),
        ]:
            viewer.lights.settle(initial)
            ratios = np.log2(truth / initial)
            for name, segment in segments.items():
                step = refiner.steps[name]
                if (
                    isinstance(step, LearnedStep)
                    and segment.count > refiner.min_coverage[name] * segment.mask.size
                ):
                    inputs = step.measure(view, initial, segment, scores[name]) / 2**precision.scalar_fraction
                    wanted, has_daylight = ratios[::2] - ratios[1], bool(view.sensor.d65_white)
                    lessons.append(
                        Lesson(index, name, family, inputs, wanted, has_daylight, name not in shown)
                    )
    return found


def learn_steps(
    lessons: list[Lesson], seed: int, jobs: int | None, progress: Progress | None
) -> dict[str, dict[str, Step]]:
    """Steps by category and `step_key`. Where few frames teach one, there is none."""
    tasks = []
    for category in dict.fromkeys(lesson.category for lesson in lessons):
        for family in [*(name for name in TYPICAL if name not in NEVER_STEPPED), OTHER_ESTIMATOR]:
            for daylight in (False, True):
                chosen = [
                    lesson
                    for lesson in lessons
                    if lesson.category == category
                    and family in (lesson.family, OTHER_ESTIMATOR)
                    and lesson.has_daylight >= daylight
                ]
                if len({lesson.example for lesson in chosen}) >= FEWEST_FRAMES:
                    tasks.append((category, step_key(family, daylight), _curriculum(chosen, daylight, seed)))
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


def _curriculum(lessons: list[Lesson], daylight: bool, seed: int) -> tuple[np.ndarray, ...]:
    """Inputs, wanted steps and weights.

    Under another light every estimate moves with the truth, so of the inputs only the way to daylight
    changes. Shifting it teaches the step about a `d65_white` that is a little off, and to stay
    put under lamps, where a detection is as likely a poster as a plant.
    """
    inputs, wanted = (
        np.array([lesson.inputs for lesson in lessons]),
        np.array([lesson.wanted for lesson in lessons]),
    )
    perfect = np.array([lesson.family == OTHER_ESTIMATOR for lesson in lessons])
    mistaken = np.array([lesson.mistaken for lesson in lessons])
    weights = np.where(mistaken, MISTAKE_WEIGHT, 1) / np.bincount(perfect)[perfect.astype(int)]
    rng, frames = np.random.default_rng(seed), len({lesson.example for lesson in lessons})
    drawn = rng.choice(len(lessons), 2 * _COPIES * max(frames, 250), p=weights / weights.sum())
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
