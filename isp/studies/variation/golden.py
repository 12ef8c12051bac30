"""Choosing the golden one among measured units."""

import math
from collections.abc import Sequence

import numpy as np

from isp.errors import IspError
from isp.sensor.description import Triple
from isp.studies.variation.deviations import deviation, robust_scores
from isp.studies.variation.units import Population, Shot, Unit


def measured_population(
    description: str, units: list[Unit], notes: Sequence[str] = (), problems: Sequence[str] = ()
) -> Population:
    if len(units) < 2:
        raise IspError(problems[0] if problems else f"only {len(units)} {description}. Give two or more.")
    return Population(
        f"{len(units)} {description}", _most_typical(units), units, _as_it_is, None, (), notes, problems
    )


def _most_typical(units: list[Unit]) -> Unit:
    """Of those with the most shots: by every trait, or by the white point where units are too few for that.

    A golden unit with an odd black level or shading would fail all the others.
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
    """From the median white point of each shot."""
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
