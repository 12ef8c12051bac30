"""The units of a study, and which measured unit is golden."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from isp.calibration.colorimetry import chart_light
from isp.errors import IspError
from isp.frame import Frame
from isp.sensor.description import Sensor, Triple
from isp.sources.virtual import VirtualSensor
from isp.studies.variation.measurements import Shot, UnitMeasurements
from isp.studies.variation.tolerances import Draw, Strays, Tolerances
from isp.studies.variation.traits import COLOUR_TRAITS, deviation, outliers, spreads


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
    measurements: UnitMeasurements
    camera: VirtualSensor | None = None  # what takes its captures, unless they are a dataset's
    draw: Draw = field(default_factory=dict)
    strays: Strays = field(default_factory=dict)  # of its curves, where they were fitted
    warnings: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Population:
    """`build` makes a `Unit` of an item, in any process, so that units need not all exist at once."""

    description: str
    golden: Unit
    items: Sequence[Any]
    build: Callable[[Any], Unit]
    tolerances: Tolerances | None = None  # those that it was drawn from; None when it was measured
    probes: Sequence[Any] = ()  # items that each stray in one tolerance
    notes: Sequence[str] = ()
    problems: Sequence[str] = ()


def measured_population(
    description: str, units: list[Unit], notes: Sequence[str] = (), problems: Sequence[str] = ()
) -> Population:
    """Return measured units as a population, with the most typical one as golden."""
    require_two(description, len(units), problems)
    name = most_typical({unit.name: unit.measurements for unit in units})
    golden = next(unit for unit in units if unit.name == name)
    return Population(f"{len(units)} {description}", golden, units, _as_it_is, None, (), notes, problems)


def require_two(description: str, count: int, problems: Sequence[str]) -> None:
    if count < 2:
        raise IspError(problems[0] if problems else f"too few {description}: {count}. Give two or more.")


def no_common_shot(name: str, golden: str) -> IspError:
    return IspError(f"{name}: no shot in common with {golden}. Name their shots alike.")


def most_typical(units: Mapping[str, UnitMeasurements]) -> str:
    """Return the unit nearest the median in every trait of colour, or in white point where units are few.

    Only the most fully measured compete, and outliers come last: an odd golden unit fails all the others.
    """
    fullness = {
        name: (len(unit.charts), unit.lens is not None, unit.dark_noise is not None)
        for name, unit in units.items()
    }
    fullest, distances = max(fullness.values()), _white_distances(units)
    candidates = sorted((name for name in units if fullness[name] == fullest), key=distances.__getitem__)
    first = units[candidates[0]]
    deviations = {
        name: deviation(units[name], first) for name in candidates if units[name].charts.keys() & first.charts
    }
    odd, found = outliers(deviations), spreads([*deviations.values()])
    squares = sum(
        (found[each].scores ** 2 for each in COLOUR_TRAITS if each in found), np.zeros(len(deviations))
    )
    return min(zip(deviations, squares, strict=True), key=lambda pair: (pair[0] in odd, pair[1]))[0]


def _white_distances(units: Mapping[str, UnitMeasurements]) -> dict[str, float]:
    """Return each unit's summed distance from the median white point of each shot."""
    whites: dict[Shot, dict[str, np.ndarray]] = {}
    for name, unit in units.items():
        for shot, chart in unit.charts.items():
            whites.setdefault(shot, {})[name] = np.log(chart_light(chart))
    medians = {shot: np.median([*lights.values()], axis=0) for shot, lights in whites.items()}
    return {
        name: sum(math.dist(whites[shot][name], medians[shot]) for shot in unit.charts)
        for name, unit in units.items()
    }


def _as_it_is(unit: Unit) -> Unit:
    return unit
