"""The export, and the check of a device's dumps."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import isp
from firmware_sim import check_dumps, export
from isp.shading import Window
from tests.photographs import SENSOR, scene, shoot


@pytest.fixture(scope="module")
def frame():
    return shoot(scene("trees")[:96, :128])


@pytest.fixture(scope="module")
def exported(frame, tmp_path_factory):
    return export(frame, tmp_path_factory.mktemp("export"))


def stage(exported, name):
    entry = next(entry for entry in exported.manifest["stages"] if entry["name"] == name)
    return np.fromfile(exported.folder / entry["file"], entry["dtype"]).reshape(entry["shape"])


def table(exported, name):
    header = (exported.folder / "isp_model.h").read_text("utf-8")
    return [
        int(value) for value in re.search(rf"isp_table_{name}\[\d+\] = {{(.*?)}}", header, re.S)[1].split(",")
    ]


def test_the_vectors_are_the_pipeline_s(exported, frame):
    result = isp.Pipeline().process(frame)
    np.testing.assert_array_equal(stage(exported, "gamma"), result.image)
    assert tuple(stage(exported, "gains") / 4096) == result.gains
    assert (exported.folder / "input.bin").read_bytes() == frame.pixels.tobytes()
    with_c = {entry["name"] for entry in exported.manifest["stages"] if entry["c"]}
    assert {"downscale", "chi2"} <= with_c and "gains" not in with_c


@pytest.mark.parametrize("name", ["svm", "valid", "colour_pca"])
def test_hex_is_two_s_complement_a_value_a_line(exported, name):
    values = stage(exported, name)
    lines = [f"{value % 256**values.itemsize:0{2 * values.itemsize}x}" for value in values.ravel().tolist()]
    assert (exported.folder / f"{name}.hex").read_text().splitlines() == lines


def test_the_header_has_the_quantised_tables(exported):
    assert table(exported, "colour_matrix") == np.floor(np.ravel(SENSOR.ccm) * 4096 + 0.5).tolist()
    one = 2 ** isp.Precision().fraction("reciprocal")
    assert table(exported, "reciprocals")[1:8] == [one // total for total in range(1, 8)]
    assert "/* Q4.12, [3][3], 36 bytes" in (exported.folder / "isp_model.h").read_text("utf-8")


def test_an_export_passes_its_own_check(exported):
    checked = check_dumps(exported.folder, require="all")
    assert set(checked.stages.values()) == {"same"} and not checked.failures()


def test_one_flipped_bit_is_located_in_the_first_stage_that_differs(exported, tmp_path):
    view, image = stage(exported, "downscale"), stage(exported, "gamma")
    view[2, 100, 7] ^= 4
    view.tofile(tmp_path / "downscale.bin")
    (image ^ 1).tofile(tmp_path / "gamma.bin")
    checked = check_dumps(tmp_path, exported.folder, require="c")
    first = checked.mismatches[0]
    assert (first.stage, first.index, first.element) == ("downscale", (2, 100, 7), (2 * 240 + 100) * 320 + 7)
    assert (first.got ^ first.expected, first.differing) == (4, 1)
    assert checked.stages["gamma"] == "differs" and "chi2" in checked.missing


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("// 0x00000000\r\n@0\r\n{:X} {:x}\r\n/* last */ {:_x}", None),
        ("{:x} xxxx {2:x}", "element 1 .* unknown bits"),
        ("{:x} {:x}", "element 2: the dump has 2 values"),
        ("{:x} {:x} {:x} 0", "element 3: the dump has 4 values"),
    ],
)
def test_hex_as_simulators_write_it(exported, tmp_path, text, outcome):
    (tmp_path / "GAINS.HEX").write_text(
        text.replace("{:x} xxxx", "{0:x} xxxx").format(*stage(exported, "gains"))
    )
    failures = check_dumps(tmp_path, exported.folder).failures()
    assert re.search(outcome, failures[0]) if outcome else not failures


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("gains.hex", b"12 no", "value 1 is 'no'"),
        ("gains.hex", b" " * 10**5, "too many"),
        ("gains.bin", b"abc", "no whole number"),
        ("notes.txt", b"", "no dumps"),
    ],
    ids=range(4),
)
def test_bad_dumps_are_refused(exported, tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(isp.IspError, match=cause):
        check_dumps(tmp_path, exported.folder)


def test_an_edited_export_is_refused_and_runs_no_code(exported, tmp_path):
    folder = shutil.copytree(exported.folder, tmp_path / "copy")
    np.full(96 * 128, 300, np.uint16).tofile(folder / "input.bin")
    with pytest.raises(isp.IspError, match="input is no longer as it was exported"):
        check_dumps(folder)
    (tmp_path / "own.py").write_text("raise SystemExit")
    settings = exported.manifest["settings"] | {"awb": f"{tmp_path}/own.py:light"}
    (folder / "manifest.json").write_text(json.dumps(exported.manifest | {"settings": settings}))
    with pytest.raises(isp.IspError, match="built-in estimator"):
        check_dumps(folder)


def test_a_tuned_and_flipped_frame_with_other_settings_checks(frame, data, tmp_path):
    sensor = isp.Sensor.load(next((data / "tuning").rglob("imx219.json")))
    tuned = replace(frame, sensor=sensor, window=Window(0.1, 0.2, 0.5, 0.5, True))
    narrow = isp.Precision().with_rows(pixel={"bits": 12, "fraction": 12})
    exported = export(tuned, tmp_path, awb="gray-edge", precision=narrow, model="paper")
    assert check_dumps(tmp_path).stages["shading"] == "same"
    assert table(exported, "shading_gains") and not any(entry["c"] for entry in exported.manifest["stages"])


def test_floats_are_not_exported(frame, tmp_path):
    with pytest.raises(isp.IspError, match="floats cannot be exported"):
        export(frame, tmp_path, precision="float")
    assert not any(tmp_path.iterdir())
