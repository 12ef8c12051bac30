"""A dataset: a folder with `frames.csv`, a row per frame, and the sensor files that it names."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

from isp.errors import IspError
from isp.files import PathLike
from isp.frame import Frame
from isp.sensor import SRGB, Sensor, Triple, as_light
from isp.sources import images
from isp.sources.guards import blame
from isp.sources.labels import Box, paint_boxes, parse_boxes, read_categories
from isp.sources.reader import Reader
from isp.sources.table import Table

INDEX_NAME = "frames.csv"
SPLITS = ("train", "test")


@dataclass(frozen=True)
class Row:
    """One frame of a dataset, not yet read.

    Attributes
    ----------
    file, path
        The frame as the row names it, and where that is.
    place
        The row, for messages: "tau/frames.csv line 12".
    light
        The measured light as (r, 1, b).
    problem
        Why the row cannot be used, as `read` raises it; None for a good row.
    """

    file: str
    path: Path
    line: int
    place: str
    sensor_name: str
    categories: dict[int, str]
    split: str | None = None
    scene: str | None = None
    label: str | None = None
    light: Triple | None = None
    mask_path: Path | None = None
    boxes: tuple[Box, ...] | None = None
    reader: Reader = field(default_factory=Reader)
    problem: str | None = None

    def __hash__(self) -> int:
        return hash(self.place)

    @property
    def has_mask(self) -> bool:
        """Whether the row says where its categories are, by a mask or by boxes."""
        return self.mask_path is not None or self.boxes is not None

    def read(self) -> Frame:
        """Read the frame."""
        if self.problem:
            raise IspError(self.problem)
        with blame(self.place):
            return self.reader.read(self.path)

    def read_mask(self, frame: Frame | None = None) -> np.ndarray | None:
        """uint8 (H, W) of the keys of `categories`, or None. Passing `frame` saves reading it again."""
        if not self.has_mask and not self.problem:
            return None
        width, height = size = (frame or self.read()).size
        with blame(self.place):
            if self.mask_path is None:
                return paint_boxes(self.boxes or (), size)
            mask = images.read_mask(self.mask_path)
            if mask.shape != (height, width):
                raise IspError(
                    f"the mask is {mask.shape[1]}x{mask.shape[0]}, the frame {width}x{height}. Resize it."
                )
            if (
                mask.max() == 255
                and 255 not in self.categories
                and not np.isin(mask, [*self.categories]).any()
            ):
                raise IspError(
                    f"the mask is painted with 255, but the categories are {self.categories}. "
                    "Paint it with those values, or name 255 in categories.json."
                )
            return mask


@dataclass(frozen=True)
class Dataset:
    """The rows of a dataset folder, and the categories (mask value to name) that it is labelled for."""

    folder: Path
    rows: list[Row]
    categories: dict[int, str]

    @staticmethod
    def open(folder: PathLike) -> "Dataset":
        """Read the index, given the folder or the CSV file. A bad row becomes a `Row` with a `problem`."""
        index = Path(folder) if Path(folder).is_file() else Path(folder, INDEX_NAME)
        if not index.exists():
            raise IspError(f"{folder}: not a dataset. Give a folder that holds a {INDEX_NAME}.")
        table = Table.read(index, required=("file", "sensor"))
        if not table.rows:
            raise IspError(f"{index}: no rows under the header. Add one for each frame.")
        if 0 < len({"r", "g", "b"} & {*table.columns}) < 3:
            raise IspError(f"{index}: only some of the columns r, g and b. Give all three, or none.")
        root = index.parent
        categories = read_categories(root / "categories.json")
        sensor_named = cache(lambda name: _load_sensor(root, name))
        rows = [_row(index, table, line, cells, categories, sensor_named) for line, cells in table.rows]
        return Dataset(root, rows, categories)

    def split(self, name: str) -> list[Row]:
        """The rows of one split, with the bad rows that may belong to it, so that they get reported."""
        name = name.lower()
        return [row for row in self.rows if row.split == name or (row.problem and row.split not in SPLITS)]

    def training_rows(self) -> list[Row]:
        """The `train` split, or every row where there are no splits. A bad row among them is an error."""
        rows = self.split("train") if any(row.split for row in self.rows) else self.rows
        if problem := next((row.problem for row in rows if row.problem), None):
            raise IspError(problem)
        return rows


def _load_sensor(folder: Path, name: str) -> Sensor:
    if not name:
        raise IspError("no sensor. Write a name from sensors/, or srgb for a photograph.")
    if name.lower() == SRGB.name:
        return SRGB
    return Sensor.load(folder / "sensors" / f"{name.removesuffix('.json')}.json")


def _row(
    index: Path,
    table: Table,
    line: int,
    values: list[str],
    categories: dict[int, str],
    sensor_named: Callable[[str], Sensor],
) -> Row:
    cells = dict(zip(table.columns, values, strict=False))
    file, mask = (cells.get(column, "").replace("\\", "/") for column in ("file", "mask"))
    row = Row(
        file=file,
        path=index.parent / file,
        line=line,
        place=f"{index} line {line}",
        sensor_name=cells.get("sensor", ""),
        categories=categories,
        split=cells.get("split", "").lower() or None,
        scene=cells.get("scene") or None,
        label=cells.get("label") or None,
        mask_path=index.parent / mask if mask else None,
    )
    try:
        with blame(row.place):
            table.check_width(values)
            if any("\n" in value or "\0" in value for value in (file, mask, row.sensor_name)):
                raise IspError("a name runs over the end of a line. Look for an unclosed quote.")
            if not row.path.is_file():
                raise IspError(f"the frame {file!r} is missing. Give its path from the dataset's folder.")
            if row.mask_path and not row.mask_path.is_file():
                raise IspError(f"the mask {mask!r} is missing. Give its path from the dataset's folder.")
            if row.split not in (None, *SPLITS):
                raise IspError(f"split is {row.split!r}. Write {' or '.join(SPLITS)}, or leave it empty.")
            if mask and cells.get("boxes"):
                raise IspError("both a mask and boxes. Keep one.")
            has_boxes = "boxes" in table.columns and not mask
            return replace(
                row,
                light=_light(table, cells),
                boxes=parse_boxes(cells.get("boxes", ""), categories) if has_boxes else None,
                reader=Reader(
                    sensor_named(row.sensor_name),
                    cells.get("size") or None,
                    cells.get("format") or None,
                    _stride(table, cells),
                ),
            )
    except IspError as error:
        return replace(row, problem=str(error))


def _light(table: Table, cells: dict[str, str]) -> Triple | None:
    if not any(cells.get(channel) for channel in "rgb"):
        return None
    return as_light([table.number(cells.get(channel, ""), channel) for channel in "rgb"], "the light")


def _stride(table: Table, cells: dict[str, str]) -> int | None:
    if not cells.get("stride"):
        return None
    stride = table.number(cells["stride"], "stride")
    if not stride.is_integer():
        raise IspError(f"stride is {stride}. Write a whole number of bytes.")
    return int(stride)
