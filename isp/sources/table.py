"""CSV as people and spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from isp.errors import IspError
from isp.sources.guards import blame, file_bytes

_DELIMITERS = ",;\t"
_UNIT = re.compile(r"\s*(\(.*\)|\[.*\]|[ _/]nm)$")


@dataclass(frozen=True)
class Table:
    """A header in lower case, and each row that is not blank with its line number."""

    columns: list[str]
    rows: list[tuple[int, list[str]]]
    delimiter: str

    @staticmethod
    def read(path: Path, required: tuple[str, ...], units: bool = False) -> "Table":
        """Read from the first line that names all the `required` columns; what is above it is a title.

        With `units`, a name may end in one, as "Wavelength (nm)" does.
        """
        with blame(path):
            file_bytes(path)
            try:
                lines = io.StringIO(path.read_text("utf-8-sig")).readlines()
                start, delimiter, columns = _find_header(lines, required, units)
                reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
                rows = [(start + reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
            except UnicodeDecodeError:
                raise IspError('not UTF-8 text. Save it as "CSV UTF-8".') from None
            except csv.Error as error:
                raise IspError(f"not valid CSV ({error}). Look for an unclosed quote.") from None
            if repeated := [name for name, count in Counter(columns).items() if name and count > 1]:
                raise IspError(f"two columns are named {repeated[0]!r}. Remove or rename one.")
        return Table(columns, [(line, cells) for line, cells in rows if any(cells)], delimiter)

    def check_width(self, values: list[str]) -> None:
        """Raise if a row runs past the header."""
        if any(values[len(self.columns) :]):
            raise IspError(
                f"{len(values)} cells under {len(self.columns)} columns. "
                f"Put quotes around a cell that holds a {self.delimiter!r}."
            )

    def number(self, cell: str, column: str) -> float:
        """Read a number. A comma in it is a decimal comma, unless commas part the columns."""
        try:
            return float(cell if self.delimiter == "," else cell.replace(",", "."))
        except ValueError:
            raise IspError(f"{column} is {cell!r}. Write a number such as 0.4632.") from None


def _find_header(lines: list[str], required: tuple[str, ...], units: bool) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            columns = [cell.strip().lower() for cell in cells]
            if units:
                columns = [_UNIT.sub("", name) for name in columns]
            if set(required) <= set(columns):
                return number, delimiter, columns
    raise IspError(f"no header with the columns {' and '.join(required)}. Add one, parted by , or ; or tabs.")
