"""Gains, matrix and normalisation against 64-bit integers, in any format that a table may give them."""

import numpy as np
import pytest
from hypothesis import example, given, reject
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from isp.errors import IspError
from isp.precision import Precision
from isp.recognition.normalise import Normalise
from isp.stages.balance import Balance
from isp.stages.matrix import ColourMatrix
from tests.definitions import narrowed, photograph, setup_of, through, view_of


def rows(most_bits):
    return st.integers(2, most_bits).flatmap(
        lambda bits: st.fixed_dictionaries(
            {
                "bits": st.just(bits),
                "fraction": st.integers(0, bits),
                "rounding": st.sampled_from(["nearest", "floor"]),
                "overflow": st.sampled_from(["saturate", "wrap"]),
            }
        )
    )


def accepted(**table):
    try:
        return Precision().with_rows(**table)
    except IspError:
        reject()


def extremes_and_noise():
    planes = np.random.default_rng(0).random((3, 1, 200))
    planes[:, 0, :8] = np.indices((2, 2, 2)).reshape(3, 8)
    return planes


def normalised(planes, precision, valid=None):
    stage = Normalise(setup_of(precision))
    through([stage], view_of(planes, precision, valid=valid))
    return stage.image.reshape(planes.shape) / precision.one("balanced")


@given(rows(15), rows(16), rows(14))
@example({}, {}, {})
@example({}, {}, {"bits": 8, "fraction": 8})
@example({}, {}, {"bits": 2, "fraction": 2})
def test_gains_are_exact_up_to_the_largest(viewfinder, gain, balanced):
    precision = accepted(viewfinder=viewfinder, gain=gain, balanced=balanced)
    view = view_of(extremes_and_noise(), precision)
    gains = view.gains = precision.quantise([1, 1.7, 1e6], "gain", np.int64)
    stage = Balance(setup_of(precision))
    saturations = through([stage], view).saturations["balance"]
    fraction = precision.fraction("viewfinder") + precision.fraction("gain")
    expected, overflowed = narrowed(
        view.viewfinder.planes[:, 0] * gains[:, None], fraction, precision, "balanced"
    )
    assert_array_equal(stage.output, expected)
    assert saturations == overflowed.sum()


@given(rows(14), rows(16), rows(15))
@example({}, {}, {})
@example({}, {}, {"bits": 2, "fraction": 0})
@example({"bits": 6, "fraction": 2}, {"bits": 8, "fraction": 2}, {"bits": 15, "fraction": 15})
def test_the_matrix_is_exact_up_to_the_largest(balanced, matrix, linear):
    precision = accepted(balanced=balanced, matrix=matrix, linear=linear)
    ccm = ((8, -8, 1), (-0.3, 1.7, -0.4), (8, 1, -8))
    view = view_of(extremes_and_noise(), precision, ccm)
    codes = precision.quantise(16 * extremes_and_noise()[:, 0] ** 8, "balanced", np.int16)
    stage = ColourMatrix(setup_of(precision))
    stage.work.balanced(view.mode)[:] = codes
    saturations = through([stage], view).saturations["matrix"]
    sums = precision.quantise(ccm, "matrix", np.int64) @ codes
    fraction = precision.fraction("balanced") + precision.fraction("matrix")
    expected, overflowed = narrowed(sums, fraction, precision, "linear")
    assert_array_equal(stage.output, expected)
    assert saturations == overflowed.sum()


@pytest.mark.parametrize("precision", ["fixed", "float"])
@pytest.mark.parametrize("light", [(1, 1, 1), (0.25, 0.25, 0.25), (0.4, 1, 0.7)])
def test_normalising_puts_every_mean_at_an_eighth(precision, light):
    planes = photograph()[:, :240]
    expected = np.minimum(planes / planes.mean(axis=(1, 2), keepdims=True) / 8, 1)
    got = normalised(planes * np.reshape(light, (3, 1, 1)), Precision.load(precision))
    assert np.abs(got - expected).max() < 2**-12


@pytest.mark.parametrize("bits", [15, 11, 10, 6])
def test_normalising_a_frame_with_an_empty_channel_overflows_nothing(bits):
    planes, valid = np.zeros((3, 10, 10)), np.arange(100).reshape(10, 10) > 0
    planes[0], planes[:, 0, 0] = 0.5, 1
    got = normalised(planes, Precision().with_rows(viewfinder={"bits": bits, "fraction": bits}), valid)
    assert got[0].min() > 0.99 and not got[1:, valid].any()
