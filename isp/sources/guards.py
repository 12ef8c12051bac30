"""What stands between a decoder and the user: one-line errors, and no other output."""

import os
import reprlib
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from isp.errors import IspError
from isp.io.files import PathLike

_STDERR_LOCK = threading.RLock()


def as_path(path: PathLike) -> Path:
    """Refuse what no file can be called."""
    try:
        if b"\0" not in os.fsencode(path):
            return Path(os.fsdecode(path))
    except (TypeError, UnicodeError):
        pass
    raise IspError(f"{' '.join(reprlib.repr(path).split())} is not a path. Give the name of a file.")


def file_bytes(path: Path) -> int:
    """The length of a file, which must be an ordinary one with something in it."""
    length = path.stat().st_size
    if not path.is_file():
        raise IspError(f"a {'folder' if path.is_dir() else 'device or pipe'}, not a file. Give one file.")
    if not length:
        raise IspError("the file is empty (0 bytes). Copy or capture it again.")
    return length


@contextmanager
def quiet_decoder() -> Iterator[None]:
    """Discard warnings, and what C libraries print: libpng and LibRaw have no switch for it."""
    with _STDERR_LOCK, warnings.catch_warnings(action="ignore"), open(os.devnull, "wb") as nowhere:
        stderr = os.dup(2)
        try:
            os.dup2(nowhere.fileno(), 2)
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
