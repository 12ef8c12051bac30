import json

import numpy as np
import pytest

from isp.errors import IspError
from isp.sensor.description import SRGB, Sensor

CCM = [[1.5, -0.25, -0.25], [-0.5, 2, -0.5], [0, -0.5, 1.5]]


@pytest.mark.parametrize(
    "given_levels, levels",
    [(12.5, (12.5,) * 4), ([1, 2, 3], (1, 2, 2, 3)), (np.arange(4), (0, 1, 2, 3)), (0, (0,) * 4)],
)
def test_levels_spread_over_the_bayer_channels(given_levels, levels):
    assert Sensor(black_level=given_levels).black_level == levels


def test_equal_sensors_hash_alike_whatever_they_were_made_from():
    sensor = Sensor("a", 64, 1023, CCM, [1, 2, 1.5])
    assert {sensor} == {Sensor("a", [64] * 4, np.uint16(1023), np.ravel(CCM), (0.5, 1, 0.75))}
    assert sensor.d65_white == (0.5, 1, 0.75)


@pytest.mark.parametrize("sensor", [Sensor("é", [1, 2, 3, 4.5], 1023, CCM, [0.5, 1, 0.7]), Sensor(), SRGB])
def test_save_and_load(tmp_path, sensor):
    sensor.save(tmp_path / "s.json")
    assert json.loads((tmp_path / "s.json").read_text())["version"] == 1
    assert Sensor.load(tmp_path / "s.json") == sensor


def test_a_file_needs_no_version_or_name_and_may_hold_notes(tmp_path):
    (tmp_path / "cam.json").write_text('{"black_level": 64, "comment": "unit 7"}', "utf-8-sig")
    assert Sensor.load(tmp_path / "cam.json") == Sensor("cam", 64)


def test_keys_as_people_type_them(tmp_path):
    (tmp_path / "cam.json").write_text('{"Name": null, "Black Level": 64, "WHITE-LEVEL": 1023}')
    assert Sensor.load(tmp_path / "cam.json") == Sensor("cam", 64, 1023)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("{", "not valid JSON"),
        ("[1]", "not a sensor file"),
        ('{"name": "a", "version": 4}', "format version 4"),
        ('{"name": "a", "blacklevel": 2}', "Write 'black_level'"),
        ('{"black_level": 2, "white": 900}', "Write 'white_level'"),
        ('{"black_level": 2, "Color Matrix": []}', "Write 'ccm'"),
        ('{"black_level": 2, "black_level": 3}', "'black_level' is there twice"),
        ('{"black_level": 2, "Black_Level": 3}', "'black_level' is there twice"),
        ('{"black_levels": 2, "Version": 4}', "format version 4"),
        ('{"black_level": NaN}', "finite"),
        ('{"black_level": [1, 2]}', "one number, three"),
        ('{"d65_white": [0.5, true, 0.7]}', "d65_white has true or false"),
        ('{"defects": {"size": [8, 8], "samples": [[2, false]]}}', "defects has true or false"),
        ('{"black_level": -1}', "from 0 to 65535"),
        ('{"black_level": 64, "white_level": 64}', "not above"),
        ('{"white_level": 0}', "not above"),
        ('{"d65_white": [0.5, 0, 1]}', "positive"),
        ('{"ccm": [[1, 0, 0], [1, 0, 0], [0, 0, 1]]}', "no inverse"),
        ('{"ccm": [[1, 1, 0], [0, 1, 0], [0, 0, 1]]}', "sum to"),
        ('{"ccm": [[10, -9, 0], [0, 1, 0], [0, 0, 1]]}', "±8"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(IspError, match=rf"s\.json: .*{cause}"):
        Sensor.load(tmp_path / "s.json")
