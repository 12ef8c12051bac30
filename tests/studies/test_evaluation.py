import math
from pathlib import Path

import pytest

from isp.result import CategoryResult, Result
from isp.sources.dataset import Row
from isp.studies.evaluation import Scored, detection_summaries, error_summaries


def scored(before=1, after=1, score=1.0, coverage=0.0, warm=False):
    """A frame whose lights lie `before` and `after` degrees from the true one."""
    initial, refined = ((math.tan(math.radians(degrees)), 1, 0) for degrees in (before, after))
    result = Result(refined, initial, (1, 1, 1), {"sky": CategoryResult(score, score > 0)}, "numba", {}, [])
    row = Row("a.png", Path("a.png"), 2, "line 2", "camera", {}, light=(0, 1, 0))
    return Scored(row, (64, 64), warm, {"sky": coverage}, {"gray-world": result})


def test_table_2_follows_the_papers_definitions():
    frames = [scored(10, 2), scored(4, 4), scored(1, 3, warm=True), scored(30, 30, score=-1, warm=True)]
    groups = {entry["group"]: entry for entry in error_summaries(frames)}
    sky = groups["category"]
    assert (sky["frames"], groups["all"]["frames"], groups["warm"]["frames"]) == (3, 4, 1)
    assert sky["mean_gain"] == pytest.approx((5 - 3) / 5)
    assert sky["median_gain"] == pytest.approx((4 - 3) / 4)
    assert (sky["improved"], sky["unchanged"]) == pytest.approx((2 / 3, 1 / 3))
    assert groups["warm"]["mean_gain"] == pytest.approx(-2)


def test_harm_counts_frames_over_three_degrees_worse_whatever_was_detected():
    frames = [scored(1, 4.1, score=-1, warm=True), scored(1, 3.9, warm=True), scored(9, 1), scored(2, 2)]
    groups = {entry["group"]: entry for entry in error_summaries(frames)}
    assert (groups["all"]["harmed"], groups["all_warm"]["harmed"], groups["warm"]["harmed"]) == (0.25, 0.5, 0)


def test_table_1_leaves_out_frames_between_a_fifth_of_the_share_and_the_share():
    verdicts = [(0.25, 2), (0.9, -0.5), (0.24, 9), (0.05, 9), (0.049, -1), (0, -2)]
    assert detection_summaries([scored(coverage=c, score=s) for c, s in verdicts]) == [
        {
            "category": "sky",
            "positives": 2,
            "negatives": 2,
            "true_positive_rate": 0.5,
            "false_positive_rate": 0,
            "true_positive_rate_at_5_percent": 1,
        }
    ]
