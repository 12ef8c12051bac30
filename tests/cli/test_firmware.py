"""`isp simulate`, `isp precision` and `isp export`."""

import csv
import html
from pathlib import Path

import pytest

from tests.headers import compile_header


def test_simulate_prints_frames_and_a_summary(isp_command, dump):
    ran = isp_command("simulate", *dump, "--frames", 8, "--scenario", "light-step", "--lock-at", 1, "--json")
    (document,) = ran.json
    assert ran.code == 0 and document["summary"]["frames"] == 8
    assert all(frame["gains"] == pytest.approx([2, 1, 4], 0.01) for frame in document["frames"])


def test_an_overloaded_target_fails_and_is_reported(isp_command, flat_png):
    for name in ("a", "b", "c"):
        flat_png(f"shots/={name}.png")
    Path("shots/=bad.png").write_text("not an image")
    Path("<b>.toml").write_text("fps = 10\nframe_buffers = 1\n[costs_ms]\nfront_end = 150\nothers = 0")
    ran = isp_command("simulate", "shots", "--target", "<b>.toml", "--csv", "f.csv", "--report", "r.html")
    assert ran.code == 1 and "bad.png" in ran.messages[-2]
    assert "2 deadlines missed and 1 frames dropped" in ran.messages[-1]
    rows = list(csv.DictReader(Path("f.csv").read_text().splitlines()))
    assert [(row["time"], row["dropped"]) for row in rows] == [
        ("0.0", "False"),
        ("0.1", "True"),
        ("0.3", "False"),
    ]
    assert "does NOT hold 10 frames" in ran.out.splitlines()[0]
    assert "&lt;b&gt;.toml" in Path("r.html").read_text("utf-8")


def test_precision_writes_a_table_that_run_takes(isp_command, dump):
    ran = isp_command(
        "precision", *dump, "--signal", "linear", "--step", 6, "--budget", 1, "--report", "r.html"
    )
    assert ran.code == 0 and "data:image/png" in Path("r.html").read_text("utf-8")
    assert isp_command("run", *dump, "--precision", "precision.toml").code == 0


def test_large_and_small_numbers_have_no_exponent(isp_command, dump):
    Path("big.toml").write_text("memory_kib = 2097152")
    simulated = isp_command("simulate", *dump, "--frames", 2, "--target", "big.toml")
    assert "It fits in 2097152 KiB." in simulated.out and " of 2097152 KiB" in simulated.out
    swept = isp_command("precision", *dump, "--signal", "linear", "--step", 6, "--budget", 0.00005)
    assert "A table for 0.00005°" in swept.out and "refine yes" in swept.out and "e-05" not in swept.out


def test_export_and_its_check(isp_command, dump):
    assert isp_command("export", *dump, "-o", "out").code == 0
    compile_header(Path("out"))
    data = bytearray(Path("out/gains.bin").read_bytes())
    data[8] ^= 1
    Path("out/gains.bin").write_bytes(data)
    ran = isp_command("export", "--check", "out", "--json")
    assert (ran.code, ran.json[0]["first"]["stage"], ran.json[0]["first"]["element"]) == (1, "gains", 1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("simulate a.png --scenario zoom", "no scenario"),
        ("simulate a.png --frames 0", "frames = 0"),
        ("simulate a.png --frames 1000000000", "to 1000000"),
        ("simulate a.png --report a.png", "would be overwritten"),
        ("simulate a.png --fit", "needs the costs"),
        ("simulate a.png --step 4", "Add --scenario exposure-step"),
        ("simulate a.png --scenario exposure-step --step nan", "step = nan"),
        ("simulate a.png --flicker 55", "50 or 60"),
        ("simulate a.png a.png --flicker 50", "Add a --scenario"),
        ("simulate gone.png", "gone.png"),
        ("simulate --black 64", "there is none"),
        ("precision a.png --signal volume", "no signal is called volume"),
        ("precision a.png -o t.toml", "Add --budget"),
        ("precision a.png --budget 1 -o a.png", "would be overwritten"),
        ("precision a.png --precision float", "no widths"),
        ("export a.png --frame 1", "no frame 1"),
        ("export a.png -o a.png", "cannot write"),
        ("export --check .", "--against"),
        ("export --check . --awb max-rgb", "Leave --awb out"),
        ("export --require c", "Add --check"),
        ("export --check . --firmware", "Leave --firmware out"),
        ("export a.png --sequence 2", "Add --firmware"),
        ("export a.png --firmware --sequence 2", "no frame 1"),
        ("export a.png --firmware --exposure-time 30,20", "LEAST,MOST"),
        ("export a.png --firmware --analogue-gain 8", "LEAST,MOST"),
        ("profile a.png --cpu z80", "Use cortex-m4"),
        ("profile a.png --mhz 100", "Add --cpu"),
        ("profile a.png --cpu cortex-m4 --mhz 0", "mhz = 0"),
        ("profile a.png --cpu cortex-m4 --trace t.json", "Leave --trace out"),
        ("profile a.png --cpu cortex-m4 --backend numba", "Use c or c-scalar"),
        ("profile a.png --cpu cortex-m4 --precision float", "floats"),
        ("profile a.png --cpu cortex-m4 --precision fixed --precision float", "Give --precision once"),
    ],
)
def test_refusals(isp_command, flat_png, words, cause):
    flat_png("a.png")
    assert cause in isp_command(*words.split()).refusal()


@pytest.mark.parametrize(
    "words",
    ["simulate --frames 2", "profile --frames 1", "precision --signal score --step 16"],
    ids=lambda words: words.split()[0],
)
def test_a_name_stays_text(isp_command, flat_png, words):
    """The table's name is drawn in the plots of a profile."""
    name = "=1+1$x^$[bold]x<img src=x onerror=alert(1)>"  # a formula, mathematics, Rich's markup and HTML
    Path(table := f"{name}.toml").write_text("[gain]\nbits = 14\nfraction = 10")
    ran = isp_command(
        *words.split(), flat_png(f"{name}.png"), "--precision", table, "--report", "r.html", "--csv", "r.csv"
    )
    assert ran.code == 0 and f"{name}.png" in ran.out
    page = Path("r.html").read_text("utf-8")
    assert html.escape(f"{name}.png") in page and "<img src=x" not in page
    assert not any(
        cell.startswith("=") for row in csv.reader(Path("r.csv").read_text().splitlines()) for cell in row
    )
