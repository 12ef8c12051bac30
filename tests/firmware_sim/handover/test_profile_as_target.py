"""The JSON of `isp profile --cpu`, given to `isp simulate` with no TOML around it."""

import json
from pathlib import Path

import pytest

import isp
from firmware_sim import load_target

COUNTS = Path(__file__).parents[2] / "stored/v1/instructions.json"


def test_counts_alone_are_a_target_with_their_longest_estimates():
    target, stages = load_target(COUNTS), json.loads(COUNTS.read_text("utf-8"))["stages"]
    assert target.costs_ms == {stage["name"]: stage["estimated_max_ms"] for stage in stages}
    assert target.fps == 30 and target.profile_mode.is_estimated


def test_other_json_is_refused_by_name(tmp_path):
    (tmp_path / "board.JSON").write_text('{"fps": 60}')
    with pytest.raises(isp.IspError, match=r"^[^\n]*board\.JSON: not a profile\. Give the output of isp"):
        load_target(tmp_path / "board.JSON")
