"""Writing files so that a failure never leaves half of one."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from isp.errors import IspError

PathLike = str | os.PathLike[str]


class OverwriteGuard:
    """Keeps outputs off inputs, by any name or link, and off each other.

    `inputs` is listed only when an output exists already.
    """

    def __init__(self, inputs: Iterable[PathLike]) -> None:
        self._inputs, self._claimed = inputs, set[str]()

    def claim(self, *outputs: PathLike | None) -> None:
        """Raise if an output is an input, or was claimed before."""
        for output in filter(None, outputs):
            if os.path.exists(output) and _identity(output) in self._identities:
                raise IspError(
                    f"{output}: this is an input and would be overwritten. Choose another output name."
                )
            if (place := os.path.realpath(output)) in self._claimed:
                raise IspError(f"{output}: two outputs have this name. Give each its own.")
            self._claimed.add(place)

    @cached_property
    def _identities(self) -> set[tuple[int, int]]:
        return {_identity(path) for path in self._inputs if os.path.exists(path)}


def _identity(path: PathLike) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


@contextmanager
def atomic_output(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block ends without an error."""
    target = Path(path)
    scratch = target.parent / f".{secrets.token_hex(6)}{target.suffix}"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            os.replace(scratch, target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise _cannot_write(target, error) from None


def write_bytes(path: PathLike, data: bytes) -> None:
    """Write `data` atomically."""
    with atomic_output(path) as scratch:
        scratch.write_bytes(data)


def append_bytes(path: PathLike, data: bytes) -> None:
    """Add all of `data` to a file, or none of it."""
    try:
        length = os.path.getsize(path)
        try:
            with open(path, "ab") as file:
                file.write(data)
        except BaseException:
            os.truncate(path, length)
            raise
    except OSError as error:
        raise _cannot_write(path, error) from None


def _cannot_write(path: PathLike, error: OSError) -> IspError:
    return IspError(f"{path}: cannot write it ({error.strerror}). Choose another place.")
