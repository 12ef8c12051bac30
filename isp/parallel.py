"""The one way that work on many frames is spread over processes."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs

from isp.errors import IspError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
# Called with a task's name, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]

_MOST_IN_A_BATCH = 128
_FEWEST_FOR_WORKERS = 200  # a worker takes as long to start as this many frames take to run


def map_batches(
    work: Callable[[Sequence[Item]], list[Outcome]],
    items: Sequence[Item],
    jobs: int | None = None,
    progress: Progress | None = None,
    task: str = "frames",
) -> Iterator[Outcome]:
    """Yield an outcome per item, in order. `work` gets a batch, so that it sets up once for many items.

    `jobs` defaults to every core, or to this process alone when there is little to do.
    """
    if jobs is not None and jobs < 1:
        raise IspError(f"{jobs} jobs. Give 1 or more.")
    workers = jobs or (effective_n_jobs(-1) if len(items) >= _FEWEST_FOR_WORKERS else 1)
    size = min(max(len(items) // (4 * workers), 1), _MOST_IN_A_BATCH)
    batches = (delayed(work)(items[start : start + size]) for start in range(0, len(items), size))
    done = 0
    with _deaf_to_interrupts():
        running = Parallel(workers, return_as="generator", max_nbytes=None)(batches)
    for outcomes in running:
        yield from outcomes
        done += len(outcomes)
        if progress:
            progress(task, done, len(items))


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    """Workers started in the block ignore Ctrl-C and so print no tracebacks; this process stops them."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
