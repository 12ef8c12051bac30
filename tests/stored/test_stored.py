"""Files of every version of each format. Later releases must open them: add files, and never rewrite one."""

import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import isp
from firmware_sim import check_dumps
from firmware_sim.live.snapshots import Note
from isp.awb.learned import Weights
from isp.fixed.formats import Format
from isp.io.files import OverwriteGuard
from isp.io.images import encode_png
from isp.shading import Shading, Window
from isp.sources.dataset import Dataset
from isp.sources.readout import Readout
from isp.sources.recording import Recording
from isp.studies.accuracy_baseline import AccuracyBaseline
from isp.studies.baseline import Baseline
from isp.studies.batch.taps import process_with_taps, taps_folders
from isp.studies.labelling.dataset_writer import DatasetWriter
from isp.studies.variation.limits import PassLimits
from isp.studies.variation.tolerances import Tolerances

V1 = Path(__file__).with_name("v1")
CCM = [1.5, -0.25, -0.25, -0.5, 2, -0.5, 0, -0.5, 1.5]
SENSOR = isp.Sensor(
    "stored é",
    black_level=[64, 64.5, 65, 66],
    white_level=1023,
    ccm=CCM,
    d65_white=[0.5, 1, 0.75],
    black_16bit=4096,
    shading=Shading.of(1 + np.arange(24).reshape(2, 3, 2, 2) / 32, [3000, 6000]),
    gamma=[[0, 0], [0.25, 0.5], [1, 1]],
    tuning={"target": "pisp", "rpi.ccm": {"ccms": [{"ct": 5000, "ccm": CCM}]}},
)
WINDOW = Window(0.25, 0, 0.5, 1, hflip=True)
MOSAIC = 300 + np.arange(48, dtype=np.uint16).reshape(6, 8)


def ramp(*shape):
    return (np.arange(np.prod(shape)).reshape(shape) % 7 - 3) / 16


def test_sensor():
    assert isp.Sensor.load(V1 / "sensor.json") == SENSOR


def test_sensor_with_defects():
    sensor = isp.Sensor.load(V1.with_name("v2") / "sensor.json")
    assert replace(sensor, defects=None) == SENSOR
    assert (sensor.defects.size, sensor.defects.columns) == ((64, 48), (5, 63))
    assert sensor.defects.samples.tolist() == [[7, 0], [2, 30], [40, 30]]


def test_sensor_with_defects_that_follow_flips():
    defects = isp.Sensor.load(V1.with_name("v2") / "sensor-with-order.json").defects
    assert (defects.order, defects.flipped_to("GRBG").samples.tolist()) == ("RGGB", [[56, 0]])


def test_sensor_with_a_white_point_record():
    """The module has 1.25 of the golden R/G and 0.5 of its B/G, and needs more red gain on the right."""
    sensor = isp.Sensor.load(V1.with_name("v3") / "sensor.json")
    assert sensor.d65_white == (0.625, 1, 0.375)
    assert sensor.whites_by_light() == {"A": (1.25, 1, 0.1875), "FL11": (0.9375, 1, 0.25)}
    assert sensor.tuning.curve.tolist() == [[2856, 1.25, 0.1875], [6504, 0.625, 0.375]]
    assert sensor.tuning.matrices.tolist() == [[2856, *np.eye(3).ravel()], [6504, *CCM]]
    assert_allclose(sensor.shading.gains[:, 0], [[[1.125, 1.875]] * 2, [[1.5, 2.5]] * 2])
    assert_allclose(sensor.shading.gains[:, 1:], 1)
    assert (sensor.ccm, sensor.defects.columns) == (SENSOR.ccm, (5,))


def test_precision_table():
    formats = isp.Precision.load(V1 / "precision.toml").formats
    assert formats["gain"] == Format(12, 8, "floor", "wrap")
    assert (formats["pixel"], formats["step"]) == (Format(16, 16), Format(16, 12))


def test_tolerances():
    expected = Tolerances({"sensitivity": 0.03, "ir_cut": 5}, Readout(bits=12, black=200, full_well=9000))
    assert Tolerances.load(V1 / "tolerances.toml") == expected


def test_measured_tolerances():
    tolerances = Tolerances.load(V1.with_name("v2") / "tolerances.toml")
    assert (tolerances.deviations, tolerances.readout.shading) == ({"ir_cut": 4}, (0.4, 0.3, 0.25))
    assert np.argmax(tolerances.curves, axis=1).tolist() == [44, 30, 16]  # 600, 530 and 460 nm
    assert tolerances.draw(0, 1) == {"ir_cut": [0.5]}


def test_pass_limits():
    limits = PassLimits.load(V1 / "pass-limits.toml")
    assert limits.ranges == {"R/G": (0.9, 1.1), "dark noise": (0, 1.5), "defects": (0, 12)}
    assert (limits.golden.black, limits.golden.dark_noise) == ((64, 64.5, 65, 66), 0.8)
    ((shot, chart),) = limits.golden.charts.items()
    assert shot == ("d65", "D65") and np.isnan(chart[18]).all() and chart[1].tolist() == [0.03, 0.04, 0.05]


@pytest.mark.parametrize(("version", "stops"), [("v1", [0, 0]), ("v2", [0, 1.5])])
def test_recording(version, stops):
    recording = Recording.open(V1.with_name(version) / "frames.isprec")
    assert [frame.baseline_exposure for frame in recording] == stops
    assert len(recording) == 2 and not recording.is_cut
    for number, frame in enumerate(recording):
        assert_array_equal(frame.pixels, MOSAIC + number)
        assert (frame.layout.name, frame.size, frame.window) == ("SGRBG10", (8, 6), WINDOW)
        assert (frame.sensor, frame.black, frame.white) == (SENSOR, (64, 64.5, 65, 66), (1023,) * 4)
        assert frame.metadata == {"SensorTimestamp": 1000 * number, "ColourGains": (2.0, 1.5)}


@pytest.mark.parametrize("has_checksum", [True, False], ids=["checked", "as 0.1.0 wrote it"])
def test_taps(tmp_path, has_checksum):
    """Of its stages, only the gains are kept. They are known for taps, so new ones take their place."""
    folder = shutil.copytree(V1 / "taps", tmp_path / "taps")
    manifest = json.loads((folder / "manifest.json").read_text())
    (stage,) = manifest["stages"]
    assert (np.load(folder / stage["file"]) / 2 ** stage["fraction"]).tolist() == [2, 1, 1.5]
    if not has_checksum:
        del stage["crc32"]
        (folder / "manifest.json").write_text(json.dumps(manifest))
    assert taps_folders(tmp_path, ["taps"]) == [folder]
    frame = isp.Frame.from_array(MOSAIC, "SGRBG10", black=64)
    process_with_taps(
        isp.Pipeline("manual:r=1,b=1", model="paper", staged=True), frame, folder, OverwriteGuard([])
    )
    assert np.load(folder / "gains.npy").tolist() == [4096] * 3


def test_baseline():
    written = json.loads((V1 / "baseline.json").read_text())
    baseline = Baseline.load(V1 / "baseline.json")
    ((mode, medians),) = baseline.runs
    assert (medians["front_end"][0], medians["total"][0]) == (0.52672, 3.229647)
    assert mode == written["mode"] and baseline.slowdowns(written) == []


def test_counted_instructions():
    written = json.loads((V1 / "instructions.json").read_text())
    counts = Baseline.load(V1 / "instructions.json")
    assert (counts.instructions["sift"], counts.instructions["total"]) == (10_122_333, 79_770_165)
    assert counts.slowdowns(written, 0) == []


def test_evaluation():
    written = json.loads((V1 / "evaluation.json").read_text())
    baseline = AccuracyBaseline.load(V1 / "evaluation.json")
    (frame,) = written["datasets"][0]["frame_errors"]
    was, frame["error"]["gray-world"] = frame["error"]["gray-world"], 90
    (change,) = baseline.compare(written).changes
    assert change.has_fallen and change.worse == [("frames/card.png", was, 90)]


def test_a_new_profile_has_the_mode_of_a_stored_baseline():
    ((stored, _),) = Baseline.load(V1 / "baseline.json").runs
    (row,) = Dataset.open(V1 / "dataset").rows
    mode = isp.profile(row.read(), frames=1, worst_case=False).as_dict()["mode"]
    machines = {key: mode[key] for key in ("backend", "instruction_set")}
    assert mode == stored | machines


def test_dataset():
    (row,) = Dataset.open(V1 / "dataset").rows
    frame = row.read()
    assert (row.split, frame.size) == ("train", (32, 24))
    assert_allclose([row.light, frame.pixels[-1, -1] / frame.pixels[-1, -1, 1]], [(0.5, 1, 0.75)] * 2, 1e-3)
    assert_array_equal(np.ravel(frame.sensor.ccm), CCM)


def add_to(folder, codes):
    writer = DatasetWriter(folder, OverwriteGuard([]))
    writer.add("renamed", "the stored shot", codes, (0.25, 1, 0.5), isp.Sensor("camera", 0), None)
    writer.save()
    return Dataset.open(folder).rows


def test_labelled_frame(tmp_path):
    """Its note tells that it is this shot, and that neither it nor its row has been edited."""
    codes = np.full((6, 8, 3), 2000, np.uint16)
    (row,) = add_to(shutil.copytree(V1 / "labelled", tmp_path / "labelled"), codes)
    assert (row.file, row.light) == ("frames/card.png", (0.25, 1, 0.5))
    assert_array_equal(row.read().pixels, codes)


@pytest.mark.parametrize("damage", [{"shot": []}, {"light": None}, {"version": None}, {"version": 9}])
def test_a_labelled_frame_with_a_damaged_or_newer_note_is_kept(tmp_path, damage):
    folder, codes = shutil.copytree(V1 / "labelled", tmp_path / "labelled"), np.ones((6, 8, 3), np.uint16)
    with Image.open(path := folder / "frames/card.png") as image:
        note = json.loads(image.info["isp label"]) | damage
    path.write_bytes(before := encode_png(isp.read(path).pixels, {"isp label": json.dumps(note)}))
    if note["version"] == 9:
        with pytest.raises(isp.IspError, match=r"card\.png: .* 9\b.*Upgrade"):
            add_to(folder, codes)
    else:
        assert [row.file for row in add_to(folder, codes)] == ["frames/card.png", "frames/renamed.png"]
    assert path.read_bytes() == before


def test_model():
    model = isp.Model.load(V1 / "model.npz")
    (feature,), (category,) = model.features, model.categories
    colour, step = category.colour, category.steps["gray-world"]
    assert (feature.descriptor, feature.grid_step, feature.gamma, feature.damped) == ("colour", 40, 2, True)
    assert (category.name, category.bias, category.weights.tolist()) == ("sand", 0.5, [1, -0.5])
    assert (feature.support.tolist(), category.votes.tolist()) == (
        [[1, 2, 3], [3, 0, 1]],
        [True, False, True],
    )
    assert [colour.centre.tolist(), colour.deviations.tolist()] == [[1.25, 0.75], [0.25, 0.125]]
    assert colour.axes.tolist() == [[0, 1], [1, 0]]
    assert (colour.memory_radius, colour.segment_radius, colour.min_coverage) == (1, 3, 0.25)
    assert (model.learned_step, model.card, model.kernel_weights.tolist()) == (True, {"frames": 2}, [1])
    tables = feature.mean, feature.basis, feature.words, step.hidden, step.output
    for table, shape in zip(tables, [(5,), (4, 5), (3, 4), (2, 13), (3, 15)], strict=True):
        assert_array_equal(table, ramp(*shape))
    frame = isp.Frame.from_array(MOSAIC, "SGRBG10", replace(SENSOR, tuning=None))
    assert list(isp.Pipeline(model=model).process(frame).categories) == ["sand"]


def test_model_with_word_memory():
    old, model = (isp.Model.load(folder / "model.npz") for folder in (V1, V1.with_name("v2")))
    assert (old.gradual_step, old.word_memory, model.gradual_step) == (False, None, True)
    *tables, shares = vars(model.word_memory).values()
    assert shares == {"other": 0.5, "other+daylight": 0.25}
    for table, shape in zip(tables, [(4, 3), (2, 6), (2, 3), (5, 6), (4, 6), (3, 13), (2, 4)], strict=True):
        assert_array_equal(table, ramp(*shape))
    frame = isp.Frame.from_array(MOSAIC, "SGRBG10", replace(SENSOR, tuning=None))
    assert "recall" in isp.Pipeline(model=model).process(frame).saturations


def test_learned_weights():
    weights = Weights.load(V1 / "weights.npz")
    assert_array_equal([weights.with_daylight, -weights.without_daylight], [ramp(11, 2048)] * 2)
    assert weights.card == {"frames": 2}


def test_snapshot_note():
    note = Note.load(V1 / "snapshot-0001.json")
    assert (note.frame, note.estimator, note.digital_gain) == ("fake frame 50", "gray-world", 1.25)
    assert (note.light, note.gains) == ((0.5, 1, 0.625), (2, 1, 1.5))
    assert note.command.startswith("isp run ") and len(note.remarks) == 1


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_export(version, tmp_path):
    """Of its vectors, only the input and the gains are kept."""
    export = V1.with_name(version) / "export"
    shutil.copy(export / "gains.hex", tmp_path)
    checked = check_dumps(tmp_path, export)
    assert checked.stages["gains"] == "same" and not checked.failures()


@pytest.mark.parametrize(
    ("name", "old", "load"),
    [
        ("sensor.json", b'"version": 1', isp.Sensor.load),
        ("precision.toml", b"version = 1", isp.Precision.load),
        ("tolerances.toml", b"version = 1", Tolerances.load),
        ("pass-limits.toml", b"version = 1", PassLimits.load),
        ("frames.isprec", b'"version": 1', Recording.open),
        ("baseline.json", b'"version": 1', Baseline.load),
        ("instructions.json", b'"version": 1', Baseline.load),
        ("snapshot-0001.json", b'"version": 1', Note.load),
        ("dataset/frames.csv", b"train,1", Dataset.open),
        ("export/manifest.json", b'"version": 1', lambda path: check_dumps(path.parent)),
        ("model.npz", b'"version": 1', isp.Model.load),
        ("weights.npz", b'"version": 1', Weights.load),
    ],
)
def test_a_newer_version_is_refused(tmp_path, name, old, load):
    path, new = shutil.copytree(V1, tmp_path / "v9") / name, old[:-1] + b"9"
    if path.suffix == ".npz":
        with zipfile.ZipFile(V1 / name) as source, zipfile.ZipFile(path, "w") as copy:
            for member in source.namelist():
                copy.writestr(member, source.read(member).replace(old, new, 1))
    else:
        path.write_bytes(path.read_bytes().replace(old, new, 1))
    with pytest.raises(isp.IspError, match=rf"{path.name}: .* 9\b.*Upgrade"):
        load(path)
