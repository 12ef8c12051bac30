"""A dataset: a folder with `frames.csv`, a row per frame, and the sensor files that it names."""

import os
import re
import reprlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from isp.errors import IspError, blame, in_range
from isp.frame import Frame
from isp.io import images
from isp.io.documents import parse_json, require_version
from isp.io.files import PathLike, read_limited
from isp.io.spelling import folded, refuse_misspelt
from isp.io.table import Table
from isp.layout import Size
from isp.sensor.description import SRGB, Sensor, Triple, as_light
from isp.sources.reader import Reader

DEFAULT_CATEGORIES = {1: "sky", 2: "foliage"}
MAX_FILE_BYTES = 1 << 16

_NAME = r"\w[\w-]*"
_BOX = re.compile(rf"({_NAME}):(\d{{1,9}}),(\d{{1,9}}),(\d{{1,9}}),(\d{{1,9}})")

FORMAT_VERSION = 1
INDEX_NAME = "frames.csv"
SPLITS = ("train", "test")

# The columns whose absence would go unnoticed, with what else people call them.
_OPTIONAL = {
    "r": ("red",),
    "g": ("green",),
    "b": ("blue",),
    "split": (),
    "scene": ("scene_id",),
    "label": ("class",),
    "mask": ("mask_file", "mask_path"),
    "boxes": ("box",),
}


class Box(NamedTuple):
    """A rectangle of one mask value, in pixels from the top left."""

    value: int
    x: int
    y: int
    width: int
    height: int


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
    files: list[Path]  # the index, and the other files that describe the rows

    @staticmethod
    def open(folder: PathLike) -> "Dataset":
        """Read the index, given the folder or the CSV file. A bad row becomes a `Row` with a `problem`."""
        with blame(folder):
            if not (index := Path(folder) if Path(folder).is_file() else index_in(Path(folder))):
                raise IspError(f"not a dataset. Give a folder that holds a {INDEX_NAME}.")
        table = replace(Table.read(index, required=("file", "sensor")), numeric=("r", "g", "b", "stride"))
        with blame(index):
            _check_index(table)
        maker = _RowMaker(index, table)
        return Dataset(index.parent, [maker.row(*row) for row in table.rows], maker.categories, maker.files)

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


def index_in(folder: Path) -> Path | None:
    """Return the folder's frames.csv, in any case, or None if it has none."""
    with suppress(OSError):
        return Finder(folder).find(INDEX_NAME)
    return None


def _check_index(table: Table) -> None:
    if not table.rows:
        raise IspError("no rows under the header. Add one for each frame.")
    if "version" in table.columns:
        column = table.columns.index("version")
        for cell in {cell for _, cells in table.rows for cell in cells[column : column + 1]}:
            if cell.isdecimal() and len(cell) < 10:  # anything else is the user's own note
                with blame("the column version (rename it if it is your own)"):
                    require_version(int(cell), FORMAT_VERSION)
    refuse_misspelt("column", table.columns, _OPTIONAL)
    if 0 < len({"r", "g", "b"} & {*table.columns}) < 3:
        raise IspError("only some of the columns r, g and b. Give all three, or none.")


class _RowMaker:
    """Makes the rows of one index, which share their sensors and the spelling of their labels."""

    def __init__(self, index: Path, table: Table) -> None:
        self.index, self.table, self.finder = index, table, Finder(index.parent)
        self.files = [index, self.finder.find("categories.json") or index.parent / "categories.json"]
        self.categories = read_categories(self.files[1])
        self._sensor, self._labels = cache(self._load_sensor), dict[str, str]()

    def row(self, line: int, values: list[str]) -> Row:
        cells = dict(zip(self.table.columns, values, strict=False))
        file, mask = (cells.get(column, "").replace("\\", "/") for column in ("file", "mask"))
        label = cells.get("label", "")
        row = Row(
            file=file,
            path=self.index.parent / file,
            line=line,
            place=f"{self.index} line {line}",
            sensor_name=cells.get("sensor", ""),
            categories=self.categories,
            split=cells.get("split", "").lower() or None,
            scene=cells.get("scene") or None,
            label=self._labels.setdefault(folded(label), label) or None,
            mask_path=self.index.parent / mask if mask else None,
        )
        self._sensor(row.sensor_name)  # also for a bad row, so that no output replaces its file
        try:
            with blame(row.place):
                self.table.check_width(values)
                return self._completed(row, cells, mask)
        except IspError as error:
            return replace(row, problem=str(error))

    def _completed(self, row: Row, cells: dict[str, str], mask: str) -> Row:
        names = f"{row.file}{mask}{row.sensor_name}{row.label}{row.scene}"
        if "\n" in names or "\0" in names:
            raise IspError("a name runs over the end of a line. Look for an unclosed quote.")
        path, mask_path = self._file("frame", row.file), self._file("mask", mask) if mask else None
        if row.split not in (None, *SPLITS):
            raise IspError(f"split is {row.split!r}. Write {' or '.join(SPLITS)}, or leave it empty.")
        if mask and cells.get("boxes"):
            raise IspError("both a mask and boxes. Keep one.")
        has_boxes = "boxes" in self.table.columns and not mask
        if isinstance(loaded := self._sensor(row.sensor_name), IspError):
            raise IspError(str(loaded))
        sensor_name, sensor = loaded
        return replace(
            row,
            path=path,
            mask_path=mask_path,
            sensor_name=sensor_name,
            light=_light(self.table, cells),
            boxes=parse_boxes(cells.get("boxes", ""), self.categories) if has_boxes else None,
            reader=Reader(
                sensor, cells.get("size") or None, cells.get("format") or None, _stride(self.table, cells)
            ),
        )

    def _file(self, what: str, name: str) -> Path:
        if not (path := self.finder.find(name)):
            raise IspError(f"the {what} {name!r} is missing. Give its path from the dataset's folder.")
        return path

    def _load_sensor(self, cell: str) -> tuple[str, Sensor] | IspError:
        """Return a sensor's name and the sensor. An error is returned, not raised, so that it is cached."""
        if not cell:
            return IspError("no sensor. Write a name from sensors/, or srgb for a photograph.")
        if cell.lower() == SRGB.name:
            return SRGB.name, SRGB
        name = "sensors/" + cell.replace("\\", "/") + ("" if cell.lower().endswith(".json") else ".json")
        path = self.finder.find(name) or self.index.parent / name
        self.files.append(path)
        try:
            return "/".join([*Path(name).parts[1:-1], path.stem]), Sensor.load(path)
        except IspError as error:
            return error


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


def read_categories(path: Path) -> dict[int, str]:
    """Read categories.json as mask value to name. Without the file, return the defaults."""
    if not path.exists():
        return dict(DEFAULT_CATEGORIES)
    example = 'Write one word for each mask value from 1 to 255, such as {"1": "sky", "3": "sand"}.'
    with blame(path):
        entries = parse_json(read_limited(path, MAX_FILE_BYTES), example)
        if not (entries and isinstance(entries, dict)):
            raise IspError(f"not a JSON object of mask values and names. {example}")
        categories: dict[int, str] = {}
        for key, text in entries.items():
            value = int(key) if re.fullmatch(r" *[0-9]{1,3} *", key) else 0
            name = folded(text.strip()) if isinstance(text, str) else ""
            repeated = value in categories or name in categories.values()
            if not in_range(value, 1, 255) or not re.fullmatch(_NAME, name) or repeated:
                entry = f"{reprlib.repr(key)}: {reprlib.repr(text)}"
                raise IspError(f"{entry} is out of range, not one word, or repeated. {example}")
            categories[value] = name
    return categories


def parse_boxes(cell: str, categories: dict[int, str]) -> tuple[Box, ...]:
    """Read "sand:x,y,w,h sand:x,y,w,h"."""
    values = {name: value for value, name in categories.items()}
    boxes = []
    for text in re.sub(" ?([:,]) ?", r"\1", " ".join(folded(cell).split())).split():
        if not (match := _BOX.fullmatch(text)):
            raise IspError(f"cannot read the box {text!r}. Write name:x,y,w,h in whole pixels.")
        name, *numbers = match.groups()
        if name not in values:
            raise IspError(
                f"a box of {name!r}, but the categories are {list(values)}. Add it to categories.json."
            )
        boxes.append(Box(values[name], *map(int, numbers)))
    return tuple(boxes)


def paint_boxes(boxes: tuple[Box, ...], size: Size) -> np.ndarray:
    """Paint a uint8 mask. Later boxes cover earlier ones, and what overhangs the frame is cut off."""
    mask = np.zeros(size[::-1], np.uint8)
    for value, x, y, width, height in boxes:
        area = mask[y : y + height, x : x + width]
        if not area.size:
            raise IspError(
                f"the box {x},{y},{width},{height} covers nothing of the {size[0]}x{size[1]} frame. "
                "Write x,y,w,h in the frame's pixels."
            )
        area[:] = value
    return mask


class Finder:
    """Finds files by names that may differ in case or in how accents are stored, as on Windows or macOS."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._entries = folder, cache(_entries)

    def find(self, name: str) -> Path | None:
        """The file of this path from the folder, or else the only one that is spelt like it."""
        if os.path.isfile(exact := self.folder / name):  # unlike pathlib, it takes a name that is too long
            return exact
        path = self.folder
        for part in Path(name).parts:
            alike = [part] if os.path.exists(path / part) else self._entries(path).get(folded(part), [])
            if len(alike) != 1:
                return None
            path /= alike[0]
        return path if os.path.isfile(path) else None


def _entries(folder: Path) -> dict[str, list[str]]:
    entries = defaultdict(list)
    for path in folder.iterdir() if folder.is_dir() else ():
        entries[folded(path.name)].append(path.name)
    return entries
