"""Writing files so that a failure never leaves half of one."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from isp.errors import IspError

PathLike = str | os.PathLike[str]


def refuse_overwrite(output: PathLike, inputs: Iterable[PathLike]) -> None:
    """Raise if `output` is one of `inputs`, by any name or link."""
    if os.path.exists(output) and any(os.path.exists(p) and os.path.samefile(p, output) for p in inputs):
        raise IspError(f"{output}: this is an input and would be overwritten. Choose another output name.")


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
        raise IspError(f"{target}: cannot write it ({error.strerror}). Choose another place.") from None


def write_bytes(path: PathLike, data: bytes) -> None:
    """Write `data` atomically."""
    with atomic_output(path) as scratch:
        scratch.write_bytes(data)
