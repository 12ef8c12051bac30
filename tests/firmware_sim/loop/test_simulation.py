"""Scenarios, targets and their figures."""

import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import isp
from firmware_sim import Control, FrameLoop, Target, load_target, simulate
from firmware_sim.loop.budget import MILLISECOND, Processor
from firmware_sim.loop.shots import Scenario, Shot
from isp.metrics import angular_error
from isp.report.simulation import simulation_facts, simulation_verdict
from tests.photographs import scene, shoot


@pytest.fixture(scope="module")
def trees():
    return shoot(scene("trees"))


@pytest.fixture
def brief_fit(monkeypatch):
    """Shortens the four runs in which a fit measures the settling."""
    monkeypatch.setattr("firmware_sim.loop.simulation._SETTLING_FRAMES", 0)


def gains_of(simulation):
    return np.array([frame["gains"] for frame in simulation.as_dict()["frames"]])


def largest_step(gains):
    return np.abs(gains[1:] / gains[:-1] - 1).max()


@pytest.mark.parametrize("awb", ["gray-world", "max-rgb"])
def test_a_noisy_still_scene_holds_its_gains(trees, awb):
    simulation = simulate(trees, frames=30, awb=awb)
    assert len({record.result.gains for record in simulation.records}) > 1
    assert simulation.summary["max_gain_step"] == pytest.approx(largest_step(gains_of(simulation)))
    assert largest_step(gains_of(simulation)) < 0.005


def test_a_step_of_light_settles_in_time(trees):
    simulation = simulate(trees, scenario="light-step", frames=48)
    end = np.mean([record.result.illuminant for record in simulation.records[-8:]], axis=0)
    errors, step = angular_error(1 / gains_of(simulation), end)[12:], simulation.summary["settling"]
    assert errors[0] > 10 and errors[15:].max() < 1
    assert step["frames"] == np.flatnonzero(errors > 1)[-1] + 1
    assert step["overshoot_degrees"] < 0.25  # the noise of the estimate itself


def test_a_step_of_light_does_not_wait_for_a_slow_recognition(trees):
    simulation = simulate(trees, scenario="light-step", frames=48, interval=24, spread=True, preview=False)
    assert simulation.summary["settling"]["frames"] <= 15


@pytest.mark.parametrize("spread", [False, True])
@pytest.mark.parametrize("event", [8, 9])  # on a frame that starts a recognition, and just after one
def test_a_cut_between_scenes_of_one_gray_world_light_settles_without_overshoot(trees, event, spread):
    light = isp.Pipeline().process(trees).initial_illuminant  # the wall's, which is grey on average
    cut = Scenario("cut", Shot(trees, light), isp.Pipeline(), event + 24, event)
    loop = FrameLoop(Target(control=Control(spread=spread)), preview=False)
    records = [loop.step(read().frame) for read in cut][event - 1 :]
    assert angular_error(*(record.result.initial_illuminant for record in records[:2])) < 0.5
    lights = 1 / np.array([record.gains for record in records])
    errors = angular_error(lights, records[-1].result.illuminant)
    assert errors[0] > 2 and errors[1 + 15 :].max() < 1
    assert np.diff(errors).max() < 0.1 and angular_error(lights, lights[0]).max() < errors[0] + 0.25


def test_a_score_at_its_threshold_gives_no_overshoot(trees):
    model, score = isp.Model.load(), simulate(trees, frames=1).records[0].result.categories["foliage"].score
    foliage = next(category for category in model.categories if category.name == "foliage")
    borderline = replace(model, categories=(replace(foliage, bias=foliage.bias - score - 0.01),))
    simulation = simulate(trees, scenario="light-step", frames=60, model=borderline)
    assert len({record.result.categories["foliage"].score > 0 for record in simulation.records}) == 2
    assert not simulation.summary["switches"] and simulation.summary["settling"]["overshoot_degrees"] < 0.25


def test_without_noise_there_is_no_overshoot_at_all(flat):
    red = gains_of(simulate([flat(3, 1.2)] * 3 + [flat(1.5, 2.4)] * 40, refine=False))[:, 0]
    assert (np.diff(red) <= 0).all() and 1.5 <= red[-1] < 1.505


def test_a_pan_across_the_coverage_limit_neither_jumps_nor_flickers(trees):
    model = isp.Model.load("paper")
    foliage = next(category for category in model.categories if category.name == "foliage")
    colour = replace(foliage.colour, min_coverage=0.2, memory_radius=0.1)
    always = replace(model, categories=(replace(foliage, bias=25.0, colour=colour),))
    simulation = simulate(trees, scenario="pan", frames=100, model=always)
    refined = [record.result.categories["foliage"].refined for record in simulation.records]
    assert sum(a != b for a, b in pairwise(refined)) == 2 == simulation.summary["switches"]["foliage"]
    assert largest_step(np.array([record.result.gains for record in simulation.records])) > 0.02
    assert largest_step(gains_of(simulation)) < 0.02


def test_a_pan_is_no_cut_though_it_changes_every_word(trees):
    assert largest_step(gains_of(simulate(trees, scenario="pan", frames=50, preview=False))) < 0.02


def test_a_seed_gives_the_same_run(trees):
    first, again, other = (simulate(trees, frames=3, seed=seed).frames() for seed in (1, 1, 2))
    assert first == again != other


def test_fit_finds_the_interval_that_the_costs_imply(flat, brief_fit):
    # 20 ms less 8 leaves 12 for a share of 30: a third.
    target = Target(fps=50, costs_ms={"front_end": 7, "others": 1, "recognition": 30})
    summary = simulate([flat()] * 8, target, fit=True).summary
    assert (summary["fit"]["interval"], summary["fit"]["spread"], summary["meets_target"]) == (3, True, True)
    assert summary["load"] == pytest.approx(0.9)
    assert summary["fit"]["settling_frames"].keys() == {"light-step", "cut"}


def test_a_fit_that_lacks_costs_is_only_a_lower_bound(flat, brief_fit):
    simulation = simulate([flat()] * 2, Target(costs_ms={"front_end": 1}), fit=True)
    assert not simulation.fit["met"] and "at least 1, and that may not" in simulation_facts(simulation)["fit"]


def test_a_target_must_hold_the_stages_that_these_frames_do_not_run(flat):
    # Nothing is detected, so 8 + 30 / 3 is in time. With `segment`, 20 less 8 less 7 leaves a sixth of 30.
    target = Target(fps=50, costs_ms={"front_end": 8, "segment": 7, "recognition": 30, "others": 0})
    hopeful = simulate([flat()] * 4, target, interval=3, spread=True)
    assert (hopeful.summary["missed_deadlines"], hopeful.summary["meets_target"]) == (0, False)
    assert "takes 25.0 ms. It fits with --interval 6 --spread." in hopeful.shortfalls()[0]
    assert not hopeful.warnings


def test_a_target_that_no_interval_helps_gets_a_rate_that_fits(flat):
    # 49 + 128 / 128 is 50 ms.
    target = Target(costs_ms={"front_end": 40, "render": 9, "recognition": 128, "others": 0})
    simulation = simulate([flat()] * 2, target, fit=True)
    assert simulation.fit == {"met": False}
    assert "lower fps to 20 or less, or shorten front_end" in simulation.shortfalls()[0]
    assert simulate([flat()] * 2, replace(target, fps=20), interval=128, spread=True).summary["meets_target"]


def test_memory_follows_from_the_documented_shapes_and_formats(flat):
    pixels = 240 * 320
    wanted = {  # values, the bytes that hold each, and its bits
        "raw_frames": (3 * 64 * 48, 2, 12),
        "viewfinder": (3 * pixels, 2, 16),  # Q1.15
        "normalise": (3 * pixels, 2, 14),  # UQ0.14
        "valid": (pixels, 1, 1),
        "sift_basis": (24 * 128, 2, 12),  # Q1.11
        "sift_vocabulary": (384 * 24, 2, 12),  # Q3.9
        "colour_vocabulary": (256 * 4, 2, 12),
        "sift_support": (384 * 1024, 2, 8),  # a bin is 4 times the root of at most 3,072
        "colour_support": (256 * 1024, 2, 8),
        "svm_weights": (2 * 1024, 4, 20),  # Q8.12
    }
    memory = simulate([flat()] * 2, Target(frame_buffers=3)).memory
    sizes = {item["name"]: (item["bytes"], item["packed_bytes"]) for item in memory["items"]}
    for name, (values, size, bits) in wanted.items():
        assert sizes[name] == (values * size, values * bits // 8), name
    assert memory["peak_bytes"] > sum(values * size for values, size, _ in wanted.values())


@pytest.mark.parametrize(("packed", "frame", "votes"), [(False, 16, 8), (True, 12, 1)])
def test_the_peak_grows_by_the_bits_of_what_is_added(flat, packed, frame, votes):
    def peak_bits(model=None, **device):
        return 8 * simulate([flat()] * 2, Target(packed=packed, **device), model=model).memory["peak_bytes"]

    usual, model = peak_bits(), isp.Model.load()
    # More buffers also lengthen the ring of writes.
    assert 0 < peak_bits(frame_buffers=5) - usual - 3 * 64 * 48 * frame < 8 * 1024
    one_votes = replace(model, categories=(replace(model.categories[0], votes=None), model.categories[1]))
    assert usual - peak_bits(one_votes) == 256 * votes


def test_scratch_is_laid_over_other_scratch(flat):
    memory = simulate([flat()] * 2).memory
    sizes = {item["name"]: item["bytes"] for item in memory["items"] if item["kind"] == "buffer"}
    at_once = sum(sizes[name] for name in ("raw_frames", "viewfinder", "valid", "normalise", "picture8"))
    assert at_once < memory["buffer_bytes"] < sum(sizes.values()) - sizes["picture8"]


def test_memory_is_held_against_the_budget(flat):
    frames = [flat(), flat()]
    memory = simulate(frames, Target(frame_buffers=3)).memory
    tight = Target(frame_buffers=3, memory_kib=memory["peak_bytes"] / 1024 - 1)
    assert "over the budget" in simulate(frames, tight).shortfalls()[0]
    assert simulate(frames, replace(tight, packed=True)).summary["meets_target"]


def test_skip_reaches_the_pipeline(flat, data):
    shaded = replace(flat(), sensor=isp.Sensor.load(data / "tuning/vc4/imx219.json"))
    usual, skipped = (simulate([shaded] * 2, skip=skip) for skip in ([], ["shading"]))
    wanted = isp.Pipeline(skip="shading").process(shaded).gains
    assert skipped.records[0].gains == wanted != usual.records[0].gains
    assert skipped.settings == {"skip": ["shading"]}


def test_frames_may_be_generated(flat):
    assert simulate((flat() for _ in range(10**9)), frames=3).summary["frames"] == 3


def test_costs_come_from_a_profile(flat, tmp_path):
    profile = isp.profile(flat(), frames=2, staged=True).as_dict()
    for stage in profile["stages"]:
        stage["p50_ms"] = 1
    (tmp_path / "board.json").write_text(json.dumps(profile))
    (tmp_path / "t.toml").write_text('profile = "board.json"\nprofile_scale = 2\n[costs_ms]\ngamma = 7')
    target = load_target(tmp_path / "t.toml")
    assert (target.costs_ms["front_end"], target.costs_ms["svm"], target.costs_ms["gamma"]) == (8, 2, 7)
    assert not simulate([flat()] * 2, target).lacks_costs


def test_a_cost_that_was_never_charged_is_named(flat):
    assert "frontend" in simulate([flat()] * 2, Target(costs_ms={"frontend": 5})).warnings[-1]


def test_a_stage_has_no_cost_unless_it_or_its_phase_is_given_one(flat):
    by_stage, by_phase = (
        simulate([flat()] * 2, Target(costs_ms=costs)).summary["worst_case"]["without_cost"]
        for costs in ({"gamma": 1, "svm": 0}, {"render": 1, "recognition": 1})
    )
    assert {"exposure", "chi2"} <= set(by_stage) and not {"gamma", "svm"} & set(by_stage)
    assert "front_end" in by_phase and not {"exposure", "chi2"} & set(by_phase)


def test_a_stage_without_a_cost_lets_no_target_pass(flat):
    costs = {"front_end": 1, "recognition": 1, "render": 1}
    partial, whole = (
        simulate([flat()] * 2, Target(costs_ms=each)) for each in (costs, costs | {"others": 2})
    )
    assert not partial.summary["meets_target"] and "no cost for gray_world, " in partial.shortfalls()[0]
    assert "NOT known" in simulation_verdict(partial)
    assert whole.summary["meets_target"] and [record.work_ms for record in whole.records] == [5, 4]
    assert whole.summary["worst_case"]["frame_ms"] == 5


def test_with_no_target_the_verdict_is_the_settling(flat):
    simulation = simulate(flat(), scenario="light-step", frames=24, refine=False, preview=False)
    frames = simulation.summary["settling"]["frames"]
    assert simulation_verdict(simulation).startswith(
        f"{frames} frames after the change, the gains are within"
    )


def test_a_target_from_windows_reads(tmp_path):
    (tmp_path / "t.toml").write_bytes(b"\xef\xbb\xbfFPS = 60\r\n[Control]\r\nInterval = 2\r\n")
    target = load_target(tmp_path / "t.toml")
    assert (target.fps, target.control) == (60, Control(interval=2))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fsp = 30", "unknown key 'fsp'"),
        ("fps = nan", "fps = nan"),
        ('fps = "30"', "fps = '30'"),
        ("gain_delay = 1.5", "whole number"),
        ("costs_ms = 3", "Make it a table"),
        ("[costs_ms]\nsvm = -1", "costs_ms.svm"),
        ("[control]\nspread = 1", "true or false"),
        ("exposure_delay = 0", "exposure_delay = 0"),
        ("[control]\nmains_hz = 55", '50, 60 or "auto"'),
        ('profile = "gone.json"', "gone.json"),
        ("version = 9", "version 9"),
        ("# to do", "sets nothing"),
        ("fps =", "not a target"),
    ],
)
def test_a_bad_target_is_refused(tmp_path, text, cause):
    (tmp_path / "t.toml").write_text(text)
    with pytest.raises(isp.IspError, match=rf"t\.toml: .*{cause}"):
        load_target(tmp_path / "t.toml")


def test_a_stage_with_a_hyphen_in_its_name_is_charged(tmp_path):
    (tmp_path / "target.toml").write_text("[costs_ms]\nrgb-sift = 50\nrgb-sift_pca = 2\nFront-End = 1")
    for target in load_target(tmp_path / "target.toml"), Target(costs_ms={"rgb-sift": 53}):
        assert Processor(target).cost(["front_end", "rgb-sift", "rgb-sift_pca"]) == 53 * MILLISECOND


def test_a_dark_first_frame_hides_no_stage_from_the_fit(trees, brief_fit):
    dark, target = (
        replace(trees, pixels=0 * trees.pixels),
        Target(costs_ms={"candidates": 20, "recognition": 30, "others": 0}),
    )
    lit, unlit = (
        simulate([first, trees], target=target, fit=True, awb="learned").fit for first in (trees, dark)
    )
    assert (unlit["met"], unlit["interval"]) == (True, lit["interval"])
    assert lit["interval"] == 3  # 20 ms and a third of 30 fit a period of 33; with a half they do not
