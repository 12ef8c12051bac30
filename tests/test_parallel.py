import itertools
import os
import socket
import subprocess
import sys
import threading

import cv2
import dask
import numpy as np
import pytest
from distributed import LocalCluster
from threadpoolctl import threadpool_limits

import isp
from isp import IspError, parallel
from isp.parallel import map_batches
from isp.report.csv_file import stream_csv
from isp.sources.reader import Reader

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=1, threads_per_worker=2, **LOOPBACK) as local:
        yield local.scheduler_address


def test_a_seed_gives_the_same_rows_for_one_job_two_jobs_and_a_cluster(cluster, tmp_path):
    tolerances = isp.Tolerances({"ir_cut": 4, "black_level": 1, "noise": 0.2})

    def rows(seed=3, **where):
        isp.vary(
            tolerances, units=6, seed=seed, max_scenes=2, on_rows=stream_csv(tmp_path / "rows.csv"), **where
        )
        return (tmp_path / "rows.csv").read_text()

    with threadpool_limits(2):  # workers have one, and BLAS's last bits may depend on that
        here = rows(jobs=1)
    assert here == rows(jobs=2) == rows(cluster=cluster) != rows(seed=4, jobs=1)


def test_evaluation_and_the_sweep_run_on_a_cluster(cluster, tmp_path):
    for i in range(3):
        cv2.imwrite(
            str(tmp_path / f"{i}.png"), np.random.default_rng(i).integers(0, 250, (48, 64, 3), np.uint8)
        )
    (tmp_path / "frames.csv").write_text(
        "file,sensor,r,g,b\n" + "".join(f"{i}.png,srgb,1,1,1\n" for i in range(3))
    )
    for study, options in ((isp.evaluate, {}), (isp.sweep, {"signals": "gain", "step": 6})):
        streamed = []
        study(tmp_path, cluster=cluster, on_rows=streamed.extend, **options)
        assert streamed and streamed == study(tmp_path, jobs=1, **options).rows()


def test_a_cluster_keeps_the_order_and_hands_back_errors(cluster):
    def work(batch):
        if ("bad", 0) in batch:
            raise IspError("a bad item")
        return list(batch)

    items = [("item", i) for i in range(50)]
    assert list(map_batches(work, items, cluster=cluster)) == items
    with pytest.raises(IspError, match="a bad item"):
        list(map_batches(work, [*items, ("bad", 0)], cluster=cluster))


def test_a_cluster_that_is_missing_or_empty_is_named():
    with socket.socket() as unheard, pytest.raises(IspError, match="no Dask scheduler"):
        unheard.bind(("127.0.0.1", 0))
        list(
            map_batches(list, [1], cluster=f"tcp://127.0.0.1:{unheard.getsockname()[1]}", connect_timeout=0.5)
        )
    with LocalCluster(n_workers=0, **LOOPBACK) as empty, pytest.raises(IspError, match="no workers"):
        list(map_batches(list, [1], cluster=empty.scheduler_address, connect_timeout=1))


def test_a_cluster_of_one_thread_does_the_work_and_its_death_is_one_line():
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as small,
    ):
        (place,) = map_batches(lambda _: [os.getpid()], [1], cluster=small.scheduler_address)
        assert place != os.getpid()
        with pytest.raises(IspError, match="lost the work"):
            list(map_batches(lambda _: os._exit(1), [1], cluster=small.scheduler_address))


def test_a_reader_without_a_sensor_has_none_on_a_worker():
    assert list(map_batches(lambda batch: [batch[0].sensor is Reader().sensor], [Reader()], jobs=2)) == [True]


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(IspError, match=r"\[cluster\]"):
        list(map_batches(list, [1], cluster="never-contacted"))


def test_a_worker_that_dies_is_one_line():
    with pytest.raises(IspError, match="worker process died"):
        list(map_batches(lambda _: os._exit(1), [1, 2], jobs=2))


@pytest.mark.parametrize(("seconds_a_batch", "moves"), [(0.01, False), (10, True)])
def test_work_moves_to_workers_only_when_much_is_left(monkeypatch, seconds_a_batch, moves):
    monkeypatch.setattr(parallel, "perf_counter", itertools.count(0, seconds_a_batch).__next__)
    monkeypatch.setattr(parallel, "effective_n_jobs", lambda _: 2)
    items, places = zip(*map_batches(lambda batch: [(i, os.getpid()) for i in batch], range(40)), strict=True)
    assert items == tuple(range(40))
    assert places[0] == os.getpid()
    assert (places[-1] != os.getpid()) == moves


def test_busy_and_idle_workers_end_with_a_killed_parent():
    program = (
        "import time; from isp.parallel import map_batches\n"
        "list(map_batches(lambda _: (print('busy', flush=True), time.sleep(90)), [1], jobs=2))"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        assert parent.stdout.readline() == b"busy\n"
        parent.kill()
        # Workers inherit the pipe, so it closes only when the last of them has ended.
        assert parent.communicate(timeout=60)[0] == b""


def test_workers_follow_the_working_directory(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        assert set(map_batches(lambda batch: [os.getcwd()] * len(batch), range(4), jobs=2)) == {os.getcwd()}


def test_work_that_cannot_be_sent_is_one_line():
    lock = threading.Lock()
    with pytest.raises(IspError, match=r"file\.py:function"):
        list(map_batches(lambda batch: [lock.locked()] * len(batch), range(4), jobs=2))
