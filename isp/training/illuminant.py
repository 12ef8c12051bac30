"""Datasets with measured lights to the weights of the learned estimator."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import correlate1d, gaussian_filter

from isp import __version__
from isp.awb.gray_world import GrayWorld
from isp.awb.histograms import Histograms, to_standard
from isp.awb.learned import Learned, Weights
from isp.context import Viewfinder
from isp.errors import IspError
from isp.io.files import PathLike
from isp.metrics import angular_error, error_statistics
from isp.parallel import Progress
from isp.pipeline import Pipeline
from isp.precision import Precision
from isp.sensor.description import Sensor, Triple
from isp.sources.dataset import Dataset, Row
from isp.stage import Chain
from isp.training.filters import BATCH, FilterFit, place_of, spectra_of
from isp.training.shots import Shot, random_mixing, random_window, read_shots

ROUNDS, PASSES = 8, 2  # each round varies every frame anew, and passes over the copies twice
FEWEST_FRAMES = 16
_FEWEST_IN_A_ROUND = 8 * BATCH  # a small dataset gets more passes, or it would not converge
_FIXED = Precision()

# How copies differ, so that they look as other cameras might have seen them.
SMALLEST_CROP = 0.55  # of a side
SOFTENED_SHARE = 0.5
GREY_CARD_SHARE = 0.015  # datasets have none, and their plain walls are mostly beige
WHITE_JITTER = 0.04  # stops in each channel, with heavy tails: some whites are several degrees off
TEMPERATURE_JITTER = 0.1  # stops of red; blue moves the other way
MATRIX_JITTER = 0.04
_WARMER = np.array([1, 0, -1.2])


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
    shots = read_shots(rows, jobs, progress)
    frames = Counter(shot.row.sensor_name for shot in shots)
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


def _fit(
    shots: list[Shot], left_out: Sequence[str | None], daylight: bool, seed: int, progress: Progress | None
) -> list[np.ndarray]:
    """Filters for each entry of `left_out`, from the other sensors. All learn from the same copies."""
    shots = [shot for shot in shots if shot.sensor.d65_white or not daylight]
    members = [np.flatnonzero([shot.row.sensor_name != name for shot in shots]) for name in left_out]
    for name, chosen in zip(left_out, members, strict=True):
        if len(chosen) < FEWEST_FRAMES:
            others = f" besides those of {name}" if name else ""
            raise IspError(
                f"{len(chosen)} train rows{others} have a light (r, g, b) and a sensor with a d65_white. "
                f"Give at least {FEWEST_FRAMES}; it takes hundreds to learn well."
            )
    fits, rng = [FilterFit() for _ in left_out], np.random.default_rng(seed)
    for round_ in range(ROUNDS):
        spectra, places = _training_copies(shots, daylight, rng)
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


def _training_copies(
    shots: list[Shot], daylight: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """For a varied copy of each shot, its histograms' spectra and the place of the true light in them."""
    setup = Pipeline(preview=False).setup
    histograms, gray_world, spectra, places = Histograms(setup), GrayWorld(setup), [], []
    for shot in shots:
        cells, sensor = _varied(shot.cells, shot.light, rng), _misdescribed(shot.sensor, rng)
        known, setup.work.state.noise = sensor if daylight else replace(sensor, d65_white=None), shot.noise
        setup.backend.run(gray_world.call_on(cells))
        setup.backend.run(histograms.call_on(cells.planes.reshape(3, -1), cells.valid, known))
        spectra.append(spectra_of(histograms.shares / _FIXED.one("histogram")))
        places.append(place_of(to_standard(sensor.ccm) @ (shot.light / histograms.white)))
    return np.array(spectra), np.array(places)


def _validate(
    held_out: dict[str, list[Row]], weights: list[Weights], progress: Progress | None
) -> list[dict[str, Any]]:
    """Error statistics for each sensor and for all, through the fixed-point estimator itself."""
    errors, pipeline = {}, Pipeline(preview=False)
    for (name, rows), learned in zip(held_out.items(), weights, strict=True):
        estimator, lights = Learned(pipeline.setup, learned), []
        chain = Chain([*estimator.earlier, estimator])
        for view in (pipeline.front_end(row.read()) for row in rows):
            unaided = view.changed(mode=view.mode._replace(sensor=replace(view.sensor, d65_white=None)))
            chain.run(view)
            chain.run(unaided)
            lights.append([view.initial_light, unaided.initial_light, view.grey.light])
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


def _varied(cells: Viewfinder, light: Triple, rng: np.random.Generator) -> Viewfinder:
    """Return a crop, perhaps softened. The true `light` stays."""
    rows, columns = (random_window(side, SMALLEST_CROP, rng) for side in cells.valid.shape)
    planes, valid = cells.planes[:, rows, columns].copy(), cells.valid[rows, columns].copy()
    if rng.random() < GREY_CARD_SHARE:
        planes = _grey_card(planes, light, rng)
    if rng.random() < SOFTENED_SHARE:
        # Thumbnails are aliased; the cells of a full frame are smoother.
        side = rng.uniform(0.04, 0.26)
        for axis in (1, 2):
            planes = correlate1d(planes, [side, 1 - 2 * side, side], axis)
    return Viewfinder(planes, valid, cells.one)


def _grey_card(planes: np.ndarray, light: Triple, rng: np.random.Generator) -> np.ndarray:
    """A grey surface under `light`, shaded like `planes`, with some noise."""
    shading = gaussian_filter(planes.mean(axis=0), rng.uniform(0, 20))
    noise = rng.normal(1, rng.uniform(0, 0.01), planes.shape)
    card = np.multiply.outer(np.divide(light, max(light)), shading) * noise
    return np.minimum(card, planes.max()).astype(planes.dtype)


def _misdescribed(sensor: Sensor, rng: np.random.Generator) -> Sensor:
    mixing = random_mixing(MATRIX_JITTER, rng)
    stops = WHITE_JITTER * rng.standard_t(4, 3) + _WARMER * rng.normal(0, TEMPERATURE_JITTER)
    return Sensor(
        ccm=sensor.ccm and sensor.ccm @ mixing,
        d65_white=sensor.d65_white and sensor.d65_white * 2 ** np.clip(stops, -0.5, 0.5),
    )
