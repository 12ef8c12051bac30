import json

import pytest

from isp import IspError
from isp.studies.baseline import Baseline


def profile(median, spread=0.1, board=None, backend="c"):
    run = {
        "name": backend,
        "mode": {"backend": backend},
        "stages": [{"name": "sift", "p50_ms": median, "iqr_ms": spread}],
        "total": {"name": "total", "p50_ms": 5, "iqr_ms": 0},
    }
    return {"version": 1, **run, "machine": {"board": board, "cpu": "x", "architecture": "y"}, "runs": [run]}


@pytest.fixture
def load(tmp_path):
    def write_and_load(document):
        (tmp_path / "old.json").write_text(json.dumps(document))
        return Baseline.load(tmp_path / "old.json")

    return write_and_load


# The limit is 1 ms + 20% + the mean of the two spreads + 0.01 ms.
@pytest.mark.parametrize(
    "median, spread, slowed", [(1.30, 0.1, False), (1.32, 0.1, True), (1.32, 0.3, False)]
)
def test_a_stage_may_slow_within_the_noise(load, median, spread, slowed):
    lines = load(profile(1)).slowdowns(profile(median, spread))
    assert [line.split()[0] for line in lines] == ["sift"] * slowed


def test_runs_are_matched_by_their_mode(load):
    both = profile(1)
    both["runs"] += profile(3, backend="numba")["runs"]
    assert load(both).slowdowns(profile(3, backend="numba")) == []


@pytest.mark.parametrize(
    "change, cause", [({"board": "Pi"}, "another board"), ({"backend": "x"}, "another mode")]
)
def test_an_unlike_baseline_is_refused(load, change, cause):
    with pytest.raises(IspError, match=cause):
        load(profile(1)).slowdowns(profile(1, **change))


@pytest.mark.parametrize("document", [[], {}, {"version": 2}, profile("fast"), profile(float("nan"))])
def test_other_files_are_refused(load, document):
    with pytest.raises(IspError, match=r"old\.json"):
        load(document)
