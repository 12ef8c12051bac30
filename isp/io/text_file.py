"""What every text format shares: a limit on its size, strict JSON, and the check of its version."""

import json
import os
import re
import reprlib
import stat
from collections import Counter
from typing import Any

from isp.errors import IspError
from isp.io.files import PathLike, require_file_name

MAX_DEPTH = 16
MAX_JSON_MARKS = 2_000_000  # commas, quotes and brackets: once parsed, each may take a hundred bytes

_STRING = rb'("(?:[^"\\]|\\.)*+"?)'  # matched first, so that the patterns below step over it
_TRAILING_COMMA = re.compile(_STRING + rb"|,(?=\s*+[]}])")
_COMMENT = re.compile(_STRING + rb"|#[^\r\n]*+|/\*(?s:.*?)(?:\*/|\Z)")


def read_limited(path: PathLike, limit: int, way_out: str = "Check the path.") -> bytes:
    """All of an ordinary file of 1 to `limit` bytes."""
    require_file_name(path, way_out)
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):  # a pipe or a device may never end
            problem = f"a folder, pipe or device, not a file. {way_out}"
        elif not status.st_size:
            problem = "the file is empty (0 bytes). Save it again."
        elif status.st_size > limit:
            most = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
            problem = f"larger than the limit of {most} for its kind. Check that it is the right file."
        else:
            with open(path, "rb") as file:
                return file.read(status.st_size)
    except OSError as error:
        problem = f"cannot read it ({error.strerror}). {way_out}"
    except ValueError:
        raise IspError(f"{os.fspath(path)!r}: no file can have this name. {way_out}") from None
    raise IspError(f"{path}: {problem}")


def parse_json(text: bytes, way_out: str, comments: bool = False) -> Any:
    """Refuses a repeated key. Takes a trailing comma, as a Pi does, which reads its tuning files as YAML.

    With `comments`, it also skips `# …` and `/* … */`.
    """
    if sum(map(text.count, b',"[{')) > MAX_JSON_MARKS:
        raise IspError(f"too many values for a JSON file of its kind. {way_out}")
    if comments:  # their line ends stay, so that an error names the right line
        text = _COMMENT.sub(lambda match: match[1] or b" " + b"\n" * match[0].count(b"\n"), text)
    try:
        document = json.loads(_TRAILING_COMMA.sub(rb"\1", text), object_pairs_hook=_without_repeats)
        require_shallow(document)
    except (ValueError, RecursionError) as error:
        raise IspError(f"not valid JSON ({error}). {way_out}") from None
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
