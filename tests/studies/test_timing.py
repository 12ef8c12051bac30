from isp.studies.profiling.timing import Lap, stage_milliseconds, total_milliseconds

MS = 1_000_000


def test_stages_add_up_to_the_total_also_when_one_does_not_always_run():
    laps = [
        Lap(0, [("svm", 2 * MS), ("gains", 3 * MS)], 3 * MS),
        Lap(10 * MS, [("svm", 11 * MS), ("refine", 15 * MS), ("gains", 17 * MS)], 17 * MS),
    ]
    stages = [(name, times.tolist()) for name, times in stage_milliseconds(laps).items()]
    assert stages == [("svm", [2, 1]), ("refine", [0, 4]), ("gains", [1, 2])]
    assert total_milliseconds(laps).tolist() == [3, 7]
