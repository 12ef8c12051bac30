"""The units of a study, how each deviates from the golden one, and which measured unit is golden."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import median_abs_deviation

from isp.errors import IspError
from isp.frame import Frame
from isp.metrics import angular_error
from isp.sensor.description import Sensor, Triple
from isp.studies.variation.tolerances import KINDS, Draw, Tolerances, others_mean

_OUTLIER_SCORE, _FEWEST_FOR_OUTLIERS = 3.5, 5  # Iglewicz and Hoaglin's modified z-score
# A spread below these is measuring noise, and makes no outliers.
_LEAST_SPREAD = {
    "R/G": 0.003,
    "B/G": 0.003,
    "crosstalk": 0.002,
    "black level": 0.2,
    "shading": 0.005,
    "noise": 0.03,
}


class Shot(NamedTuple):
    scene: str
    light: str


@dataclass(frozen=True, eq=False)
class Capture:
    read: Callable[[], Frame]
    light: Triple  # the true one
    chart: np.ndarray  # (24, 3): a ColorChecker under that light, free of shading, as shares of the range


@dataclass(frozen=True, eq=False)
class Unit:
    name: str
    sensor: Sensor  # its own calibration
    captures: dict[Shot, Capture]
    draw: Draw = field(default_factory=dict)
    corner_loss: np.ndarray | None = None  # as `Readout.shading`, where it is known
    dark_noise: float | None = None  # from a dark frame
    warnings: Sequence[str] = ()  # about its shots


@dataclass(frozen=True, eq=False)
class Population:
    """`build` makes a `Unit` of an item, in any process, so that drawn units need not all exist at once."""

    description: str
    golden: Unit
    items: Sequence[Any]
    build: Callable[[Any], Unit]
    tolerances: Tolerances | None = None  # those that it was drawn from; None when it was measured
    probes: Sequence[Any] = ()  # items that each stray in one tolerance
    notes: Sequence[str] = ()
    problems: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Deviation:
    """Means over the shots. Ratios are logarithms, which for small ones are shares."""

    white: np.ndarray  # (R/G, B/G) over the golden unit's
    white_angle: float  # degrees
    gains: np.ndarray  # of R, G and B, once crosstalk is taken out
    crosstalk: float
    black_level: float | None  # in codes at 10 bits
    shading: np.ndarray | None
    noise: float | None

    def traits(self) -> dict[str, float | None]:
        shading = None if self.shading is None else float(max(self.shading, key=abs))
        values = *self.white.tolist(), self.crosstalk, self.black_level, shading, self.noise
        return dict(zip(_LEAST_SPREAD, values, strict=True))


def black_offset(own: Sensor, golden: Sensor) -> np.ndarray | None:
    """Return the R, G and B offsets as shares of the white level, or None if the white levels differ."""
    if own.black_level and golden.black_level and own.white_level and own.white_level == golden.white_level:
        return (np.subtract(own.black_level, golden.black_level) / own.white_level)[[0, 1, 3]]
    return None


def deviation(unit: Unit, golden: Unit, shots: Sequence[Shot]) -> Deviation:
    """Measure how a unit differs from the golden one on these shots."""
    whites, golden_whites = (
        np.array([each.captures[shot].light for shot in shots]) for each in (unit, golden)
    )
    charts, golden_charts = (
        np.array([each.captures[shot].chart for shot in shots]) for each in (unit, golden)
    )
    # For each shot and channel, by least squares: own = direct × golden + leaked × the other two.
    terms = np.stack([golden_charts, others_mean(golden_charts)], axis=-1).swapaxes(1, 2)
    direct, leaked = np.einsum("sctp,spc->tsc", np.linalg.pinv(terms), charts)
    gains = np.maximum(direct + leaked, 1e-6)
    offset, loss, golden_loss = black_offset(unit.sensor, golden.sensor), unit.corner_loss, golden.corner_loss
    return Deviation(
        np.log(whites / golden_whites).mean(axis=0)[::2],
        float(angular_error(whites, golden_whites).mean()),
        np.log(gains / gains[:, 1:2]).mean(axis=0),
        float(np.mean(leaked / gains)),
        None if offset is None else float(offset.mean() * 1023),
        None if loss is None or golden_loss is None else loss - golden_loss,
        float(np.log(unit.dark_noise / golden.dark_noise)) if unit.dark_noise and golden.dark_noise else None,
    )


def robust_scores(deviations: Mapping[str, Deviation]) -> dict[str, dict[str, float]]:
    """Return each unit's traits in robust standard deviations from the median, where enough have them."""
    found: dict[str, dict[str, float]] = {name: {} for name in deviations}
    traits = {name: each.traits() for name, each in deviations.items()}
    for trait, least in _LEAST_SPREAD.items():
        known = {name: value for name in traits if (value := traits[name][trait]) is not None}
        if len(known) >= _FEWEST_FOR_OUTLIERS:
            values = np.array([*known.values()])
            scores = (values - np.median(values)) / max(median_abs_deviation(values, scale="normal"), least)
            for name, score in zip(known, scores.tolist(), strict=True):
                found[name][trait] = score
    return found


def outliers(deviations: Mapping[str, Deviation]) -> dict[str, dict[str, float]]:
    """Return the units that stand out, with the `robust_scores` in which they do."""
    return {
        name: far
        for name, scores in robust_scores(deviations).items()
        if (far := {trait: score for trait, score in scores.items() if abs(score) > _OUTLIER_SCORE})
    }


def measured_tolerances(deviations: Sequence[Deviation]) -> Tolerances:
    """Return the units' spreads. Gain and crosstalk stand for shifted curves, which RGB cannot tell apart."""
    gains = np.array([each.gains for each in deviations])
    # Exposure hides the common gain. The ratio of two channels has twice the variance of one.
    spreads = {"sensitivity": _spread([*(gains - np.roll(gains, 1, axis=1))]) / 2**0.5}
    for name in ("crosstalk", "black_level", "shading", "noise"):
        if len(known := [value for each in deviations if (value := getattr(each, name)) is not None]) > 1:
            spreads |= {name: spread} if (spread := _spread(known)) else {}
    return Tolerances({name: min(round(value, 6), KINDS[name].largest) for name, value in spreads.items()})


def _spread(values: list) -> float:
    return float(np.sqrt(np.var(values, axis=0, ddof=1).mean()))


def measured_population(
    description: str, units: list[Unit], notes: Sequence[str] = (), problems: Sequence[str] = ()
) -> Population:
    """Return measured units as a population, with the most typical one as golden."""
    if len(units) < 2:
        raise IspError(problems[0] if problems else f"only {len(units)} {description}. Give two or more.")
    return Population(
        f"{len(units)} {description}", _most_typical(units), units, _as_it_is, None, (), notes, problems
    )


def _most_typical(units: list[Unit]) -> Unit:
    """Return the unit nearest the median in every trait, or in white point where units are few.

    Only those with the most shots compete. One with an odd black level or shading would fail all the others.
    """
    most = max(len(unit.captures) for unit in units)
    distances = _white_distances(units)
    candidates = sorted((unit for unit in units if len(unit.captures) == most), key=distances.__getitem__)
    first = candidates[0]
    scores = robust_scores(
        {
            unit.name: deviation(unit, first, shared)
            for unit in candidates
            if (shared := [shot for shot in unit.captures if shot in first.captures])
        }
    )
    comparable = (unit for unit in candidates if unit.name in scores)
    return min(comparable, key=lambda unit: sum(score**2 for score in scores[unit.name].values()))


def _white_distances(units: list[Unit]) -> dict[Unit, float]:
    """Return each unit's summed distance from the median white point of each shot."""
    whites: dict[Shot, list[Triple]] = {}
    for unit in units:
        for shot, capture in unit.captures.items():
            whites.setdefault(shot, []).append(capture.light)
    medians = {shot: np.median(np.log(lights), axis=0) for shot, lights in whites.items()}
    return {
        unit: sum(math.dist(np.log(each.light), medians[shot]) for shot, each in unit.captures.items())
        for unit in units
    }


def _as_it_is(unit: Unit) -> Unit:
    return unit
