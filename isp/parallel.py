"""The one way that work on many frames is spread over processes, here or on a Dask cluster."""

import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs

from isp.errors import IspError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
# Called with a task's name, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]
# Called with a study's rows as they finish, in order.
RowSink = Callable[[list[dict[str, Any]]], None]

_MOST_IN_A_BATCH, _MOST_FRAMES_OF_ITEMS = 128, 1024
_SECONDS_TO_CONNECT = 10
_FEWEST_FOR_WORKERS = 200  # a worker takes as long to start as this many frames take to run


def map_batches(
    work: Callable[[Sequence[Item]], list[Outcome]],
    items: Sequence[Item],
    jobs: int | None = None,
    progress: Progress | None = None,
    task: str = "frames",
    *,
    cluster: str | None = None,
    frames_per_item: int = 1,
) -> Iterator[Outcome]:
    """Yield an outcome per item, in order. `work` gets a batch, so that it sets up once for many items.

    `jobs` defaults to every core, or to this process alone when there is little to do. With the address of
    a Dask scheduler as `cluster`, its workers do the work. `frames_per_item` shortens heavy batches.
    """
    if jobs is not None and jobs < 1:
        raise IspError(f"{jobs} jobs. Give 1 or more.")
    if jobs and cluster:
        raise IspError("both --jobs and --cluster. Keep one: a cluster uses all of its workers.")

    def batches(workers: int) -> Iterator[Sequence[Item]]:
        most = _MOST_IN_A_BATCH if frames_per_item == 1 else _MOST_FRAMES_OF_ITEMS // frames_per_item
        size = max(min(len(items) // (4 * workers), most), 1)
        return (items[start : start + size] for start in range(0, len(items), size))

    if cluster:
        running = _on_cluster(cluster, work, batches)
    else:
        workers = jobs or (effective_n_jobs(-1) if len(items) * frames_per_item >= _FEWEST_FOR_WORKERS else 1)
        with _deaf_to_interrupts():
            running = Parallel(workers, return_as="generator", max_nbytes=None)(
                map(delayed(work), batches(workers))
            )
    done = 0
    try:
        for outcomes in running:
            yield from outcomes
            done += len(outcomes)
            if progress:
                progress(task, done, len(items))
    except BrokenExecutor:
        raise IspError("a worker process died, most likely out of memory. Give fewer --jobs.") from None


def _on_cluster(
    address: str,
    work: Callable[[Sequence[Item]], list[Outcome]],
    batches: Callable[[int], Iterator[Sequence[Item]]],
) -> Iterator[list[Outcome]]:
    """`work` is sent once, and only a few batches run ahead of the reader, so memory stays flat."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise IspError(
            "--cluster needs Dask. Install viewfinder-isp with its extra: pip install '.[cluster]'."
        ) from None
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise IspError(
            f"{address}: no Dask scheduler answers ({error}). Give its address as tcp://HOST:PORT."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, _SECONDS_TO_CONNECT)
        except TimeoutError:
            raise IspError(
                f"{address}: the cluster has no workers. Start one: dask worker {address}"
            ) from None
        threads, pending = sum(client.nthreads().values()), deque[Any]()
        (sent,) = client.scatter([work], broadcast=True, hash=False)
        try:
            for batch in batches(threads):
                # Inside a partial, Dask does not take tuples and lists for parts of its task graph.
                pending.append(client.submit(partial(_call, batch), sent, pure=False))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except (KilledWorker, CancelledError):
            raise IspError(
                f"{address}: the cluster lost the work. Look at its logs, and run again."
            ) from None


def _call(batch: Sequence[Item], work: Callable[[Sequence[Item]], list[Outcome]]) -> list[Outcome]:
    return work(batch)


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
