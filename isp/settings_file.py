"""Reading a file of settings."""

import os
import tomllib
from pathlib import Path
from typing import Any

from isp.errors import IspError
from isp.files import PathLike

MAX_TOML_BYTES = 1 << 20


def read_toml(path: PathLike, what: str, version: int, way_out: str = "Check the path.") -> dict[str, Any]:
    """A file of settings, with its top-level keys in lower case and its `version` checked and removed."""
    try:
        if os.stat(path).st_size > MAX_TOML_BYTES:
            raise ValueError(f"it is larger than {MAX_TOML_BYTES} bytes")
        document = {k.lower(): v for k, v in tomllib.loads(Path(path).read_text("utf-8-sig")).items()}
    except OSError as error:
        raise IspError(f"{path}: {error.strerror}. {way_out}") from None
    except (ValueError, RecursionError) as error:
        raise IspError(f"{path}: not {what} ({error}). Save it as UTF-8 TOML.") from None
    if (found := document.pop("version", version)) != version:
        raise IspError(f"{path}: format version {found!r} is unknown here. Upgrade viewfinder-isp.")
    return document
