"""A table of text, which the terminal and the reports both show."""

import re
from collections.abc import Sequence
from typing import NamedTuple

# Controls, line separators, marks that reverse the text after them, and a name's bytes that are not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1  # how many columns at the left hold names; the rest hold numbers
    note: str = ""


def printable(text: str) -> str:
    """On one line, with escapes spelled out: a file's name may hold anything."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def setting(value: object) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def number(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def percent(share: float | None, sign: str = "") -> str:
    """A share of 1. `sign="+"` marks a change."""
    return "-" if share is None else f"{share:{sign}.1%}"
