from pathlib import Path

import numpy as np
import pytest

import isp
from isp.metrics import angular_error
from isp.sources.dataset import Dataset
from isp.sources.readout import Readout

LIGHTS = {"=sun": (0.5, 1, 0.7), "lamp": (0.9, 1, 0.3)}
READ = ["--size", "1280x960", "--format", "SRGGB10", "--sensor", "module.json"]
GREY = ["--grey", "600,400,80,80"]
CCM = [[1.5, -0.4, -0.1], [-0.2, 1.4, -0.2], [0, -0.5, 1.5]]


@pytest.fixture(autouse=True)
def shots(tmp_path):
    """A red wall with a grey card and a clipped lamp."""
    scene = np.full((960, 1280, 3), (0.6, 0.3, 0.2), np.float32)
    scene[380:500, 580:700], scene[:100, :100] = 0.4, 9
    (tmp_path / "shots").mkdir()
    for name, light in LIGHTS.items():
        Readout().mosaic(scene * np.float32(light)).tofile(tmp_path / "shots" / f"{name}.raw")
    isp.Sensor("module", 64, 1023, CCM).save(tmp_path / "module.json")


def test_the_dataset_has_the_lights_and_hides_the_card_and_the_clipping(isp_command):
    ran = isp_command("label", "shots", *GREY, *READ, "--split", "test", "--json", "--report", "r.html")
    assert angular_error([line["light"] for line in ran.json], [*LIGHTS.values()]).max() < 0.1
    assert Path("r.html").read_text("utf-8").count("<img") == 2
    for row, light in zip(Dataset.open("dataset").split("test"), LIGHTS.values(), strict=True):
        frame = row.read()
        assert angular_error(row.light, light) < 0.1
        assert (frame.size, np.array(frame.sensor.ccm).tolist()) == ((640, 480), CCM)
        assert not frame.pixels[190:250, 290:350].any()
        wall = isp.Pipeline(refine=False).process(frame).illuminant
        assert angular_error(wall, np.multiply(light, (0.6, 0.3, 0.2))) < 0.05


def test_a_bad_shot_is_reported_and_the_rest_are_kept(isp_command):
    np.full((960, 1280), 1023, "<u2").tofile("shots/burnt.raw")
    ran = isp_command("label", "shots", *GREY, *READ)
    assert ran.code == 1 and "burnt.raw: the card is clipped" in ran.messages[-1]
    assert len(Dataset.open("dataset").rows) == 2


@pytest.mark.parametrize("box, hint", [("1250,0,80,80", "past the frame"), ("540,400,80,80", "even surface")])
def test_a_box_off_the_card_writes_nothing(box, hint, tmp_path):
    reading = {"size": "1280x960", "format": "SRGGB10", "black": 64}
    (outcome,) = isp.label(tmp_path / "shots/=sun.raw", tmp_path / "out", box, **reading)
    assert hint in outcome.problem and not (tmp_path / "out").exists()


@pytest.mark.parametrize("box", ["1,2,3", "a,b,c,d", "-1,0,5,5", "0,0,0,5"])
def test_a_box_is_four_whole_numbers(isp_command, box):
    assert "x,y,w,h" in isp_command("label", "shots", f"--grey={box}", *READ).refusal()


def test_a_dataset_is_replaced_only_until_it_has_labels_of_its_own(isp_command):
    assert [isp_command("label", "shots/lamp.raw", *GREY, *READ).code for _ in range(2)] == [0, 0]
    index = Path("dataset/frames.csv")
    index.write_text(index.read_text().replace("version", "version,boxes"))
    assert "would be lost" in isp_command("label", "shots", *GREY, *READ).refusal()
