"""The pipeline's options reach the checks and the verdict, and the light command is run."""

import json
import os
import shlex
import sys
from functools import partial
from pathlib import Path

import pytest

from hil_tests.light_box import LightBox
from hil_tests.limits import DEFAULTS
from isp.studies.profiling.timing import Lap
from tests.hil.runs import FAKE, document

STORED = Path(__file__).parents[1] / "stored"
OWN = """
def red(image, valid, sensor):
    return 1, 0.5, 0.3

def dull(image, frame):
    return (image + image.mean(axis=2, keepdims=True)) / 2
"""


def python(code):
    return f"--light-command={shlex.quote(sys.executable)} -S -c {shlex.quote(code)}"


def test_every_option_is_recorded(suite):
    Path("own.py").write_text(OWN)
    given = {
        "awb": "max-rgb",
        "model": "paper",
        "precision": "float",
        "backend": "numba",
        "demosaic": "bilinear",
        "skip": "tone",
    }
    words = [word for name, value in given.items() for word in (f"--{name}", value)]
    assert suite(FAKE, "format", *words, "--no-refine", "--stage", "after-matrix=own.py:dull").code == 0
    expected = given | {"refine": "no", "stages": "after-matrix=own.py:dull"}
    assert expected.items() <= document()["rig"].items()
    assert "after-matrix=own.py:dull" in Path("hil-results/report.html").read_text()


@pytest.mark.parametrize(
    "option, checks, failing",
    [
        ("--awb=own.py:red", "settling or test_light", {"settling", "light"}),
        ("--stage=after-matrix=own.py:dull", "colour", {"colour"}),
    ],
)
def test_a_bad_change_to_the_pipeline_fails(suite, option, checks, failing):
    Path("own.py").write_text(OWN)
    assert suite(FAKE, checks, option, "--no-refine").named("failure") == failing


def test_results_of_another_pipeline_or_an_edited_file_are_not_added_to(suite):
    Path("own.py").write_text(OWN)
    suite(FAKE, "format", "--awb=own.py:red")
    assert "its awb was own.py:red, and is now gray-world" in suite(FAKE, "format", "--add").errors
    Path("own.py").write_text(OWN.replace("0.3", "0.35"))
    assert "its fingerprint was" in suite(FAKE, "format", "--awb=own.py:red", "--add").errors


@pytest.mark.parametrize(
    "check, option", [("backends", "--precision=float"), ("auto_exposure", "--skip=Exposure")]
)
def test_a_check_of_what_the_options_leave_out_is_not_run(suite, check, option):
    assert suite(FAKE, check, option).named("skipped: not run: needs") == {check}


def test_other_work_does_not_fail_the_latency(suite, monkeypatch):
    lap = Lap(0, [("sift", 10**11)], 10**11, waited=10**11 - 10**6)
    monkeypatch.setattr("isp.studies.profiling.timing.Lap", lambda *_: lap)
    assert suite(FAKE, "latency_budget").named("skipped: not run: needs a quiet machine")


@pytest.mark.parametrize(
    "option, words",
    [
        ("--awb=nonsense", "nonsense"),
        ("--model=lost.npz", "lost.npz"),
        ("--stage=matrix", "NAME=FILE.py:FUNCTION"),
        ("--light-command=./no-such-box", "starts with no program"),
        ("--light-command=echo 'a", "No closing quotation"),
        ("--lamps=A,A", "two different names"),
        ("--corners=1,2", "eight numbers"),
    ],
)
def test_a_bad_option_is_one_line_before_any_check(suite, option, words):
    ran = suite(FAKE, "", option)
    assert (ran.code, ran.verdicts) == (pytest.ExitCode.USAGE_ERROR, {})
    assert words in ran.errors and "\n" not in ran.errors


def test_results_never_replace_a_file_of_the_pipeline(suite):
    Path("own.py").write_text(OWN)
    assert "is an input" in suite(FAKE, "", "--awb=own.py:red", "--junitxml=own.py").errors


@pytest.mark.parametrize("fault, place, code", [("", "", 0), (",fault=stuck-lamp", " {lamp}", 1)])
def test_the_light_command_gets_each_lamp_and_ends_on_the_first(suite, fault, place, code):
    command = python("import sys; print(sys.argv[1:], file=open('lamps', 'a'))") + place
    assert suite(FAKE + fault, "lamp_change", command, "--lamps=day light,warm").code == code
    assert Path("lamps").read_text().splitlines() == ["['day light']", "['warm']", "['day light']"]


@pytest.mark.parametrize(
    "code, limits, words",
    [
        ("raise SystemExit('no box')", "version = 1", "exited with 1 (no box)"),
        ("import time; time.sleep(600)", "lamp_change.timeout = 0.1", "took over 0.1 s"),
    ],
)
def test_a_light_command_that_fails_or_hangs_fails_the_check(suite, code, limits, words):
    Path("limits.toml").write_text(limits)
    assert words in suite(FAKE, "lamp_change", python(code), limits="limits.toml").verdicts["lamp_change"]


def test_what_an_unfinished_light_command_started_ends_with_it(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    child = f"(echo started; sleep 20; echo late) >{shlex.quote(str(pipe))} & wait"
    with LightBox.of(f"sh -c {shlex.quote(child)}", "D65,A").switching("A", 600):
        said = pipe.open()
        assert said.readline() == "started\n"
    with said:
        assert said.read() == ""


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_stored_results_are_added_to_whole_but_not_under_other_options(suite, version):
    stored = json.loads((STORED / version / "results.json").read_text())
    run = partial(suite, FAKE, limits=DEFAULTS)
    run("format")
    # The machine, the release and the default model are those of the day.
    changing = stored["rig"].keys() & {"machine", "release", "fingerprint"}
    today = {name: document()["rig"][name] for name in changing}
    Path("hil-results/results.json").write_text(json.dumps(stored | {"rig": stored["rig"] | today}))
    assert "its awb was gray-world, and is now max-rgb" in run("", "--add", "--awb=max-rgb").errors
    assert run("bayer_order", "--add").code == 0
    checks = {check["name"]: check for check in document()["checks"]}
    passed = [check for check in stored["checks"] if check["verdict"] == "passed"]
    assert len(passed) >= 4 and checks["bayer_order"]["verdict"] == "passed"
    for check in passed:
        measurements = [{"is_share": False} | each for each in check["measurements"]]
        assert checks[check["name"]] == check | {"measurements": measurements}
