"""Learning the colour words' memory colours, and how far each family of estimators should follow them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import cv2
import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from isp.awb.segment import why_unrefined
from isp.frame import Frame
from isp.metrics import angular_error, stops_from
from isp.model import OTHER_ESTIMATOR, Feature, Model, WordMemory, step_key
from isp.parallel import Progress, map_batches
from isp.pipeline import Pipeline
from isp.recognition.word_looks import MeasureWords
from isp.sources.dataset import Row
from isp.stage import Chain
from isp.training.classifier import run_folds
from isp.training.examples import Example, Viewer
from isp.training.shots import Shot, read_shots
from isp.training.staging import Sources, stage_scene
from isp.training.steps import daylight_cases, initial_lights, typical_estimators
from isp.training.word_network import Lessons, fit_word_memory

FEWEST_FRAMES = 200  # the words move the light of every frame, so a few scenes must not teach them
MOST_SCENES, SCENES_A_SHOT = 150_000, 32
SCENES_A_STEP = 7  # of Adam
# These may be better than the words, or worse: `learned` may have been trained on the held-out frames.
_UNMEASURED, UNKNOWN_SHARE = ("learned", OTHER_ESTIMATOR), 0.5
_CHECK_STEPS = 4  # the network that is only scored gets one step in so many
_PARTNERS, _PHOTOGRAPHS, _SIMILAR = 6, 4, 300


def with_word_memory(
    model: Model, rows: Sequence[Row], seed: int, jobs: int | None, progress: Progress | None
) -> Model:
    """Return the model with its words' memory colours, or unchanged if too few raw frames have a light.

    A second network is fitted without a fifth of the frames. Those give the shares and the card's errors.
    """
    lit = [row for row in rows if Example(row).has_colours]
    if len(lit) < FEWEST_FRAMES:
        return model
    shots = [shot for shot in read_shots(lit, jobs, progress) if not why_unrefined(shot.sensor)]
    if len(shots) < FEWEST_FRAMES:
        return model
    photographs = read_shots([row for row in rows if Example(row).is_photograph], jobs, progress)
    is_held_out = run_folds([Example(shot.row) for shot in shots]) == 0
    lessons, origins = gather_lessons(
        shots, photographs, is_held_out, model.features[-1], seed, jobs, progress
    )
    memory, checked = _fit_both(lessons, is_held_out[origins], model.features[-1].words, seed, jobs, progress)
    held_out = [shot.row for shot, is_out in zip(shots, is_held_out, strict=True) if is_out]
    shares, errors = learn_shares(replace(model, word_memory=checked), held_out, jobs, progress)
    card = {"frames": len(shots), "photographs": len(photographs), "held_out": errors}
    return replace(
        model, word_memory=replace(memory, shares=shares), card={**model.card, "word_memory": card}
    )


def gather_lessons(
    shots: list[Shot],
    photographs: list[Shot],
    is_held_out: np.ndarray,
    feature: Feature,
    seed: int,
    jobs: int | None,
    progress: Progress | None,
) -> tuple[Lessons, np.ndarray]:
    """Return the lessons of staged scenes, and the index of the shot behind each."""
    rng, each = np.random.default_rng(seed), min(SCENES_A_SHOT, MOST_SCENES // len(shots))
    lights = stops_from(1, [shot.light for shot in shots])
    groups = 2 * np.unique([shot.row.sensor_name for shot in shots], return_inverse=True)[1] + is_held_out
    tasks = []
    for i, shot in enumerate(shots):
        alike = np.flatnonzero(groups == groups[i])
        similar = alike[np.abs(lights[alike] - lights[i]).sum(axis=1).argsort(kind="stable")[:_SIMILAR]]
        partners = [shots[j] for j in rng.choice(similar, _PARTNERS)]
        drawn = [photographs[j] for j in rng.permutation(len(photographs))[:_PHOTOGRAPHS]]
        tasks.append((Sources(shot, partners, drawn), int(rng.integers(2**31))))
    work = partial(_lessons_of, feature=feature, each=each)
    found = list(map_batches(work, tasks, jobs, progress, "staging scenes", frames_per_item=each))
    origins = np.repeat(np.arange(len(shots)), [len(lessons) for lessons in found])
    return Lessons(
        *map(np.array, zip(*(lesson for lessons in found for lesson in lessons), strict=True))
    ), origins


def _lessons_of(tasks: Sequence[tuple[Sources, int]], feature: Feature, each: int) -> list[list[Lessons]]:
    viewer = Viewer()
    words, (bag,) = viewer.bags([feature])
    measure = MeasureWords(viewer.setup, bag)
    chain = Chain([*viewer.gray_world.stages, *words.stages, measure])
    view = viewer.pipeline.front_end(Frame.from_array(np.full((2, 2, 3), 0.5)))
    (planes, valid, one), size = view.viewfinder, view.mode.image_size
    found: list[list[Lessons]] = []
    for sources, seed in tasks:
        rng = np.random.default_rng(seed)
        found.append([])
        for staged in (stage_scene(sources, rng) for _ in range(each)):
            view.mode, sides = view.mode._replace(sensor=staged.sensor), []
            for cells, kept in staged.sides:
                cv2.resize(kept.view(np.uint8), size, valid.view(np.uint8), interpolation=cv2.INTER_NEAREST)
                for codes, plane in zip(
                    cv2.split(np.minimum(cells * one, one - 1).astype(np.int16)), planes, strict=True
                ):
                    cv2.resize(codes, size, plane, interpolation=cv2.INTER_NEAREST)
                chain.run(view)
                if view.grey.measurable and measure.found.amounts.any(axis=1).all():
                    sides.append((*map(np.copy, measure.found), stops_from(view.grey.light, staged.light)))
            if len(sides) == 2:
                looks, amounts, wanted = map(np.array, zip(*sides, strict=True))
                lesson = Lessons(
                    (looks.swapaxes(1, 2) / np.float32(viewer.precision.one("look"))).astype(np.float16, "C"),
                    (amounts / amounts.sum(axis=-1, keepdims=True)).astype(np.float16),
                    wanted,
                    stops_from(staged.sensor.d65_white or np.nan, staged.light),
                    np.array(staged.is_strict),
                )
                found[-1].append(lesson)
    return found


def _fit_both(
    lessons: Lessons,
    is_held_out: np.ndarray,
    words: np.ndarray,
    seed: int,
    jobs: int | None,
    progress: Progress | None,
) -> list[WordMemory]:
    """Return the memory from all lessons, and the one from those that are not held out."""
    steps, finished = len(is_held_out) // SCENES_A_STEP, count(1)
    plans = (np.arange(len(is_held_out)), steps), (np.flatnonzero(~is_held_out), steps // _CHECK_STEPS)
    total = sum(steps for _, steps in plans)

    def done() -> None:
        if progress:
            progress("weighing the words", next(finished), total)

    with threadpool_limits(1):  # the products are small: threads only wait for each other
        return Parallel(jobs or -1, require="sharedmem")(
            delayed(fit_word_memory)(lessons, chosen, words, steps, seed, done) for chosen, steps in plans
        )


def learn_shares(
    model: Model, rows: Sequence[Row], jobs: int | None, progress: Progress | None
) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
    """Return, by `step_key`, the share of the way to the words' light with the least squared error on `rows`.

    Also returns the mean errors before and after it. The model's own shares must be 1.
    """
    found = map_batches(partial(_lights_of, model=model), rows, jobs, progress, "scoring the words")
    cases = [case for cases in found for case in cases]
    shares = {step_key(family, known): UNKNOWN_SHARE for family in _UNMEASURED for known in (False, True)}
    errors = {}
    for key in dict.fromkeys(case[0] for case in cases if case[0] not in shares):
        initial, recalled, truth = np.array([case[1:] for case in cases if case[0] == key]).swapaxes(0, 1)
        way, wanted = stops_from(initial, recalled), stops_from(initial, truth)
        shares[key] = float(np.clip(np.vdot(way, wanted) / max(np.vdot(way, way), 1e-9), 0, 1))
        lights = {"before": initial, "after": initial * (recalled / initial) ** shares[key]}
        errors[key] = {when: float(angular_error(light, truth).mean()) for when, light in lights.items()}
    return shares, errors


def _lights_of(rows: Sequence[Row], model: Model) -> list[list[tuple[Any, ...]]]:
    """For each row and estimator: its `step_key`, its light, the words', the true one."""
    pipeline = Pipeline(model=model, preview=False)
    estimators, found = typical_estimators(pipeline.setup), list[list[tuple[Any, ...]]]()
    for row in rows:
        assert row.light
        whole = pipeline.front_end(row.read())
        recognition = pipeline.recognise(whole)
        found.append([])
        for view in daylight_cases(whole):
            recalled, daylight = pipeline.estimate(view, recognition).illuminant, bool(view.sensor.d65_white)
            lights = initial_lights(view, row.light, estimators, pipeline.precision)
            found[-1] += [
                (step_key(family, daylight), light, recalled, row.light) for family, light in lights
            ]
    return found
