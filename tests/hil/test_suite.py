"""The rig checks pass on the fake, and each fails on the fault that it exists to catch."""

import html
import itertools
import mmap
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import isp
from firmware_sim import FrameLoop
from hil_tests.results import CHECKS
from isp.sources.camera.fake import FAKE_MARK, FakePicamera2, FakeRequest
from isp.sources.camera.options import MODELS
from isp.sources.recording import RecordingWriter
from isp.stages.fused import FusedFrontEnd
from tests.hil.runs import FAKE, after, document, needs_c, verdicts_in

SMALL_FAKE = "fake:mode=320x240"  # the sensor's centre, which is all that the checks of exposure need
EXPOSURE_CHECKS = "black_level", "linearity", "control_latency"


@needs_c
@pytest.mark.parametrize("camera", [FAKE, "fake:board=pi5,model=imx708,hflip,vflip,kelvin=2600"])
def test_every_check_passes_on_a_sound_fake(suite, camera):
    ran = suite(camera)
    assert (ran.code, list(ran.verdicts.values())) == (0, ["passed"] * 21), ran
    assert tuple(ran.verdicts) == CHECKS and len([*Path("hil-results").iterdir()]) == 3
    page = Path("hil-results/report.html").read_text()
    assert "The rehearsal passed: 0 failed, 0 not run, 21 passed" in page and "qualified" not in page
    assert (document()["qualified"], document()["rehearsal"]) == (False, True)
    assert not re.search(r"\de[-+]\d", page)


@pytest.mark.parametrize("model", ["fake", "ov5647", "imx219", "imx477", "imx708", "imx296"])
def test_the_checks_of_exposure_keep_to_each_sensors_limits(suite, model):
    ran = suite(f"{SMALL_FAKE},model={model}", " or ".join(EXPOSURE_CHECKS))
    assert (ran.code, list(ran.verdicts.values())) == (0, ["passed"] * 5), ran


@pytest.mark.parametrize("most, verdict", [(3.5, "passed"), (2.5, "skipped: not run: needs a sensor")])
def test_a_short_range_of_gain_is_swept_as_far_as_it_goes(suite, monkeypatch, most, verdict):
    monkeypatch.setitem(MODELS, "fake", MODELS["fake"]._replace(gain=(1.5, most)))
    assert len(suite(SMALL_FAKE, "gain").named(verdict)) == 2


@pytest.mark.parametrize(
    "fault, check, words",
    [
        ("fault=compressed", "format", "lossy"),
        ("fault=wrong-order", "bayer_order", "R/B of the red corner"),
        ("fault=wrong-black", "black_level", "black error"),
        ("fault=slow", "frame_rate", "15.00 fps and not 30.00"),
        ("fault=drop", "drops", "dropped frames: 1,"),
        ("fault=nonlinear", "linearity[exposure]", "deviation"),
        ("fault=stuck-gain", "linearity[gain]", "deviation"),
        ("fault=stuck-gain,model=imx708", "linearity[gain]", "deviation"),
        ("fault=late", "control_latency[exposure]", "latency, frames: 29,"),
        ("fault=late", "control_latency[gain]", "latency, frames: 29,"),
        ("fault=deaf", "control_latency[exposure]", "ExposureTime is 10000 and not"),
        ("fault=stuck-gain", "control_latency[gain]", "has not reached the pixels"),
        ("flicker=50", "flicker", "flicker of 50 Hz mains"),
        ("fault=hot-pixels", "defects[dark]", "faulty samples in a million"),
        ("fault=dead-pixels", "defects[lit]", "faulty samples in a million"),
        (
            "fault=dead-column",
            "defects[lit]",
            "faulty columns: 1, but must be at most 0. The first is at x = 182",
        ),
        ("fault=noisy", "photon_transfer", "read noise, electrons"),
        ("fault=shallow-wells", "photon_transfer", "electrons at white"),
        ("fault=nonlinear", "photon_transfer", "from a line"),
        ("fault=stuck-lamp", "lamp_change", "The lamp did not change"),
        ("fault=stuck-colour-gains", "lamp_change", "cast at the end"),
        ("fault=crosstalk", "colour", "mean ΔE2000"),
        ("fault=late", "auto_exposure", "does not reach the sensor"),
        ("fault=stuck-colour-gains", "settling", "cast at the end"),
        ("fault=late", "settling", "frames to settle"),
        ("fault=wrong-awb", "light", "angle between the lights"),
        ("fault=stall,after=45", "soak", "no frame came"),
        ("fault=drop,after=45", "soak", "dropped frames"),
        ("brightness=0", "latency_budget", "of white"),
        ("brightness=0", "linearity[gain]", "Add light"),
        ("brightness=1000", "linearity[gain]", "Dim the light"),
    ],
)
def test_a_check_fails_on_its_fault_and_keeps_the_frames(suite, fault, check, words):
    ran = suite(f"{SMALL_FAKE if check.startswith(EXPOSURE_CHECKS) else FAKE},{fault}", check)
    assert ran.code == 1 and ran.named("failure") == {check} and words in ran.verdicts[check], ran
    (kept,) = Path("hil-results").glob("*.isprec")
    assert len(isp.Recording.open(kept)) and kept.name in Path("hil-results/report.html").read_text()


@needs_c
def test_one_wrong_pixel_of_the_c_is_named(suite, monkeypatch):
    def spoil(planes, stage):
        planes[1, 7, 9] += stage.backend.name == "c"

    after(monkeypatch, FusedFrontEnd, "tap", spoil)
    assert "front_end differs first at (1, 7, 9)" in suite(FAKE, "backends").verdicts["backends"]


def test_slow_stages_break_the_budget(suite, monkeypatch):
    monkeypatch.setattr("isp.studies.profiling.timing.perf_counter_ns", itertools.count(0, 10**11).__next__)
    assert "95th percentile" in suite(FAKE, "latency_budget").verdicts["latency_budget"]


def test_a_leak_fails_the_soak(suite, monkeypatch):
    hoard = []

    def leak(record, *_):
        if record.index > 35:
            hoard.append(mmap.mmap(-1, 8 << 20))
            hoard[-1].write(bytes(8 << 20))

    after(monkeypatch, FrameLoop, "step", leak)
    assert "memory growth" in suite(FAKE, "soak").verdicts["soak"]


def test_restless_gains_fail_the_soak(suite, monkeypatch):
    def flicker(_, device, *__):
        device.rig.kelvin = 3000 if device._number > 42 else 5500

    after(monkeypatch, FakePicamera2, "capture_request", flicker)
    assert "largest step" in suite(FAKE, "soak").verdicts["soak"]


def test_a_frozen_white_balance_is_no_light_to_compare_with(suite, monkeypatch):
    after(monkeypatch, FakeRequest, "get_metadata", lambda notes, _: notes.update(ColourGains=(0.6, 0.6)))
    assert "does not run" in suite(FAKE, "test_light").verdicts["light"]


def test_drops_cannot_pass_without_timestamps(suite, monkeypatch):
    after(monkeypatch, FakeRequest, "get_metadata", lambda notes, _: notes.pop("SensorTimestamp"))
    assert suite(FAKE, "drops or frame_rate or soak").named("failure") == {"drops", "frame_rate", "soak"}


def test_a_check_without_its_scene_is_not_run(suite):
    ran = suite(FAKE, "", "--scene=capped")
    assert ran.code == 0 and ran.named("passed") == {
        "format",
        "black_level",
        "frame_rate",
        "drops",
        "defects[dark]",
    }
    assert len(ran.named("skipped: not run: needs --scene")) == 16
    assert "--scene card: a grey card" in ran.verdicts["settling"]


def results():
    return document()["qualified"], {check["name"]: check["verdict"] for check in document()["checks"]}


@needs_c
def test_the_scenes_add_up_to_a_qualified_rig(suite, monkeypatch):
    after(monkeypatch, FakeRequest, "get_metadata", lambda notes, _: notes.pop(FAKE_MARK))  # as a real one
    suite(f"{FAKE},capped", "", "--scene=capped")
    assert not results()[0] and "not yet qualified" in Path("hil-results/report.html").read_text()
    assert suite(FAKE, "", "--scene=card", "--add", "--waive=colour").code == 0
    assert results()[0] and "is qualified without colour:" in Path("hil-results/report.html").read_text()
    assert suite(FAKE, "colour", "--scene=chart", "--add").code == 0
    assert results() == (True, dict.fromkeys(CHECKS, "passed"))


def test_other_files_with_the_results_names_are_kept(suite):
    folder, names = Path("hil-results"), ["report.html", "results.json", "junit.xml"]
    folder.mkdir()
    for name in names[:2]:
        (folder / name).write_text("mine")
    assert [suite(FAKE, "format", *more).code for more in ([], ["--add"])] == [0, 0]
    assert {path.name for path in folder.iterdir()} == {*names, "report-2.html", "results-2.json"}
    assert {(folder / name).read_text() for name in names[:2]} == {"mine"}


def test_only_add_keeps_earlier_verdicts_and_it_keeps_a_failure(suite):
    camera = f"{FAKE},fault=wrong-black"
    suite(camera, "black_level")
    assert suite(camera, "format or black_level", "--scene=lit", "--add").code == 1
    assert (results()[0], results()[1]["black_level"]) == (False, "failed")
    assert suite(camera, "format").code == 0
    assert (results()[0], results()[1]["black_level"]) == (False, "not run")


def test_results_of_another_rig_are_not_added_to(suite):
    assert "no results to add to" in suite(FAKE, "format", "--add").errors
    suite(FAKE, "format")
    assert f"its camera was {FAKE}, and is now" in suite(f"{FAKE},board=pi5", "format", "--add").errors
    assert results()[1]["format"] == "passed"
    Path("hil-results/results.json").write_text("[]")
    assert "not the results of a run" in suite(FAKE, "format", "--add").errors


@pytest.mark.parametrize("name", ["<img src=x onerror=alert(1)>", "=1+1", "[bold]x", "$x^$"])
def test_a_name_stays_text(suite, name):
    isp.record(f"{SMALL_FAKE},paced=no,brightness=0", path := f"{name}.isprec", 2)
    assert suite(path, "latency_budget", "--scene=lit").code == 1
    junit = ElementTree.parse("hil-results/junit.xml")
    assert junit.find(".//property[@name='camera']").get("value") == path
    assert html.escape(path) in Path("hil-results/report.html").read_text()


def test_a_run_in_which_nothing_ran_does_not_pass(suite):
    assert suite(FAKE, "black_level", "--scene=lit").code == pytest.ExitCode.NO_TESTS_COLLECTED


def test_a_forgotten_lens_cap_fails(suite):
    assert (
        "Check the cap" in suite(f"{FAKE},capped=no", "black_level", "--scene=capped").verdicts["black_level"]
    )


@pytest.mark.parametrize(
    "fault, check, scene, kept",
    [
        ("wrong-black", "black_level", "capped", "black_level"),
        ("drop", "drops", "lit", "drops"),
        ("stuck-gain", "linearity[gain]", "lit", "linearity_gain"),
        ("noisy", "photon_transfer", "lit", "photon_transfer"),
        ("dead-pixels", "defects[lit]", "card", "defects_lit"),
    ],
)
def test_kept_frames_fail_in_the_same_way_and_are_not_overwritten(suite, fault, check, scene, kept):
    first, path = suite(f"{FAKE},fault={fault}", check), Path(f"hil-results/{kept}.isprec")
    frames = path.read_bytes()
    assert suite(path, check, f"--scene={scene}").verdicts == first.verdicts
    assert path.read_bytes() == frames and path.with_stem(f"{kept}-2").exists()


@needs_c
def test_a_recording_runs_the_checks_that_need_no_controls(suite):
    isp.record(f"{FAKE},paced=no", "card <b>.isprec", 4)
    ran = suite("card <b>.isprec", "", "--scene=card")
    assert ran.named("passed") == {
        "format",
        "bayer_order",
        "frame_rate",
        "drops",
        "defects[lit]",
        "backends",
        "latency_budget",
    }
    assert ran.code == 0 and len(ran.named("skipped: not run")) == 14 and document()["rehearsal"]
    assert "card &lt;b&gt;.isprec" in Path("hil-results/report.html").read_text()


def test_an_order_that_is_off_by_a_column_fails(suite):
    with isp.Camera(FAKE, paced=False) as camera, RecordingWriter("shifted.isprec") as writer:
        frame = camera.capture()
        writer.write(replace(frame, pixels=np.roll(frame.pixels, 1, axis=1)))
    assert "greens" in suite("shifted.isprec", "bayer_order", "--scene=card").verdicts["bayer_order"]


@pytest.mark.parametrize(
    "camera, limits, words",
    [
        ("fake:fault=absent", "", "there is no camera 0"),
        ("missing.isprec", "", "missing.isprec"),
        (FAKE, "[sook]", "limits.toml: 'sook' is not a table of limits"),
        (FAKE, "soak.minutes = 1", "limits.toml: [soak] has the unknown key 'minutes'"),
        (FAKE, "drops.frames = 0", "limits.toml: drops.frames = 0"),
        (FAKE, "light.degrees = nan", "limits.toml: light.degrees = nan"),
        (FAKE, "version = 2", "limits.toml: format version 2"),
    ],
)
def test_bad_input_is_one_line_before_any_check(suite, camera, limits, words):
    Path("limits.toml").write_text(limits or "version = 1")
    ran = suite(camera, limits="limits.toml")
    assert (ran.code, ran.verdicts) == (pytest.ExitCode.USAGE_ERROR, {})
    assert words in ran.errors and "\n" not in ran.errors


def test_results_never_replace_an_input(suite):
    Path("limits.toml").write_text("drops.frames = 5")
    assert "is an input" in suite(FAKE, "", "--junitxml=limits.toml", limits="limits.toml").errors
    assert Path("limits.toml").read_text() == "drops.frames = 5"


def test_it_runs_as_a_module_from_any_folder(tmp_path):
    words = [sys.executable, "-m", "hil_tests", "--camera", FAKE, "-k", "frame_rate", "--results", "out"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert verdicts_in(tmp_path / "out/junit.xml") == {"frame_rate": "passed"}
    figures = {
        p.get("name"): p.get("value") for p in ElementTree.parse(tmp_path / "out/junit.xml").iter("property")
    }
    assert figures["version"] == "2" and float(figures["frames a second"]) == pytest.approx(30, abs=0.01)
