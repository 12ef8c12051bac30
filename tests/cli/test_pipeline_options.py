"""Every command that runs the pipeline takes all of its options, hands them on and records them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import isp
from isp.cli import COMMANDS

STAGE = ["--stage", "after-offset=my.py:same"]
WORDS = {
    "demo": [],
    "run": ["a.png"],
    "evaluate": ["."],
    "profile": ["a.png", "--frames", 1],
    "simulate": ["a.png", "--frames", 2],
    "precision": ["a.png", "--signal", "gain", "--step", 8],
    "export": ["a.png"],
    "vary": ["t.toml", "--units", 2, "--max-scenes", 1, "--light", "A", "--jobs", 1],
    "live": ["a.png", "--frames", 1, "--no-serve"],
}


@pytest.fixture(autouse=True)
def inputs(isp_command, flat_png):
    flat_png("a.png")
    Path("frames.csv").write_text("file,sensor,r,g,b\na.png,srgb,1,1,1\n")
    Path("t.toml").write_text("sensitivity = 0.05\nblack_level = 1")
    Path("my.py").write_text("def same(image, frame):\n    return image\n")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_takes_all_pipeline_options_or_none(isp_command, name):
    words = isp_command(name, "--help").out.partition("Options:")[2].split()
    flags = ("--awb", "--refine", "--precision", "--backend", "--model", "--skip", "--stage")
    assert {flag in words for flag in flags} == {name in WORDS}


@pytest.mark.parametrize("name", [name for name in WORDS if name != "export"])
def test_skip_and_stages_reach_the_pipeline(isp_command, monkeypatch, name):
    def refuse(self, *_, skip=(), stages=None, **__):
        raise isp.IspError(f"{list(skip)} {stages}")

    monkeypatch.setattr(isp.Pipeline, "__init__", refuse)
    line = isp_command(name, *WORDS[name], "--skip", "gamma", *STAGE).refusal()
    assert line.endswith("['gamma'] {'after-offset': 'my.py:same'}")


def test_export_hands_on_skip_and_refuses_a_stage(isp_command):
    assert "'nothing'" in isp_command("export", "a.png", "--skip", "nothing").refusal()
    assert "--stage" in isp_command("export", "a.png", *STAGE).refusal()


@pytest.mark.parametrize("name", ["evaluate", "profile", "precision", "vary", "simulate"])
def test_skipped_stages_are_recorded_only_when_there_are_any(isp_command, name):
    key = "mode" if name == "profile" else "settings"
    (plain,) = isp_command(name, *WORDS[name], "--json").json
    assert not {"skip", "stages"} & plain[key].keys()
    (skipping,) = isp_command(name, *WORDS[name], "--json", "--skip", "Matrix,gamma").json
    assert skipping[key]["skip"] == ["gamma", "matrix"]


@pytest.mark.parametrize(
    "words, cause",
    [(["--stage", "my.py:same"], "NAME=FILE.py:FUNCTION"), (STAGE * 2, "'after-offset' twice")],
)
def test_a_malformed_stage_is_one_line(isp_command, words, cause):
    assert cause in isp_command("run", "a.png", *words).refusal()


def test_an_output_never_replaces_the_file_of_a_stage(isp_command):
    assert "my.py" in isp_command("evaluate", ".", *STAGE, "--csv", "my.py").refusal()
    assert Path("my.py").read_text().startswith("def same")


@pytest.mark.parametrize("then, now", [(["--skip", "gamma"], []), ([], ["--skip", "gamma"])])
def test_a_baseline_that_skipped_other_stages_is_refused(isp_command, then, now):
    words = ["profile", *WORDS["profile"]]
    Path("old.json").write_text(json.dumps(isp_command(*words, *then, "--json").json[0]))
    assert "skip was" in isp_command(*words, *now, "--baseline", "old.json").refusal()


def test_without_refinement_vary_judges_the_initial_light(isp_command):
    (both,), (initial,) = (
        isp_command("vary", *WORDS["vary"], "--json", flag).json for flag in ("--refine", "--no-refine")
    )
    assert initial["summaries"] == [summary for summary in both["summaries"] if not summary["refine"]]
    assert "gray-world unrefined" in isp_command("vary", *WORDS["vary"], "--no-refine").out


def test_a_command_that_writes_no_report_does_not_import_matplotlib():
    lines = [[name, *map(str, WORDS[name])] for name in ("run", "evaluate", "profile", "precision")]
    program = f"import sys, isp.cli; assert not any(map(isp.cli.main, {lines})); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert "matplotlib" not in done.stdout.split()
