"""Each JSON and TOML format with one value or a few bytes wrong is loaded, and then used."""

import json
import math
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import isp
from firmware_sim import check_dumps, load_target, simulate
from firmware_sim.handover.formats import decode_hex
from firmware_sim.live.snapshots import Note, Snapshots
from hil_tests.limits import load_limits
from hil_tests.results import CHECKS, Results
from isp.io.files import OverwriteGuard
from isp.report.evaluation import change_verdict, worse_frames
from isp.report.qualification import Outcome
from isp.sensor.tuning_writer import BaseTuning, write_tuning
from isp.sources.dataset import read_categories
from isp.sources.spectra import read_sensitivities
from isp.sources.virtual import VirtualSensor
from isp.studies.accuracy_baseline import AccuracyBaseline
from isp.studies.baseline import Baseline
from isp.studies.variation.limits import PassLimits
from isp.studies.variation.tolerances import KINDS, Tolerances
from isp.studies.variation.traits import deviation
from tests.fuzz.text_mutations import RENAMED, as_toml, changed, mutants, spliced, works_or_gets_one_line
from tests.headers import export_and_compile

CCM = [1.5, -0.25, -0.25, -0.5, 2, -0.5, 0, -0.5, 1.5]
AWB = {
    "ct_curve": [3000, 0.9, 0.4, 7000, 0.5, 0.8],
    "modes": {"auto": {"lo": 2500, "hi": 8000}},
    "priors": [{"lux": 0, "prior": [2000, 0, 13000, 0]}, {"lux": 800, "prior": [2000, 0, 6000, 2]}],
    **{"bayes": 1, "sensitivity_r": 1, "whitepoint_b": 0, "transverse_pos": 0.02, "transverse_neg": 0.02},
    **{"delta_limit": 0.2, "coarse_step": 0.2, "min_pixels": 1, "min_G": 32, "min_regions": 10},
}
SENSOR = {
    "version": 1,
    "name": "camera",
    "black_level": [64, 64, 64],
    "white_level": 1023,
    "ccm": CCM,
    "d65_white": [0.5, 1, 0.7],
    "black_16bit": 4096,
    "shading": {"temperatures": [3000, 6000], "gains": np.full((2, 3, 2, 2), 1.1).tolist()},
    "gamma": [[0, 0], [0.25, 0.5], [1, 1]],
    "tuning": {"rpi.awb": {"bayes": 0}},
}
TUNING = {
    "version": 2.0,
    "target": "bcm2835",
    "algorithms": [
        {"rpi.black_level": {"black_level": 4096}, "rpi.awb": AWB},
        {"rpi.ccm": {"ccms": [{"ct": 3000, "ccm": CCM}, {"ct": 7000, "ccm": CCM}]}},
        {
            "rpi.contrast": {"gamma_curve": [0, 0, 16384, 49152, 65535, 65535]},
            "rpi.alsc": {
                "calibrations_Cr": [{"ct": ct, "table": [1.2] * 192} for ct in (3000, 5000)],
                "luminance_lut": [1.5] * 192,
                "luminance_strength": 0.5,
            },
        },
    ],
}
ROWS = {"400": [0, 0.5, 2], "550": [1, 2, 0], "700": [2, 0, 0]}
SPECTRA = {"spectral_data": {"index": {"main": ["R", "G", "B"]}, "data": {"main": ROWS}}}
RUN = {
    "name": "c fixed",
    "mode": {"backend": "c"},
    "stages": [{"name": "sift", "p50_ms": 1, "iqr_ms": 0.1}],
    "total": {"name": "total", "p50_ms": 5, "iqr_ms": 0},
}
PROFILE = {
    "version": 1,
    **RUN,
    "machine": {"board": None, "cpu": "x", "architecture": "y"},
    "runs": [RUN] * 2,
}
PRECISION = {
    "version": 1,
    "floating": False,
    "gain": {"bits": 12, "fraction": 8, "rounding": "floor", "overflow": "wrap"},
}
TARGET = {
    **{"version": 1, "fps": 30, "gain_delay": 2, "frame_buffers": 2, "memory_kib": 8192, "packed": True},
    **{"profile": "profile.json", "profile_scale": 2, "costs_ms": {"front_end": 12, "recognition": 70}},
    "control": {
        **{"interval": 2, "spread": True, "score_margin": 0.5, "confirmations": 1, "coverage_margin": 0.2},
        **{"speed": 0.3, "still_slew": 0.004, "slew": 0.015, "cut": 0.1},
    },
}
TOLERANCES = {
    **{name: kind.illustrative for name, kind in KINDS.items()},
    "readout": {"bits": 12, "black": 256, "full_well": 6000, "read_noise": 2.5, "shading": [0.3] * 3},
    "curves": {name: [1] * 81 for name in ("red", "green", "blue")},
    "pattern": {"mean": [0.1] * 13, "mixing": np.eye(13, dtype=int).tolist()},
}
PASS_LIMITS = {
    "limits": {"red": [0.9, 1.1], "black_level": [-2, 2], "shading": [-0.1, 0.1], "noise": [0, 2]},
    "golden": {
        "black_level": [64] * 4,
        "white_level": [1023] * 4,
        "corner_loss": [0.3] * 3,
        "noise": 0.01,
        "charts": [{"name": "d65", "light": "D65", "patches": [[0.2, 0.4, 0.3]] * 24}],
    },
}
LIMITS = {"version": 1, "frame_rate": {"frames": 90, "error": 0.02}, "soak": {"seconds": 1}}


def stored(name):
    return json.loads((Path(__file__).parents[1] / "stored" / name).read_text())


MODULE = stored("v3/sensor.json")
MODULE["defects"] = {"size": [32, 24], "order": "BGGR", "samples": [[7, 0], [2, 20]], "columns": [5]}
COUNTS, EVALUATION, RESULTS = map(stored, ("v1/instructions.json", "v1/evaluation.json", "v2/results.json"))
MOSAIC = np.random.default_rng(0).integers(200, 700, (24, 32), np.uint16)
FRAME = isp.Frame.from_array(MOSAIC, "SRGGB10", isp.Sensor("camera", 64, ccm=CCM))


@cache
def pipeline(awb):
    return isp.Pipeline(awb, model="paper")


def use_sensor(path):
    sensor = isp.Sensor.load(path)
    sensor.save(path)
    assert isp.Sensor.load(path) == sensor
    frame = isp.Frame.from_array(MOSAIC, "SRGGB10", sensor)
    result = pipeline("bayes" if sensor.tuning else "gray-world").process(frame)
    assert min(result.gains) == 1 and np.isfinite(result.illuminant).all()


def use_spectra(path):
    assert np.isfinite(VirtualSensor(read_sensitivities(path)).true_light("D65")).all()


def use_baseline(path):
    assert not any("\n" in line for line in Baseline.load(path).slowdowns(PROFILE))


def use_counts(path):
    assert not any("\n" in line for line in Baseline.load(path).slowdowns(COUNTS))


def use_evaluation(path):
    for change in AccuracyBaseline.load(path).compare(EVALUATION).changes:
        json.dumps(
            [change.as_dict(), change_verdict(change), worse_frames(change)], allow_nan=False, default=str
        )


def use_base_tuning(path):
    measured = isp.Sensor.from_dict(TUNING)
    document = BaseTuning.load(path, "vc4").with_calibration(measured, measured.shading, (4096,) * 4)
    isp.Sensor.from_dict(document)
    write_tuning(path, document)
    assert isp.Sensor.load(path).ccm == measured.ccm


def use_note(path):
    Note.load(path)
    json.dumps(Snapshots(path.parent, {}).listing(), allow_nan=False)


def use_results(path):
    results = Results(path.parent, None, OverwriteGuard([]), RESULTS["rig"], add=True)
    results.write(Outcome(results.checks), [])
    assert tuple(check["name"] for check in json.loads(path.read_text())["checks"]) == CHECKS


def use_precision(path):
    isp.Pipeline(precision=path, model="paper").process(FRAME)


def use_target(path):
    (path.parent / "profile.json").write_text(json.dumps(PROFILE))
    json.dumps(simulate(FRAME, target=load_target(path), frames=3, model="paper").as_dict(), allow_nan=False)


def use_tolerances(path):
    tolerances = Tolerances.load(path)
    golden = replace(VirtualSensor(), readout=tolerances.readout)
    tolerances.apply(golden, tolerances.draw(0, 1), "unit").readout.mosaic(np.full((4, 4, 3), 0.5))


def use_pass_limits(path):
    limits = PassLimits.load(path)
    assert all(
        math.isfinite(check.value) for check in limits.compare(deviation(limits.golden, limits.golden))
    )


def use_limits(path):
    assert all(0 <= limit < math.inf for table in load_limits(path).values() for limit in table.values())


FORMATS = {
    "sensor.json": (SENSOR, use_sensor),
    "tuning.json": (TUNING, use_sensor),
    "module.json": (MODULE, use_sensor),
    "base.json": (TUNING, use_base_tuning),
    "spectra.json": (SPECTRA, use_spectra),
    "categories.json": ({"1": "sky", "3": "sand"}, read_categories),
    "baseline.json": (PROFILE, use_baseline),
    "counts.json": (COUNTS, use_counts),
    "evaluation.json": (EVALUATION, use_evaluation),
    "snapshot-0001.json": (stored("v1/snapshot-0001.json"), use_note),
    "results.json": (RESULTS, use_results),
    "precision.toml": (PRECISION, use_precision),
    "target.toml": (TARGET, use_target),
    "tolerances.toml": (TOLERANCES, use_tolerances),
    "pass.toml": (PASS_LIMITS, use_pass_limits),
    "limits.toml": (LIMITS, use_limits),
}


def text_of(name, document):
    return as_toml(document) if name.endswith(".toml") else json.dumps(document)


@pytest.mark.parametrize("name", FORMATS)
def test_the_unchanged_document_works(tmp_path, name):
    document, use = FORMATS[name]
    (tmp_path / name).write_text(text_of(name, document))
    use(tmp_path / name)


@pytest.mark.parametrize("name", FORMATS)
@given(draws=st.data())
def test_a_changed_document_works_or_gets_one_line(tmp_path, name, draws):
    document, use = FORMATS[name]
    by_value = mutants(document).map(lambda mutant: text_of(name, mutant).encode())
    (tmp_path / name).write_bytes(draws.draw(by_value | spliced(text_of(name, document))))
    with works_or_gets_one_line():
        use(tmp_path / name)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    "text",
    ["", "[" * 5000, '{"a":' * 900 + "1" + "}" * 900, "a." * 30_000 + "a = 1", "fps = 0x" + "f" * 5000],
    ids=["empty", "brackets", "objects", "dotted key", "digits"],
)
def test_empty_deep_and_long_documents_are_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(isp.IspError, match=name):
        FORMATS[name][1](tmp_path / name)


@pytest.mark.parametrize("name", FORMATS)
def test_a_huge_file_and_a_folder_are_refused_unread(tmp_path, name):
    with open(tmp_path / name, "wb") as file:
        file.truncate((64 << 20) + 1)
    (folder := tmp_path / "a" / name).mkdir(parents=True)
    for path, cause in ((tmp_path / name, "larger than the limit"), (folder, "not a file")):
        with pytest.raises(isp.IspError, match=f"{name}: .*{cause}"):
            FORMATS[name][1](path)


@pytest.mark.parametrize(
    "name, path, value",
    [
        ("results.json", ("checks", 0, "name"), "unheard-of"),
        ("results.json", ("checks", 0, "measurements", 0, "met"), None),
        ("results.json", ("checks", 0, "measurements", 0, "limit"), [{}]),
        ("results.json", ("rig", "camera"), "a\nb"),
        ("baseline.json", ("total", "name"), "x"),
        ("baseline.json", ("stages", 0, "name"), None),
        ("baseline.json", ("stages",), []),
        ("counts.json", ("mode", "format"), RENAMED),
    ],
)
def test_damage_that_could_pass_a_gate_or_break_a_message_gets_one_line(tmp_path, name, path, value):
    document, use = FORMATS[name]
    (tmp_path / name).write_text(json.dumps(changed(document, path, value)))
    with pytest.raises(isp.IspError, match=rf"{name}: [^\n]*$"):
        use(tmp_path / name)


def test_millions_of_tiny_values_are_refused_unparsed(tmp_path):
    (tmp_path / "s.json").write_text("[" + "[]," * 1_000_000 + "0]")
    with pytest.raises(isp.IspError, match="too many values"):
        isp.Sensor.load(tmp_path / "s.json")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    made = export_and_compile(FRAME, tmp_path_factory.mktemp("export"), model="paper")
    dumps = tmp_path_factory.mktemp("dumps")
    shutil.copy(made.folder / "gains.bin", dumps)
    return made.folder, json.loads(json.dumps(made.manifest)), dumps


@settings(max_examples=8)
@given(draws=st.data())
def test_a_changed_manifest_checks_or_gets_one_line(exported, draws):
    folder, manifest, dumps = exported
    (folder / "manifest.json").write_text(json.dumps(draws.draw(mutants(manifest))))
    with works_or_gets_one_line():
        assert not check_dumps(dumps, folder).failures()


def test_a_manifest_without_stages_passes_no_dumps(exported):
    folder, manifest, dumps = exported
    (folder / "manifest.json").write_text(json.dumps(manifest | {"stages": []}))
    with pytest.raises(isp.IspError, match="not the manifest"):
        check_dumps(dumps, folder)


@example(b"@x")
@given(spliced("// gains\n@0 1000 /* g */ 10_00\n@2 xxxx\n"))
def test_changed_hex_decodes_or_gets_one_line(data):
    with works_or_gets_one_line():
        values, known = decode_hex(data, np.dtype("<i2"))
        assert values.shape == known.shape
