"""Whatever stops a command, its inputs and earlier outputs are whole and no scratch file stays."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest

import isp
from isp.io.archive import BUILT_IN

ISP = [sys.executable, "-B", "-m", "isp"]
WRITERS = {
    "preview": "run a.png -o out/a.png",
    "full": "run a.png --full -o out/a.tiff",
    "local": "run a.png --local -o out/a.png",
    "taps": f"run a.png -o {os.devnull} --taps out",
    "csv": f"run a.png -o {os.devnull} --csv out/a.csv",
    "report": f"run a.png -o {os.devnull} --report out/a.html",
    "recording": "record a.png -o out/a.isprec",
    "export": "export a.png -o out",
    "dataset": "label a.png --grey 4,4,8,8 -o out",
}


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".pyc"}


@contextmanager
def room_for(length):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (length, limits[1]))
    try:
        with mock.patch("sys.dont_write_bytecode", True):  # Python would keep a truncated .pyc
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture(params=WRITERS.values(), ids=WRITERS)
def written_once(request, isp_command, flat_png):
    """A command whose outputs exist already, from another frame."""
    flat_png("a.png")
    assert isp_command(*request.param.split()).code == 0
    flat_png("a.png", (9000, 9000, 5000))
    return request.param.split()


def test_a_full_disk_changes_nothing(isp_command, written_once):
    before = files()
    with room_for(64):
        ran = isp_command(*written_once)
    assert ran.code and "Free some space" in "".join(ran.messages)
    assert files() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_writing_changes_nothing(isp_command, written_once, monkeypatch, number):
    monkeypatch.setattr(
        shutil, "copymode", lambda *_: signal.raise_signal(number)
    )  # the scratch file is open
    before, handler = files(), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert isp_command(*written_once).code == 128 + number
    finally:
        signal.signal(signal.SIGINT, handler)
    assert files() == before
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_taps_are_never_a_mix_of_two_runs(isp_command, flat_png):
    words = WRITERS["taps"].split()
    flat_png("a.png")
    isp_command(*words)
    flat_png("a.png", (9000, 9000, 5000))
    before = files()
    with room_for(100_000):  # the first stages fit
        assert "Free some space" in isp_command(*words).refusal()
    assert files() == before


def test_a_model_that_does_not_fit_leaves_no_file(tmp_path):
    with room_for(10_000), pytest.raises(isp.IspError, match="Free some space"):
        isp.Model.load("paper").save(tmp_path / "a.npz")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "command",
    [
        "run a.png --csv",
        "demo --report",
        "evaluate set --csv",
        "profile a.png --trace",
        "simulate a.png --report",
        "precision set --csv",
        "vary set --csv",
    ],
)
@pytest.mark.parametrize(
    "option, value, name",
    [
        ("--model", "m.npz", "m.npz"),
        ("--precision", "p.toml", "p.toml"),
        ("--awb", "mine.py:light", "mine.py"),
        ("--awb", "learned:weights=w.npz", "w.npz"),
    ],
)
def test_no_output_replaces_a_file_given_as_an_option(isp_command, flat_png, command, option, value, name):
    flat_png("a.png"), flat_png("set/a.png")
    Path("set/frames.csv").write_text("file,sensor,r,g,b\na.png,srgb,1,1,1\n")
    shutil.copy(BUILT_IN / "paper.npz", "m.npz"), shutil.copy(BUILT_IN / "learned.npz", "w.npz")
    isp.Precision().save("p.toml")
    Path("mine.py").write_text("def light(rgb, valid, sensor):\n    return 1, 1, 1\n")
    before = files()
    assert "is an input" in isp_command(*command.split(), name, option, value).refusal()
    assert files() == before


@pytest.mark.parametrize(
    "command",
    [
        "calibrate a.png --sensor sensor.json",
        "calibrate a.png --dark set/a.png -o set/a.png",
        "export a.png --sensor sensor.json -o .",
        "label a.png --grey 4,4,8,8 --sensor sensor.json --report sensor.json",
        "profile a.png --sensor sensor.json --csv sensor.json",
        "record a.isprec -o a.isprec",
        "run a.isprec --csv a.isprec",
        "train set -o set/a.png",
        "train-awb set -o set/frames.csv",
        "compare set --csv set/frames.csv",
    ],
)
def test_no_command_replaces_its_input(isp_command, flat_png, command):
    flat_png("set/a.png")
    rows = [f"a.png,srgb,{label},{split}" for label in ("cat", "dog") for split in ("train", "test")]
    isp.record(flat_png("a.png"), "a.isprec")
    Path("set/frames.csv").write_text("\n".join(["file,sensor,label,split", *rows]))
    Path("sensor.json").write_text('{"black_level": 0}')
    before = files()
    assert "is an input" in isp_command(*command.split()).refusal()
    assert files() == before


def test_no_images_are_written_to_dev_null(isp_command, flat_png):
    ran = isp_command("run", flat_png("a.png"), flat_png("b.png"), "-o", os.devnull, "--json")
    assert [line["output"] for line in ran.json] == [None, None]
    assert sorted(os.listdir()) == ["a.png", "b.png"]


def test_a_pipe_takes_neither_a_folder_of_images_nor_a_recording(isp_command, flat_png):
    os.mkfifo("pipe"), os.mkfifo("pipe.isprec")
    assert "device or pipe" in isp_command("run", flat_png("a.png"), "-o", "pipe").refusal()
    assert "device or pipe" in isp_command("record", "a.png", "-o", "pipe.isprec").refusal()


@pytest.mark.parametrize("sink, code, lines", [("closed pipe", 0, 0), ("full file", 2, 1)])
def test_results_that_cannot_be_printed_give_no_traceback(isp_command, flat_png, sink, code, lines):
    words = ["run", flat_png("a.png"), "--sensor", "srgb", "-o", os.devnull, "--json"]
    isp_command(*words)  # so that the kernels are compiled
    reader, pipe = os.pipe()
    os.close(reader)
    with open(pipe, "wb") as closed, open("out", "wb") as file, room_for(64):
        done = subprocess.run([*ISP, *words], stdout=file if lines else closed, stderr=subprocess.PIPE)
    messages = [line for line in done.stderr.splitlines() if not line.startswith(b"Compiling")]
    assert (done.returncode, len(messages)) == (code, lines), done.stderr


@pytest.mark.parametrize("words", ["run a.png -o a.tiff", "profile a.png --frames 2", "simulate --frames 4"])
def test_a_closed_pipe_does_not_cost_the_files(isp_command, flat_png, monkeypatch, words):
    flat_png("a.png")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", closed)
        assert isp_command(*words.split(), "--csv", "r.csv", "--report", "r.html").code == 0
    assert Path("r.csv").exists() and Path("r.html").exists()


def test_an_export_leaves_the_users_own_sensor_file(isp_command, flat_png):
    Path("sensor.json").write_text("mine")
    assert "sensor.json" in isp_command("export", flat_png("a.png"), "-o", ".").refusal()
    assert Path("sensor.json").read_text() == "mine"
