import pickle

import numpy as np
import pytest
from PIL import Image

from isp.errors import IspError
from isp.sources.dataset import Dataset
from isp.sources.inputs import files_of
from isp.studies.comparison.histograms import rows_key

HEADER = "file,sensor,r,g,b,split,mask"
GOOD = "shots/é.npy,cam,0.25,0.5,0.375,train,mask.png"
MASK = [[0, 1, 2], [2, 1, 0]]


@pytest.fixture
def dataset(tmp_path):
    """Opens a folder of one 3x2 frame, with the given frames.csv."""
    for folder in ("shots", "sensors"):
        (tmp_path / folder).mkdir()
    np.save(tmp_path / "shots/é.npy", np.full((2, 3, 3), 500, np.uint16))
    (tmp_path / "sensors/cam.json").write_text('{"black_level": 64, "white_level": 1023}')
    mask = Image.fromarray(np.array(MASK, np.uint8))
    mask.putpalette([0, 0, 0, 0, 0, 255, 0, 255, 0])
    mask.save(tmp_path / "mask.png")
    Image.new("L", (2, 2)).save(tmp_path / "small.png")
    Image.new("L", (3, 2), 255).save(tmp_path / "white.png")

    def open_with(text, categories=None):
        (tmp_path / "frames.csv").write_bytes(text.encode())
        if categories:
            (tmp_path / "categories.json").write_text(categories)
        return Dataset.open(tmp_path)

    return open_with


@pytest.mark.parametrize(
    "text, line",
    [
        (f"{HEADER}\n{GOOD}", 2),
        (f"\ufeff{HEADER.upper()}\r\n\r\n{GOOD}\r\n,,,\r\n", 3),
        (f"My frames, May\n\n{HEADER}\n{GOOD}\n".replace(",", "\t"), 4),
        (f"sep=;\n{HEADER}\n{GOOD}\n".replace(",", ";").replace("0.", "0,"), 3),
        (f"{HEADER}\n{GOOD}\n".replace(",", ", ").replace("/", "\\").replace("train", "Train"), 2),
    ],
)
def test_the_index_as_people_save_it(dataset, text, line):
    (row,) = pickle.loads(pickle.dumps(dataset(text).split("train")))
    assert (row.file, row.line, row.light, row.problem) == ("shots/é.npy", line, (0.5, 1, 0.75), None)
    assert (row.read().black[0], row.read_mask().tolist()) == (64, MASK)
    assert row.categories == {1: "sky", 2: "foliage"}


def test_names_as_windows_and_macos_match_them(dataset):
    rows = ["Shots/E\u0301.NPY,CAM,Forest", "shots/é.npy,cam.json,forest", "shots/é.npy,sRGB,"]
    first, second, third = dataset("\n".join(["file,sensor,label", *rows])).rows
    assert first.path == second.path and first.read().black[0] == 64
    assert [row.sensor_name for row in (first, second, third)] == ["cam", "cam", "srgb"]
    assert first.label == second.label == "Forest"


def test_columns_of_notes_are_left_alone(dataset):
    (row,) = dataset(f"{HEADER},masks,site,lux,version\n{GOOD},2,roof,400,v2").rows
    assert row.problem is None


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("0.25", "x", "r is 'x'"),
        ("0.25", "", "r is ''"),
        ("0.25", "nan", "finite"),
        ("0.5", "0", "positive"),
        ("0.25", "0,25", "8 cells under 7 columns"),
        ("cam", "other", r"other\.json"),
        ("é", "gone", "missing"),
        ("mask.png", "gone.png", "missing"),
        ("train", "trian", "split is 'trian'"),
    ],
)
def test_a_bad_row_is_named_and_spares_the_rest(dataset, old, new, cause):
    bad, good = dataset(f"{HEADER}\n{GOOD.replace(old, new)}\n{GOOD}").split("train")
    with pytest.raises(IspError, match=rf"frames\.csv line 2: .*{cause}") as caught:
        bad.read()
    assert bad.problem == str(caught.value)
    assert good.read().size == (3, 2)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "empty"),
        ("a,b\n1,2", "no header"),
        (HEADER, "no rows"),
        (f"{HEADER},R\n{GOOD}", "two columns"),
        (f"{HEADER.replace('split', 'spilt')}\n{GOOD}", "Write 'split'"),
        (f"{HEADER.replace('r,g,b', 'red,green,blue')}\n{GOOD}", "Write 'r'"),
        (f"{HEADER},version\n{GOOD},2", "version 2 is unknown"),
    ],
)
def test_a_bad_index(dataset, text, cause):
    with pytest.raises(IspError, match=rf"frames\.csv: .*{cause}"):
        dataset(text)


@pytest.mark.parametrize("name, cause", [("small", "2x2, the frame 3x2"), ("white", "painted with 255")])
def test_a_mask_that_cannot_be_right(dataset, name, cause):
    (row,) = dataset(f"{HEADER}\n{GOOD.replace('mask', name)}").rows
    with pytest.raises(IspError, match=f"line 2: .*{cause}"):
        row.read_mask()


def test_boxes_of_the_datasets_own_categories(dataset):
    cells = ['"sand:0,0,2,1 Skin:1,0,9,9"', "", '"sky:0,0,1,1"', '"sand:1,1"', '"sand:5,5,1,1"']
    text = "\n".join(["file,sensor,boxes"] + [f"shots/é.npy,cam,{cell}" for cell in cells])
    opened = dataset(text, '{"3": "sand", "7": "skin"}')
    painted, none_present, unknown, malformed, outside = opened.rows
    assert opened.categories == {3: "sand", 7: "skin"}
    assert painted.read_mask().tolist() == [[3, 7, 7], [0, 7, 7]]
    assert none_present.has_mask and not none_present.read_mask().any()
    assert "categories.json" in unknown.problem and "x,y,w,h" in malformed.problem
    with pytest.raises(IspError, match="covers nothing"):
        outside.read_mask()


def test_a_row_may_be_unlabelled(dataset):
    (row,) = dataset(f"{HEADER}\nshots/é.npy,cam").rows
    assert (row.has_mask, row.read_mask(), row.light, row.split) == (False, None, None, None)


@pytest.mark.parametrize(
    "categories",
    ["[]", '{"sand": 3}', '{"0": "sand"}', '{"1": "a", "2": "a"}', "{", "{}", '{"1": "a", "01": "b"}'],
)
def test_bad_categories(dataset, categories):
    with pytest.raises(IspError, match=r"categories\.json: "):
        dataset(f"{HEADER}\n{GOOD}", categories)


def test_gray_world_errs_on_cube_by_the_known_figure(data):
    errors = []
    for row in Dataset.open(data / "cube").split("test"):
        frame = row.read()
        pixels = frame.pixels.reshape(-1, 3)
        mean = pixels[(pixels < frame.white[0]).all(axis=1)].mean(axis=0)
        errors.append(np.arccos(mean @ row.light / np.linalg.norm(mean) / np.linalg.norm(row.light)))
    assert np.degrees(np.mean(errors)) == pytest.approx(3.69, abs=0.01)


def test_files_in_another_case_are_found_guarded_and_followed_by_the_cache(dataset, tmp_path):
    (tmp_path / "sensors").rename(tmp_path / "Sensors")
    sensor = (tmp_path / "Sensors/cam.json").rename(tmp_path / "Sensors/cam.JSON")
    (tmp_path / "Frames.CSV").write_text(f"{HEADER}\n{GOOD}")
    assert {sensor, tmp_path / "Frames.CSV"} <= {*files_of(tmp_path)}
    before = rows_key(Dataset.open(tmp_path).rows)
    sensor.write_text('{"black_level": 65, "white_level": 1023}')
    assert rows_key(Dataset.open(tmp_path).rows) != before


def test_a_note_does_not_decide_the_decimal_mark(dataset, tmp_path):
    (tmp_path / "frames.csv").write_text(
        "file;sensor;r;g;b;aperture\nshots/é.npy;cam;0,5;1,000;0,75;2.8", "utf-8"
    )
    assert Dataset.open(tmp_path).rows[0].light == (0.5, 1, 0.75)


def test_a_name_too_long_for_the_file_system_is_the_row_s_problem(tmp_path):
    (tmp_path / "frames.csv").write_text(f"file,sensor\n{'a' * 300}.png,{'b' * 300}\n")
    assert Dataset.open(tmp_path).rows[0].problem
