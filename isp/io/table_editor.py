"""Changing a CSV file that someone else may have saved, and leaving the rest of it as it is."""

import csv
import io
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from isp.errors import blame
from isp.io.files import write_bytes
from isp.io.table import MAX_FILE_BYTES, Table
from isp.io.text_file import read_limited

Cells = Mapping[str, str | float]


@dataclass(eq=False)
class _Record:
    cells: list[str]
    text: str | None = None  # as it was read; None once the cells have changed


class TableEditor:
    """Rows are numbered as in `rows`. What is written takes the file's delimiter, decimal mark and line end.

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
        return [dict(zip(self.columns, map(str.strip, row.cells), strict=False)) for row in self._rows]

    def append(self, cells: Cells) -> None:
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
        """From the header on. The byte-order mark and any title are kept in `_above`."""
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
        """Six decimals, since with three a number could be read as thousands."""
        if isinstance(value, str):
            return value
        return f"{value:.6f}".replace(".", "," if self.table.decimal_marks == {","} else ".")


def _is_header(record: _Record, columns: list[str]) -> bool:
    return [cell.strip().lower() for cell in record.cells] == columns
