"""The file that trained models are kept in: a zip of NumPy arrays and one JSON header. Nothing is pickled."""

import hashlib
import io
import json
import math
import os
import textwrap
import warnings
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from tokenize import TokenError
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.lib.npyio import NpzFile

from isp.errors import IspError, in_range
from isp.io.documents import require_version
from isp.io.files import PathLike, require_file_name, write_bytes

MAX_BYTES = 512 << 20  # of all arrays, unpacked
_MAX_HEADER_BYTES = 4 << 20  # parsed, JSON takes many times its length
_LARGEST_ENTRY = 1e6
BUILT_IN = Path(__file__).parents[1] / "models"
_MALFORMED = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TokenError,
)

Root = TypeVar("Root")


class BadPart(IspError):
    """A part of a model that kernels could not take. `Archive.read` reports it as a damaged file."""


@dataclass(frozen=True)
class Archive(Generic[Root]):
    """The format of one kind of model: a dataclass `root`, which may hold the dataclasses in `parts`."""

    root: type[Root]
    version: int
    advice: str  # ends the message for a file that cannot be read
    parts: tuple[type, ...] = ()

    def write(self, model: Root, path: PathLike) -> None:
        """Write `model` atomically."""
        arrays: dict[str, Any] = {}
        header = {"version": self.version, "model": _flatten(model, "model", arrays)}
        zipped = io.BytesIO()  # on a full disk, NumPy 1 would leave its zip open and print a traceback
        np.savez_compressed(zipped, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
        write_bytes(path, zipped.getbuffer())

    def read(self, path: PathLike) -> Root:
        """Read a model. Every fault of the file raises an IspError that names it."""
        require_file_name(path, self.advice)
        try:
            if os.path.exists(path) and not os.path.isfile(path):  # opening a pipe would wait for ever
                raise IspError(f"not a file. {self.advice}")
            with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
                require(file.peek(4).startswith(b"PK\3\4"), "zip signature")  # NumPy would try other formats
                with np.load(file, allow_pickle=False) as arrays:
                    return self._unpack(arrays.zip, arrays)
        except (BadPart, zipfile.BadZipFile, zlib.error, EOFError, *_MALFORMED) as error:
            cause = textwrap.shorten(str(error), 80)
            raise IspError(f"{path}: not a model, or damaged ({cause}). {self.advice}") from None
        except IspError as error:
            raise IspError(f"{path}: {error}") from None
        except OSError as error:
            raise IspError(f"{path}: {error.strerror}. {self.advice}") from None
        except MemoryError:
            advice = "Close other programs, or copy it again."
            raise IspError(f"{path}: too large for the free memory, or damaged. {advice}") from None

    def _unpack(self, archive: zipfile.ZipFile, arrays: NpzFile) -> Root:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise IspError(f"its arrays are over the limit of {MAX_BYTES >> 20} MB. {self.advice}")
        unread = {member.filename: member for member in archive.infolist()}
        require(unread["header.npy"].file_size <= _MAX_HEADER_BYTES, "header length")

        def take(name: str) -> np.ndarray:
            # Each is read once, or a header could name one large array a million times.
            return _read_array(archive, arrays, unread.pop(f"{name}.npy"))

        header = json.loads(take("header").tobytes())
        require_version(header["version"], self.version)
        if header["model"]["$type"] != self.root.__name__:
            raise IspError(f"a model of another kind. {self.advice}")
        model = _restore(header["model"], take, {part.__name__: part for part in (self.root, *self.parts)})
        require(isinstance(model, self.root), "header")
        return model


def digest(model: Any) -> str:
    """A hash of what a model computes with. It is the same before and after saving, and ignores the card."""
    arrays: dict[str, Any] = {}
    hashed = hashlib.sha256(json.dumps(_flatten(replace(model, card={}), "model", arrays)).encode())
    for array in arrays.values():
        hashed.update(f"{array.dtype.str}{array.shape}".encode() + array.tobytes())
    return hashed.hexdigest()


def require(condition: object, what: str) -> None:
    """Raise `BadPart` for the part called `what`, unless `condition` holds."""
    if not condition:
        raise BadPart(f"bad {what}")


def is_table(value: object, dimensions: int, largest: float = _LARGEST_ENTRY) -> bool:
    """Whether `value` is an array of numbers within ±`largest`, and not an empty one."""
    return (
        isinstance(value, np.ndarray)
        and value.dtype.kind in "fiu"
        and value.ndim == dimensions
        and value.size > 0
        and all(in_range(float(end), -largest, largest) for end in (value.min(), value.max()))
    )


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


def _restore(value: Any, take: Callable[[str], np.ndarray], parts: Mapping[str, type]) -> Any:
    if isinstance(value, list):
        return tuple(_restore(item, take, parts) for item in value)
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return take(value["$array"])
    members = {key: _restore(item, take, parts) for key, item in value.items() if key != "$type"}
    return parts[value["$type"]](**members) if "$type" in value else members


def _read_array(archive: zipfile.ZipFile, arrays: NpzFile, member: zipfile.ZipInfo) -> np.ndarray:
    """Load one read-only array of finite numbers, unpacking no more than the zip's directory declares."""
    # Python unpacks other methods without a bound, and NumPy does so with any member but a .npy of version 1.
    require(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "compression")
    with archive.open(member) as stream:
        require(np.lib.format.read_magic(stream) == (1, 0), "array version")
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        is_whole = math.prod(shape) * dtype.itemsize == member.file_size - stream.tell()
        require(dtype.kind in "buif" and is_whole, "array type or length")
    array = arrays[member.filename]
    if array.dtype.kind == "f":
        array = array.astype(np.float32, copy=False)
        require(np.isfinite(array).all(), "numbers")
    array.flags.writeable = False
    return array
