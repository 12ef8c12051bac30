"""Keys and names as people type them, and as messages show them."""

import difflib
import re
import reprlib
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from isp.errors import IspError

# Controls, line separators, marks that reverse the text after them, and a name's bytes that are not UTF-8.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LIKENESS = 0.8  # two swapped letters in five
_LONGEST_NAME = 40


def folded(name: str) -> str:
    """Return a form that is equal for names that differ only in case or in how accents are stored.

    >>> folded("CAFE\\u0301") == folded("café")
    True
    """
    return unicodedata.normalize("NFC", name).casefold()


def printable(text: str) -> str:
    """Escape the characters that would break a one-line message, as a file's name may hold."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def plain(key: str) -> str:
    """Spell a key as the formats do: in lower case, with underscores."""
    return re.sub(r"[\s-]+", "_", key.strip().lower())


def plain_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with its keys as the formats spell them.

    >>> plain_keys({"Black-Level": 64, "white level": 1023})
    {'black_level': 64, 'white_level': 1023}
    """
    respelt: dict[str, Any] = {}
    for spelling, value in table.items():
        if (key := plain(spelling)) in respelt:
            raise IspError(f"the key {reprlib.repr(key)} is there twice, in two spellings. Keep one.")
        respelt[key] = value
    return respelt


def refuse_misspelt(what: str, names: Collection[str], known: Mapping[str, Collection[str]]) -> None:
    """Raise if an unknown name resembles a known one that is absent, since its value would be lost.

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


def listed(names: Sequence[str], word: str = "and") -> str:
    """Return names as a sentence lists them.

    >>> listed(["sky", "skin", "lamps"])
    'sky, skin and lamps'
    """
    return f" {word} ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
