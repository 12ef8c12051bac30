import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import beta

import isp
from isp import IspError, Tolerances
from isp.calibration.colorimetry import WAVELENGTHS
from isp.report.variation import verdict
from isp.sensor.module import module_sensor
from isp.sources.reader import Reader
from isp.sources.readout import Readout
from isp.sources.virtual import VirtualSensor
from isp.studies.variation.rivals import RIVALS
from isp.studies.variation.tiers import decide
from isp.studies.variation.tolerances import KINDS
from isp.studies.variation.virtual_units import setups
from tests.variation import only_the_units, with_probes, with_rivals  # noqa: F401

CLEAN = Readout(bits=16, black=0, full_well=math.inf)
SMALL = {"max_scenes": 2, "light": "D55", "jobs": 1}


def rows_of(tolerances, **options):
    rows = []
    return isp.vary(tolerances, on_rows=rows.extend, **SMALL | options), rows


def test_zero_tolerances_give_zero_spread():
    variation, _ = rows_of(Tolerances(dict.fromkeys(KINDS, 0)), units=3)
    assert all(spread["sd"] == spread["max"] == 0 for spread in variation.white_points.values())
    for summary in variation.summaries:
        assert [summary[name]["sd"] for name in ("error", "reproduction_error", "delta_e", "mismatch")] == [
            0
        ] * 4
        assert (summary["mismatch"]["max"], summary["same_detection"], summary["yield"]) == (0, 1, 1)


def test_channel_gains_move_the_true_light_but_not_gray_worlds_reproduction_error():
    variation, rows = rows_of(Tolerances({"sensitivity": 0.1}, CLEAN), units=4)
    golden = {row["scene"]: row for row in rows_of(Tolerances({}, CLEAN), units=1)[1] if not row["refine"]}
    gains = {unit.name: np.exp(0.1 * np.array(unit.draw["sensitivity"])) for unit in variation.units}
    for row in (row for row in rows if not row["refine"]):
        (r, g, b), nominal = gains[row["unit"]], golden[row["scene"]]
        assert (row["true_r"], row["true_b"]) == pytest.approx(
            (nominal["true_r"] * r / g, nominal["true_b"] * b / g)
        )
        assert row["reproduction_error"] == pytest.approx(nominal["reproduction_error"], abs=0.01)
    assert variation.white_points["angle"]["mean"] > 1


def test_rows_are_what_the_pipeline_gives_on_the_units_frames():
    tolerances, golden = Tolerances.illustrative(), VirtualSensor()
    _, rows = rows_of(tolerances, units=1, seed=5, max_scenes=1, awb=["gray-world", "max-rgb"])
    unit = tolerances.apply(golden, tolerances.draw(5, 1), "unit 1")
    own = unit.expose(*setups(None, ["D55"], 1, Reader())[0], seed=(5, 0))
    frames = {"per-unit": own, "golden": isp.Frame.from_array(own.pixels, "SRGGB10", golden.sensor)}
    record = module_sensor(golden.sensor, unit.true_light("D65"), unit.readout.shading_table())
    frames["white-point"] = isp.Frame.from_array(own.pixels, "SRGGB10", record)
    assert len(rows) == 12
    for row in rows:
        result = isp.Pipeline(row["awb"], row["refine"]).process(frames[row["calibration"]])
        assert result.illuminant == (row["r"], 1, row["b"])


def test_the_yield_counts_units_within_every_limit_and_has_the_exact_interval():
    variation, rows = rows_of(Tolerances({"black_level": 3}), units=8, budget={"mismatch": 0.7, "error": 30})
    means = {
        unit.name: np.mean(
            [
                row["mismatch"]
                for row in rows
                if (row["unit"], row["calibration"], row["refine"]) == (unit.name, "golden", False)
            ]
        )
        for unit in variation.units
    }
    passed, summary = sum(mean <= 0.7 for mean in means.values()), variation.summaries[0]
    assert 0 < passed == summary["passed"] < 8
    assert summary["yield_interval"] == pytest.approx(
        [beta.ppf(0.025, passed, 9 - passed), beta.ppf(0.975, passed + 1, 8 - passed)]
    )
    assert variation.summaries[4]["yield"] == 1  # a unit's own calibration knows its black level
    assert not variation.illustrative


@pytest.mark.usefixtures("with_probes")
def test_the_tolerance_that_matters_most_comes_first_and_calibration_undoes_shading():
    variation, _ = rows_of(Tolerances({"noise": 0.01, "shading": 0.1, "black_level": 0.05}), units=1)
    first = variation.influence[0]
    assert first["tolerance"] == "shading" and first["mismatch_per_unit"] < first["mismatch"] / 4


@pytest.mark.usefixtures("with_probes")
def test_probes_that_share_the_shots_give_the_effect_of_all_of_them(monkeypatch):
    def effect():
        study = isp.vary(Tolerances({"crosstalk": 0.02}), units=1, max_scenes=16, refine=False, jobs=1)
        return [probe.shots for probe in study.probes], study.influence[0]["mismatch"]

    shots, shared = effect()
    monkeypatch.setattr("isp.studies.variation.virtual_units._FEWEST_TO_SHARE", 17)
    assert (shots, effect()) == ([8, 8], ([16, 16], pytest.approx(shared, rel=0.05)))


def test_each_tolerance_changes_what_it_names():
    bumps = np.exp(-(((WAVELENGTHS - np.array([[680], [540], [460]])) / 8) ** 2))
    golden = VirtualSensor(bumps)

    def unit(name, deviation):
        return Tolerances({name: deviation}).apply(golden, {name: [1.0] * KINDS[name].values}, name)

    def peaks(camera):
        return WAVELENGTHS[camera.sensitivities.argmax(axis=1)].tolist()

    assert (peaks(unit("peak_shift", 10)), peaks(unit("ir_cut", 10))) == ([680, 550, 470], [690, 540, 460])
    mixing = [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]]
    np.testing.assert_allclose(unit("crosstalk", 0.2).sensitivities, mixing @ bumps, atol=1e-12)
    assert unit("black_level", 2).readout == replace(golden.readout, black=66)
    assert unit("shading", 0.1).readout.shading == (0.1, 0.1, 0.1)
    grey = np.full((100, 100, 3), 0.3)
    assert unit("noise", math.log(2)).readout.mosaic(grey).std() == pytest.approx(
        2 * golden.readout.mosaic(grey).std(), rel=0.02
    )


def test_a_units_draws_are_standard_normal_and_independent_of_other_tolerances():
    alone, all_of_them = Tolerances({"ir_cut": 1}), Tolerances.illustrative()
    draws = [alone.draw(0, unit)["ir_cut"][0] for unit in range(1000)]
    assert (np.mean(draws), np.std(draws)) == pytest.approx((0, 1), abs=0.08)
    assert all_of_them.draw(0, 7)["ir_cut"] == [draws[7]] != alone.draw(1, 7)["ir_cut"]


def test_tolerances_survive_their_file(tmp_path):
    tolerances = Tolerances({"ir_cut": 2.5, "noise": 0}, Readout(bits=12, black=200))
    tolerances.save(tmp_path / "t.toml")
    assert Tolerances.load(tmp_path / "t.toml") == tolerances


@pytest.mark.parametrize(
    "text, hint",
    [
        ("sensitivity = 4", "from 0 to 0.5"),
        ('noise = "5%"', "a number"),
        ("noise = nan", "a number"),
        ("gain = 0.1", "Use sensitivity"),
        ("[readout]\nnoise = 0.1", "above it"),
        ("noise = 0\n[readout]\nbits = 1e9", "8 to 16"),
        ("version = 3", "Upgrade"),
        ("noise = 0\n[curves]\nred = [1]", "81 numbers"),
        ("noise = 0\n[pattern]\nmeans = 0", "Use mean, mixing"),
        ("# nothing", "no tolerances"),
    ],
)
def test_a_bad_tolerance_file_is_named_with_its_fault(tmp_path, text, hint):
    (tmp_path / "t.toml").write_text(text)
    with pytest.raises(IspError, match=f"t.toml: .*{hint}"):
        isp.vary(tmp_path / "t.toml")


@pytest.mark.parametrize(
    "passed, count, decision",
    [
        ((40, 40, 40), 40, "golden"),  # 0.025^(1/40) = 91%
        ((38, 40, 40), 40, "white-point"),
        ((5, 38, 40), 40, "per-unit"),
        ((38, 38, 38), 40, "undecided"),
        ((5, 34, 39), 40, "undecided"),
        ((0, 10, 10), 10, "white-point"),
        ((10, 10, 10), 10, "undecided"),
        ((5, 20, 25), 40, "neither"),
    ],
)
def test_the_cheapest_tier_that_reaches_the_yield_is_chosen(passed, count, decision):
    assert decide(passed, count, 0.9) == decision


@pytest.mark.usefixtures("with_rivals")
def test_channel_gains_need_a_white_point_unless_the_refinement_is_off():
    study = isp.vary(Tolerances({"sensitivity": 0.1}), units=11, min_yield=0.7, max_scenes=1, jobs=1)
    assert (study.decision, study.passed[1]) == ("white-point", 11)
    assert study.costs["white-point"] == {"shots": 1, "bytes": 2 * (2 + 9 * 7 * 3)}
    # Gray-world divides any gain out.
    cheaper = {(each["awb"], each["refine"]): each["calibration"] for each in study.cheaper}
    assert cheaper["gray-world", False] == cheaper["gray-edge", False] == "golden"
    headline = verdict(study)
    assert "1 shot and 382 bytes" in headline and "With --no-refine, golden would do (11 of 11)" in headline
    assert "too few to tell whether other scenes" in headline


@pytest.mark.parametrize(
    "tolerance, budget, min_yield, tier",
    [("sensitivity", 0.1, 0.3, "golden"), ("shading", 0.05, 0.7, "white-point")],
)
@pytest.mark.usefixtures("with_rivals")
def test_rivals_win_and_score_just_as_when_they_are_asked_for(tolerance, budget, min_yield, tier):
    """Four units can show a yield of 30%. For 70% their share has to do."""
    options = {"units": 4, "max_scenes": 1, "jobs": 1, "min_yield": min_yield, "budget": {"mismatch": budget}}
    unasked, asked = (
        isp.vary(Tolerances({tolerance: 0.1}), awb=awb, refine=False, **options)
        for awb in ("max-rgb", ["max-rgb", *(awb for awb in RIVALS if awb != "max-rgb")])
    )
    expected = [each for each in asked.cheaper if each["calibration"] != "per-unit"]
    assert {each["calibration"] for each in expected} == {tier}
    assert unasked.cheaper == [pytest.approx(each) for each in expected]


def test_a_study_too_small_to_show_a_yield_still_names_what_may_do_with_less():
    study = isp.vary(Tolerances({"sensitivity": 0.2}), units=3, max_scenes=1, jobs=1)
    assert study.decision == "white-point" and "With --no-refine, golden may do (3 of 3)" in verdict(study)


@pytest.mark.usefixtures("with_rivals")
def test_a_golden_file_without_its_daylight_white_is_tried_too():
    options = {"units": 6, "max_scenes": 1, "jobs": 1, "min_yield": 0.5, "budget": {"mismatch": 0.7}}
    study, asked = (
        isp.vary(Tolerances({"sensitivity": 0.1}), daylight=on, **options) for on in (True, False)
    )
    assert (study.decision, asked.decision) == ("white-point", "golden")
    (entry,) = (each for each in study.cheaper if not each["daylight"])
    assert entry["error"] == pytest.approx(asked.summaries[1]["error"]["mean"])
    assert "With --no-daylight, golden would do (6 of 6)" in verdict(study)


def test_each_kind_of_scene_gets_the_decision_of_its_own_rows():
    options = {"units": 6, "max_scenes": 5, "light": None, "min_yield": 0.5, "refine": False}
    errors = {row["scene"]: row["error"] for row in rows_of(Tolerances({}), **options | {"units": 1})[1]}
    limit = np.mean([*errors.values()]) + 0.01
    study, _ = rows_of(Tolerances({}), budget=limit, **options)
    kinds = "sky", "foliage", "skin", "indoor", "lamps"
    expected = {
        kind: "golden" if error <= limit else "neither"
        for kind, error in zip(kinds, errors.values(), strict=True)
    }
    assert {kind: group["decision"] for kind, group in study.scenes["groups"].items()} == expected
    assert study.decision == "golden" and 0.3 < study.scenes["resampled"]["golden"] < 0.7
    headline = verdict(study)
    assert "5 built-in scenes of sky, foliage, skin, indoor and lamps" in headline
    assert "Other scenes could change the decision" in headline and "alone gives neither" in headline


def test_identical_units_are_golden_and_the_refinement_lowers_their_error():
    study = isp.vary(Tolerances({}), units=1, min_yield=0.02, jobs=1)
    unrefined, refined = (summary["error"]["mean"] for summary in study.summaries[:2])
    assert (study.decision, study.shots) == ("golden", 20) and refined < unrefined
    assert "would not change the decision" in verdict(study)


def test_the_refinement_lowers_the_error_on_cube_too(data):
    study = isp.vary(Tolerances({}), units=1, scenes=data / "cube", max_scenes=12, jobs=1)
    assert study.summaries[1]["error"]["mean"] < study.summaries[0]["error"]["mean"]
