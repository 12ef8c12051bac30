"""JSON and TOML documents: strict parsing, limits on their size and depth, and their format's version."""

import json
import re
import reprlib
import tomllib
from collections import Counter
from typing import Any

from isp.errors import IspError, blame
from isp.io.files import PathLike, read_limited
from isp.io.spelling import plain_keys

MAX_DEPTH = 16
MAX_JSON_MARKS = 2_000_000  # commas, quotes and brackets: once parsed, each may take a hundred bytes

_STRING = rb'("(?:[^"\\]|\\.)*+"?)'  # matched first, so that the patterns below step over it
_TRAILING_COMMA = re.compile(_STRING + rb"|,(?=\s*+[]}])")
_COMMENT = re.compile(_STRING + rb"|#[^\r\n]*+|/\*(?s:.*?)(?:\*/|\Z)")

MAX_FILE_BYTES = 1 << 16
# Past these, a number has too many digits to print, and tomllib's memory grows with the square of a key.
_LONGEST_LINE, _MOST_DOTS = 2000, 100


def parse_json(text: bytes, advice: str, comments: bool = False) -> Any:
    """Parse JSON, refusing a repeated key and allowing a trailing comma, as a Pi does.

    With `comments`, it also skips `# …` and `/* … */`.
    """
    if sum(map(text.count, b',"[{')) > MAX_JSON_MARKS:
        raise IspError(f"too many values for a JSON file of its kind. {advice}")
    if comments:  # their line ends stay, so that an error names the right line
        text = _COMMENT.sub(lambda match: match[1] or b" " + b"\n" * match[0].count(b"\n"), text)
    try:
        document = json.loads(_TRAILING_COMMA.sub(rb"\1", text), object_pairs_hook=_without_repeats)
        require_shallow(document)
    except (ValueError, RecursionError) as error:
        raise IspError(f"not valid JSON ({error}). {advice}") from None
    return document


def require_shallow(document: object) -> None:
    """Raise ValueError on nesting that could overflow the stack of whatever prints or saves it."""
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH):
        holders = (each.values() if isinstance(each, dict) else each for each in level if _nests(each))
        if not (level := [member for holder in holders for member in holder if _nests(member)]):
            return
    raise ValueError(f"it nests over {MAX_DEPTH} deep")


def require_version(found: object, newest: int) -> None:
    """Refuse a format version that this release does not read."""
    if isinstance(found, bool) or not (isinstance(found, int | float) and found >= 1 and found % 1 == 0):
        raise IspError(f"version is {reprlib.repr(found)}, but it numbers the file's format. Write {newest}.")
    if found > newest:
        raise IspError(
            f"format version {reprlib.repr(found)} is unknown to this release, which reads {newest}. "
            "Upgrade viewfinder-isp."
        )


def _nests(value: object) -> bool:
    return isinstance(value, (dict, list))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise IspError(f"the key {reprlib.repr(key)} is there twice. Keep one.")
    return members


def read_toml(
    path: PathLike, what: str, version: int, advice: str = "Check the path.", table: str = ""
) -> dict[str, Any]:
    """Read a TOML file, respell its keys with `plain_keys`, and check and remove its `version`.

    A file without `table` is of another kind, whose version would mislead.
    """
    data = read_limited(path, MAX_FILE_BYTES, advice)
    with blame(path):
        try:
            document = _plain(_parse(data.decode("utf-8-sig")))
        except UnicodeDecodeError:
            raise IspError(f"not {what} (not UTF-8 text). Save it as UTF-8 TOML.") from None
        except (ValueError, RecursionError) as error:
            raise IspError(f"not {what} ({error}). Correct its TOML.") from None
        if table and not document.get(table):
            raise IspError(f"not {what}: it has no [{table}]. {advice}")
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
