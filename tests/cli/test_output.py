"""What all commands promise of their output: JSON alone, and names that stay text."""

import csv
import json
import os
import re
from pathlib import Path

import pytest

from isp.cli import COMMANDS
from isp.metrics import angular_error
from isp.sources.dataset import Dataset
from isp.sources.virtual import VirtualSensor
from tests.charts import CORNERS, DUMP, shoot
from tests.docs import stand_ins
from tests.stripes import write_stripes

pytestmark = pytest.mark.filterwarnings("error:Glyph")

NAMES = ["<img src=x onerror=alert(1)>", "=1+1", " @x", "[bold]x", "$x^$", "\x1b[2J\r\n=1;\u202e\\漢"]
CHARTS = [*DUMP, "--black", 64]
ROWS, PAGE = ["--csv", "rows.csv"], ["--report", "page.html"]
ONE_SCENE = ["--max-scenes", 1, "--jobs", 1]
SMALL = ["--words", 8, "--grid-step", 40, "--jobs", 1]


def shots(names=NAMES):
    return [shoot(Path(f"{name}.raw"), VirtualSensor()) for name in names]


def dataset():
    stand_ins.dataset(folder := Path(NAMES[0] + NAMES[-1]))
    return folder


def classes():
    for name in NAMES:
        for i in range(10):
            write_stripes(Path("set", name, f"{i}.png"), "red", i)
    return "set"


def estimator():
    Path(script := f"{NAMES[4]}{NAMES[0]}.py").write_text("def grey(*_): return 1, 1, 1")
    return f"{script}:grey"


WORDS = {
    "demo": lambda: ["-o", f"{NAMES[0]}.png", *PAGE],
    "run": lambda: [*shots(), *CHARTS, *ROWS, *PAGE],
    "evaluate": lambda: [dataset(), "--awb", estimator(), "--jobs", 1, *ROWS, *PAGE],
    "profile": lambda: [*shots(), *CHARTS, "--frames", 6, "--fps", 0.01, *ROWS, *PAGE],
    "simulate": lambda: [*shots(), *CHARTS, *ROWS, *PAGE],
    "precision": lambda: [dataset(), "--frames", 1, "--signal", "gain", "--jobs", 1, *ROWS, *PAGE],
    "export": lambda: [shots()[0], *CHARTS, "-o", NAMES[-1]],
    "train": lambda: [dataset(), "-o", "m.npz", "--recipe", "paper", *SMALL],
    "train-awb": lambda: [dataset(), "-o", "w.npz", "--jobs", 1],
    "compare": lambda: [classes(), "--features", "colour", "--no-cache", *SMALL, *ROWS, *PAGE],
    "vary": lambda: [*shots(NAMES[::-1]), *CHARTS, "--corners", CORNERS, *ONE_SCENE, *ROWS, *PAGE],
    "calibrate": lambda: [*shots(), *CHARTS, "--corners", CORNERS, *ROWS, *PAGE],
    "label": lambda: [*shots(), *CHARTS, "--grey", "130,170,20,20", *PAGE],
    "live": lambda: ["fake:mode=320x240", "--frames", 2, "--no-serve"],
    "record": lambda: [shots()[0], *CHARTS, "-o", f"{NAMES[-1]}.isprec"],
    "info": list,
}


def assert_plain(text):
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", text)


@pytest.mark.parametrize("command", COMMANDS)
def test_json_is_alone_and_names_stay_text_in_files(isp_command, command, monkeypatch):
    monkeypatch.setattr("isp.training.illuminant.ROUNDS", 1)
    ran = isp_command(command, *WORDS[command](), "--json")
    documents = [json.loads(line, parse_constant=pytest.fail) for line in ran.out.splitlines()]
    assert ran.code == 0 and {document["version"] for document in documents} == {
        2 if command == "export" else 1
    }
    assert_plain("".join(ran.messages))
    for page in Path().glob("page.html"):
        assert_plain(text := page.read_bytes().decode())
        assert "<img src=x" not in text
    for rows in Path().glob("rows.csv"):
        with open(rows, encoding="utf-8", newline="") as file:
            for cell in (cell for row in csv.reader(file) for cell in row):
                assert_plain(cell)
                assert not re.match(r"\s*([=@+]|-\D)", cell)


@pytest.mark.parametrize("command", ["run", "vary", "calibrate", "label", "compare"])
def test_the_terminal_shows_names_as_they_are(isp_command, command):
    words = [word for word in WORDS[command]() if word not in PAGE]
    printed = isp_command(command, *words).out
    assert_plain(printed)
    assert all(name in printed for name in [*NAMES[:-1], r"\x1b[2J\r\n=1;\u202e"])


def test_a_labelled_dataset_opens_each_shots_own_frame(isp_command):
    names = [*NAMES, "_1+1", os.fsdecode(b"latin-\xe9"), 'a,"b"']
    for number, name in enumerate(names):
        shoot(Path(f"{name}.raw"), VirtualSensor(), f"blackbody:{3000 + 500 * number}")
    assert isp_command("label", *(f"{n}.raw" for n in names), *CHARTS, "--grey", "130,170,20,20").code == 0
    rows = Dataset.open("dataset").rows
    assert len(rows) == len(names) and not re.search("[=@;]", Path("dataset/frames.csv").read_text("utf-8"))
    for row in rows:
        white_patch = row.read().pixels[175:185, 55:65].mean(axis=(0, 1))
        assert angular_error(white_patch, row.light) < 1.5
