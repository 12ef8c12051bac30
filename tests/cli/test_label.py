import shutil
from pathlib import Path

import cv2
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


INDEX = Path("dataset/frames.csv")
SUN, LAMP = LIGHTS.values()


@pytest.fixture
def label(isp_command):
    def run(*words):
        ran = isp_command("label", *GREY, *READ, *words)
        assert ran.code == 0, ran.messages
        rows = Dataset.open("dataset").rows
        assert not any(row.problem for row in rows)
        return rows

    return run


def files():
    return {path: path.read_bytes() for path in Path("dataset").rglob("*") if path.is_file()}


@pytest.mark.parametrize("second", ["tuesday/lamp.raw", "tuesday/LAMP.raw", "shots/lamp.raw"])
def test_another_shot_of_the_same_name_is_added(label, second):
    label("shots/lamp.raw")
    before = files()
    Path("tuesday").mkdir()
    shutil.copy("shots/=sun.raw", second)
    rows = label(second)
    assert [row.file.lower() for row in rows] == ["frames/lamp.png", "frames/lamp-2.png"]
    assert angular_error([row.light for row in rows], [LAMP, SUN]).max() < 0.1
    assert all(files()[path].startswith(data) for path, data in before.items())
    assert len(label(second)) == 2 and len(list(Path("dataset/sensors").iterdir())) == 1


def test_labelling_the_same_shots_again_changes_nothing(label):
    label("shots")
    before = files()
    label("shots")
    assert files() == before


def test_a_corrected_box_updates_all_but_what_the_user_changed(label):
    label("shots", "--grey", "900,700,80,80")  # the wall
    sun, lamp = INDEX.read_text().splitlines()[1:]
    INDEX.write_text(f"file,sensor,r,g,b,split,version,note\n{sun},=1+1\nframes/lamp.png,camera,2,1,3,test\n")
    Path("dataset/sensors/camera.json").write_text('{"d65_white": [1, 2, 1]}')
    sun, lamp = label("shots", "--split", "train")
    assert angular_error(sun.light, SUN) < 0.1 and sun.split == "train" and ",=1+1\n" in INDEX.read_text()
    assert (lamp.light, lamp.split, lamp.read().sensor.d65_white) == ((2, 1, 3), "test", (0.5, 1, 0.5))
    assert not lamp.read().pixels[190:250, 290:350].any()


def test_a_spreadsheet_s_file_is_continued_in_its_own_style(label, isp_command):
    label("shots/lamp.raw")
    saved = (
        "\ufeffMy frames;;\r\nNote;B;G;R;Sensor;File;boxes\r\n"
        '"two;\r\nlines é";0,300;1;0,9;camera;frames\\lamp.png;\r\n;;;;;;\r\nmine;;;;srgb;frames/lamp.png;'
    ).encode()
    INDEX.write_bytes(saved)
    ran = isp_command("label", "shots/=sun.raw", *GREY, *READ)
    assert "no boxes" in ran.messages[0] and INDEX.read_bytes().startswith(saved + b"\r\n;0,")
    lamp, _, sun = label("shots/=sun.raw", "--split", "test")
    assert (lamp.light, lamp.split, sun.split) == (LAMP, None, "test")
    assert angular_error(sun.light, SUN) < 0.1


def test_an_edited_sensor_file_stays_and_another_camera_gets_its_own(label):
    label("shots/lamp.raw")
    Path("dataset/sensors/camera.json").write_text('{"d65_white": [1, 2, 1]}')
    isp.Sensor("other", 64, 1023, np.eye(3)).save("module.json")
    lamp, sun = (row.read().sensor for row in label("shots/=sun.raw"))
    assert lamp.d65_white == (0.5, 1, 0.5) and np.array_equal(sun.ccm, np.eye(3))


def test_a_frame_that_the_user_painted_on_stays(label):
    (row,) = label("shots/lamp.raw")
    data, pixels = row.path.read_bytes(), cv2.imread(str(row.path), cv2.IMREAD_UNCHANGED)
    pixels[300:] = 0
    painted = cv2.imencode(".png", pixels)[1].tobytes()
    row.path.write_bytes(painted := data[: data.index(b"IDAT") - 4] + painted[33:])  # its text is kept
    assert len(label("shots/lamp.raw")) == 1 and row.path.read_bytes() == painted


def test_a_frame_without_its_text_is_known_by_its_pixels(label):
    (row,) = label("shots/lamp.raw")
    cv2.imwrite(str(row.path), cv2.imread(str(row.path), cv2.IMREAD_UNCHANGED))
    assert len(label("shots")) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"name,size\nmine,3\n", "no header"),
        (b"file,sensor\n\xe9.png,srgb\n", "UTF-8"),
        (b"file,sensor,version\na.png,srgb,9\n", "Upgrade"),
    ],
)
def test_an_index_that_cannot_be_read_is_left_alone(isp_command, text, cause):
    INDEX.parent.mkdir()
    INDEX.write_bytes(text)
    assert cause in isp_command("label", "shots", *GREY, *READ).refusal()
    assert files() == {INDEX: text}


@pytest.mark.parametrize("card", [np.s_[380:500, 580:700], np.s_[399:410, 598:700], np.s_[:, :]])
def test_a_card_that_burns_out_below_the_stated_white_is_refused(card, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = np.full((960, 1280, 3), (0.3, 0.2, 0.1), np.float32)
    scene[card] = 9
    np.minimum(Readout().mosaic(scene), 950).tofile("burnt.raw")
    reading = {"size": "1280x960", "format": "SRGGB10", "sensor": "module.json"}
    (outcome,) = isp.label("burnt.raw", "dataset", (604, 402, 60, 4), **reading)
    assert "the card is clipped" in outcome.problem


def test_a_burnt_out_card_with_noise_after_the_clipping_is_refused(tmp_path):
    np.random.default_rng(0).normal(14338, 2, (480, 640)).astype("<u2").tofile(tmp_path / "a.raw")
    reading = {"size": "640x480", "format": "SRGGB14", "black": 2048}
    (outcome,) = isp.label(tmp_path / "a.raw", tmp_path / "out", (100, 100, 60, 60), **reading)
    assert "the card is clipped" in outcome.problem
