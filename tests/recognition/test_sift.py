import numpy as np
import pytest

from isp.errors import IspError
from isp.precision import Precision
from tests.recognition.patches import both_precisions, cosines, describe, grids, picture, sift


def defined(planes, step):
    return sift(*np.gradient(np.sqrt((planes[0] + 2 * planes[1] + planes[2]) / 4)), step)


@both_precisions
@grids
def test_it_follows_the_definition(precision, shape, step):
    got = describe("sift", picture(shape), precision, step)
    agreement = cosines(got, defined(picture(shape), step))
    assert len(agreement) > 0.7 * len(got)
    assert np.median(agreement) > 0.995 and agreement.min() > 0.95
    assert np.percentile(np.abs(np.linalg.norm(got[got.any(axis=1)], axis=1) - 2), 99) < 0.05


@both_precisions
@pytest.mark.parametrize("orientation", range(8))
def test_a_ramp_fills_one_orientation(precision, orientation):
    y, x = np.indices((48, 64))
    dy, dx = round(np.sin(orientation * np.pi / 4)), round(np.cos(orientation * np.pi / 4))
    tone = (256 + 3 * (dy * (y - 24) + dx * (x - 32))) / 512
    by_orientation = describe("sift", np.stack([tone**2] * 3), precision).reshape(-1, 8)
    assert by_orientation[:, orientation].min() > 0.4
    assert np.delete(by_orientation, orientation, axis=1).max() < 0.01


@both_precisions
def test_flat_and_faint_patches_are_zero(precision):
    noise = np.random.default_rng(0).normal(0, 0.0003, (3, 240, 320))
    for planes in (0 * noise, 1 + 0 * noise, 0.125 + noise):
        assert not describe("sift", planes, precision).any()


@pytest.mark.parametrize(
    "rows", [{}, {"tone": {"bits": 4, "fraction": 4}}, {"cell": {"bits": 7, "fraction": 7}}]
)
def test_the_strongest_gradients_overflow_nothing(rows):
    y, x = np.indices((64, 64))
    for stripes in (x, y, x + y):
        planes = np.stack([stripes // 2 % 2] * 3).astype(float)
        agreement = cosines(describe("sift", planes, Precision().with_rows(**rows)), defined(planes, 10))
        assert len(agreement) == 48 and agreement.min() > 0.98


def test_unknown_descriptors_and_steps_are_refused():
    with pytest.raises(IspError, match="Use sift, w-sift, centile"):
        describe("surf", picture())
    for step in (0, 7, 41):
        with pytest.raises(IspError, match="8 to 40"):
            describe("sift", picture(), step=step)
