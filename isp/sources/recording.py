"""Recordings: a header, then records of one length, each a frame's bytes and its metadata."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

import msgspec
import numpy as np
from msgspec import Meta

from isp.errors import IspError, blame
from isp.frame import Frame
from isp.io.documents import require_version
from isp.io.files import PathLike, file_bytes, is_stream, write_bytes
from isp.layout import MAX_ELEMENTS, Size, parse_size
from isp.sensor.description import MAX_FILE_BYTES, Sensor
from isp.shading import Window

SUFFIX = ".isprec"
FORMAT_VERSION = 2  # 2 adds each frame's baseline_exposure
MAGIC = b"viewfinder-isp recording\n"
NOTE_BYTES = 4096
_MAX_VALUE_CHARACTERS = 256  # leaves out statistics and tensors
_DTYPES = {"uint8": "u1", "uint16": "<u2"}


class _StoredArray(msgspec.Struct, frozen=True):
    """The part of a recording's header that says how a frame's bytes are laid out."""

    format: str | None  # None for linear RGB
    size: Size
    dtype: Literal["uint8", "uint16"]
    shape: Annotated[tuple[Annotated[int, Meta(gt=0)], ...], Meta(min_length=2, max_length=3)]


class Header(_StoredArray, frozen=True):
    """What all the frames of a recording share."""

    window: Window
    sensor: Sensor


class RecordingWriter:
    """Appends frames of one kind. Each reaches the file as it is written, so a kill loses none before it.

    An earlier file of the same name is replaced only once the first frame has been written.
    """

    def __init__(self, path: PathLike) -> None:
        self.path, self.count = Path(path), 0
        if self.path.suffix.lower() != SUFFIX:
            raise IspError(f"{path}: not a recording's name. End it in {SUFFIX}.")
        if is_stream(path):
            raise IspError(f"{path}: a device or pipe. Record to a file.")
        self._file: BinaryIO | None = None

    def __enter__(self) -> "RecordingWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, frame: Frame) -> None:
        """Append a frame, which must have the size, format and sensor of the first."""
        kind = frame.layout, frame.size, frame.pixels.shape, frame.window, _shared_part(frame.sensor)
        if self._file is None:
            write_bytes(self.path, MAGIC + json.dumps(_header(frame)).encode() + b"\n", *_record(frame))
            self._kind, self._file = kind, open(self.path, "ab", buffering=0)  # noqa: SIM115
        elif kind != self._kind:
            raise IspError(
                f"{frame.name}: its size, format or sensor is not that of the frames before it. "
                "Record each kind of frame on its own, or give --sensor for raws whose matrices differ."
            )
        else:
            self._append(self._file, frame)
        self.count += 1

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _append(self, file: BinaryIO, frame: Frame) -> None:
        whole = file.tell()
        try:
            _write_all(file, *_record(frame))
        except BaseException as error:
            with suppress(OSError):
                file.seek(file.truncate(whole))
            if isinstance(error, OSError):
                raise IspError(
                    f"{self.path}: cannot write more ({error.strerror}). Free some space."
                ) from None
            raise


@dataclass(frozen=True)
class Recording:
    """Its whole frames, by index or in turn; only the one that is asked for is in memory."""

    path: Path
    header: Header
    start: int
    length: int

    @staticmethod
    def open(path: PathLike) -> "Recording":
        """Read the header of a recording. Frames are read on demand."""
        with blame(path):
            length = file_bytes(Path(path))
            with open(path, "rb") as file:
                if file.read(len(MAGIC)) != MAGIC:
                    raise IspError("not a recording. Make one with isp record.")
                line = file.readline(MAX_FILE_BYTES)
            return Recording(Path(path), _parse_header(line), len(MAGIC) + len(line), length)

    def __len__(self) -> int:
        return (self.length - self.start) // self._record_bytes

    def __iter__(self) -> Iterator[Frame]:
        return map(self.read, range(len(self)))

    @property
    def is_cut(self) -> bool:
        """Whether part of a frame follows the last whole one."""
        return bool((self.length - self.start) % self._record_bytes)

    def read(self, index: int) -> Frame:
        """Read frame `index`, counted from 0."""
        header, name = self.header, f"{self.path} frame {index}"
        with blame(name):
            if not 0 <= index < len(self):
                cut = (
                    "the recording was cut off here"
                    if self.is_cut and index == len(self)
                    else "no such frame"
                )
                raise IspError(f"{cut}. Its {len(self)} whole frames can be used.")
            with open(self.path, "rb") as file:
                file.seek(self.start + index * self._record_bytes)
                pixels = np.fromfile(file, _DTYPES[header.dtype], math.prod(header.shape))
                text = file.read(NOTE_BYTES)
            try:
                note = _parse_json(text)
                described = header.format, header.sensor, header.size, note["black"], note["white"]
                frame = Frame.from_array(pixels.reshape(header.shape), *described, name=name)
                metadata = {k: tuple(v) if isinstance(v, list) else v for k, v in note["metadata"].items()}
                stops = msgspec.convert(note.get("baseline_exposure", 0), float)
            except (msgspec.ValidationError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
                raise IspError("this frame is damaged. Use the others, or copy the file again.") from None
        frame = replace(frame, black_source="file", white_source="file", window=header.window)
        return replace(frame, metadata=metadata, baseline_exposure=stops)

    @property
    def _record_bytes(self) -> int:
        return math.prod(self.header.shape) * np.dtype(self.header.dtype).itemsize + NOTE_BYTES


@lru_cache(maxsize=8)
def _shared_part(sensor: Sensor) -> Sensor:
    """A camera raw's sensor is named after its file, and each record has its own levels."""
    return replace(sensor, name="", black_level=None, white_level=None)


def _header(frame: Frame) -> dict[str, Any]:
    return {
        "version": FORMAT_VERSION,
        "format": frame.layout.name if frame.layout.order else None,
        "size": frame.size,
        "dtype": frame.pixels.dtype.name,
        "shape": frame.pixels.shape,
        "window": frame.window._asdict(),
        "sensor": frame.sensor.as_dict(),
    }


def _record(frame: Frame) -> tuple[memoryview, bytes]:
    """The pixels, then the note: a record that has its note is whole."""
    note: dict[str, Any] = {"black": frame.black, "white": frame.white, "metadata": {}}
    if frame.baseline_exposure:
        note["baseline_exposure"] = float(frame.baseline_exposure)
    room = NOTE_BYTES - 1 - len(json.dumps(note))
    for key, value in frame.metadata.items():
        with suppress(TypeError, ValueError):
            length = len(text := json.dumps({key: value}))
            if length <= min(room, _MAX_VALUE_CHARACTERS) and _parse_json(text):
                note["metadata"][key], room = value, room - length
    pixels = frame.pixels.astype(_DTYPES[frame.pixels.dtype.name], copy=False)
    return pixels.data.cast("B"), json.dumps(note).encode().ljust(NOTE_BYTES - 1) + b"\n"


def _write_all(file: BinaryIO, *parts: bytes | memoryview) -> None:
    for part in parts:
        while part:
            part = part[os.write(file.fileno(), part) :]


def _parse_json(text: str | bytes) -> Any:
    """Numbers past 64 bits, infinities and NaN are refused: timestamps and exposures go into arithmetic."""

    def bounded(number: float) -> float:
        if not abs(number) < 2**64:
            raise ValueError(number)
        return number

    return json.loads(
        text,
        parse_int=lambda digits: bounded(int(digits)),
        parse_float=lambda digits: bounded(float(digits)),
        parse_constant=lambda name: bounded(float(name)),
    )


@lru_cache(maxsize=8)
def _parse_header(line: bytes) -> Header:
    with suppress(msgspec.ValidationError, ValueError, TypeError, KeyError, OverflowError, RecursionError):
        document = json.loads(line)
        require_version(document["version"], FORMAT_VERSION)
        window, sensor = Window.from_dict(document["window"]), Sensor.from_dict(document["sensor"])
        stored = msgspec.convert(document | {"size": parse_size(document["size"])}, _StoredArray)
        if math.prod(stored.shape) <= MAX_ELEMENTS and min(window.width, window.height) > 0:
            return Header(stored.format, stored.size, stored.dtype, stored.shape, window, sensor)
    raise IspError("the recording's header is damaged. Copy or record it again.")
