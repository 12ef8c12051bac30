"""The one way that commands print and write their results.

Results go to standard output, all else to standard error. No text is ever read as markup.
"""

import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from isp.io.spelling import printable
from isp.report.tables import Table

if TYPE_CHECKING:
    from isp.io.files import OverwriteGuard
    from isp.parallel import RowSink

JSON_VERSION = 1
FAILED = 1

Block = str | Table | Mapping[str, object]  # a line, a table, or facts by name


@dataclass
class Output:
    """Where a command's results go, as `--json`, `--csv` and `--report` ask."""

    as_json: bool
    csv: Path | None = None
    report: Path | None = None

    def claim(self, guard: "OverwriteGuard", *files: Path | str | None) -> None:
        """Refuse, before any work, to write the CSV, the report or `files` over an input or one another."""
        guard.claim(*files, self.csv, self.report)

    def stream_rows(self) -> "RowSink | None":
        """Return a study's `on_rows`, which writes the CSV while the study runs."""
        from isp.report.csv_file import stream_csv

        return stream_csv(self.csv)

    def show(
        self, document: Callable[[], Mapping[str, Any]], text: Iterable[Block], indent: str = ""
    ) -> None:
        """Print a result: `document()` under `--json`, and otherwise `text`, with its facts indented."""
        if self.as_json:
            say(json.dumps(_finite({"version": JSON_VERSION, **document()})))
            return
        for block in text:
            if isinstance(block, str):
                say(block)
            elif isinstance(block, Table):
                _print_table(block)
            else:
                width = max(map(len, block))
                for name, value in block.items():
                    say(f"{indent}{name:<{width}}  {value}")

    def finish(
        self,
        *files: object,
        rows: Callable[[], Sequence[Mapping[str, Any]]] | None = None,
        page: Callable[[Path], None] | None = None,
        closing: str = "",
        failures: Iterable[str] = (),
    ) -> None:
        """Write `rows()` and the `page` if they were asked for, name all files, and exit with 1 on failures.

        `files` are those that the command wrote itself. None stands for one that it did not write.
        `closing` is a last remark on standard error.
        """
        from isp.report.csv_file import write_csv

        if self.csv and rows:
            write_csv(self.csv, rows())
        if self.report and page:
            page(self.report)
        for path in filter(None, (*files, self.csv, self.report)):
            note(f"Wrote {path}")
        if closing:
            note(closing)
        lines = list(failures)
        for line in lines:
            complain(line)
        if lines:
            raise click.exceptions.Exit(FAILED)


def say(line: str = "") -> None:
    """Print a line of the results."""
    _write(sys.stdout, printable(line))


def note(line: str) -> None:
    """Print a line that is no part of the results."""
    _write(sys.stderr, printable(line))


def warn(*lines: str) -> None:
    """Print each line as a warning."""
    for line in lines:
        note(f"warning: {line}")


def complain(line: str) -> None:
    """Print a line as an error."""
    note(f"error: {line}")


def _print_table(table: Table) -> None:
    """Print a table at its full width: a narrow terminal wraps it, but no number is cut."""
    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid

    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for i, column in enumerate(table.columns):
        grid.add_column(printable(column), justify="left" if i < table.labels else "right")
    for row in table.rows:
        grid.add_row(*map(printable, row))
    console = Console(width=10_000, markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        console.print(printable(table.title), style="bold")
        console.print(grid)
    _write(sys.stdout, captured.get().removesuffix("\n"))
    if table.note:
        say(table.note)
    say()


def discard(stream: TextIO) -> None:
    """Send what is unwritten, and all that follows, nowhere."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _write(stream: TextIO, text: str) -> None:
    """Print a line. A closed pipe ends the printing but not the command, whose files are still wanted."""
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        discard(stream)


def _finite(value: Any) -> Any:
    """Return the value with None for each NaN and infinity, which JSON lacks."""
    if isinstance(value, Mapping):
        return {key: _finite(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_finite, value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value
