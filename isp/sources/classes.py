"""Images labelled by class: a dataset with a `label` column, a folder per class, or PASCAL VOC."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from isp.errors import IspError, blame
from isp.io.files import PathLike
from isp.io.table import read_lines
from isp.sources.dataset import INDEX_NAME, SPLITS, Dataset, Row
from isp.sources.inputs import files_of, frame_files, is_dataset

PRESENT, ABSENT, DIFFICULT = 1, -1, 0  # as VOC writes them
MAX_CLASSES = 1000
_VOC_PLACES = (".", "VOC2007", "VOCdevkit/VOC2007")
_VOC_LISTS = "ImageSets/Main"


@dataclass(frozen=True, eq=False)
class Split:
    """The training or the test images, and the classes that each shows."""

    rows: list[Row]
    marks: np.ndarray  # (classes, rows) of PRESENT, ABSENT or DIFFICULT


@dataclass(frozen=True, eq=False)
class ClassSet:
    """Images labelled by class, split for training and testing."""

    folder: Path
    classes: list[str]
    train: Split
    test: Split

    @staticmethod
    def open(path: PathLike) -> "ClassSet":
        """List the images. Where no split is given, those of each class go to train and test in turn."""
        root = Path(path)
        if is_dataset(root):
            dataset = Dataset.open(root)
            found = _from_rows(dataset.folder, dataset.rows)
        elif voc := next(
            (root / place for place in _VOC_PLACES if (root / place / _VOC_LISTS).is_dir()), None
        ):
            found = _from_voc(voc)
        else:
            found = _from_rows(root, _folder_rows(root))
        if not found.classes or (found.train.marks != ABSENT).all():
            raise IspError(
                f"{path}: fewer than two classes. Give a folder with a {INDEX_NAME} that has a label column, "
                "with a folder for each class, or with PASCAL VOC."
            )
        for name, split in zip(SPLITS, (found.train, found.test), strict=True):
            for label, marks in zip(found.classes, split.marks, strict=True):
                if PRESENT not in marks:
                    raise IspError(f"{path}: {label} has no {name} image. Add some, or remove the class.")
        return found


def files_of_classes(path: PathLike) -> Iterator[Path]:
    """Every file that `path` stands for."""
    found = ClassSet.open(path)
    yield from (row.path for row in found.train.rows + found.test.rows)
    yield from files_of(path) if is_dataset(Path(path)) else found.folder.glob(f"{_VOC_LISTS}/*")


def _image_row(path: Path, line: int, split: str | None = None, label: str | None = None) -> Row:
    return Row(path.name, path, line, str(path), "srgb", {}, split, label=label)


def _from_rows(folder: Path, rows: list[Row]) -> ClassSet:
    if problem := next((row.problem for row in rows if row.problem), None):
        raise IspError(problem)
    rows = [replace(row, mask_path=None, boxes=None) for row in rows if row.label]
    if not any(row.split for row in rows):
        seen = Counter[str | None]()
        for i, row in enumerate(rows):
            rows[i] = replace(row, split=SPLITS[seen[row.label] % 2])
            seen[row.label] += 1
    classes = sorted({str(row.label) for row in rows})
    if len(classes) > MAX_CLASSES:
        raise IspError(f"{folder}: {len(classes):,} classes. Give at most {MAX_CLASSES:,}.")
    numbers = {label: number for number, label in enumerate(classes)}

    def split(name: str) -> Split:
        members = [row for row in rows if row.split == name]
        marks = np.full((len(classes), len(members)), ABSENT, np.int8)
        marks[[numbers[str(row.label)] for row in members], np.arange(len(members))] = PRESENT
        return Split(members, marks)

    return ClassSet(folder, classes, *map(split, SPLITS))


def _subfolders(folder: Path) -> list[Path]:
    with blame(folder):
        return sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))


def _folder_rows(root: Path) -> list[Row]:
    """List the images laid out as `CLASS/image`, or as `train/CLASS/image` and `test/CLASS/image`."""
    named = {folder.name.lower(): folder for folder in _subfolders(root)}
    homes = [(name, named[name]) for name in SPLITS] if named.keys() >= {*SPLITS} else [(None, root)]
    images = [
        (file, split, folder.name)
        for split, home in homes
        for folder in _subfolders(home)
        for file in frame_files(folder)
    ]
    return [_image_row(file, line, split, label) for line, (file, split, label) in enumerate(images)]


def _from_voc(root: Path) -> ClassSet:
    """Read VOC's `trainval` and `test` lists, or `train` and `val` if there is no test list."""
    lists = root / _VOC_LISTS
    sets = ("trainval", "test") if (lists / "test.txt").exists() else ("train", "val")
    ending = f"_{sets[0]}.txt"
    classes = sorted(path.name.removesuffix(ending) for path in lists.glob(f"[!.]*{ending}"))

    def split(name: str) -> Split:
        ids = [words[0] for words in _voc_lines(lists / f"{name}.txt")]
        marks = [_voc_marks(lists / f"{label}_{name}.txt", ids) for label in classes]
        rows = [_image_row(root / "JPEGImages" / f"{image}.jpg", line) for line, image in enumerate(ids)]
        return Split(rows, np.array(marks, np.int8))

    return ClassSet(root, classes, *map(split, sets))


def _voc_lines(path: Path) -> list[list[str]]:
    with blame(path):
        lines = read_lines(path)
        if any("\0" in line for line in lines):
            raise IspError("not a list of images. Unpack the archive again.")
    return [words for line in lines if (words := line.split(maxsplit=2))]


def _voc_marks(path: Path, ids: list[str]) -> list[int]:
    given = {words[0]: words[1:] for words in _voc_lines(path)}
    for image in ids:
        if given.get(image) not in (["1"], ["-1"], ["0"]):
            raise IspError(f"{path}: image {image} has no label. Give it a line that ends in 1, -1 or 0.")
    return [int(given[image][0]) for image in ids]
