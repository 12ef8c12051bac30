"""The export, and the check of a device's dumps."""

import hashlib
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import firmware_sim
import isp
from firmware_sim import check_dumps
from isp.awb.estimators import ESTIMATORS
from isp.awb.learned import Weights
from isp.settings import Settings
from isp.shading import Window
from isp.studies.profiling.worst_case import inventory
from tests.definitions import bilinear, srgb, toned
from tests.headers import export_and_compile as export
from tests.models import short_model
from tests.photographs import SENSOR, scene, shoot


@pytest.fixture(scope="module")
def frame():
    return shoot(scene("trees")[:96, :128])


@pytest.fixture(scope="module")
def exported(frame, tmp_path_factory):
    return export(frame, tmp_path_factory.mktemp("export"), staged=True)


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


def test_only_a_staged_export_has_the_vectors_that_fusing_hides(exported, frame, tmp_path):
    staged, fused = (
        {entry["name"]: entry for entry in each.manifest["stages"]}
        for each in (exported, firmware_sim.export(frame, tmp_path))
    )
    hidden = {"offset", "defects", "demosaic", "tone"}
    assert staged.keys() - fused.keys() == hidden == {name for name in staged if not staged[name]["c"]}
    assert all(staged[name] == entry for name, entry in fused.items())
    assert not check_dumps(tmp_path, exported.folder, require="c").failures()
    assert set(check_dumps(tmp_path, exported.folder, require="all").missing) == hidden


def test_the_vectors_hold_both_inputs_of_the_words_vote(exported):
    counts = np.bincount(stage(exported, "colour_nearest"), minlength=stage(exported, "word_looks").shape[1])
    np.testing.assert_array_equal(stage(exported, "word_amounts")[0], counts)  # every cell is valid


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


def test_dumps_computed_from_the_definitions_pass_the_check(exported, frame, tmp_path):
    # The pedestal is 6 deviations of the noise, rounded up to a power of 2. UQ0.16 shifts 12 bits by 4.
    pedestal = 2 ** np.ceil(np.log2(6 * exported.manifest["frame"]["noise"]))
    offset = 16 * (frame.pixels - 256.0 + pedestal)
    dumps = {
        "offset": offset.astype("<i4"),
        "demosaic": (4 * bilinear(offset, "RGGB")).astype("<i4"),  # UQ0.18 holds a mean of four exactly
        "valid": np.ones((240, 320), np.uint8),
    }
    for name, values in dumps.items():
        values.tofile(tmp_path / f"{name}.bin")
    checked = check_dumps(tmp_path, exported.folder)
    assert {name for name, verdict in checked.stages.items() if verdict == "same"} == dumps.keys()
    assert not checked.failures()


def test_the_rounded_vectors_are_within_a_step_of_the_definitions(exported, frame):
    # 96x128 becomes 240x320: each pixel is cut into 5x5, and those are averaged 2x2.
    fine = bilinear((frame.pixels - 256.0) / (4095 - 256), "RGGB").repeat(5, axis=1).repeat(5, axis=2)
    planes = fine.reshape(3, 240, 2, 320, 2).mean(axis=(2, 4))
    assert np.abs(stage(exported, "downscale") - 2**15 * planes).max() <= 1
    balanced = np.clip(planes.transpose(1, 2, 0) * stage(exported, "gains") / 4096, 0, 1)
    exposed = np.minimum(balanced * isp.Pipeline().process(frame).exposure_gain, 1)
    assert np.abs(stage(exported, "gamma") - 255 * srgb(toned(exposed @ np.transpose(SENSOR.ccm)))).max() <= 1


def verdicts_on_its_own_vectors(exported, dumps):
    """Check a copy of an export's vectors against it."""
    shutil.copytree(exported.folder, dumps, ignore=shutil.ignore_patterns("*.json", "*.npz", "*.h"))
    return check_dumps(dumps, exported.folder, require="all").stages


def test_an_export_holds_every_vector_that_it_lists(exported, tmp_path):
    assert set(verdicts_on_its_own_vectors(exported, tmp_path / "dumps").values()) == {"same"}


def test_an_export_s_own_files_are_no_dumps(exported):
    for against in None, exported.folder:
        with pytest.raises(isp.IspError, match="this is the export itself"):
            check_dumps(exported.folder, against)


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


def flip_a_bit(folder, name):
    """Change element 1 of the gains by 1, in either kind of file."""
    values = np.fromfile(folder / "gains.bin", "<i8") ^ [0, 1, 0]
    text = "".join(f"{value:016x}\n" for value in values.tolist())
    (folder / name).write_bytes(text.encode() if name.endswith(".hex") else values.tobytes())


@pytest.fixture
def copy(exported, tmp_path):
    return shutil.copytree(exported.folder, tmp_path / "copy")


@pytest.mark.parametrize("name", ["input.bin", "gains.bin", "gains.hex", "chi2.bin"])
def test_an_export_with_a_changed_vector_is_refused(exported, copy, name):
    flip_a_bit(copy, name)
    with pytest.raises(isp.IspError, match=f"{name}: .* no longer as it was exported"):
        check_dumps(exported.folder, copy)


def test_a_check_needs_only_the_manifest_and_the_vectors(exported, copy):
    for name in "model.npz", "sensor.json", "precision.toml", "chi2.bin", "svm.bin", "svm.hex":
        (copy / name).unlink()
    assert set(check_dumps(exported.folder, copy).stages.values()) == {"same"}


@pytest.mark.parametrize(
    ("names", "element"), [(["gains.bin"], 1), (["gains.hex"], 1), (["gains.hex", "gains.bin"], None)]
)
def test_dumps_written_over_the_export(copy, names, element):
    for name in names:
        flip_a_bit(copy, name)
    checked = check_dumps(copy)
    assert [stage for stage, verdict in checked.stages.items() if verdict != "no dump"] == ["gains"]
    assert checked.mismatches[0].element == element and "gains differs" in checked.failures()[0]


@pytest.fixture(scope="module")
def tuned(frame, data):
    return replace(frame, sensor=isp.Sensor.load(data / "tuning/vc4/imx219.json"))


@pytest.mark.parametrize("awb", [*sorted(ESTIMATORS.keys() - {"manual"}), "manual:r=2,b=1.5"])
def test_every_estimator_s_header_compiles(tuned, tmp_path, awb):
    exported = export(tuned, tmp_path / "export", awb=awb, model=short_model())
    assert set(verdicts_on_its_own_vectors(exported, tmp_path / "dumps").values()) == {"same"}


@pytest.mark.parametrize("tuning", ["pisp/imx708.json", "vc4/imx219_noir.json"])
def test_other_tunings_compile(frame, data, tmp_path, tuning):
    sensor = isp.Sensor.load(data / "tuning" / tuning)
    exported = export(replace(frame, sensor=sensor), tmp_path, awb="bayes", model=short_model())
    assert table(exported, "bayes_zones")


def test_a_linear_frame_without_a_sensor_compiles(tmp_path):
    rgb = np.random.default_rng(0).integers(0, 60000, (48, 64, 3), np.uint16)
    assert (
        export(isp.Frame.from_array(rgb), tmp_path, model=short_model()).manifest["frame"]["format"] is None
    )


@pytest.mark.parametrize(
    "names", [("a b", "a_20_b"), ("a", "a_daylight"), ("*/ é??/", '2"\\'), ("", "front"), ()]
)
def test_any_names_of_categories_compile(frame, tmp_path, names):
    model = short_model()
    renamed = tuple(replace(c, name=name) for c, name in zip(model.categories, names, strict=False))
    header = export(frame, tmp_path, model=replace(model, categories=renamed)).folder / "isp_model.h"
    assert len(set(re.findall(r"isp_category_\w*", header.read_text()))) == len(names)


def test_bayes_gets_the_tuning_file_s_curve_and_priors(tuned, data, tmp_path):
    algorithms = json.loads((data / "tuning/vc4/imx219.json").read_text())["algorithms"]
    awb = next(algorithm["rpi.awb"] for algorithm in algorithms if "rpi.awb" in algorithm)
    priors = [(p["lux"], *point) for p in awb["priors"] for point in np.reshape(p["prior"], (-1, 2))]
    exported = export(tuned, tmp_path, awb="bayes:mode=tungsten", model=short_model())
    kelvins = [awb["modes"]["tungsten"][end] for end in ("lo", "hi")]
    for name, values in (
        ("tuned_curve", awb["ct_curve"]),
        ("bayes_priors", priors),
        ("bayes_kelvins", kelvins),
    ):
        np.testing.assert_allclose(table(exported, name), np.ravel(values) * 2**24, rtol=0, atol=0.5)


def test_a_tuning_s_tables_count_once_as_memory(tuned):
    names = [
        held.name
        for held in inventory(tuned, Settings())
        if "matrices" in held.name or "kelvins" in held.name
    ]
    assert sorted(names) == ["shading_kelvins", "tuned_kelvins", "tuned_matrices"]


def test_the_user_s_weights_are_exported_whatever_their_path(frame, tmp_path):
    filters = np.random.default_rng(0).integers(-8, 8, (11, 2048)) / 64
    Weights(filters, -filters).save(path := tmp_path / ".pyenv/own.py.npz")
    exported = export(frame, tmp_path / "out", awb=f"learned:weights={path}", model=short_model())
    np.testing.assert_array_equal(Weights.load(exported.folder / "weights.npz").with_daylight, filters)
    assert table(exported, "estimator_with_daylight")[:2048] == (filters[0] * 64).tolist()


@pytest.mark.parametrize("awb", ["learned", "gray-edge"])
def test_vectors_mean_what_the_floating_point_stages_give(frame, tmp_path, awb):
    floats = {}
    probe = lambda name, values: floats.update({name: values.astype(np.float64).ravel()})  # noqa: E731
    isp.Pipeline(awb, precision="float", staged=True, probe=probe, model=short_model()).process(frame)
    exported = firmware_sim.export(frame, tmp_path, awb=awb, model=short_model())
    entries = [entry for entry in exported.manifest["stages"] if entry["name"] in floats]
    assert len(entries) > 15
    for entry in entries:  # one bit of fraction too few or too many is a factor of 2
        fixed = stage(exported, entry["name"]) / 2 ** entry["fraction"]
        assert 0.6 < np.abs(fixed).sum() / np.abs(floats[entry["name"]]).sum() < 1.7, entry["name"]


def test_a_function_is_not_exported(frame, tmp_path):
    with pytest.raises(isp.IspError, match="built-in estimator"):
        export(frame, tmp_path, awb=lambda image, valid, sensor: (1, 1, 1))


def test_a_user_s_stage_is_not_exported(frame, tmp_path):
    with pytest.raises(isp.IspError, match="a stage of your own has no fixed-point form"):
        export(frame, tmp_path, stages={"after-offset": lambda image, frame: image})
    assert not any(tmp_path.iterdir())


def test_a_tuned_and_flipped_frame_with_other_settings_checks(frame, data, tmp_path):
    sensor = isp.Sensor.load(next((data / "tuning").rglob("imx219.json")))
    tuned = replace(frame, sensor=sensor, window=Window(0.1, 0.2, 0.5, 0.5, True))
    narrow = isp.Precision().with_rows(pixel={"bits": 12, "fraction": 12})
    exported = export(
        tuned, tmp_path / "export", awb="gray-edge", precision=narrow, model=short_model("paper")
    )
    assert verdicts_on_its_own_vectors(exported, tmp_path / "dumps")["shading"] == "same"
    assert table(exported, "shading_gains")


def test_floats_are_not_exported(frame, tmp_path):
    with pytest.raises(isp.IspError, match="floats cannot be exported"):
        export(frame, tmp_path, precision="float")
    assert not any(tmp_path.iterdir())


def test_a_manifest_cannot_name_a_file_outside_its_folder(frame, copy):
    (outside := copy.parent / "mine.txt").write_bytes(b"mine")
    manifest = json.loads((copy / "manifest.json").read_text())
    manifest["files"]["../mine.txt"] = hashlib.sha256(b"mine").hexdigest()
    (copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(isp.IspError, match="not as an export left it"):
        export(frame, copy)
    assert outside.exists()
