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
    """Return an option's value as text: yes or no, a list with commas, or NAME=VALUE pairs."""
    if isinstance(value, dict):
        value = [f"{name}={member}" for name, member in value.items()]
    if isinstance(value, list):
        return ",".join(value)
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def number(value: float | None, digits: int = 2) -> str:
    """Return a number with so many decimals, or a dash for None."""
    return "-" if value is None else f"{value:.{digits}f}"


def percent(share: float | None, sign: str = "") -> str:
    """Return a share of 1 in percent, or a dash for None. `sign="+"` marks a change."""
    return "-" if share is None else f"{share:{sign}.1%}"
