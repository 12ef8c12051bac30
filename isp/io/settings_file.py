"""A TOML file of settings."""

import tomllib
from typing import Any

from isp.errors import IspError, blame
from isp.io.files import PathLike
from isp.io.spelling import plain_keys
from isp.io.text_file import read_limited, require_shallow, require_version

MAX_FILE_BYTES = 1 << 16
# Past these, a number has too many digits to print, and tomllib's memory grows with the square of a key.
_LONGEST_LINE, _MOST_DOTS = 2000, 100


def read_toml(path: PathLike, what: str, version: int, way_out: str = "Check the path.") -> dict[str, Any]:
    """The settings, with `plain_keys` in every table, and their `version` checked and removed."""
    data = read_limited(path, MAX_FILE_BYTES, way_out)
    with blame(path):
        try:
            document = _plain(_parse(data.decode("utf-8-sig")))
        except UnicodeDecodeError:
            raise IspError(f"not {what} (not UTF-8 text). Save it as UTF-8 TOML.") from None
        except (ValueError, RecursionError) as error:
            raise IspError(f"not {what} ({error}). Correct its TOML.") from None
        require_version(document.pop("version", version), version)
    return document


def _parse(text: str) -> dict[str, Any]:
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for number, line in enumerate(lines, 1):
        if len(line) > _LONGEST_LINE or line.count(".") > _MOST_DOTS:
            raise ValueError(f"line {number} is too long")
    document = tomllib.loads("\n".join(lines))
    require_shallow(document)
    return document


def _plain(value: Any) -> Any:
    return {k: _plain(v) for k, v in plain_keys(value).items()} if isinstance(value, dict) else value
