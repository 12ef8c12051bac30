"""A table of text, which the terminal and the reports both show."""

from collections.abc import Sequence
from typing import NamedTuple


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1  # how many columns at the left hold names; the rest hold numbers
    note: str = ""


def setting(value: object) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def number(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def percent(share: float | None, sign: str = "") -> str:
    """A share of 1. `sign="+"` marks a change."""
    return "-" if share is None else f"{share:{sign}.1%}"
