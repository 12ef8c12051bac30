"""The file that trained models are kept in: a zip of NumPy arrays and one JSON header. Nothing is pickled."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any, Generic, TypeVar

import numpy as np

from isp.errors import IspError
from isp.files import PathLike, atomic_output

MAX_BYTES = 512 << 20  # of all arrays, unpacked
BUILT_IN = Path(__file__).with_name("models")
_MALFORMED = (ValueError, KeyError, TypeError, IndexError, AttributeError, OverflowError, RuntimeError)

Root = TypeVar("Root")


@dataclass(frozen=True)
class Archive(Generic[Root]):
    """The format of one kind of model: a dataclass `root`, which may hold the dataclasses in `parts`."""

    root: type[Root]
    version: int
    way_out: str  # ends the message for a file that cannot be read
    parts: tuple[type, ...] = ()

    def write(self, model: Root, path: PathLike) -> None:
        """Write `model` atomically."""
        arrays: dict[str, Any] = {}
        header = {"version": self.version, "model": _flatten(model, "model", arrays)}
        with atomic_output(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)

    def read(self, path: PathLike) -> Root:
        try:
            with zipfile.ZipFile(path) as archive:
                return self._unpack(archive)
        except IspError as error:
            raise IspError(f"{path}: {error}") from None
        except OSError as error:
            raise IspError(f"{path}: {error.strerror}. {self.way_out}") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, TokenError, *_MALFORMED) as error:
            raise IspError(f"{path}: not a model, or damaged ({error}). {self.way_out}") from None

    def _unpack(self, archive: zipfile.ZipFile) -> Root:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise IspError(f"its arrays are over the limit of {MAX_BYTES >> 20} MB. {self.way_out}")
        header = json.loads(_read_array(archive, "header").tobytes())
        if header["version"] != self.version:
            raise IspError(f"model format {header['version']} is unknown. Upgrade viewfinder-isp.")
        if header["model"]["$type"] != self.root.__name__:
            raise IspError(f"a model of another kind. {self.way_out}")
        return _restore(header["model"], archive, {part.__name__: part for part in (self.root, *self.parts)})


def require(condition: bool, what: str) -> None:
    """For the checks of a model's parts; `Archive.read` reports a failure as a damaged file."""
    if not condition:
        raise ValueError(f"bad {what}")


def _flatten(value: Any, place: str, arrays: dict[str, Any]) -> Any:
    """`value` as JSON, with its arrays moved to `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[place] = value.astype(np.float32) if value.dtype.kind == "f" else value
        return {"$array": place}
    if is_dataclass(value):
        members = {f.name: getattr(value, f.name) for f in fields(value)}
        return {"$type": type(value).__name__, **_flatten(members, place, arrays)}
    if isinstance(value, Mapping):
        return {key: _flatten(item, f"{place}.{key}", arrays) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_flatten(item, f"{place}.{i}", arrays) for i, item in enumerate(value)]
    return value


def _restore(value: Any, archive: zipfile.ZipFile, parts: Mapping[str, type]) -> Any:
    if isinstance(value, list):
        return tuple(_restore(item, archive, parts) for item in value)
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return _read_array(archive, value["$array"])
    members = {key: _restore(item, archive, parts) for key, item in value.items() if key != "$type"}
    return parts[value["$type"]](**members) if "$type" in value else members


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Like `np.load`, but the data must be there before its claimed size is believed."""
    stream = io.BytesIO(archive.read(f"{name}.npy"))
    require(np.lib.format.read_magic(stream) == (1, 0), "array version")
    shape, by_columns, dtype = np.lib.format.read_array_header_1_0(stream)
    require(dtype.kind in "buif", "array type")
    array = np.frombuffer(stream.read(), dtype, math.prod(shape))
    require(bool(np.isfinite(array).all()), "numbers")
    return array.reshape(shape, order="F" if by_columns else "C")
