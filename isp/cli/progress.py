"""Tells on standard error what a command is busy with: its progress, and Numba's compiling."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property
from time import monotonic
from typing import TYPE_CHECKING

from isp.cli.output import note

_SECONDS_BETWEEN_BARS, _SECONDS_BETWEEN_LINES = 0.2, 10


@contextmanager
def announce_compiling() -> Iterator[None]:
    """Say once that Numba is compiling."""
    from isp.fixed.kernels import watch_compiling

    announce = cache(
        lambda: note("Compiling kernels, for up to a minute. A writable cache keeps them for later runs.")
    )
    with watch_compiling(lambda _: announce()):
        yield


if TYPE_CHECKING:
    import rich.progress

    from isp.parallel import Progress


@contextmanager
def show_progress() -> Iterator["Progress"]:
    """Yield an `isp.parallel.Progress`. Work that ends at once shows nothing."""
    with ExitStack() as stack:
        if sys.stderr.isatty():
            yield _throttled(_Bar(stack).draw, _SECONDS_BETWEEN_BARS)
        else:
            yield _throttled(
                lambda task, done, total: note(f"{task}: {done}/{total}"), _SECONDS_BETWEEN_LINES
            )


def _throttled(show: "Progress", seconds: float) -> "Progress":
    shown = monotonic()

    def progress(task: str, done: int, total: int) -> None:
        nonlocal shown
        if monotonic() - shown >= seconds:
            show(task, done, total)
            shown = monotonic()

    return progress


class _Bar:
    """Drawn only when told to, so that no thread runs beside work that is being timed."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack

    @cached_property
    def display(self) -> "rich.progress.Progress":
        from rich import progress
        from rich.console import Console

        display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True, soft_wrap=True, markup=False, emoji=False, highlight=False),
            auto_refresh=False,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )
        display.add_task("")
        return self.stack.enter_context(display)

    def draw(self, task: str, done: int, total: int) -> None:
        (bar,) = self.display.tasks
        if bar.description != task:
            self.display.reset(bar.id, description=task, total=total, completed=done)
        self.display.update(bar.id, total=total, completed=done, refresh=True)
