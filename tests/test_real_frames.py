"""What the shipped model must do on measured data."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

import isp
from isp.metrics import angular_error
from isp.sources.dataset import Dataset, Row

pipeline = cache(isp.Pipeline)


def chart(data, name):
    row = next(row for row in Dataset.open(data / "charts").rows if row.file.startswith(name))
    return pipeline().process(row.read()), row.light


def test_the_four_orders_of_the_rose_agree(data):
    lights = []
    for order in ("rggb", "grbg", "gbrg", "bggr"):
        path = data / "raw" / f"rose_768x512_14bit_{order}.raw"
        frame = isp.read(path, size=(768, 512), format=f"S{order}14", black=600, white=15520)
        lights.append(pipeline().process(frame).illuminant)
    assert angular_error(np.array(lights)[:, None], lights).max() < 0.5


def test_the_dark_frame_gets_unit_gains(data):
    assert pipeline().process(isp.read(data / "raw" / "pi_imx296_picamera2_dark.dng")).gains == (1, 1, 1)


def test_grass_is_found_and_beats_gray_world(data):
    result, truth = chart(data, "grass")
    before, after = angular_error([result.initial_illuminant, result.illuminant], truth)
    assert result.categories["foliage"].refined
    assert before == pytest.approx(8.5, abs=0.05)
    assert after < before


def test_the_green_board_is_no_foliage_and_is_not_harmed(data):
    result, truth = chart(data, "green-board")
    before, after = angular_error([result.initial_illuminant, result.illuminant], truth)
    assert after < before + 0.5
    assert not any(found.refined for found in result.categories.values())


class Estimates(NamedTuple):
    row: Row
    default: isp.Result
    learned: isp.Result | None = None  # these are of a sample of a large dataset
    without_daylight: isp.Result | None = None


@cache
def estimates_on(folder):
    """Each frame of the test split is read and recognised once, for all tests."""
    found, rows = [], Dataset.open(folder).split("test")
    for number, row in enumerate(rows):
        if len(rows) > 100 and number % 4:
            found.append(Estimates(row, pipeline(preview=False).process(row.read())))
            continue
        view = pipeline().front_end(row.read())
        seen = pipeline().recognise(view)
        blind = view.changed(mode=view.mode._replace(sensor=replace(view.sensor, d65_white=None)))
        cases = (pipeline(), view), (pipeline("learned"), view), (pipeline(), blind)
        found.append(Estimates(row, *(each.estimate(shown, seen) for each, shown in cases)))
    return found


def sample_of(folder):
    return [each for each in estimates_on(folder) if each.learned]


def both_lights(result):
    return result.initial_illuminant, result.illuminant


@pytest.mark.parametrize(
    "dataset, sensor, published",
    [
        ("tau", "sony-imx135", 4.05),
        ("tau", "canon-5dsr", 4.53),
        ("tau", "nikon-d810", 5.13),
        ("cube", "canon-550d", 3.69),
    ],
)
def test_gray_world_has_the_known_error_and_refinement_lowers_it(data, dataset, sensor, published):
    errors = [
        angular_error(both_lights(each.default), each.row.light)
        for each in estimates_on(data / dataset)
        if each.row.sensor_name == sensor
    ]
    before, after = np.mean(errors, axis=0)
    assert before == pytest.approx(published, abs=0.05)
    assert after < before


@pytest.mark.parametrize(
    "dataset, default, unaided, learned",
    [("tau", 1.75, 2.25, 1.6), ("cube", 1.75, 2.25, 1.65), ("viewfinder", 1.9, 2.3, None)],
)
def test_the_mean_errors_are_within_their_limits_and_few_frames_are_harmed(
    data, dataset, default, unaided, learned
):
    found = estimates_on(data / dataset)
    grey, refined = angular_error([both_lights(e.default) for e in found], [[e.row.light] for e in found]).T
    sample = sample_of(data / dataset)
    lights = [[*both_lights(each.learned), each.without_daylight.illuminant] for each in sample]
    learned_alone, learned_refined, without_daylight = angular_error(
        lights, [[e.row.light] for e in sample]
    ).T
    assert refined.mean() <= default and without_daylight.mean() <= unaided
    # At real resolution `learned` is the better of the two, and the refinement costs it 0.12°.
    assert learned_refined.mean() <= (learned or learned_alone.mean() + 0.15)
    assert np.mean(refined > grey + 3) <= 0.025


def test_fixed_follows_float(data):
    agreements = []
    for dataset in ("viewfinder", "tau"):
        estimates, floats = sample_of(data / dataset), pipeline(precision="float", preview=False)
        results = [each.default for each in estimates], [floats.process(e.row.read()) for e in estimates]
        assert np.median(angular_error(*[[result.illuminant for result in each] for each in results])) <= 0.05
        found = [[[c.detected for c in result.categories.values()] for result in each] for each in results]
        agreements += [fixed == floating for fixed, floating in zip(*found, strict=True)]
    # Pooled: among the 23 frames of viewfinder/, one score near the threshold would be 4%.
    assert np.mean(agreements) >= 0.98
