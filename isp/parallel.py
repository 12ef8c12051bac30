"""The one way that work on many frames is spread over processes, here or on a Dask cluster."""

import os
import signal
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager
from functools import partial
from pickle import PicklingError
from time import perf_counter, sleep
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
_SECONDS_BETWEEN_WATCHES = 0.25
# Workers take seconds to start. They are worth that for this many frames, or this much time in one process.
_FRAMES_FOR_WORKERS, _SECONDS_FOR_WORKERS = 3000, 5
_SECONDS_TO_WARM_UP = 2  # of a first batch, which imports and loads the kernels


def map_batches(
    work: Callable[[Sequence[Item]], list[Outcome]],
    items: Sequence[Item],
    jobs: int | None = None,
    progress: Progress | None = None,
    task: str = "frames",
    *,
    cluster: str | None = None,
    frames_per_item: int = 1,
    shortest_batch: int = 1,
    connect_timeout: float = 10,
) -> Iterator[Outcome]:
    """Yield an outcome per item, in order. `work` gets a batch, so that it sets up once for many items.

    `jobs` defaults to every core, or to this process alone when there is little to do. With the address of
    a Dask scheduler as `cluster`, its workers do the work. `frames_per_item` shortens heavy batches, and
    `shortest_batch` keeps a costly set-up from being repeated. `connect_timeout` is the seconds to wait for
    the scheduler, and again for its first worker.
    """
    if jobs is not None and jobs < 1:
        raise IspError(f"{jobs} jobs. Give 1 or more.")
    if jobs and cluster:
        raise IspError("both --jobs and --cluster. Keep one: a cluster uses all of its workers.")

    def batches(workers: int) -> Iterator[Sequence[Item]]:
        most = _MOST_IN_A_BATCH if frames_per_item == 1 else _MOST_FRAMES_OF_ITEMS // frames_per_item
        size = max(min(len(items) // (4 * workers), most), shortest_batch)
        return (items[start : start + size] for start in range(0, len(items), size))

    if cluster:
        running = _on_cluster(cluster, connect_timeout, work, batches)
    elif jobs or len(items) * frames_per_item >= _FRAMES_FOR_WORKERS:
        running = _in_workers(work, batches(workers := jobs or effective_n_jobs(-1)), workers)
    else:
        running = _in_process_until_slow(work, list(batches(effective_n_jobs(-1))))
    done = 0
    try:
        for outcomes in running:
            yield from outcomes
            done += len(outcomes)
            if progress:
                progress(task, done, len(items))
    except PicklingError:
        raise IspError(
            "a function of yours cannot be sent to the workers. Give it as file.py:function, or give jobs=1."
        ) from None
    except BrokenExecutor:
        raise IspError("a worker process died, most likely out of memory. Give fewer --jobs.") from None
    finally:
        with warnings.catch_warnings(action="ignore"):  # after Ctrl-C, joblib would count the lost tasks
            running.close()


def _in_workers(
    work: Callable[[Sequence[Item]], list[Outcome]], batches: Iterable[Sequence[Item]], workers: int
) -> Generator[list[Outcome], None, None]:
    """Run the batches on joblib's process pool, and yield their outcomes in order."""
    watched = {
        "backend": "loky",
        "initializer": _start_worker,
        "initargs": (os.getpid(), os.stat(os.curdir).st_ino),
    }
    with _ignoring_interrupts():
        pool = Parallel(workers, return_as="generator", max_nbytes=None, **watched)
        return pool(map(delayed(work), batches))


def _start_worker(parent: int, working_directory: int) -> None:
    """Make this worker exit once it is an orphan: a parent that gets SIGKILL cannot stop it.

    Workers are reused only while these arguments stay, and new ones start in the parent's directory. So
    relative paths mean the same in both.
    """

    def watch() -> None:
        while os.getppid() == parent:
            sleep(_SECONDS_BETWEEN_WATCHES)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _in_process_until_slow(
    work: Callable[[Sequence[Item]], list[Outcome]], batches: list[Sequence[Item]]
) -> Generator[list[Outcome], None, None]:
    """Run batches in this process, and move the rest to workers once their timing says that it pays.

    A count says little, as one frame may take a hundred times as long as another.
    """
    for done, batch in enumerate(batches, 1):
        start = perf_counter()
        outcomes = work(batch)
        seconds, left = perf_counter() - start - _SECONDS_TO_WARM_UP * (done == 1), batches[done:]
        yield outcomes
        if len(left) > 1 and seconds * len(left) > _SECONDS_FOR_WORKERS:
            yield from _in_workers(work, left, effective_n_jobs(-1))
            return


def _on_cluster(
    address: str,
    timeout: float,
    work: Callable[[Sequence[Item]], list[Outcome]],
    batches: Callable[[int], Iterator[Sequence[Item]]],
) -> Generator[list[Outcome], None, None]:
    """Run the batches on a Dask cluster. `work` is sent once, and only a few batches run ahead of the reader.

    This uses Dask's client and not joblib's Dask backend, which waits for ever when a worker dies, and
    runs the work in this process when the cluster has one thread.
    """
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise IspError(
            "--cluster needs Dask. Install viewfinder-isp with its extra: pip install '.[cluster]'."
        ) from None
    try:
        client = Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise IspError(
            f"{address}: no Dask scheduler answers ({error}). Give its address as tcp://HOST:PORT."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout)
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
def _ignoring_interrupts() -> Iterator[None]:
    """Workers started in the block ignore Ctrl-C and so print no tracebacks; this process stops them."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
