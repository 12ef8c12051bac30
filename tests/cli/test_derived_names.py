"""A name that the product derives replaces its own earlier output, and no other file."""

import json
import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import isp
from isp.io.images import write_image
from isp.io.outputs import add_tag, has_tag
from tests.headers import compile_header
from tests.models import short_model


def files():
    return {str(path) for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "derived", "written"),
    [
        ("run in/a.png", "previews/a.png", "previews/a-2.png"),
        ("run in/a.png -o . --type jpg", "a.jpg", "a-2.jpg"),
        ("run in/a.png -o . --type tiff --full", "a.tiff", "a-2.tiff"),
        ("run in/a.png -o b.png --local", "b.lights.png", "b.lights-2.png"),
        ("run in/a.png --taps t", "t/a/manifest.json", "t/a-2"),
        ("run in/a.png --taps t", "t/a", "t/a-2"),
        ("demo", "demo.png", "demo-2.png"),
        ("demo -o out/", "out/demo.png", "out/demo-2.png"),
        ("export in/a.png", "export/isp_model.h", "export-2"),
        ("precision in --budget 5 --signal gain --step 8", "precision.toml", "precision-2.toml"),
    ],
)
def test_another_file_is_kept_and_numbers_do_not_pile_up(isp_command, flat_png, command, derived, written):
    flat_png("in/a.png")
    Path(derived).parent.mkdir(parents=True, exist_ok=True)
    Path(derived).write_text("mine")
    ran, after_one = isp_command(*command.split()), files()
    assert ran.code == 0 and written in ran.out + "".join(ran.messages) and Path(written).exists()
    assert isp_command(*command.split()).code == 0 and files() == after_one
    assert Path(derived).read_text() == "mine"


def test_a_number_skips_the_names_of_other_frames(flat_png, tmp_path):
    (tmp_path / "a.jpg").write_text("mine")
    frames = [tmp_path / flat_png(f"in/{name}.png") for name in ("a", "A-2")]
    outcomes = isp.run(frames, tmp_path, image_type="jpg")
    assert [outcome.output.name for outcome in outcomes] == ["a-3.jpg", "A-2.jpg"]


def test_a_typed_name_is_replaced(isp_command, flat_png):
    Path("b.jpg").write_text("mine")
    assert isp_command("run", flat_png("a.png"), "-o", "b.jpg").code == 0
    assert cv2.imread("b.jpg") is not None


def test_taps_keep_an_edited_stage_and_drop_a_stale_one(isp_command, flat_png):
    words = "run", flat_png("a.png"), "-o", os.devnull, "--taps", "t"
    isp_command(*words, "--awb", "gray-edge")
    np.save("t/a/gains.npy", [1, 2, 3])
    assert isp_command(*words).code == 0
    listed = {stage["file"] for stage in json.loads(Path("t/a/manifest.json").read_text())["stages"]}
    assert set(os.listdir("t/a")) == {*listed, "manifest.json", "gains.npy"} and "gains-2.npy" in listed
    assert np.load("t/a/gains.npy").tolist() == [1, 2, 3]


def test_an_export_replaces_an_earlier_one_and_nothing_else(isp_command, flat_png):
    short_model().save("short.npz")
    words = "export", flat_png("a.png"), "-o", "out", "--model", "short.npz"
    for awb in "learned", "gray-world":
        assert isp_command(*words, "--awb", awb).code == 0
        compile_header(Path("out"))
    assert not {"out/weights.npz", "out/histograms.bin"} & files()
    Path("out/weights.npz").write_text("mine")
    assert "weights.npz" in isp_command(*words, "--awb", "learned").refusal()


@pytest.mark.parametrize("name", ["sensor.json", "precision.toml", "isp_model.h"])
def test_an_export_keeps_a_file_that_was_edited_since_the_last(isp_command, flat_png, name):
    short_model().save("short.npz")
    words, edited = ("export", flat_png("a.png"), "--model", "short.npz"), Path("export", name)
    assert isp_command(*words).code == 0
    edited.write_bytes(mine := edited.read_bytes() + b"\n\n")
    assert name in isp_command(*words, "-o", "export").refusal()
    assert isp_command(*words).code == 0
    compile_header(Path("export-2"))
    assert edited.read_bytes() == mine


@pytest.mark.parametrize("suffix", [".png", ".JPG", ".tiff"])
@given(place=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7))
def test_a_tagged_picture_opens_and_any_change_disowns_it(tmp_path, suffix, place, bit):
    write_image(path := tmp_path / f"a{suffix}", np.full((8, 8, 3), 90, np.uint8))
    with Image.open(path) as image:
        assert has_tag(path) and image.getpixel((4, 4)) == (90, 90, 90)
    data = bytearray(path.read_bytes())
    data[int(place * len(data))] ^= 1 << bit
    path.write_bytes(data)
    assert not has_tag(path)


@pytest.mark.parametrize(("name", "value"), [("a.json", isp.Sensor("a", 64)), ("a.toml", isp.Precision())])
def test_tagged_text_loads_and_an_added_line_disowns_it(tmp_path, name, value):
    value.save(path := tmp_path / name)
    plain = type(value).load(path)
    add_tag(path)
    assert has_tag(path) and type(value).load(path) == plain
    path.write_bytes(path.read_bytes() + b"\n")
    assert not has_tag(path)
