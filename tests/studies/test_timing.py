from types import SimpleNamespace

from isp.studies.profiling.timing import Lap, stage_milliseconds, time_frame, total_milliseconds

MS = 1_000_000


def test_stages_add_up_to_the_total_also_when_one_does_not_always_run():
    laps = [
        Lap(0, [("svm", 2 * MS), ("gains", 3 * MS)], 3 * MS),
        Lap(10 * MS, [("svm", 11 * MS), ("refine", 15 * MS), ("gains", 17 * MS)], 17 * MS),
    ]
    stages = [(name, times.tolist()) for name, times in stage_milliseconds(laps).items()]
    assert stages == [("svm", [2, 1]), ("refine", [0, 4]), ("gains", [1, 2])]
    assert total_milliseconds(laps).tolist() == [3, 7]


def test_a_lap_has_the_waits_that_linux_counted_during_it(monkeypatch):
    counters, clock = iter(["500 7000 3", "900 7600 4"]), iter([0, 1000])  # ran, waited, turns
    monkeypatch.setattr("isp.studies.profiling.machine._read", lambda _: next(counters))
    monkeypatch.setattr("isp.studies.profiling.timing.perf_counter_ns", clock.__next__)
    idle = SimpleNamespace(process=lambda _: None, chain=SimpleNamespace(ends=list))
    assert time_frame(idle, None) == Lap(0, [], 1000, 600)
