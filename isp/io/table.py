"""CSV as people and spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from isp.errors import IspError, blame
from isp.io.text_file import read_limited

MAX_FILE_BYTES = 1 << 26
MAX_LINES = 500_000
MAX_CELLS = 10_000_000
MAX_COLUMNS = 10_000
MAX_TITLE_LINES = 1000

_DELIMITERS = ",;\t"
_UNIT = re.compile(r"(\([^()]*\)|\[[^][]*\]|[ _/]nm)$")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = re.compile(
    r"[-+]?(?:\d*+|[1-9]\d{0,2}(?P<group>[., \xa0\u202f'’])\d{3}(?:(?P=group)\d{3})*)"
    r"(?:(?!(?P=group))(?P<mark>[.,])\d++)?(?:[eE][-+]?\d++)?"
)


@dataclass(frozen=True)
class Table:
    """A header in lower case, and each row that is not blank with its line number."""

    columns: list[str]
    rows: list[tuple[int, list[str]]]
    delimiter: str
    numeric: tuple[str, ...] | None = None  # the columns of numbers, where others are notes
    header_line: int = 1

    @staticmethod
    def read(
        path: Path, required: tuple[str, ...], units: bool = False, limit: int = MAX_FILE_BYTES
    ) -> "Table":
        """Read from the first line that names all the `required` columns; what is above it is a title.

        With `units`, a name may end in one, as "Wavelength (nm)" does.
        """
        with blame(path):
            lines = read_lines(path, limit)
            try:
                start, delimiter, columns = _find_header(lines, required, units)
                (_, header), *rows = _rows(lines, start, delimiter)
            except csv.Error as error:
                raise IspError(f"not valid CSV ({error}). Look for an unclosed quote.") from None
            if len(columns) > MAX_COLUMNS:
                raise IspError(f"over the limit of {MAX_COLUMNS:,} columns. Remove some.")
            if repeated := [name for name, count in Counter(columns).items() if name and count > 1]:
                raise IspError(f"two columns are named {repeated[0]!r}. Remove or rename one.")
        # Files that were joined repeat their header.
        rows = [(line, cells) for line, cells in rows if cells != header]
        return Table(columns, rows, delimiter, header_line=start + 1)

    def check_width(self, values: list[str]) -> None:
        """Raise if a row runs past the header."""
        if any(values[len(self.columns) :]):
            raise IspError(
                f"{len(values)} cells under {len(self.columns)} columns. "
                f"Put quotes around a cell that holds a {self.delimiter!r}."
            )

    def number(self, cell: str, column: str) -> float:
        """Read a number with a decimal point or comma. Other cells must vouch for the mark in 1,234."""
        if (unclear := _AMBIGUOUS.fullmatch(cell)) and self.decimal_marks != {unclear[1]}:
            raise IspError(
                f"{column} is {cell!r}, which may be thousands or a fraction. "
                "Write all numbers with a decimal point and no other mark."
            )
        parts = _DECIMAL.fullmatch(cell)
        ungrouped = cell.replace(parts["group"], "") if parts and parts["group"] else cell
        try:
            return float(ungrouped.replace(",", "."))
        except ValueError:
            raise IspError(f"{column} is {cell!r}. Write a number such as 0.4632.") from None

    @cached_property
    def decimal_marks(self) -> set[str]:
        """Those that the file's numbers leave no doubt about, or else the point."""
        named = (pair for _, cells in self.rows for pair in zip(self.columns, cells, strict=False))
        cells = {cell for column, cell in named if self.numeric is None or column in self.numeric}
        found = (_DECIMAL.fullmatch(cell) for cell in cells if not _AMBIGUOUS.fullmatch(cell))
        return {parts["mark"] for parts in found if parts and parts["mark"]} or {"."}


def read_lines(path: Path, limit: int = MAX_FILE_BYTES) -> list[str]:
    """The lines of a UTF-8 file that is within a table's limits."""
    data = read_limited(path, limit)
    try:
        lines = list(islice(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig"), MAX_LINES + 1))
    except UnicodeDecodeError:
        raise IspError('not UTF-8 text. Save it as "CSV UTF-8".') from None
    if len(lines) > MAX_LINES or max(data.count(mark.encode()) for mark in _DELIMITERS) > MAX_CELLS:
        raise IspError(f"over the limit of {MAX_LINES:,} lines or {MAX_CELLS:,} cells. Split it.")
    return lines


def _find_header(lines: list[str], required: tuple[str, ...], units: bool) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[: MAX_TITLE_LINES + 1]):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            columns = [cell.strip().lower() for cell in cells]
            if units:
                columns = [_UNIT.sub("", name).rstrip() for name in columns]
            if set(required) <= set(columns):
                return index, delimiter, columns
    raise IspError(f"no header with the columns {' and '.join(required)}. Add one, parted by , or ; or tabs.")


def _rows(lines: list[str], start: int, delimiter: str) -> list[tuple[int, list[str]]]:
    # The added blank line is a row of its own, unless an open quote has swallowed it.
    reader = csv.reader([*lines[start:], "\n"], delimiter=delimiter, skipinitialspace=True)
    rows, line = [], start + 1
    for cells in reader:
        rows.append((line, [cell.strip() for cell in cells]))
        line = start + reader.line_num + 1
    if rows[-1][1]:
        raise IspError(f"a quote on line {rows[-1][0]} is never closed. Close or remove it.")
    return [(line, cells) for line, cells in rows if any(cells)] or rows
