"""A lens's shading table, and the part of it that a frame sees."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import IspError
from isp.fixed.curves import interpolate, rises

DEFAULT_KELVIN = 4500
KELVIN_RANGE = 100, 100_000
MAX_GAIN = 16
MAX_CELLS = 128  # along a side
MAX_GAINS = 500_000  # in all tables, so that they fit a sensor file


class Window(NamedTuple):
    """A frame's crop, in shares of the sensor, and its flips."""

    left: float = 0.0
    top: float = 0.0
    width: float = 1.0
    height: float = 1.0
    hflip: bool = False
    vflip: bool = False

    @staticmethod
    def from_dict(document: Any) -> "Window":
        """The inverse of `_asdict`. Raises TypeError or ValueError on anything else."""
        window = Window(**document)
        if not all(0 <= share <= 1 for share in window):
            raise ValueError("a window beyond the sensor")
        return window


@dataclass(frozen=True)
class Shading:
    """Gains at the centres of a grid's cells over the whole sensor. Make one with `of`."""

    temperatures: tuple[float, ...]
    grid: tuple[int, int]  # rows, columns
    data: bytes = field(repr=False)  # as bytes, which are hashed only once

    @staticmethod
    def of(gains: ArrayLike, temperatures: ArrayLike = (DEFAULT_KELVIN,)) -> "Shading":
        """`gains` is (3, rows, columns) for R, G and B, or one such table for each of `temperatures`."""
        try:
            tables = np.array(gains, np.float64, ndmin=4)
            kelvins = np.array(temperatures, np.float64, ndmin=1)
            fits = tables.ndim == 4 and tables.shape[1] == 3 and kelvins.shape == tables.shape[:1]
        except (TypeError, ValueError, OverflowError):
            fits = False
        if not (fits and 2 <= min(tables.shape[2:]) <= max(tables.shape[2:]) <= MAX_CELLS):
            raise IspError(
                "shading has the wrong shape. Give gains as (3, rows, columns) for each temperature, "
                f"with 2 to {MAX_CELLS} cells a side."
            )
        if tables.size > MAX_GAINS:
            raise IspError(f"shading has over {MAX_GAINS:,} gains. Give fewer temperatures or cells.")
        if not ((tables > 1 / MAX_GAIN) & (tables < MAX_GAIN)).all():
            raise IspError(f"shading has a gain outside 1/{MAX_GAIN} to {MAX_GAIN}. Give 1 for no change.")
        if not (are_kelvins(kelvins) and rises(kelvins)):
            raise IspError("the temperatures of shading do not rise, or are not in kelvin. Sort its tables.")
        return Shading(tuple(kelvins.tolist()), (tables.shape[2], tables.shape[3]), tables.tobytes())

    @property
    def gains(self) -> np.ndarray:
        """(temperatures, 3, rows, columns)."""
        return np.frombuffer(self.data).reshape(-1, 3, *self.grid)

    def at(self, kelvin: float) -> np.ndarray:
        """(3, rows, columns), blended in kelvin and held at the ends."""
        return interpolate(self.temperatures, self.gains, kelvin)

    def as_dict(self) -> dict[str, Any]:
        """The `shading` object of a sensor file."""
        return {"temperatures": list(self.temperatures), "gains": self.gains.tolist()}


def resampled(tables: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """Return (…, rows, columns) at the centres of another grid's cells, bilinear and extrapolated."""
    for cells in reversed(grid):
        lines = np.moveaxis(tables, -1, 0)
        centres = (np.arange(cells) + 0.5) * len(lines) / cells - 0.5
        tables = np.moveaxis(interpolate(np.arange(len(lines)), lines, centres, extrapolate=True), 0, -2)
    return tables


def averaged(tables: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """Return (…, rows, columns) as its means over another grid's cells.

    >>> averaged(np.array([[1.0, 2, 6]]), (1, 2)).round(2).tolist()
    [[1.33, 4.67]]
    """
    for cells in reversed(grid):
        lines = np.moveaxis(tables, -1, 0)
        sums, step = np.cumsum([np.zeros_like(lines[0]), *lines], axis=0), len(lines) / cells
        at_edges = interpolate(np.arange(len(sums)), sums, np.arange(cells + 1) * step)
        tables = np.moveaxis(np.diff(at_edges, axis=0) / step, 0, -2)
    return tables


def centre_gains(tables: np.ndarray) -> np.ndarray:
    """Return (…, 1, 1): the value of (…, rows, columns) in the very middle."""
    return resampled(tables, (1, 1))


def are_kelvins(values: np.ndarray) -> bool:
    """Whether all the values lie in `KELVIN_RANGE`."""
    return bool(((values >= KELVIN_RANGE[0]) & (values <= KELVIN_RANGE[1])).all())
