"""Datasets with measured lights to the weights of the learned estimator."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from isp import __version__
from isp.awb.gray_world import Statistics
from isp.awb.histograms import Histograms, to_standard
from isp.awb.learned import Learned
from isp.awb.weights import Weights
from isp.errors import IspError
from isp.fixed.backend import select
from isp.io.files import PathLike
from isp.metrics import angular_error, error_statistics
from isp.parallel import Progress, map_batches
from isp.precision import Precision
from isp.sensor.description import Triple
from isp.sources.dataset import Dataset, Row
from isp.stages.cells import Cells
from isp.stages.front_end import FrontEnd
from isp.stages.viewfinder import Viewfinder
from isp.training.filters import BATCH, FilterFit, place_of, spectra_of
from isp.training.variations import varied

ROUNDS, PASSES = 8, 2  # each round varies every frame anew, and passes over the copies twice
FEWEST_FRAMES = 16
_FEWEST_IN_A_ROUND = 8 * BATCH  # a small dataset gets more passes, or it would not converge
_FIXED = Precision()


class _Shot(NamedTuple):
    sensor_name: str
    light: Triple
    cells: Viewfinder


def train_awb(
    datasets: PathLike | Iterable[PathLike],
    *,
    seed: int = 0,
    validate: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Weights:
    """Learn from the rows of the datasets' `train` splits (all rows, where there is no split) with a light.

    With `validate`, each sensor is also left out of a training of its own and scored on its `test` rows
    (on its `train` rows, where it has none). The errors go to the card, as `leave_one_sensor_out`.
    """
    opened = [Dataset.open(d) for d in ([datasets] if isinstance(datasets, str | os.PathLike) else datasets)]
    rows = [row for dataset in opened for row in dataset.training_rows() if row.light]
    shots = [shot for shot in map_batches(_read, rows, jobs, progress) if shot.cells.measurable]
    frames = Counter(shot.sensor_name for shot in shots)
    if validate and len(frames) == 1:
        raise IspError(f"only {', '.join(frames)} has train rows, so no sensor can be left out. Add another.")
    left_out = [None, *frames] if validate else [None]

    with_daylight = _fit(shots, left_out, True, seed, progress)
    without_daylight = _fit(shots, left_out, False, seed, progress)
    weights, *others = map(Weights, with_daylight, without_daylight)

    card: dict[str, Any] = {"made_by": __version__, "seed": seed, "frames": dict(frames)}
    if validate:
        tests = [row for dataset in opened for row in _lit(dataset.split("test"))]
        held_out = {name: _rows_of(name, tests) or _rows_of(name, rows) for name in frames}
        card["leave_one_sensor_out"] = _validate(held_out, others, progress)
    return replace(weights, card=card)


def _lit(rows: list[Row]) -> list[Row]:
    if problem := next((row.problem for row in rows if row.problem), None):
        raise IspError(problem)
    return [row for row in rows if row.light]


def _rows_of(sensor_name: str, rows: list[Row]) -> list[Row]:
    return [row for row in rows if row.sensor_name == sensor_name]


def _views(rows: Sequence[Row]) -> Iterable[Viewfinder]:
    front_end, statistics = FrontEnd(_FIXED, select()), Statistics(_FIXED)
    for row in rows:
        view = front_end.run(row.read())
        statistics.measure(view)
        yield view


def _read(rows: Sequence[Row]) -> list[_Shot]:
    cells = map(Cells(_FIXED).shrink, _views(rows))
    return [
        _Shot(row.sensor_name, row.light, seen) for row, seen in zip(rows, cells, strict=True) if row.light
    ]


def _fit(
    shots: list[_Shot],
    left_out: Sequence[str | None],
    daylight: bool,
    seed: int,
    progress: Progress | None,
) -> list[np.ndarray]:
    """Filters for each entry of `left_out`, from the other sensors. All learn from the same copies."""
    shots = [shot for shot in shots if shot.cells.sensor.d65_white or not daylight]
    members = [np.flatnonzero([shot.sensor_name != name for shot in shots]) for name in left_out]
    for name, chosen in zip(left_out, members, strict=True):
        if len(chosen) < FEWEST_FRAMES:
            others = f" besides those of {name}" if name else ""
            raise IspError(
                f"{len(chosen)} train rows{others} have a light (r, g, b) and a sensor with a d65_white. "
                f"Give at least {FEWEST_FRAMES}; it takes hundreds to learn well."
            )
    fits, rng = [FilterFit() for _ in left_out], np.random.default_rng(seed)
    for round_ in range(ROUNDS):
        spectra, places = _lessons(shots, daylight, rng)
        for fit, chosen in zip(fits, members, strict=True):
            shuffler = np.random.default_rng([seed, round_, 1])  # so that one fit has no effect on another
            passes = max(PASSES, _FEWEST_IN_A_ROUND // len(chosen))
            order = np.concatenate([shuffler.permutation(chosen) for _ in range(passes)])
            for start in range(0, len(order), BATCH):
                batch = order[start : start + BATCH]
                fit.learn(spectra[batch], places[batch], (round_ + start / len(order)) / ROUNDS)
        if progress:
            progress(f"filters {'with' if daylight else 'without'} daylight", round_ + 1, ROUNDS)
    return [fit.filters() for fit in fits]


def _lessons(shots: list[_Shot], daylight: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """For a varied copy of each shot, its histograms' spectra and the place of the true light in them."""
    histograms, statistics = Histograms(_FIXED), Statistics(_FIXED)
    spectra, places = [], []
    for shot in shots:
        cells = varied(shot.cells, shot.light, rng)
        statistics.measure(cells)
        white = _FIXED.scalars(cells.sensor.d65_white or 1) if daylight else cells.grey_light
        histograms.measure(cells, white)
        spectra.append(spectra_of(histograms.shares / _FIXED.one("histogram")))
        places.append(place_of(to_standard(cells.sensor.ccm) @ (shot.light / white)))
    return np.array(spectra), np.array(places)


def _validate(
    held_out: dict[str, list[Row]], weights: list[Weights], progress: Progress | None
) -> list[dict[str, Any]]:
    """Error statistics for each sensor and for all, through the fixed-point estimator itself."""
    errors = {}
    for (name, rows), learned in zip(held_out.items(), weights, strict=True):
        estimator, lights = Learned(learned, _FIXED), []
        for view in _views(rows):
            unaided = replace(view, sensor=replace(view.sensor, d65_white=None))
            lights.append([estimator.estimate(view), estimator.estimate(unaided), view.grey_light])
        errors[name] = angular_error(lights, np.array([row.light for row in rows])[:, None])
        if progress:
            progress("sensors scored", len(errors), len(held_out))
    return [
        {"sensor": name, "frames": len(angles)}
        | dict(
            zip(("learned", "without_daylight", "gray_world"), map(error_statistics, angles.T), strict=True)
        )
        for name, angles in [*errors.items(), ("all", np.concatenate(list(errors.values())))]
    ]
