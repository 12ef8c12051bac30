"""The limits: those of limits.toml, under a user's file."""

from pathlib import Path
from typing import Annotated

from isp.errors import IspError, blame
from isp.io.documents import read_toml
from isp.io.files import PathLike
from isp.io.schema import between, check, check_table

FORMAT_VERSION = 1
DEFAULTS = Path(__file__).with_suffix(".toml")

Limits = dict[str, dict[str, float]]

# A check on fewer frames or in less time would measure nothing.
_LEAST = {"frames": 2, "max_frames": 1, "hold_frames": 1, "seconds": 0.1, "timeout": 0.1}


def load_limits(path: PathLike | None = None) -> Limits:
    """Read the default limits, and replace those that the file at `path` sets."""
    limits = read_toml(DEFAULTS, "a file of limits", FORMAT_VERSION)
    given = read_toml(path, "a file of limits", FORMAT_VERSION) if path else {}
    with blame(path):
        for name, table in given.items():
            if name not in limits or not isinstance(table, dict):
                raise IspError(f"{name!r} is not a table of limits. Use [{'], ['.join(limits)}].")
            for key, value in check_table(f"[{name}]", table, limits[name]).items():
                kind = int if key.endswith("frames") else float
                check(f"{name}.{key}", value, Annotated[kind, between(_LEAST.get(key, 0), 10**9)])
                limits[name][key] = value
    return limits
