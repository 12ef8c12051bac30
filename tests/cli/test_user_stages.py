"""A stage that halves red, through every command that takes one."""

from pathlib import Path

import numpy as np
import pytest

import isp
from isp.metrics import angular_error

STAGES = """
def less_red(mosaic, frame):
    mosaic[::2, ::2] /= 2
    return mosaic

def broken(mosaic, frame):
    return mosaic[1:]
"""
LESS_RED = ["--stage", "after-offset=my.py:less_red"]
FLAT = ["--size", "96x64", "--format", "SRGGB10", "--black", "64"]
HALVED = (0.25, 1, 0.25)  # the light of the `dump` fixture is (0.5, 1, 0.25)


@pytest.fixture(autouse=True)
def files(isp_command, dump):
    Path("my.py").write_text(STAGES)
    Path("set").mkdir()
    isp.Sensor("s", 64, 1023).save("set/sensors/s.json")
    for i in range(80):
        Path(f"set/{i}.raw").write_bytes(Path("dump.raw").read_bytes())
    rows = (f"{i}.raw,s,0.5,1,0.25,96x64,SRGGB10\n" for i in range(80))
    Path("set/frames.csv").write_text("file,sensor,r,g,b,size,format\n" + "".join(rows))


def test_run_gives_its_light_and_its_tap(isp_command, dump):
    (frame,) = isp_command("run", *dump, *LESS_RED, "--json", "--taps", "taps").json
    assert angular_error(frame["illuminant"], HALVED) < 0.01
    before, after = (np.load(f"taps/dump/{name}.npy") for name in ("offset", "after-offset"))
    assert (after[0, 0], after[0, 1]) == (before[0, 0] // 2, before[0, 1])


@pytest.mark.parametrize("jobs", [1, 2])
def test_evaluate_scores_it_also_on_workers(isp_command, jobs):
    (report,) = isp_command("evaluate", "set", *LESS_RED, "--jobs", jobs, "--json").json
    error = report["datasets"][0]["errors"][0]["after"]["mean"]
    assert error == pytest.approx(angular_error(HALVED, (0.5, 1, 0.25)), abs=0.01)


def test_profile_gives_it_a_row(isp_command, dump):
    (profile,) = isp_command("profile", *dump, *LESS_RED, "--frames", 2, "--json").json
    rows = {row["name"]: row["frames"] for row in profile["stages"]}
    assert [*rows][:4] == ["offset", "defects", "after-offset", "demosaic"] and rows["after-offset"] == 2


def test_simulate_runs_it_and_charges_its_cost(isp_command, dump):
    Path("board.toml").write_text("[costs_ms]\nfront_end = 2\nafter-offset = 3\n")
    (run,) = isp_command("simulate", *dump, *LESS_RED, "--target", "board.toml", "--frames", 3, "--json").json
    assert run["frames"][-1]["gains"] == pytest.approx([4, 1, 4], abs=0.01)
    assert run["summary"]["worst_case"]["each_frame_ms"] == {"after-offset": 3, "downscale": 2}
    assert not any("cost" in warning for warning in run["warnings"])


def test_live_runs_it(isp_command, dump):
    (summary,) = isp_command("live", *dump, *LESS_RED, "--no-serve", "--frames", 3, "--json").json
    assert summary["gains"] == pytest.approx([4, 1, 4], abs=0.01)


@pytest.mark.parametrize(
    "command",
    [
        ["run", "dump.raw", *FLAT],
        ["profile", "dump.raw", *FLAT],
        ["simulate", "dump.raw", *FLAT],
        ["live", "dump.raw", *FLAT, "--no-serve", "--frames", 2],
        ["evaluate", "set", "--jobs", 2],
        ["vary", "--units", 2, "--max-scenes", 1, "--jobs", 2],
    ],
    ids=lambda command: command[0],
)
def test_a_wrong_shape_is_one_line_that_names_the_function(isp_command, command):
    ran = isp_command(*command, "--stage", "after-offset=my.py:broken")
    assert ran.code == 2 and len(ran.messages) == 1 and "my.py:broken" in ran.messages[0], ran


def test_a_stage_that_changes_no_figure_is_named(isp_command, flat_png):
    picture = ["--stage", "after-gamma=my.py:broken"]
    assert "after-gamma=my.py:broken changes only" in isp_command("evaluate", "set", *picture).messages[0]
    varied = isp_command("vary", "--units", 2, "--max-scenes", 1, "--light", "A", "--jobs", 1, *picture)
    assert "changes only the picture" in varied.messages[0]
    swept = isp_command(
        "precision", flat_png("a.png"), "--signal", "gain", "--stage", "demosaic=my.py:broken"
    )
    assert "did not run" in swept.messages[0]
