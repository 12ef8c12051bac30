"""Keys and names as people type them."""

import difflib
import re
import reprlib
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

from isp.errors import IspError

_LIKENESS = 0.8  # two swapped letters in five
_LONGEST_NAME = 40


def folded(name: str) -> str:
    """The same for names that differ only in case, or in how their accents are stored.

    >>> folded("CAFE\\u0301") == folded("café")
    True
    """
    return unicodedata.normalize("NFC", name).casefold()


def plain_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with its keys as the formats spell them.

    >>> plain_keys({"Black-Level": 64, "white level": 1023})
    {'black_level': 64, 'white_level': 1023}
    """
    plain: dict[str, Any] = {}
    for spelling, value in table.items():
        if (key := re.sub(r"[\s-]+", "_", spelling.strip().lower())) in plain:
            raise IspError(f"the key {reprlib.repr(key)} is there twice, in two spellings. Keep one.")
        plain[key] = value
    return plain


def refuse_misspelt(what: str, names: Collection[str], known: Mapping[str, Collection[str]]) -> None:
    """Where other names are the user's notes, a misspelt one would silently lose its value.

    `known` has each name with the other words that people use for it.
    """
    meanings = {word: name for name in known if name not in names for word in (name, *known[name])}
    for name in names:
        if name in known or len(name) > _LONGEST_NAME:
            continue
        if close := difflib.get_close_matches(name, meanings, 1, _LIKENESS):
            raise IspError(
                f"unknown {what} {name!r}. Write {meanings[close[0]]!r}, "
                "or if it is a note of yours, name it less like that."
            )
