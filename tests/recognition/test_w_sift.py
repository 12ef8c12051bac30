import numpy as np
import pytest

from isp.precision import Precision
from tests.recognition.patches import both_precisions, cosines, describe, grids, picture, sift


def blocks(planes, precision="float", step=10):
    return np.split(describe("w-sift", planes, precision, step), 3, axis=1)


def defined(planes, step):
    r, g, b = np.sqrt(planes)
    opponents = (r - g) / 2**0.5, (r + g - 2 * b) / 6**0.5, (r + g + b) / 3**0.5
    return [sift(*(np.gradient(opponent) / opponents[2]), step) for opponent in opponents]


@both_precisions
@grids
def test_each_block_follows_the_definition(precision, shape, step):
    for got, expected in zip(
        blocks(picture(shape), precision, step), defined(picture(shape), step), strict=True
    ):
        agreement = cosines(got, expected)
        assert len(agreement) > 0.5 * len(got)
        assert np.median(agreement) > 0.99 and np.percentile(agreement, 5) > 0.95


@both_precisions
def test_grey_gives_zero_chroma_blocks(precision):
    first, second, intensity = blocks(picture()[[1, 1, 1]], precision)
    assert not first.any() and not second.any() and intensity.any()


@pytest.mark.parametrize(
    "precision", ["fixed", "float", Precision().with_rows(tone={"bits": 2, "fraction": 2})]
)
def test_black_divides_by_nothing_and_edges_beside_it_keep_their_direction(precision):
    planes = np.zeros((3, 32, 32))
    assert not describe("w-sift", planes, precision).any()
    planes[2, :, 16:] = 1
    first, second, intensity = (block.reshape(-1, 8).any(axis=0) for block in blocks(planes, precision))
    assert [np.flatnonzero(used).tolist() for used in (first, second, intensity)] == [[], [4], [0]]
