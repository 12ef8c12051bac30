"""Stated noise far above the signal, as a firmware's caller may give it."""

import numpy as np

import isp
from isp.result import RawStatistics
from tests.photographs import scene, shoot


def test_the_relative_noise_stays_where_its_square_fits_64_bits():
    frame, pipeline = shoot(scene("trees")), isp.Pipeline()
    view = pipeline.front_end(frame, RawStatistics(600, 60_000, 600))
    assert view.noise / view.grey.means.max() > 182  # 2**7.5: the most that a Q40.24 product can square
    assert view.grey.measurable and view.grey.trust == 0
    assert 0 < view.grey.relative_noise**2 < 2**63
    result = pipeline.estimate(view, pipeline.recognise(view))
    np.testing.assert_array_equal(result.illuminant, result.initial_illuminant)
