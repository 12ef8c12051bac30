"""What shows that a built library is out of date."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def fingerprint(root: Path, files: Iterable[str]) -> str:
    """Return a hash of the files that C was made from."""
    return hashlib.sha256(b"".join((root / name).read_bytes() for name in files)).hexdigest()
