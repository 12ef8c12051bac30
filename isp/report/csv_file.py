"""Rows as a CSV file that a spreadsheet can open safely."""

import csv
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from isp.errors import blame
from isp.io.files import PathLike, append_bytes, is_stream, write_bytes
from isp.io.spelling import printable

FORMAT_VERSION = 1
_FORMULA_STARTS = ("=", "+", "-", "@")

Rows = Sequence[Mapping[str, Any]]


def write_csv(path: PathLike, rows: Rows) -> None:
    """Write UTF-8 with a column for every key, and `version` last. None is an empty cell."""
    _GrowingCsv(path).add(rows)


def stream_csv(path: PathLike | None) -> Callable[[Rows], None] | None:
    """Return an `on_rows` that keeps the file equal to what `write_csv` makes of all rows so far."""
    return None if path is None else _GrowingCsv(path).add


class _GrowingCsv:
    def __init__(self, path: PathLike) -> None:
        self.path, self.columns = path, list[str]()

    def add(self, rows: Rows) -> None:
        columns = list(dict.fromkeys([*self.columns, *(key for row in rows for key in row)]))
        lines = _encode([*(_cell(row.get(key)) for key in columns), FORMAT_VERSION] for row in rows)
        if self.columns and columns == self.columns:
            append_bytes(self.path, lines)
        else:
            header = _encode([[*map(_cell, columns), "version"]])
            write_bytes(self.path, header + self._earlier_rows(len(columns)) + lines)
        self.columns = columns

    def _earlier_rows(self, width: int) -> bytes:
        if not self.columns or is_stream(self.path):  # a stream goes on under a second header
            return b""
        blanks = [""] * (width - len(self.columns))
        with blame(self.path), open(self.path, encoding="utf-8", newline="") as file:
            reader = csv.reader(file)
            next(reader, None)
            return _encode([*cells[:-1], *blanks, FORMAT_VERSION] for cells in reader)


def _encode(lines: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(lines)
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    """Return a cell's value, with an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
