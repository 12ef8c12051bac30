"""Results go to standard output, all else to standard error. No text is ever read as markup."""

import json
import math
import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

import click

from isp.io.spelling import printable
from isp.report.tables import Table

JSON_VERSION = 1
FAILED = 1


def say(line: str = "") -> None:
    """Print a line of the results."""
    _write(sys.stdout, printable(line))


def note(line: str) -> None:
    """Print a line that is no part of the results."""
    _write(sys.stderr, printable(line))


def warn(line: str) -> None:
    note(f"warning: {line}")


def complain(line: str) -> None:
    note(f"error: {line}")


def announce_files(*paths: object) -> None:
    """Name the files that were written; None stands for one that was not asked for."""
    for path in filter(None, paths):
        note(f"Wrote {path}")


def print_json(document: Mapping[str, Any]) -> None:
    """Print a JSON object on one line, with its format's version."""
    say(json.dumps(_finite({"version": JSON_VERSION, **document})))


def print_facts(facts: Mapping[str, object], indent: str = "") -> None:
    """Print names and values in two columns."""
    width = max(map(len, facts))
    for name, value in facts.items():
        say(f"{indent}{name:<{width}}  {value}")


def print_table(table: Table) -> None:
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


def exit_on_failures(failures: Iterable[str]) -> None:
    """Print what failed, if anything did, and exit with 1."""
    lines = list(failures)
    for line in lines:
        complain(line)
    if lines:
        raise click.exceptions.Exit(FAILED)


def discard(stream: TextIO) -> None:
    """Send what is unwritten, and all that follows, nowhere."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _write(stream: TextIO, text: str) -> None:
    """A closed pipe ends the printing and not the command, whose files are still wanted."""
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        discard(stream)


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity, so they become null."""
    if isinstance(value, Mapping):
        return {key: _finite(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_finite, value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value
