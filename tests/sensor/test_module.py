import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import isp
from isp.metrics import angular_error
from isp.sensor.description import write_document
from isp.sensor.module import module_document, module_record, module_sensor
from isp.shading import Shading
from isp.sources.readout import Readout, falloff

LENS = Readout(shading=(0.5, 0.4, 0.35))
AWB = {
    "ct_curve": [2856, 0.9, 0.4, 6504, 0.5, 0.75],
    "priors": [{"lux": 0, "prior": [2000, 0, 13000, 0]}],
    "modes": {"auto": {"lo": 2500, "hi": 8000}},
}
GOLDEN = isp.Sensor(
    "golden",
    64,
    1023,
    np.eye(3),
    (0.5, 1, 0.75),
    shading=LENS.shading_table(),
    tuning={"rpi.awb": AWB},
    defects={"size": [320, 240], "columns": [7]},
    measured_whites={"FL11": (0.66, 1, 0.5)},
)
RECORD = {"white": [0.5, 0.7], "golden_white": [0.5, 0.75], "kelvin": 6504}


@pytest.mark.parametrize("seed", range(4))
def test_a_module_gets_its_own_lights_and_lens_from_a_file(tmp_path, seed):
    rng = np.random.default_rng(seed)
    gains = np.insert(rng.uniform(0.8, 1.2, 2), 1, 1)
    lens = Readout(shading=tuple(LENS.shading + rng.uniform(-0.06, 0.06, 3)))
    measured = 300 * gains * GOLDEN.d65_white, lens.shading_table()
    document = module_document(replace(GOLDEN, defects=None), module_record(GOLDEN, *measured))
    write_document(tmp_path / "module.json", document)
    sensor = isp.Sensor.load(tmp_path / "module.json")
    assert sensor == module_sensor(GOLDEN, *measured) == isp.Sensor.from_dict(sensor.as_dict())
    assert_allclose(sensor.d65_white, gains * GOLDEN.d65_white, 5e-4)
    assert_allclose(sensor.shading.gains[0] * np.moveaxis(falloff(lens.shading, 24, 32), -1, 0), 1, 0.025)
    tungsten = gains * (0.9, 1, 0.4)
    wall = lens.frame(np.full((240, 320, 3), 0.6 * tungsten), sensor)
    result = isp.Pipeline("bayes", refine=False, preview=False).process(wall)
    assert angular_error(result.illuminant, tungsten) < 0.3 and abs(result.kelvin - 2856) < 60


def test_the_golden_unit_is_its_own_module():
    sensor = module_sensor(GOLDEN, GOLDEN.d65_white, GOLDEN.shading)
    assert_allclose(sensor.shading.gains, GOLDEN.shading.gains, 2e-4)
    assert_allclose(sensor.d65_white, GOLDEN.d65_white, 2e-4)
    assert_allclose(sensor.tuning.curve, GOLDEN.tuning.curve, 2e-4)
    assert module_record(GOLDEN, GOLDEN.d65_white, GOLDEN.shading).stored_bytes == 2 * (2 + 3 * 7 * 9)


def test_the_golden_white_is_the_measured_one_or_else_the_curves():
    assert module_record(GOLDEN, (1, 1, 1), light="FL11", kelvin=4000).golden_white == pytest.approx(
        (0.66, 0.5), 1e-3
    )
    assert module_record(GOLDEN, (1, 1, 1), light="A", kelvin=2856).golden_white == pytest.approx(
        (0.9, 0.4), 1e-3
    )
    with pytest.raises(isp.IspError, match=r"no white for A.* under D65 or FL11"):
        module_record(replace(GOLDEN, tuning=None), (1, 1, 1), light="A", kelvin=2856)


def test_a_golden_table_that_tints_the_centre_is_allowed_for():
    golden = isp.Sensor(
        d65_white=(0.6, 1, 0.75), shading=Shading.of(np.ones((3, 2, 2)) * [[[1.2]], [[1]], [[1]]])
    )
    sensor = module_sensor(golden, (0.55, 1, 0.75), Shading.of(np.ones((3, 4, 4))))
    assert_allclose(sensor.d65_white, sensor.shading.gains[0, :, 0, 0] * (0.55, 1, 0.75))


@pytest.mark.parametrize(
    ("keys", "hint"),
    [
        ({"white_point_record": [0.5, 0.7]}, "an object with white, golden_white and kelvin"),
        ({"white_point_record": RECORD | {"white": [0.5, 1, 0.7]}}, "R/G and B/G"),
        ({"white_point_record": RECORD | {"white": [512, 700]}}, "same light"),
        ({"white_point_record": RECORD | {"kelvin": "D65"}}, "kelvin"),
        ({"white_point_record": RECORD | {"shading": [1, 2]}}, "wrong shape"),
        ({"version": 3, "whitepoint_record": RECORD}, "Write 'white_point_record'"),
        ({"measured_whites": [1, 2, 3]}, "R, G and B for each"),
        ({"measured_whites": {"A": [1, 0, 3]}}, "positive"),
    ],
)
def test_a_bad_record_is_refused(tmp_path, keys, hint):
    (tmp_path / "m.json").write_text(json.dumps({"d65_white": [0.5, 1, 0.75]} | keys))
    with pytest.raises(isp.IspError, match=f"m.json: .*{hint}"):
        isp.Sensor.load(tmp_path / "m.json")


def test_an_earlier_files_notes_may_resemble_the_later_keys():
    notes = {"measured_white": "on Monday", "white_point_recorded": True}
    assert isp.Sensor.from_dict({"black_level": 64} | notes).black_level == (64,) * 4
