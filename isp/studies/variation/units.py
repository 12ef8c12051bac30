"""What a study compares, wherever it came from: units, each with its captures of the same shots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from isp.errors import IspError
from isp.frame import Frame
from isp.sensor import Sensor, Triple
from isp.studies.variation.tolerances import Draw, Tolerances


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


def measured_population(
    description: str, units: list[Unit], notes: Sequence[str] = (), problems: Sequence[str] = ()
) -> Population:
    """The golden unit is the one nearest to the median white point, of those with the most shots."""
    if len(units) < 2:
        raise IspError(problems[0] if problems else f"only {len(units)} {description}. Give two or more.")
    most = max(len(unit.captures) for unit in units)
    whites: dict[Shot, list[Triple]] = {}
    for unit in units:
        for shot, capture in unit.captures.items():
            whites.setdefault(shot, []).append(capture.light)
    medians = {shot: np.median(np.log(lights), axis=0) for shot, lights in whites.items()}

    def distance(unit: Unit) -> float:
        offsets = [np.log(each.light) - medians[shot] for shot, each in unit.captures.items()]
        return float(np.linalg.norm(offsets, axis=1).sum())

    golden = min((unit for unit in units if len(unit.captures) == most), key=distance)
    return Population(f"{len(units)} {description}", golden, units, _as_it_is, None, (), notes, problems)


def _as_it_is(unit: Unit) -> Unit:
    return unit
