"""What a study compares, wherever it came from: units, each with its captures of the same shots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from isp.frame import Frame
from isp.sensor.description import Sensor, Triple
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
