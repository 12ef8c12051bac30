import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from isp.recognition.centile import SortingNetwork
from tests.recognition.patches import RADII, both_precisions, centres, describe, grids, picture


def defined(planes, step):
    tones, rows = np.sqrt(planes), []
    for r in RADII:
        ranks = [math.ceil(q * 4 * r * r / 100) - 1 for q in range(5, 100, 10)]
        for y in centres(planes.shape[1], step):
            patches = [tones[:, y - r : y + r, x - r : x + r] for x in centres(planes.shape[2], step)]
            rows.append(np.sort(np.reshape(patches, (-1, 3, 4 * r * r)))[..., ranks].reshape(-1, 30))
    return np.concatenate(rows)


@pytest.mark.parametrize(("precision", "tolerance"), [("fixed", 1 / 256), ("float", 1e-6)])
@grids
def test_it_follows_the_definition(precision, tolerance, shape, step):
    planes = picture(shape) * np.random.default_rng(step).uniform(0.5, 1, (3, *shape))
    assert np.abs(describe("centile", planes, precision, step) - defined(planes, step)).max() < tolerance


@both_precisions
def test_shuffling_a_patchs_pixels_changes_nothing(precision):
    rng = np.random.default_rng(0)
    planes = rng.random((3, 30, 30))
    before = describe("centile", planes, precision)
    planes[:, 11:19, 11:19] = rng.permutation(planes[:, 11:19, 11:19].reshape(3, -1), axis=1).reshape(3, 8, 8)
    assert_array_equal(describe("centile", planes, precision), before)


@both_precisions
def test_black_and_white_reach_the_ends_of_the_range(precision):
    assert not describe("centile", np.zeros((3, 30, 30)), precision).any()
    assert describe("centile", np.ones((3, 30, 30)), precision).min() >= 255 / 256


@pytest.mark.parametrize("count", range(1, 14))
def test_the_network_sorts_every_input_of_zeros_and_ones(count):
    """Which proves that it sorts everything."""
    network, wires = SortingNetwork(), np.indices((2,) * count).reshape(count, -1)
    expected, everything = np.sort(wires, axis=0), list(range(count))
    order = network.merge(network.sort(everything[: count // 4]), network.sort(everything[count // 4 :]))
    for pair in map(list, network.comparators):
        wires[pair] = np.sort(wires[pair], axis=0)
    assert_array_equal(wires[order], expected)
