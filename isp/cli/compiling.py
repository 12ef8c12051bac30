"""Explaining the pause of a first run."""

from collections.abc import Iterator
from contextlib import contextmanager

from isp.cli.printing import note


@contextmanager
def announce_compiling() -> Iterator[None]:
    """Say once that Numba is compiling. A kernel loaded from the cache raises no such event."""
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, _: event.Event) -> None:
            if not self.announced:
                self.announced = True
                note(
                    "Compiling kernels, for up to half a minute. A writable cache keeps them for later runs."
                )

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
