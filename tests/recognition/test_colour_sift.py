"""The colour SIFTs against their definitions, and the invariances that each has and lacks."""

import numpy as np
import pytest

from tests.backends import C_BACKENDS, needs_c
from tests.recognition.patches import both_precisions, cosines, describe, picture, sift

# Descriptors read the roots of the channels, so that is the image I of these changes.
CHANGES = {
    "intensity": lambda tones: 0.5 * tones,
    "offset": lambda tones: 0.5 * tones + 0.4,
    "channel gains": lambda tones: tones * np.reshape([1, 0.5, 0.8], (3, 1, 1)),
    "shading": lambda tones: tones * (0.8 + 0.2 * np.sin(np.arange(320) / 3)),
}
# Which blocks each change leaves as they were.
INVARIANT = {
    "rgb-sift": ("yyy", "yyy", "yyy", "nnn"),
    "joint-rgb-sift": ("yyy", "yyy", "nnn", "nnn"),
    "opponent-sift": ("yyy", "yyy", "nnn", "nnn"),
    "c-sift": ("yyy", "nny", "nnn", "yyn"),
    "w-sift": ("yyy", "nnn", "nnn", "nnn"),
}


def planes_of(name, linear):
    r, g, b = np.sqrt(linear)
    o1, o2, o3 = (r - g) / 2**0.5, (r + g - 2 * b) / 6**0.5, (r + g + b) / 3**0.5
    return {"rgb-sift": (r, g, b), "opponent-sift": (o1, o2, o3), "c-sift": (o1 / o3, o2 / o3, o3)}[name]


@both_precisions
@pytest.mark.parametrize("name", ["rgb-sift", "opponent-sift", "c-sift"])
@pytest.mark.parametrize("shape", [(120, 160), (160, 120)])
def test_each_block_is_the_sift_of_its_plane(name, precision, shape):
    blocks = np.split(describe(name, picture(shape), precision), 3, axis=1)
    for got, plane in zip(blocks, planes_of(name, picture(shape)), strict=True):
        agreement = cosines(got, sift(*np.gradient(plane), 10))
        assert len(agreement) > 0.5 * len(got)
        assert np.median(agreement) > 0.99 and np.percentile(agreement, 5) > 0.95


@pytest.mark.parametrize("name", INVARIANT)
@pytest.mark.parametrize("change", CHANGES)
def test_it_has_its_invariances_and_no_others(name, change):
    noise = np.random.default_rng(0).uniform(0.3, 0.55, (3, 16, 80))
    tones = np.kron(noise, np.ones((4, 4)))  # coloured all over, and no gradient is faint or saturates
    before, after = (describe(name, image**2, "float") for image in (tones, CHANGES[change](tones)))
    moved = np.abs(before - after).reshape(len(before), -1, 128).max(axis=2)
    verdicts = ["y" if block.max() < 1e-3 else "n" if np.median(block) > 0.005 else "?" for block in moved.T]
    assert "".join(verdicts) == INVARIANT[name][list(CHANGES).index(change)]


@pytest.mark.parametrize("change", ["intensity", "offset", "shading"])
def test_grey_sift_is_invariant_as_one_channel_is(change):
    grey = np.sqrt(picture()[[1, 1, 1]])
    before, after = (describe("sift", image**2, "float") for image in (grey, CHANGES[change](grey)))
    moved = np.median(np.abs(before - after).max(axis=1))
    assert moved > 0.02 if change == "shading" else moved < 1e-4


@both_precisions
def test_joint_normalisation_keeps_the_channels_strengths(precision):
    tones = np.sqrt(picture()[1]) * np.reshape([1, 0.5, 0.25], (3, 1, 1))
    got = describe("joint-rgb-sift", tones**2, precision)
    got = got[got.any(axis=1)]
    lengths = np.linalg.norm(got.reshape(len(got), 3, 128), axis=2)
    assert np.median(np.linalg.norm(got, axis=1)) == pytest.approx(2, abs=0.02)
    assert np.median(lengths[:, 1] / lengths[:, 2]) == pytest.approx(2, abs=0.05)


@both_precisions
@pytest.mark.parametrize("name", ["opponent-sift", "c-sift"])
def test_grey_gives_zero_chroma_blocks_and_black_nothing(name, precision):
    got = describe(name, picture()[[1, 1, 1]], precision)
    assert not got[:, :256].any() and got[:, 256:].any()
    assert not describe(name, np.zeros((3, 32, 32)), precision).any()


@pytest.mark.parametrize("name", ["joint-rgb-sift", "opponent-sift", "c-sift"])
def test_the_strongest_gradients_overflow_nothing(name):
    y, x = np.indices((64, 64))
    for stripes in (x // 2 % 2, (x + y) // 2 % 2):
        planes = np.stack([stripes, stripes, 1 - stripes]).astype(float)
        assert cosines(describe(name, planes), describe(name, planes, "float")).min() > 0.99


@needs_c
@pytest.mark.parametrize("name", INVARIANT)
def test_c_and_numba_describe_alike(name):
    wanted = describe(name, picture(), backend="numba")
    for backend in C_BACKENDS:
        np.testing.assert_array_equal(describe(name, picture(), backend=backend), wanted)
