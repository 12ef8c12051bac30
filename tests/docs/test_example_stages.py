"""The manual's denoising and sharpening stages do what it says."""

import cv2
import numpy as np
import pytest

import isp
from tests.docs.pages import ROOT, blocks


@pytest.fixture(scope="module")
def examples():
    (block,) = (block for block in blocks(ROOT / "docs/pipeline.md") if block.text.startswith("# my.py"))
    exec(block.text, names := {})
    return names


def edge(stages, noise=0.0, blur=0.1):
    """The green of a picture of a vertical edge, and its light."""
    greys = cv2.GaussianBlur(np.where(np.indices((240, 320))[1] < 160, 0.08, 0.4), (0, 0), blur)
    rgb = np.random.default_rng(0).normal(greys[..., None].repeat(3, 2), noise)
    result = isp.Pipeline(skip="exposure", stages=stages).process(isp.Frame.from_array(rgb))
    return result.image[..., 1].astype(float), result.illuminant


def test_denoising_halves_the_noise_and_keeps_an_edge_and_the_light(examples):
    (plain, light), (smooth, same_light) = (
        edge(s, 0.005) for s in ({}, {"after-gamma": examples["denoise"]})
    )
    assert smooth[:, :150].std() < plain[:, :150].std() / 2 and light == same_light
    assert np.diff(smooth.mean(axis=0)).max() > 0.95 * np.diff(plain.mean(axis=0)).max()


def test_sharpening_steepens_an_edge_and_leaves_even_areas(examples):
    (plain, _), (sharp, _) = (edge(s, blur=1.0) for s in ({}, {"after-gamma": examples["sharpen"]}))
    assert np.diff(sharp[0]).max() > 1.2 * np.diff(plain[0]).max()
    np.testing.assert_array_equal(sharp[:, :150], plain[:, :150])
