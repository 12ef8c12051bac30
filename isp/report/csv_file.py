"""Rows as a CSV file that a spreadsheet can open safely."""

import csv
from collections.abc import Mapping, Sequence
from typing import Any

from isp.files import PathLike, atomic_output

FORMAT_VERSION = 1
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(path: PathLike, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write UTF-8 with a column for every key, and `version` last. None is an empty cell."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    with (
        atomic_output(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow([*map(_cell, columns), "version"])
        writer.writerows([*(_cell(row.get(key)) for key in columns), FORMAT_VERSION] for row in rows)


def _cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
