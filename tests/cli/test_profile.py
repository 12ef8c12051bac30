"""What was measured is checked for its bookkeeping, never for its speed."""

import json
from pathlib import Path

import numpy as np
import pytest

import isp
from isp.studies.profiling.timing import Lap


def stage_names(profile):
    return [stage["name"] for stage in profile["stages"]]


def test_json_has_each_stage_and_the_total(isp_command, dump):
    (profile,) = isp_command("profile", *dump, "--frames", 25, "--fps", 50, "--json").json
    names = stage_names(profile)
    assert (names[0], names[-1]) == ("front_end", "gamma")
    for stage in (*profile["stages"], profile["total"]):
        assert 0 < stage["p50_ms"] <= stage["p95_ms"] <= stage["p99_ms"] <= stage["max_ms"]
        assert stage["budget_share"] == pytest.approx(stage["p50_ms"] / 20)
        assert stage["frames"] == 25
    assert profile["stages"][-1]["output_bytes"] == 240 * 320 * 3
    assert profile["memory"]["peak_bytes"] > profile["memory"]["held_bytes"] > 240 * 320 * 3


@pytest.mark.parametrize(("fps", "verdict"), [(1, "fits 1 frames"), (30, "does NOT fit 30 frames")])
def test_it_opens_with_a_verdict_and_the_slowest_stage(isp_command, dump, monkeypatch, fps, verdict):
    marks = [("front_end", 10_000_000), ("sift", 40_000_000), ("gamma", 45_000_000)]
    monkeypatch.setattr("isp.studies.profiling.timing.time_frame", lambda *_: Lap(0, marks, 45_000_000))
    first, *_ = isp_command("profile", *dump, "--frames", 2, "--fps", fps).out.splitlines()
    assert verdict in first and "p95 is 45.00" in first and "is sift, 30.00 of" in first


@pytest.mark.parametrize(
    ("fps", "waited_ms", "opening", "disturbed"),
    [
        (30, 42, "Other work disturbed the timing: p95 is 45.00 of 33.33 ms, but 3.00 ms without", True),
        (30, 10, "It does NOT fit 30", True),
        (30, 1, "It does NOT fit 30", False),
        (1, 42, "It fits 1", True),
    ],
)
def test_it_says_when_other_work_disturbed_it(
    isp_command, dump, monkeypatch, fps, waited_ms, opening, disturbed
):
    lap = Lap(0, [("front_end", 45_000_000)], 45_000_000, waited_ms * 1_000_000)
    monkeypatch.setattr("isp.studies.profiling.timing.time_frame", lambda *_: lap)
    first, *_ = isp_command("profile", *dump, "--frames", 2, "--fps", fps).out.splitlines()
    assert first.startswith(opening) and ("disturbed" in first) == disturbed


def test_staged_and_no_preview_change_the_stages(isp_command, dump):
    (profile,) = isp_command("profile", *dump, "--frames", 2, "--staged", "--no-preview", "--json").json
    assert stage_names(profile)[:4] == ["offset", "defects", "demosaic", "downscale"]
    assert stage_names(profile)[-1] == "gains"


@pytest.mark.parametrize("model", ["default", "paper"])
def test_the_worst_case_segments_everything_of_a_frame_that_shows_nothing(dump, tmp_path, model):
    frame = isp.read(tmp_path / "dump.raw", size="96x64", format="SRGGB10", black=64)
    profile = isp.profile(frame, frames=2, model=model)
    assert {"chromaticity", "segment", "refine"} <= set(stage_names(profile.as_dict()))
    assert {found.coverage for found in profile.timings[0].results[0].categories.values()} == {1}
    assert not profile.warnings


def test_only_on_request_is_the_verdict_for_these_frames_alone(isp_command, dump):
    words = "profile", *dump, "--frames", 1, "--fps", 0.01, "--model", "paper"
    forced, own = isp_command(*words).out, isp_command(*words, "--no-worst-case").out
    assert "\nsegment " in forced and "on these frames" not in forced
    assert "\nsegment " not in own and "a second on these frames" in own


def test_a_black_frame_is_no_worst_case():
    black = isp.Frame.from_array(np.zeros((48, 64, 3)))
    with pytest.raises(isp.IspError, match="too dark or clipped"):
        isp.profile(black)
    assert "svm" not in stage_names(isp.profile(black, frames=1, worst_case=False).as_dict())


def test_precisions_side_by_side_with_a_report_and_a_trace(isp_command, dump):
    outputs = ["--report", "page.html", "--trace", "trace.json", "--csv", "rows.csv"]
    ran = isp_command(
        "profile", *dump, "--frames", 3, "--precision", "fixed", "--precision", "float", *outputs
    )
    assert "Median milliseconds" in ran.out
    assert Path("page.html").read_text("utf-8").count("<img") == 2
    assert Path("rows.csv").read_text().count(",total,") == 2
    slices = [
        event for event in json.loads(Path("trace.json").read_text())["traceEvents"] if event["ph"] == "X"
    ]
    assert sum(event["name"] == "frame" for event in slices) == 2 * 3
    for event in slices:
        if event["name"] == "frame":
            reached, end = event["ts"], event["ts"] + event["dur"]
        else:
            assert event["ts"] == reached
            reached += event["dur"]
            assert reached <= end


def test_unlike_and_bad_frames_are_left_out(isp_command, flat_png):
    ran = isp_command("profile", flat_png("a.png"), "lost.png", flat_png("b.png", size=(8, 8)), "--frames", 1)
    assert ran.code == 1
    assert "Left out 1 of 2" in ran.messages[-2]
    assert "lost.png" in ran.messages[-1]


@pytest.mark.parametrize("old_ms, code", [(1e6, 0), (0, 1)])
def test_a_baseline_decides_the_exit_code(isp_command, dump, monkeypatch, old_ms, code):
    monkeypatch.setattr("isp.studies.baseline.FLOOR_MS", 0)
    words = ["profile", *dump, "--frames", 1]
    (old,) = isp_command(*words, "--json").json
    for stage in (*old["stages"], old["total"]):
        stage["p50_ms"] = old_ms
    Path("old.json").write_text(json.dumps(old))
    assert isp_command(*words, "--baseline", "old.json").code == code
    assert "staged was False" in isp_command(*words, "--baseline", "old.json", "--staged").refusal()


def test_a_baseline_is_compared_in_the_case_that_it_was_taken_in(isp_command, dump):
    """Those of release 0.1.0 are no worst case, unless that was asked for."""
    words = "profile", *dump, "--frames", 1, "--json", "--tolerance", 1e9
    Path("old.json").write_text(isp_command(*words, "--no-worst-case").out)
    ran = isp_command(*words, "--baseline", "old.json")
    assert (ran.code, ran.json[0]["mode"]["worst_case"]) == (0, False)
    assert "worst_case was False" in isp_command(*words, "--baseline", "old.json", "--worst-case").refusal()


@pytest.mark.parametrize(
    "words, cause",
    [
        (["--frames", "0"], "1 or more"),
        (["--fps", "nan"], "above 0"),
        (["--trace", "dump.raw"], "is an input"),
        (["--baseline", "dump.raw"], "output of isp profile --json"),
    ],
)
def test_refusals(isp_command, dump, words, cause):
    assert cause in isp_command("profile", *dump, *words).refusal()
