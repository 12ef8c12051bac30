"""A table of text, which the terminal and the reports both show."""

from collections.abc import Sequence
from decimal import Decimal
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


def plain(value: float) -> str:
    """Return a number as people write it: up to four digits that count, three decimals, and no exponent.

    >>> [plain(value) for value in (5.635e-07, 0.0, 0.01234, 29.9996, 33.3, -1234567.8)]
    ['under 0.001', '0', '0.012', '30', '33.3', '-1,234,568']
    """
    if 0 < value < 0.001:
        return "under 0.001"
    decimals = 3 - sum(abs(value) >= bound for bound in (10, 100, 1000))
    return f"{value:z,.{decimals}f}".rstrip("0").rstrip(".") if decimals else f"{value:,.0f}"


def in_full(value: float) -> str:
    """Return a number that somebody chose, with all its digits and no exponent."""
    return f"{Decimal(f'{value:.12g}'):f}"


def percent(share: float | None, sign: str = "") -> str:
    """Return a share of 1 in percent, or a dash for None. `sign="+"` marks a change."""
    return "-" if share is None else f"{share:{sign}.1%}"
