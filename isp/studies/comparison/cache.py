"""Vocabularies and histograms on disk, under a hash of all that they depend on."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np

import isp
from isp.errors import IspError, blame
from isp.io.archive import Archive
from isp.io.files import PathLike, file_bytes
from isp.sources.dataset import Row

FORMAT_VERSION = 1
# The code that a histogram passes through.
_SOURCES = (
    "*.py",
    *(f"{package}/*.py" for package in ("sources", "stages", "kernels", "awb", "recognition", "training")),
    "studies/comparison/histograms.py",
)
Entry = TypeVar("Entry")


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "viewfinder-isp", "histograms")


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr((_code_key(), parts)).encode()).hexdigest()[:32]


def rows_key(rows: list[Row]) -> str:
    """Follows the contents of the images and their sensors, not their names or dates."""
    layouts = [(r.line, r.sensor_name, r.reader.size, r.reader.format, r.reader.stride) for r in rows]
    sensors = [sensor.as_dict() for sensor in dict.fromkeys(row.reader.sensor for row in rows)]
    return key_of(layouts, sensors, _contents(row.path for row in rows))


@cache
def _code_key() -> list[bytes]:
    home = Path(isp.__file__).parent
    files = (file for pattern in _SOURCES for file in sorted(home.glob(pattern)))
    return [hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest(), np.__version__.encode()]


def _contents(paths: Iterable[Path]) -> list[bytes]:
    digests = []
    for path in paths:
        with blame(path):
            file_bytes(path)
            with open(path, "rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").digest())
    return digests


@dataclass(frozen=True)
class Cache:
    """Holds dataclasses of arrays. With no folder it holds nothing."""

    folder: PathLike | None
    optional: bool = False  # a folder that cannot be written is then no error

    def get(self, key: str, kind: type[Entry]) -> Entry | None:
        """None for an entry that is missing or damaged."""
        try:
            return _archive(kind).read(Path(self.folder, f"{key}.npz")) if self.folder else None
        except IspError:
            return None

    def put(self, key: str, entry: object) -> None:
        if self.folder:
            with suppress(IspError) if self.optional else nullcontext():
                _archive(type(entry)).write(entry, Path(self.folder, f"{key}.npz"))


def _archive(kind: type[Entry]) -> Archive[Entry]:
    return Archive(kind, FORMAT_VERSION, "Delete it.")
