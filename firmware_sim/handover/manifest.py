"""An export's manifest, read back: the vectors and the files that it lists."""

import hashlib
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from isp.errors import IspError, blame
from isp.io.text_file import parse_json, read_limited, require_version

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
_MAX_BYTES = 1 << 20
_WAY_OUT = "Export again, to a new folder."
_TYPES = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


@dataclass(frozen=True)
class Entry:
    """What a manifest says of one vector."""

    name: str
    dtype: np.dtype
    shape: tuple[int, ...]
    sha256: str
    in_c: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def file_names(self) -> tuple[str, str]:
        return f"{self.name}.bin", f"{self.name}.hex"

    def matches(self, values: np.ndarray) -> bool:
        """Whether these are the values that were exported."""
        return values.size == self.size and hashlib.sha256(values.data).hexdigest() == self.sha256


@dataclass(frozen=True)
class Manifest:
    input: Entry
    stages: list[Entry]
    has_weights: bool
    file_hashes: dict[str, str]  # of the files that are no vectors; release 0.1.0 wrote none

    @staticmethod
    def read(folder: Path) -> "Manifest":
        path = folder / MANIFEST
        with blame(path):
            fields = parse_json(read_limited(path, _MAX_BYTES), _WAY_OUT)
            try:
                require_version(fields["version"], FORMAT_VERSION)
                stages, hashes = [*map(_entry, fields["stages"])], dict(fields.get("files", {}))
                return Manifest(_entry(fields["input"]), stages, bool(fields.get("weights")), hashes)
            except (ValueError, KeyError, TypeError, AttributeError):
                raise IspError(f"not the manifest of an export. {_WAY_OUT}") from None


def _entry(fields: dict[str, Any]) -> Entry:
    name, shape, digest = fields["name"], tuple(fields["shape"]), fields["sha256"]
    has_sides = 0 < len(shape) <= 8 and all(type(side) is int and 0 <= side < 1 << 31 for side in shape)
    is_named = name.isprintable() and "/" not in name and re.fullmatch("[0-9a-f]{64}", digest)
    if not (has_sides and is_named and fields["dtype"] in _TYPES):
        raise ValueError
    return Entry(name, np.dtype(fields["dtype"]).newbyteorder("<"), shape, digest, bool(fields["c"]))
