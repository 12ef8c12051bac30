"""A command's INPUTs as a list of frames that are not yet read."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Unpack

from isp.errors import IspError, blame
from isp.frame import Frame
from isp.io.files import PathLike, as_path
from isp.io.spelling import folded
from isp.sensor.description import Triple
from isp.sources.camera import is_camera
from isp.sources.camera.capture import Burst
from isp.sources.dataset import INDEX_NAME, Dataset, index_in
from isp.sources.reader import SUFFIXES, Reader, ReadOptions, frame_name


@dataclass(frozen=True)
class Item:
    """One frame of a batch. Items can be pickled, for worker processes.

    Attributes
    ----------
    name
        What messages call it: the path, with "frame N" for one of several in a file.
    read
        Returns the `Frame`, or raises the IspError that says why there is none.
    index
        The frame's number in a multi-frame dump, a recording or a burst, from 0; otherwise None.
    light
        The measured light (r, 1, b), where a dataset gives it.
    """

    path: Path
    name: str
    read: Callable[[], Frame]
    index: int | None = None
    light: Triple | None = None


def expand(inputs: Iterable[PathLike] | PathLike, **options: Unpack[ReadOptions]) -> list[Item]:
    """List the frames in files, folders, datasets and cameras, with the options of `isp.read`.

    An input that is missing or bad becomes an item that fails when read, so a batch can go on.
    """
    reader = Reader.of(**options)
    items: list[Item] = []
    for path in as_paths(inputs):
        try:
            if is_camera(path):
                items += _camera_items(str(path), reader)
            elif is_dataset(path):
                items += _dataset_items(Dataset.open(path), reader)
            else:
                for file in frame_files(path) if os.path.isdir(path) else [path]:
                    items += _file_items(file, reader)
        except IspError as error:
            items.append(Item(path, str(path), partial(_fail, str(error))))
    return items


def as_paths(inputs: Iterable[PathLike] | PathLike) -> list[Path]:
    """Return one path or several as a list."""
    is_one = isinstance(inputs, str | bytes) or not isinstance(inputs, Iterable)
    return [*map(as_path, [inputs] if is_one else inputs)]  # type: ignore[arg-type]


def files_of(inputs: Iterable[PathLike] | PathLike) -> Iterator[Path]:
    """Every file that `inputs` stand for, with a dataset's index, sensors and masks."""
    for path in as_paths(inputs):
        yield path
        with suppress(IspError):
            if is_dataset(path):
                yield index_in(path) or path  # even one that does not open
                dataset = Dataset.open(path)
                yield from (*dataset.files, *dataset.folder.glob("sensors/*"))
                yield from (file for row in dataset.rows for file in (row.path, row.mask_path) if file)
            elif os.path.isdir(path):
                yield from frame_files(path)


def unique_names(items: Sequence[Item]) -> list[str]:
    """A name for each frame: its file's stem, then `-2`, `-3` where an earlier frame has that in any case."""
    taken: set[str] = set()
    endings: dict[str, Iterator[str]] = {}
    names = []
    for item in items:
        stem = item.path.stem if item.index is None else f"{item.path.stem}_{item.index:05}"
        stem = stem if stem.strip(".") else item.path.name or "frame"  # as a folder, ".." would lead out
        unused = endings.setdefault(folded(stem), (f"-{n}" if n > 1 else "" for n in itertools.count(1)))
        names.append(next(stem + end for end in unused if folded(stem + end) not in taken))
        taken.add(folded(names[-1]))
    return names


def is_dataset(path: Path) -> bool:
    """Whether `path` is a CSV file, or a folder that holds an index."""
    return path.suffix.lower() == ".csv" or index_in(path) is not None


def _dataset_items(dataset: Dataset, reader: Reader) -> Iterator[Item]:
    """Yield an item for each row. Options given by the user override those of the row."""
    options = {field.name: getattr(reader, field.name) for field in fields(reader)}
    given = {name: value for name, value in options.items() if value is not getattr(Reader, name)}
    for row in dataset.rows:
        overridden = replace(row, reader=replace(row.reader, **given)) if given else row
        yield Item(row.path, str(row.path), overridden.read, light=row.light)


def _camera_items(source: str, reader: Reader) -> Iterator[Item]:
    burst = Burst(source, reader.sensor, reader.black, reader.white)
    for index in range(burst.count) if burst.count > 1 else [None]:
        yield Item(Path(source.partition(":")[0]), frame_name(Path(source), index), burst.read, index)


def frame_files(folder: Path) -> list[Path]:
    """List the frame files directly in `folder`, sorted by name. Raises if there is none."""
    with blame(folder):
        # Hidden files include the "._name.dng" that macOS leaves beside each frame.
        files = [
            file
            for file in folder.iterdir()
            if file.suffix.lower() in SUFFIXES and not file.name.startswith(".") and not file.is_dir()
        ]
        if not files:
            raise IspError(
                f"no frames and no {INDEX_NAME} in this folder. Subfolders are not searched: name them."
            )
    return sorted(files)


def _file_items(path: Path, reader: Reader) -> Iterator[Item]:
    count = reader.count_frames(path)
    for index in range(count) if count > 1 else [None]:
        yield Item(path, frame_name(path, index), partial(reader.read, path, index), index)


def _fail(message: str) -> Frame:
    raise IspError(message)
