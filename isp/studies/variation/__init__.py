"""Studies how units of a sensor differ: what `isp vary` does."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np

from isp.errors import IspError, blame
from isp.io.files import OverwriteGuard, PathLike
from isp.options import (
    Inputs,
    OneOrMore,
    guard_inputs,
    named_estimators,
    option_names,
    split_options,
)
from isp.parallel import Progress, RowSink, map_batches
from isp.pipeline import Pipeline
from isp.settings import LightFunction
from isp.sources import spectra
from isp.sources.inputs import as_paths, is_dataset
from isp.sources.reader import SUFFIXES, Reader, ReadOptions
from isp.sources.spectra import read_sensitivities
from isp.studies.evaluation import EvaluateOptions
from isp.studies.variation.captured_units import ChartReader, chart_units, paired_cameras
from isp.studies.variation.results import MIN_YIELD, Scenes, Variation, parse_budget
from isp.studies.variation.rivals import Contest
from isp.studies.variation.tolerances import Tolerances
from isp.studies.variation.trial import Outcome, Trial, UnitScores
from isp.studies.variation.units import Population
from isp.studies.variation.virtual_units import (
    SCENES,
    camera_models,
    describe_scenes,
    drawn_units,
    scene_groups,
    setups,
)

Source = Tolerances | Inputs | None
UNITS, MAX_UNITS = 40, 100_000
NOT_WRITTEN = "was not written"
_VIRTUAL = {"seed", "scenes", "max_scenes", "light"}
_APPLIES = {
    "tolerances": {"units", "sensitivities", "limits", *_VIRTUAL},
    "camera models": {"output", *_VIRTUAL},
    "a dataset": {"output"},
    "chart shots": {"output", "corners", "sensitivities", "limits", *_VIRTUAL},
}


class Found(NamedTuple):
    kind: Literal["tolerances", "camera models", "a dataset", "chart shots"]
    paths: list[Path]  # for camera models and chart shots, one for each unit


def identify(source: Source) -> Found:
    """Return which kind of study an input asks for, and its paths."""
    paths = [] if source is None or isinstance(source, Tolerances) else as_paths(source)
    for path in paths:
        with blame(path):
            path.stat()
    if not paths or (len(paths) == 1 and paths[0].suffix.lower() == ".toml"):
        return Found("tolerances", paths)
    if len(paths) == 1 and is_dataset(paths[0]):
        return Found("a dataset", paths)
    if any(_files(paths, SUFFIXES)):
        inside = _children(paths[0]) if len(paths) == 1 and paths[0].is_dir() else paths
        return Found("chart shots", [path for path in inside if any(_files([path], SUFFIXES))])
    if len(files := [*dict.fromkeys(_files(paths, spectra.SUFFIXES))]) > 1:
        return Found("camera models", files)
    raise IspError(
        f"{paths[0]}: nothing to compare. Give one TOML file of tolerances, a dataset, "
        "the spectral sensitivities of several cameras, or a folder of chart shots for each unit."
    )


def guard_study(source: Source, options: Mapping[str, Any]) -> OverwriteGuard:
    """Return a guard over all that `vary(source, **options)` reads."""
    named = [path for name in ("scenes", "sensitivities") for path in as_paths(options.get(name) or ())]
    return guard_inputs([*identify(source).paths, *named], options)


def _children(folder: Path) -> list[Path]:
    with blame(folder):
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _files(paths: list[Path], suffixes: Any, depth: int = 2) -> Iterator[Path]:
    for path in paths:
        if not os.path.isdir(path):
            yield from [path] if path.suffix.lower() in suffixes else []
        elif depth:
            yield from _files(_children(path), suffixes, depth - 1)


class VaryOptions(ReadOptions, EvaluateOptions, total=False):
    """The keywords of `isp.read` and `Pipeline` that `vary` does not name itself."""


def vary(
    source: Source = None,
    output: PathLike | None = None,
    *,
    limits: PathLike | None = None,
    units: int | None = None,
    seed: int | None = None,
    sensitivities: PathLike | None = None,
    scenes: Inputs | None = None,
    max_scenes: int | None = None,
    light: PathLike | Sequence[PathLike] | None = None,
    corners: Any = None,
    budget: Any = (),
    min_yield: float = MIN_YIELD,
    awb: OneOrMore[str | LightFunction] = "gray-world",
    daylight: bool = True,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
    on_rows: RowSink | None = None,
    **options: Unpack[VaryOptions],
) -> Variation:
    """Run many units through the pipeline, on each tier of calibration, and decide on the cheapest.

    Parameters
    ----------
    source
        `Tolerances` or their TOML file (by default, illustrative ones); spectral sensitivities of several
        cameras; a dataset whose `scene` column pairs sensors; or a folder of chart shots for each unit.
    output, limits
        Where to write the tolerances of measured units, and pass limits for a production line.
    units, seed, sensitivities
        How many to draw (40), the seed of draws and noise (0), and the file of the golden unit's curves,
        from which the model of a measured one starts.
    scenes, max_scenes, light
        What the units look at: photographs, datasets or files of reflectances; how many of them (50);
        and one light or several. With chart shots, `light` names the lights of those instead.
    budget
        Limits on a unit's means, such as `{"mismatch": 1}`, the default. A number is degrees of error.
    min_yield
        The share of units that must be within the budget, which `decision` goes by.
    on_rows
        Gets each unit's rows as it finishes. Only their means are kept.
    **options
        The others of `isp.read` and `Pipeline`. With `refine=False`, only the initial light is judged.
    """
    kind, paths = identify(source)
    given = {"output": output, "units": units, "seed": seed, "sensitivities": sensitivities, "scenes": scenes}
    given |= {"max_scenes": max_scenes, "light": light, "corners": corners, "limits": limits}
    _refuse_unused_options(kind, given, options)
    reader, settings = split_options(options)
    if not 0 < min_yield < 1:
        raise IspError(f"--min-yield is {min_yield:g}. Give a share between 0 and 1, such as 0.95.")
    if units is not None and not 1 <= units <= MAX_UNITS:
        raise IspError(f"{units} units. Give 1 to {MAX_UNITS}.")
    if (seed := seed or 0) < 0:
        raise IspError(f"the seed is {seed}. Give 0 or more.")
    budget, estimators = parse_budget(budget), named_estimators(awb)
    lights = [light] if isinstance(light, str | os.PathLike) else [*(light or ())]  # shots may share a light
    guard_study(source, {**options, **given, "awb": awb}).claim(output, limits)

    population: Population
    if kind == "a dataset":
        population, groups = paired_cameras(paths[0]), {}
        description = f"the scenes that the cameras of {paths[0]} share"
    else:
        # With chart shots, the lights and the options of reading are theirs.
        scene_lights, scene_reader = ([], Reader()) if kind == "chart shots" else (lights, reader)
        shots = setups(scenes, scene_lights, SCENES if max_scenes is None else max_scenes, scene_reader)
        groups, description = scene_groups(shots), describe_scenes(shots, not scenes)
        curves = read_sensitivities(sensitivities)
        if kind == "chart shots":
            measured = ChartReader(lights, corners, reader).read(paths, jobs, cluster, progress)
            population = chart_units(measured, curves, shots, seed)
        elif kind == "camera models":
            population = camera_models(paths, shots, seed)
        else:
            tolerances = source if isinstance(source, Tolerances) else Tolerances.illustrative()
            if paths:
                tolerances = Tolerances.load(paths[0])
            if tolerances.curves and not sensitivities:
                curves = np.array(tolerances.curves)
            population = drawn_units(tolerances, curves, units or UNITS, shots, seed)

    # The golden unit runs here, so that a wrong option fails at once and workers find the kernels compiled.
    golden, wants_rows = population.golden, on_rows is not None
    trial = Trial(population.build, golden, estimators, settings, daylight, budget, groups, wants_rows)
    frames = 3 * len(trial.reference)
    shortest = 4 if frames < 30 else 1  # a batch first builds its pipelines
    spread = partial(
        map_batches,
        jobs=jobs,
        progress=progress,
        cluster=cluster,
        frames_per_item=frames,
        shortest_batch=shortest,
    )
    items, probes, notes, problems = _run(trial, population, spread, on_rows)
    scores = [*items]
    if settings.stages:
        sample = population.golden.captures[next(iter(trial.reference))].read()
        notes += Pipeline.of(settings).unmeasured_stages(sample)
    if fewer := [unit.name for unit in scores if unit.shots < len(trial.reference)]:
        notes.append(
            f"{len(fewer)} units, such as {fewer[0]}, lack some shots, so their means compare poorly."
        )
    shown = {"awb": [*estimators], **option_names(options), "daylight": daylight}
    if settings.refine:  # the study then has rows both with and without it
        shown.pop("refine", None)
    variation = Variation(
        population.description,
        population.golden.name,
        len(trial.reference),
        shown,
        trial.variants,
        budget,
        min_yield,
        scores,
        probes,
        population.tolerances,
        notes,
        problems,
        len(population.items) - len(scores) + (0 if kind == "a dataset" else len(population.problems)),
        Scenes(description, len({shot.scene for shot in trial.reference}), [*groups]),
        golden.measurements,
        golden.camera,
        is_batch=kind == "chart shots",
        tries_no_daylight=bool(daylight and settings.refine and golden.sensor.d65_white),
    )
    contest = Contest(variation, trial, items, partial(spread, task="rivals"))
    variation = replace(variation, rivals=contest.winners())
    if output:
        variation.tolerances.save(output)
    if limits:
        try:
            variation.limits.save(limits)
            notes.append(variation.limits.remark)
        except IspError as error:  # the study is still worth showing
            problems.append(f"{limits} {NOT_WRITTEN}: {error}")
    return variation


def _run(
    trial: Trial, population: Population, spread: Callable[..., Iterator[Outcome]], on_rows: RowSink | None
) -> tuple[dict[UnitScores, Any], list[UnitScores], list[str], list[str]]:
    """Return the units' scores with their items, the scores of the probes, the notes and the problems."""
    scores, probes = dict[UnitScores, Any](), list[UnitScores]()
    notes, problems = [*population.notes], [*population.problems, *trial.problems]
    items = [*population.items, *population.probes]
    for number, outcome in enumerate(spread(trial, items, task="units")):
        problems.extend(outcome.problems)
        notes.extend(outcome.notes)
        if outcome.scores and number >= len(population.items):
            probes.append(outcome.scores)
        elif outcome.scores:
            scores[outcome.scores] = items[number]
            if on_rows:
                on_rows(outcome.rows)
    if len(scores) < (1 if population.tolerances else 2):
        raise IspError(problems[0])
    return scores, probes, notes, problems


def _refuse_unused_options(kind: str, given: dict[str, Any], options: Mapping[str, object]) -> None:
    reading = {name: options.get(name) for name in ReadOptions.__annotations__}
    reads_frames = kind == "chart shots" or given["scenes"]
    for name, value in (given if reads_frames else given | reading).items():
        if name not in _APPLIES[kind] and value is not None and not (isinstance(value, tuple) and not value):
            raise IspError(f"--{name.replace('_', '-')} has no use in a study of {kind}. Leave it out.")
