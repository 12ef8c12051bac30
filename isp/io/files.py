"""Reading files within a size limit, and writing them so that a failure leaves no partial file."""

import os
import reprlib
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from errno import EDQUOT, EFBIG, ENOSPC
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from isp.errors import IspError

PathLike = str | os.PathLike[str]

# Inside `all_or_none`: each scratch file, and the file that it is to replace.
_held_back: ContextVar[dict[Path, Path] | None] = ContextVar("held_back", default=None)


class OverwriteGuard:
    """Keeps outputs off inputs, by any name or link, and off each other.

    `inputs` is listed only when an output exists already.
    """

    def __init__(self, inputs: Iterable[PathLike]) -> None:
        self._inputs, self._claimed = inputs, set[str]()

    def claim(self, *outputs: PathLike | None) -> None:
        """Raise if an output is an input, or was claimed before."""
        for output in filter(None, outputs):
            place = os.path.realpath(output)
            if self.is_input(place):
                raise IspError(
                    f"{output}: this is an input and would be overwritten. Choose another output name."
                )
            if place in self._claimed and not is_stream(output):
                raise IspError(f"{output}: two outputs have this name. Give each its own.")
            self._claimed.add(place)

    def is_input(self, path: PathLike) -> bool:
        """Whether `path` is one of the inputs, under any name or link."""
        return os.path.isfile(path) and _identity(path) in self._identities

    @cached_property
    def _identities(self) -> set[tuple[int, int]]:
        return {_identity(path) for path in self._inputs if os.path.exists(path)}


def as_path(path: PathLike) -> Path:
    """Convert to a `Path`, raising on anything that cannot name a file."""
    try:
        if b"\0" not in os.fsencode(path):
            return Path(os.fsdecode(path))
    except (TypeError, UnicodeError):
        pass
    raise IspError(f"{' '.join(reprlib.repr(path).split())} is not a path. Give the name of a file.")


def file_bytes(path: Path) -> int:
    """Return a file's length. Raises if it is empty, or is a folder, device or pipe."""
    length = path.stat().st_size
    if not path.is_file():
        raise IspError(f"a {'folder' if path.is_dir() else 'device or pipe'}, not a file. Give one file.")
    if not length:
        raise IspError("the file is empty (0 bytes). Copy or capture it again.")
    return length


def read_limited(path: PathLike, limit: int, advice: str = "Check the path.") -> bytes:
    """Read a whole ordinary file of 1 to `limit` bytes. `advice` ends the message for a bad path."""
    require_file_name(path, advice)
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):  # a pipe or a device may never end
            problem = f"a folder, pipe or device, not a file. {advice}"
        elif not status.st_size:
            problem = "the file is empty (0 bytes). Save it again."
        elif status.st_size > limit:
            most = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
            problem = f"larger than the limit of {most} for its kind. Check that it is the right file."
        else:
            with open(path, "rb") as file:
                return file.read(status.st_size)
    except OSError as error:
        problem = f"cannot read it ({error.strerror}). {advice}"
    except ValueError:
        raise IspError(f"{os.fspath(path)!r}: no file can have this name. {advice}") from None
    raise IspError(f"{path}: {problem}")


def require_file_name(path: object, advice: str) -> None:
    """Raise unless `path` is text or a path. `open` would take a number as a file descriptor."""
    if not isinstance(path, str | os.PathLike):
        raise IspError(f"{type(path).__name__} is not the name of a file. {advice}")


def is_stream(path: PathLike) -> bool:
    """Whether `path` is a device, a pipe or this process's own output, none of which may be replaced."""
    try:
        status = os.stat(path)
    except OSError:
        return False
    is_special = not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode))
    return is_special or _standard_descriptor(path) is not None


@contextmanager
def atomic_output(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a scratch file that replaces `path` once the block ends without an error.

    A link stays, and what it points to is replaced. A stream is written as it is.
    """
    with _blame_output(path):
        if is_stream(path):
            with _open_to_append(path) as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        with suppress(FileExistsError):  # opening then gives the plainer "Not a directory"
            target.parent.mkdir(parents=True, exist_ok=True)
        scratch = target.parent / f".isp-{secrets.token_hex(6)}.part"
        with all_or_none() as renames:
            renames[scratch] = target
            try:
                with open(scratch, "wb") as file:
                    with suppress(OSError):  # there may be no earlier file, and FAT has no modes
                        shutil.copymode(target, scratch)
                    yield file
            except BaseException:
                discard(scratch)
                del renames[scratch]
                raise


@contextmanager
def all_or_none() -> Iterator[dict[Path, Path]]:
    """Make the files written in the block appear together at its end, or after an error not at all."""
    if (outer := _held_back.get()) is not None:
        yield outer
        return
    renames: dict[Path, Path] = {}
    token = _held_back.set(renames)
    try:
        yield renames
        for scratch, target in list(renames.items()):
            with _blame_output(target):
                os.replace(scratch, target)
            del renames[scratch]
    finally:
        _held_back.reset(token)
        for scratch in renames:
            discard(scratch)


def write_bytes(path: PathLike, *parts: bytes | memoryview) -> None:
    """Write `parts` atomically."""
    with atomic_output(path) as file:
        file.writelines(parts)


def append_bytes(path: PathLike, data: bytes) -> None:
    """Add all of `data` to a file, or none of it."""
    with _blame_output(path):
        length = os.path.getsize(path)
        try:
            with _open_to_append(path) as file:
                file.write(data)
        except BaseException:
            if not is_stream(path):
                os.truncate(path, length)
            raise


def discard(path: Path) -> None:
    """Delete a file of our own, if that is possible."""
    with suppress(OSError):
        path.unlink()


def _identity(file: PathLike | int) -> tuple[int, int]:
    status = os.stat(file)
    return status.st_dev, status.st_ino


def _standard_descriptor(path: PathLike) -> int | None:
    with suppress(OSError):
        return next((descriptor for descriptor in (1, 2) if _identity(descriptor) == _identity(path)), None)
    return None


def _open_to_append(path: PathLike) -> BinaryIO:
    # Opened anew, /dev/stdout would have a position of its own, and later prints would overwrite this.
    descriptor = _standard_descriptor(path)
    return open(path if descriptor is None else os.dup(descriptor), "ab")


@contextmanager
def _blame_output(path: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # the reader has seen enough, which is no fault of the path
        raise
    except OSError as error:
        advice = "Free some space" if error.errno in (ENOSPC, EDQUOT, EFBIG) else "Choose another place"
        raise IspError(f"{path}: cannot write it ({error.strerror or error}). {advice}.") from None
