"""Sensor files as other tools and people write them."""

import pytest

import isp


def test_defects_may_have_decimal_points_and_capitals():
    sensor = isp.Sensor.from_dict(
        {"defects": {"Size": [64.0, 48.0], "Samples": [[7.0, 0]], "columns": [5.0]}}
    )
    defects = sensor.defects
    assert (defects.size, defects.samples.tolist(), defects.columns) == ((64, 48), [[7, 0]], (5,))


@pytest.mark.parametrize("column", [5.5, float("nan"), float("inf")])
def test_a_defect_between_samples_is_refused(column):
    with pytest.raises(isp.IspError, match="whole numbers"):
        isp.Sensor(defects={"size": [64, 48], "columns": [column]})


@pytest.mark.parametrize("target", ["pisp", "PiSP", " pisp "])
def test_a_pi_5_s_target_gives_its_zones_in_any_spelling(target):
    assert isp.Sensor(tuning={"target": target}).tuning.zones == (32, 32)
