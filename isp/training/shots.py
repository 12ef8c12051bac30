"""Frames as the 5×5 cells that the learners of the light vary, and what those variations share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isp.context import Viewfinder
from isp.fixed.memory import Memory
from isp.parallel import Progress, map_batches
from isp.pipeline import Pipeline
from isp.sensor.description import Sensor, Triple
from isp.sources.dataset import Row
from isp.stages.cells import CELL, cell_buffers, shrink

_WHITE = (1.0, 1.0, 1.0)


class Shot(NamedTuple):
    row: Row
    light: Triple  # white for a row that has none, as a photograph is balanced already
    cells: Viewfinder
    sensor: Sensor
    noise: float
    # One pixel of each cell, as a thumbnail without a low-pass filter has it; None for a thumbnail.
    aliased: np.ndarray | None


def read_shots(rows: Sequence[Row], jobs: int | None, progress: Progress | None) -> list[Shot]:
    """Return the rows that have something to measure, through the pipeline's front end."""
    return [shot for shot in map_batches(_read, rows, jobs, progress) if shot]


def _read(rows: Sequence[Row]) -> list[Shot | None]:
    pipeline, shots = Pipeline(preview=False), list[Shot | None]()
    for row in rows:
        view = pipeline.front_end(row.read())
        (planes, valid, one), buffers = (
            view.viewfinder,
            cell_buffers(view.valid.shape, Memory(pipeline.precision)),
        )
        shrink(planes.reshape(3, -1), valid, buffers)
        cells = Viewfinder(buffers[0].reshape(3, *buffers[1].shape), buffers[1], one)
        is_large = min(view.frame.size) > 2 * min(cells.valid.shape)
        aliased = planes[:, CELL // 2 :: CELL, CELL // 2 :: CELL].copy() if is_large else None
        shot = Shot(row, row.light or _WHITE, cells, view.sensor, view.noise, aliased)
        shots.append(shot if view.grey.measurable else None)
    return shots


def random_window(side: int, smallest: float, rng: np.random.Generator) -> slice:
    """Return a part of a side, at least the share `smallest` of it."""
    length = round(side * rng.uniform(smallest, 1))
    start = rng.integers(side - length + 1)
    return slice(start, start + length)


def random_mixing(deviation: float, rng: np.random.Generator) -> np.ndarray:
    """Return a matrix near the identity that keeps greys grey."""
    mixing = rng.normal(0, deviation, (3, 3))
    return mixing + np.diag(1 - mixing.sum(axis=1))
