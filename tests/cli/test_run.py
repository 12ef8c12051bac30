import csv
import itertools
import json
import os
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import isp
from isp.cli import progress
from tests.raw_files import write_dng


def test_it_prints_the_light_and_writes_a_preview_of_the_frames_shape(isp_command, dump):
    ran = isp_command("run", *dump)
    assert ran.code == 0
    for fact in (
        "black 64 (argument)",
        "white 1023 (default)",
        "0.5000 1.0000 0.2500",
        "sky",
        "previews/dump.png",
    ):
        assert fact in ran.out
    assert Image.open("previews/dump.png").size == (320, 213)


def test_json_has_a_line_per_frame_and_a_warning_comes_once(isp_command, flat_png):
    ran = isp_command("run", flat_png("a.png"), flat_png("b.png", (9000, 9000, 9000)), "--json")
    assert [line["file"] for line in ran.json] == ["a.png", "b.png"]
    assert ran.json[0]["gains"] == pytest.approx([2, 1, 4], abs=0.002)
    assert ran.json[1]["illuminant"] == [1, 1, 1]
    assert "image" not in ran.json[0]
    assert ["no colour matrix" in message for message in ran.messages] == [True]


def test_a_bad_file_does_not_stop_the_batch(isp_command, flat_png):
    Path("bad.png").write_text("no picture")
    ran = isp_command("run", "bad.png", flat_png("good.png"), "--csv", "rows.csv")
    assert ran.code == 1
    assert Path("previews/good.png").exists()
    bad, good = csv.DictReader(Path("rows.csv").read_text().splitlines())
    assert bad["problem"].startswith("bad.png")
    assert float(good["r"]) == pytest.approx(0.5, abs=0.001)


def test_inputs_with_the_same_name_get_outputs_of_their_own(isp_command, flat_png):
    names = ["x/a.png", "y/A.png", "a-2.png", "z/a.png"]
    ran = isp_command("run", *map(flat_png, names), "-o", "out", "--type", "jpg", "--json")
    assert len({line["output"].lower() for line in ran.json}) == 4
    assert [Image.open(path).format for path in Path("out").iterdir()] == ["JPEG"] * 4


@pytest.mark.parametrize(
    "words",
    [
        ["a.png", "-o", "a.png"],
        ["a.png", "-o", "link.png"],
        ["a.png", "out/a.png", "-o", "out"],
        ["out", "-o", "out"],
        ["a.png", "--report", "a.png"],
        ["a.png", "--sensor", "s.json", "--csv", "s.json"],
        ["set", "--csv", "set/frames.csv"],
        ["set", "-o", "set/mask.png"],
    ],
)
def test_no_output_replaces_an_input(isp_command, flat_png, words):
    for name in ("a.png", "out/a.png", "set/a.png", "set/mask.png"):
        flat_png(name)
    Path("link.png").symlink_to("a.png")
    Path("s.json").write_text('{"black_level": 0}')
    Path("set/frames.csv").write_text("file,sensor,mask\na.png,srgb,mask.png\n")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert "is an input" in isp_command("run", *words).refusal()
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


@pytest.mark.parametrize(
    "words, cause",
    [
        (["a.png", "a.png", "-o", "one.png"], "2 frames"),
        (["a.png", "-o", "one.gif"], ".png"),
        (["a.png", "--type", "gif"], "png"),
        (["a.png", "--csv", "same", "--report", "same"], "two outputs"),
    ],
)
def test_impossible_outputs_are_refused(isp_command, flat_png, words, cause):
    flat_png("a.png")
    assert cause in isp_command("run", *words).refusal()


def test_full_develops_a_16_bit_tiff(isp_command, dump):
    assert isp_command("run", *dump, "--full", "--skip", "tone", "-o", "full.TIFF").code == 0
    image = tifffile.imread("full.TIFF")
    assert (image.shape, image.dtype) == ((64, 96, 3), np.uint16)
    np.testing.assert_allclose(image, 65535 * (1.055 * (400 / 959) ** (1 / 2.4) - 0.055), rtol=0.001)


@pytest.mark.parametrize("precision", ["fixed", "float"])
def test_taps_decode_by_their_manifest(isp_command, dump, precision):
    (tapped,) = isp_command("run", *dump, "--taps", "taps", "--precision", precision, "--json").json
    manifest = json.loads(Path("taps/dump/manifest.json").read_text())
    values = {s["name"]: np.load(f"taps/dump/{s['file']}") / 2 ** s["fraction"] for s in manifest["stages"]}
    assert manifest["version"] == 1
    assert list(values)[:4] == ["offset", "defects", "demosaic", "downscale"]
    assert list(values)[-5:] == ["balance", "exposure", "matrix", "tone", "gamma"]
    assert values["offset"].shape == (64, 96)
    assert values["offset"][0, 0] == 200 / 1024
    np.testing.assert_allclose(values["downscale"][:, 9, 9], np.array([200, 400, 100]) / 959, atol=1e-4)
    np.testing.assert_allclose(values["gray_world"], [0.5, 1, 0.25], atol=1e-3)
    np.testing.assert_allclose(values["matrix"][:, 9, 9], 400 / 959, atol=1e-3)
    assert values["gains"].tolist() == tapped["gains"]


def test_the_report_is_self_contained_and_markup_stays_text(isp_command, flat_png):
    name = flat_png("<b>[red]$x^$.png")
    assert name in isp_command("run", name, "--report", "page.html").out
    page = Path("page.html").read_text("utf-8")
    assert "<b>" not in page
    assert "&lt;b&gt;[red]" in page
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 3


def test_the_python_call_writes_nothing_unless_asked(flat_png, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    good, bad = isp.run([flat_png("a.png"), "missing.png"], refine=False, black=0)
    assert good.result.illuminant == pytest.approx((0.5, 1, 0.25), abs=0.001)
    assert "missing.png" in bad.problem
    assert [path.name for path in tmp_path.iterdir()] == ["a.png"]


def test_a_pi_dng_runs_with_its_own_levels(isp_command, data):
    shutil.copy(data / "raw/pi_imx296_rpicam-still_checker.dng", "my shot.DNG")
    assert "black 60 (file)" in isp_command("run", "my shot.DNG").out
    assert Image.open("previews/my shot.png").size == (320, 239)


def test_each_of_many_alike_names_gets_its_own_picture_and_taps(isp_command, flat_png):
    names = ["x/a.png", "y/a.png", "x/A.PNG", "x/a.tif", "x/\u00e9.png", "y/e\u0301.png", "x/...png"]
    for i, name in enumerate(names):
        flat_png(name, (4000 + 1000 * i, 16000, 4000))
    lines = isp_command("run", *names, "--taps", "taps", "--json").json
    stems = ["a", "a-2", "A-3", "a-4", "\u00e9", "e\u0301-2", "...png"]
    assert [line["output"] for line in lines] == [f"previews/{stem}.png" for stem in stems]
    for i, (name, stem) in enumerate(zip(names, stems, strict=True)):
        assert json.loads(Path("taps", stem, "manifest.json").read_text())["file"] == name
        red, green, _ = np.load(Path("taps", stem, "gray_world.npy"))
        assert red / green == pytest.approx((4 + i) / 16, abs=0.001)


def test_a_folder_of_every_type_under_an_awkward_name(isp_command, flat_png, dump):
    folder = Path(os.fsdecode("é 空 ".encode() + b"\xff"))
    flat_png(folder / "a b.PNG")
    Image.new("RGB", (8, 8), (90, 90, 90)).save(folder / "b.JPEG")
    Path("dump.raw").rename(folder / "c.BIN")
    Path(write_dng("d.dng")).rename(folder / "d.DNG")
    np.save(folder / "e.npy", np.full((4, 4, 3), 500))
    isp.record(folder / "a b.PNG", folder / "f.ISPREC")
    for name in (".hidden.png", "._d.DNG", ".DS_Store", "Thumbs.db"):
        (folder / name).write_text("no picture")
    ran = isp_command("run", folder, *dump[1:], "-o", folder / "out", "--report", folder / "a.html")
    assert ran.code == 0
    assert sorted(os.listdir(folder / "out")) == [f"{stem}.png" for stem in ("a b", *"bcdef")]


@pytest.mark.parametrize("order", ["RGGB", "GRBG", "GBRG", "BGGR"])
@pytest.mark.parametrize("packing", ["10", "10_CSI2P", "12_CSI2P"])
def test_red_stays_red_in_a_padded_dump_of_any_order_and_packing(isp_command, order, packing):
    codes = {"R": 64 + 603, "G": 64 + 201, "B": 64 + 102}
    rows = []
    for first, second in (order[:2], order[2:]):
        a, b = codes[first], codes[second]
        group = {
            "10": [a & 255, a >> 8, b & 255, b >> 8] * 2,
            "10_CSI2P": [a >> 2, b >> 2] * 2 + [(a & 3 | (b & 3) << 2) * 0x11],
            "12_CSI2P": [a >> 4, b >> 4, a & 15 | (b & 15) << 4] * 2,
        }[packing]
        rows.append(bytes(group * 8) + b"\xff" * 8)
    Path("a.raw").write_bytes(b"".join(rows) * 8)
    words = ["run", "a.raw", "--size", "32x16", "--format", f"S{order}{packing}", "--black", 64]
    assert f"--stride {len(rows[0])}" in isp_command(*words).refusal()
    (line,) = isp_command(*words, "--stride", len(rows[0]), "--json").json
    assert line["illuminant"] == pytest.approx([603 / 201, 1, 102 / 201], rel=0.002)


def test_a_video_shows_progress_names_its_outputs_and_survives_a_short_end(isp_command, dump, monkeypatch):
    monkeypatch.setattr(progress, "monotonic", itertools.count(0, 60).__next__)
    Path("dump.raw").write_bytes((Path("dump.raw").read_bytes() * 3)[:-10])
    ran = isp_command("run", *dump)
    assert ran.code == 1
    assert "previews/dump_00001.png" in ran.out and len(os.listdir("previews")) == 2
    assert "frames: 2/3" in ran.messages
    assert any(line.startswith("error: dump.raw frame 2") for line in ran.messages)


@pytest.mark.parametrize(
    ("more", "size"), [((), (320, 212)), (("--full",), (96, 64)), (("--local",), (320, 212))]
)
def test_nv12_has_even_sides_and_nothing_but_pixels(isp_command, dump, more, size):
    (picture,), (video,) = (
        isp_command("run", *dump, *more, "--type", t, "--json").json for t in ("png", "nv12")
    )
    assert (video["output"], video["output_size"]) == ("previews/dump.nv12", [*size])
    planes = np.fromfile(video["output"], np.uint8).reshape(size[1] * 3 // 2, size[0])
    assert cv2.absdiff(planes[: size[1]], cv2.imread(picture["output"], 0)[: size[1]]).max() <= 1
    assert "{}x{}".format(*size) in isp_command("run", *dump, *more, "-o", "named.NV12").out


def test_nv12_replaces_its_own_output_but_no_other(isp_command, dump):
    (first,) = isp_command("run", *dump, "--type", "nv12", "--json").json
    if not os.listxattr(first["output"]):
        pytest.skip("this file system keeps no extended attributes")
    assert isp_command("run", *dump, "--type", "nv12", "--json").json[0]["output"] == first["output"]
    Path(first["output"]).write_bytes(b"mine")
    assert isp_command("run", *dump, "--type", "nv12", "--json").json[0]["output"] == "previews/dump-2.nv12"


def test_the_temperature_is_printed_where_the_sensor_can_tell(isp_command, dump):
    isp.Sensor(ccm=np.eye(3), d65_white=(0.5, 1, 0.25)).save("s.json")
    assert "temperature" not in isp_command("run", *dump).out
    assert re.search(
        r"temperature +65\d0 K", isp_command("run", *dump, "--sensor", "s.json", "--no-refine").out
    )


def test_the_demosaic_of_a_full_size_picture_can_be_chosen(isp_command, dump):
    np.random.default_rng(0).integers(64, 1023, (64, 96), "<u2").tofile("dump.raw")
    for method in "malvar", "bilinear":
        isp_command("run", *dump, "--full", "--demosaic", method, "-o", f"{method}.png")
    isp_command("run", *dump, "--full", "-o", "default.png")
    default, malvar, bilinear = (
        Path(f"{name}.png").read_bytes() for name in ("default", "malvar", "bilinear")
    )
    assert default == malvar != bilinear
    assert "Use bilinear, malvar" in isp_command("run", *dump, "--demosaic", "best").refusal()


@pytest.mark.parametrize("refine", ["--refine", "--no-refine"])
def test_both_reports_show_which_regions_pulled_the_light(isp_command, refine):
    greys = np.kron(np.random.default_rng(0).uniform(0.1, 0.6, (12, 16, 1)), np.ones((10, 10, 3)))
    greys[:72] = 0.04, 0.08, 0.5  # gray-world's light is too blue, so the greys pull it towards amber
    Path("set").mkdir()
    cv2.imwrite("set/blue.png", np.uint16(65535 * greys[..., ::-1]))
    isp.Sensor(ccm=np.eye(3)).save("set/sensors/a.json")
    Path("set/frames.csv").write_text("file,sensor,r,g,b\nblue.png,a,1,1,1\n")
    for command, wanted in (
        ("run", r"What pulled the light.*?<td[^>]*>regions tinted amber</td>\s*<td[^>]*>amber"),
        ("evaluate", r"the strongest pull is \d\d\.\d° towards amber"),
    ):
        assert isp_command(command, "set", refine, "--report", "page.html").code == 0
        page = Path("page.html").read_text("utf-8")
        assert (
            bool(re.search(wanted, page, re.S)) == ("Why the light moved" in page) == (refine == "--refine")
        )
