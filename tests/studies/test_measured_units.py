"""Models of measured units against the cameras that took their shots, and pass limits."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isp
from isp import IspError, Tolerances
from isp.calibration.colorimetry import chart_reflectances
from isp.report.variation import variation_tables, verdict
from isp.sources.materials import manufactured
from isp.sources.readout import Readout
from isp.sources.scenes import Scene
from isp.sources.virtual import VirtualSensor
from isp.studies.variation.limits import PassLimits
from isp.studies.variation.measurements import Shot, UnitMeasurements
from isp.studies.variation.modelling import GoldenModel
from isp.studies.variation.traits import broken, deviation, outliers
from tests.charts import CORNERS, SIZE, shoot, shoot_dark_and_flat
from tests.variation import only_the_units, with_probes, with_rivals  # noqa: F401

NOMINAL = VirtualSensor()
READING = {"size": SIZE, "format": "SRGGB10", "corners": CORNERS}


def drawn(tolerances, number):
    return tolerances.apply(NOMINAL, tolerances.draw(0, number), f"{number:02}")


def measurements(camera, light="D65", name="D65", lit=1):
    chart = camera.response(chart_reflectances(), light) * 0.8 * lit
    return UnitMeasurements({Shot("d65", name): chart}, (64,) * 4, (1023,) * 4)


def test_measured_units_and_their_own_tolerances_agree(tmp_path):
    tolerances = Tolerances({"sensitivity": 0.15, "peak_shift": 1})
    for number in range(16):
        shoot(tmp_path / f"units/{number}/D65.raw", drawn(tolerances, number), seed=number)
    options = {"max_scenes": 1, "jobs": 1, "min_yield": 0.6}
    measured = isp.vary(tmp_path / "units", tmp_path / "t.toml", black=64, **READING, **options)
    assert Tolerances.load(tmp_path / "t.toml") == measured.tolerances
    again = isp.vary(tmp_path / "t.toml", units=16, **options)
    assert measured.decision == again.decision == "white-point"
    for ours, theirs in zip(measured.summaries, again.summaries, strict=True):
        assert ours["yield_interval"][0] <= theirs["yield"] <= ours["yield_interval"][1]
        assert ours["mismatch"]["mean"] == pytest.approx(theirs["mismatch"]["mean"], rel=0.4)


def test_measured_units_look_at_the_given_scenes_and_say_what_was_assumed(tmp_path):
    for name in "ab":
        shoot(tmp_path / f"units/{name}.raw", NOMINAL, "blackbody:3000")
    (tmp_path / "paint.csv").write_text("wavelength,red,grey\n400,0.1,0.4\n700,0.6,0.4\n")
    rows = []
    study = isp.vary(
        tmp_path / "units", scenes=tmp_path / "paint.csv", black=64, on_rows=rows.extend, **READING
    )
    assert {row["scene"] for row in rows} == {str(tmp_path / "paint.csv")}
    assert (rows[0]["true_r"], 1, rows[0]["true_b"]) == pytest.approx(NOMINAL.true_light("D55"), rel=0.02)
    assert all(part in " ".join(study.notes) for part in ("blackbody:3000", "a flat frame", "a dark frame"))


@pytest.mark.parametrize("number", [2, 3, 4])
def test_a_model_predicts_surfaces_and_a_light_that_it_never_saw(number):
    """The lamp is warmer than its name says, and lights the chart unevenly."""
    golden, unit = (drawn(Tolerances.illustrative(), each) for each in (1, number))
    own, goldens = (
        measurements(each, "D60", lit=np.linspace(0.9, 1.1, 24)[:, None]) for each in (unit, golden)
    )
    fitted = GoldenModel.of(goldens, NOMINAL.sensitivities)
    models = [fitted.model("", each)[0] for each in (own, goldens)]

    def difference(cameras):
        one, other = (np.log(each.response(manufactured(), "A")) for each in cameras)
        return (one - other)[:, ::2] - (one - other)[:, 1:2]

    truth = difference([unit, golden])
    assert np.abs(difference(models) - truth).mean() < 0.005 < np.abs(truth).mean() / 4


def test_a_model_has_the_units_own_black_levels_and_lens():
    lens = Readout(shading=(0.4, 0.3, 0.2)).shading_table()
    unit = replace(measurements(NOMINAL), black=(60, 64, 65, 70), lens=lens, noise=0.001)
    camera, _ = GoldenModel.of(unit, NOMINAL.sensitivities).model("", unit)
    wall = Scene.lifted(np.full((240, 320, 3), 0.7))
    assert camera.expose(wall, exposure=0).pixels[:2, :2].tolist() == [[60, 64], [65, 70]]
    even = isp.Pipeline().front_end(camera.expose(wall)).linear()[4:-4, 4:-4]
    red = camera.expose(wall).pixels[::2, ::2] - 60
    assert red[0, 0] / red[60, 80] == pytest.approx(0.6, abs=0.04)
    np.testing.assert_allclose(even / even[116, 156], 1, atol=0.02)


def test_tolerances_keep_how_channels_move_together():
    common = np.random.default_rng(0).normal(0.01, 0.03, 40)
    tolerances = Tolerances.measured([{"shading": np.array([2, 1, 0]) * each} for each in common])
    draws = np.array([tolerances.draw(0, unit)["shading"] for unit in range(400)])
    red, green, _ = (draws * tolerances.deviations["shading"]).T
    np.testing.assert_allclose(red, 2 * green, atol=1e-3)
    assert (green.mean(), green.std()) == pytest.approx((common.mean(), common.std(ddof=1)), abs=0.004)


@given(seed=st.integers(0, 1000), min_yield=st.sampled_from([0.8, 0.9, 0.99]))
def test_pass_limits_reach_the_yield_by_narrowing_the_trait_that_matters(seed, min_yield):
    golden = measurements(NOMINAL)
    whites = np.random.default_rng(seed).normal(0, 0.05, (100, 2))
    same = deviation(golden, golden)
    units, is_good = [replace(same, white=white) for white in whites], np.abs(whites[:, 0]) < 0.05
    limits = PassLimits.reaching(min_yield, units, is_good, golden)
    passes = np.array([all(check.passed for check in limits.compare(unit)) for unit in units])
    assert is_good[passes].mean() >= min_yield and passes[is_good].mean() > 0.4


def test_a_unit_that_lacks_a_shot_is_not_held_against_the_limits(tmp_path):
    golden = replace(measurements(NOMINAL), corner_loss=np.zeros(3))
    limits = PassLimits({"R/G": (0.99, 1.01), "shading": (-0.02, 0.02)}, golden)
    shoot(tmp_path / "A.raw", NOMINAL, "A")
    with pytest.raises(IspError, match="chart under D65"):
        limits.hold(isp.calibrate(tmp_path, black=64, **READING))
    shoot(tmp_path / "D65.raw", NOMINAL)
    with pytest.raises(IspError, match="Add a flat frame"):
        limits.hold(isp.calibrate(tmp_path, black=64, **READING))
    shoot_dark_and_flat(tmp_path, NOMINAL)
    assert [check.passed for check in limits.hold(isp.calibrate(tmp_path, **READING))] == [True, True]


def test_a_gross_fault_stands_out_even_among_three_units():
    golden = replace(measurements(NOMINAL), same_exposure=True)
    levels = {"a": 1, "b": 0.85, "dim": 0.3}
    units = {
        name: replace(measurements(NOMINAL, lit=lit), same_exposure=True) for name, lit in levels.items()
    }
    found = outliers({name: deviation(unit, golden) for name, unit in units.items()})
    assert {name: [*traits] for name, traits in found.items()} == {"dim": ["sensitivity"]}


def test_the_furthest_outlier_comes_first_so_that_the_headline_names_it():
    levels = {f"sound {i}": 1 for i in range(9)} | {"a": 0.8, "b": 1.2, "dim": 0.3}
    units = {
        name: replace(measurements(NOMINAL, lit=lit), same_exposure=True) for name, lit in levels.items()
    }
    found = outliers({name: deviation(unit, units["sound 0"]) for name, unit in units.items()})
    assert [*found] == ["dim", "a", "b"]


def test_a_few_far_units_are_broken_but_more_than_a_tenth_or_than_the_yield_may_lose_all_count():
    odd = {"red": {"R/G": 9}, "near": {"B/G": -5}, "dim": {"sensitivity": -9, "noise": 4}}
    assert broken(odd, 20, 0.9) == {"red": ["R/G"], "dim": ["sensitivity"]}
    assert broken(odd, 19, 0.5) == broken(odd, 20, 0.95) == {}
    second_lot = {f"unit {i}": {"R/G": 6, "sensitivity": -9} for i in range(8)}
    assert broken(second_lot, 20, 0.5) == {}


def test_a_broken_unit_does_not_decide_the_calibration(tmp_path):
    """Nine of nine show a yield of 66%, and nine of ten only one of 55%."""
    for number in range(9):
        shoot(tmp_path / f"{number}.raw", NOMINAL)
    shoot(tmp_path / "red.raw", VirtualSensor(NOMINAL.sensitivities * [[1.4], [1], [1]]))
    study = isp.vary(tmp_path, black=64, light="D65", max_scenes=1, jobs=1, min_yield=0.6, **READING)
    assert study.passes[-1, study.deciding].tolist() == [False, True, True]
    assert (study.decision, study.passed, study.broken) == ("golden", [9, 9, 9], {"red.raw": ["R/G"]})
    assert "The yield leaves out 1 broken unit: red.raw (R/G)." in verdict(study)


@pytest.mark.usefixtures("with_probes")
def test_the_worst_units_are_blamed_on_the_tolerance_that_matters():
    study = isp.vary(Tolerances({"crosstalk": 0.05, "noise": 0.001}), units=5, max_scenes=1, jobs=1)
    assert any(abs(unit.draw["noise"][0]) > abs(unit.draw["crosstalk"][0]) for unit in study.units)
    (worst,) = (table for table in variation_tables(study) if table.title == "Worst units")
    assert {row[1].split()[0] for row in worst.rows} == {"crosstalk"}
