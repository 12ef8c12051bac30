"""A sensor's list of faulty samples and columns, as `isp calibrate` finds them."""

import reprlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import IspError
from isp.io.spelling import plain_keys
from isp.layout import ORDERS, Size, flips_between

MAX_SAMPLES, MAX_COLUMNS = 100_000, 256


@dataclass(frozen=True)
class DefectList:
    """Places in the frames of one size, counted from 0 at the top left. Make one with `of`.

    `order` is the Bayer order of those frames, by which a flipped one is told.
    """

    size: Size
    columns: tuple[int, ...]
    data: bytes = field(repr=False)  # as bytes, which are hashed only once
    order: str | None = None

    @staticmethod
    def of(
        size: ArrayLike, samples: ArrayLike = (), columns: ArrayLike = (), order: str | None = None
    ) -> "DefectList":
        """`size` is the frames' width and height. `samples` has pairs of x and y, and `columns` each x."""
        if order not in (None, *ORDERS):
            raise IspError(f"defects.order is {reprlib.repr(order)}. Give one of {', '.join(ORDERS)}.")
        sides = _whole_numbers(size, "size", (2,), 2, 1 << 20, "a width and a height")
        (width, height), inside = sides.tolist(), "inside {}x{}".format(*sides)
        points = _whole_numbers(samples, "samples", (-1, 2), 0, sides, f"pairs of x and y {inside}")
        lines = _whole_numbers(columns, "columns", (-1,), 0, width, f"a list of x {inside}")
        if len(points) > MAX_SAMPLES or len(lines) > MAX_COLUMNS:
            raise IspError(
                f"defects lists {len(points):,} samples and {len(lines):,} columns. "
                f"Give at most {MAX_SAMPLES:,} and {MAX_COLUMNS}."
            )
        y, x = np.divmod(np.unique(points[:, 1] * width + points[:, 0]), width)
        data = np.stack([x, y], axis=1).astype(np.int32).tobytes()
        return DefectList((width, height), tuple(np.unique(lines).tolist()), data, order)

    def flipped_to(self, order: str) -> "DefectList":
        """Return the list for frames that the sensor's flips have given another Bayer order."""
        flips, last = flips_between(self.order or order, order), np.subtract(self.size, 1)
        columns = last[0] - np.array(self.columns) if flips[0] else self.columns
        return DefectList.of(self.size, np.where(flips, last - self.samples, self.samples), columns, order)

    @property
    def samples(self) -> np.ndarray:
        """int32 rows of x and y, in the order in which the sensor is read."""
        return np.frombuffer(self.data, np.int32).reshape(-1, 2)

    def as_dict(self) -> dict[str, Any]:
        """The `defects` object of a sensor file."""
        places = {"samples": self.samples.tolist(), "columns": list(self.columns)}
        return {"size": list(self.size)} | ({"order": self.order} if self.order else {}) | places


def as_defect_list(value: object) -> DefectList:
    """Return a list as it is, or that of a sensor file's object."""
    if isinstance(value, DefectList):
        return value
    keys = plain_keys(value) if isinstance(value, dict) else {}
    if not {"size"} <= keys.keys() <= {"size", "order", "samples", "columns"}:
        raise IspError(f"defects is {reprlib.repr(value)}. Give an object with size, and samples or columns.")
    return DefectList.of(**keys)


def _whole_numbers(
    value: ArrayLike, key: str, shape: tuple[int, ...], least: int, end: ArrayLike, wanted: str
) -> np.ndarray:
    """Return int64 from `least` to under `end`, in a shape whose first side may be -1 for any length."""
    try:
        numbers = np.asarray(value)
        shaped = numbers.reshape(shape)
        # A list that went through numpy.loadtxt or a spreadsheet has 64.0 for 64.
        is_whole = numbers.dtype.kind in "iuf" and (numbers == numbers.round()).all()
        is_shaped = numbers.shape in ((0,), shaped.shape)
        if is_whole and is_shaped and ((shaped >= least) & (shaped < np.asarray(end))).all():
            return shaped.astype(np.int64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise IspError(
        f"defects.{key} is {' '.join(reprlib.repr(value).split())}. Give {wanted}, in whole numbers."
    )
