import json

import pytest

from firmware_sim import load_target
from isp.errors import IspError


def test_a_profile_named_and_saved_on_windows(tmp_path):
    sift, total = ({"name": name, "p50_ms": 2, "iqr_ms": 0} for name in ("sift", "total"))
    machine = dict.fromkeys(["board", "cpu", "architecture"])
    profile = {"version": 1, "mode": {}, "stages": [sift], "total": total, "machine": machine, "runs": []}
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/board.json").write_text(json.dumps(profile), "utf-16")  # as PowerShell's > does
    (tmp_path / "t.toml").write_text("profile = 'runs\\board.json'\nprofile_scale = 1.5")
    assert load_target(tmp_path / "t.toml").costs_ms == {"sift": 3}


def test_a_scale_without_a_profile_is_refused(tmp_path):
    (tmp_path / "t.toml").write_text("profile_scale = 2\n[costs_ms]\nsift = 1")
    with pytest.raises(IspError, match="profile_scale has no effect"):
        load_target(tmp_path / "t.toml")
