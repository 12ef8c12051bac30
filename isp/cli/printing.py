"""Results go to standard output, all else to standard error. No text is ever read as markup."""

import json
import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import click

from isp.report.tables import Table

JSON_VERSION = 1
FAILED = 1
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def say(line: str = "") -> None:
    """Print a line of the results."""
    print(_one_line(line), flush=True)


def note(line: str) -> None:
    """Print a line that is no part of the results."""
    print(_one_line(line), file=sys.stderr, flush=True)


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
    say(json.dumps({"version": JSON_VERSION, **document}, allow_nan=False))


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
        grid.add_column(column, justify="left" if i < table.labels else "right")
    for row in table.rows:
        grid.add_row(*map(_one_line, row))
    console = Console(width=10_000, markup=False, emoji=False, highlight=False)
    console.print(_one_line(table.title), style="bold")
    console.print(grid)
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


def _one_line(text: str) -> str:
    """A file's name may hold newlines and terminal escapes."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)
