"""Reading CSV as people and spreadsheets save it, and editing it without disturbing the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from isp.errors import IspError, blame
from isp.io.files import read_limited, write_bytes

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
        """The decimal marks that the file's unambiguous numbers use, or else the point."""
        named = (pair for _, cells in self.rows for pair in zip(self.columns, cells, strict=False))
        cells = {cell for column, cell in named if self.numeric is None or column in self.numeric}
        found = (_DECIMAL.fullmatch(cell) for cell in cells if not _AMBIGUOUS.fullmatch(cell))
        return {parts["mark"] for parts in found if parts and parts["mark"]} or {"."}


def read_lines(path: Path, limit: int = MAX_FILE_BYTES) -> list[str]:
    """Read the lines of a UTF-8 file, raising if it is over a table's limits."""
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


Cells = Mapping[str, str | float]


@dataclass(eq=False)
class _Record:
    cells: list[str]
    text: str | None = None  # as it was read; None once the cells have changed


class TableEditor:
    """Edits a CSV file, keeping its delimiter, decimal mark, line ends and untouched rows.

    A file that is missing or empty starts with `columns`. One that exists must have the `required` ones.
    """

    def __init__(
        self, path: Path, columns: list[str], required: tuple[str, ...], numeric: tuple[str, ...]
    ) -> None:
        self.path, self._above, self._newline = path, "", "\r\n"
        self.table, self._records = Table(columns, [], ","), [_Record([*columns])]
        with blame(path):
            if path.exists() and path.stat().st_size:
                self.table = replace(Table.read(path, required), numeric=numeric)
                self._records = self._read_records()
        self.columns = [*self.table.columns]
        # Files that were joined repeat their header.
        self._headers = [each for each in self._records if _is_header(each, self.columns)] or self._records[
            :1
        ]
        self._rows = [
            each
            for each in self._records[1:]
            if any(map(str.strip, each.cells)) and each not in self._headers
        ]

    @property
    def rows(self) -> list[dict[str, str]]:
        """Each row's cells by column, without blank rows and repeated headers."""
        return [dict(zip(self.columns, map(str.strip, row.cells), strict=False)) for row in self._rows]

    def append(self, cells: Cells) -> None:
        """Add a row at the end."""
        self._rows.append(_Record([]))
        self._records.append(self._rows[-1])
        self.update(len(self._rows) - 1, cells)

    def update(self, number: int, cells: Cells) -> None:
        """Set some cells of a row. A column that the file lacks is added, unless its cell is empty."""
        row = self._rows[number]
        for column, value in cells.items():
            if value != "" and column not in self.columns:
                self._add_column(column)
            if column in self.columns:
                row.cells += [""] * (len(self.columns) - len(row.cells))
                row.cells[self.columns.index(column)], row.text = self._text(value), None

    def save(self) -> None:
        """Write the file atomically."""
        write_bytes(self.path, "".join([self._above, *map(self._line, self._records)]).encode())

    def _line(self, record: _Record) -> str:
        if record.text is not None:
            return record.text if record.text.endswith(("\n", "\r")) else record.text + self._newline
        # Its own line end, "\r\n", makes the writer quote a cell that holds either character.
        csv.writer(line := io.StringIO(newline=""), delimiter=self.table.delimiter).writerow(record.cells)
        return line.getvalue().removesuffix("\r\n") + self._newline

    def _read_records(self) -> list[_Record]:
        """Read the records from the header on. The byte-order mark and any title go to `_above`."""
        whole = read_limited(self.path, MAX_FILE_BYTES).decode()
        lines = io.StringIO(whole.removeprefix("\ufeff"), newline="").readlines()[
            self.table.header_line - 1 :
        ]
        self._above = whole[: len(whole) - sum(map(len, lines))]
        self._newline = lines[0][len(lines[0].rstrip("\r\n")) :] or self._newline
        reader = csv.reader(lines, delimiter=self.table.delimiter, skipinitialspace=True)
        records, start = [], 0
        for cells in reader:
            records.append(_Record(cells, "".join(lines[start : reader.line_num])))
            start = reader.line_num
        return records

    def _add_column(self, column: str) -> None:
        self.columns.append(column)
        for header in self._headers:
            header.cells, header.text = [*header.cells, column], None

    def _text(self, value: str | float) -> str:
        """Format a cell. Numbers get six decimals, since with three they could be read as thousands."""
        if isinstance(value, str):
            return value
        return f"{value:.6f}".replace(".", "," if self.table.decimal_marks == {","} else ".")


def _is_header(record: _Record, columns: list[str]) -> bool:
    return [cell.strip().lower() for cell in record.cells] == columns
