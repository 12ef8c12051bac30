"""The primitives against Python's integers and `math`."""

import math
from fractions import Fraction

import numba
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from isp.fixed import arithmetic
from isp.fixed.arithmetic import SCALAR_FRACTION
from isp.fixed.jit import OPTIONS
from isp.precision import Precision
from tests.definitions import narrowed

ONE = 1 << SCALAR_FRACTION


def unary(primitive):
    return numba.njit(**OPTIONS)(lambda x: primitive(x))


def binary(primitive):
    return numba.njit(**OPTIONS)(lambda a, b: primitive(a, b))


root, log2, exp2, unit = map(unary, (arithmetic.root, arithmetic.log2, arithmetic.exp2, arithmetic.unit))
narrow, drop, quotient = map(binary, (arithmetic.narrow, arithmetic.drop, arithmetic.quotient))
times, over, lookup = map(binary, (arithmetic.times, arithmetic.over, arithmetic.lookup))


@pytest.mark.parametrize(
    ("rounding", "overflow", "eighths", "expected"),
    [
        ("nearest", "saturate", [3, 4, -4, -5, 59, 60, -68, -69], [0, 1, 0, -1, 7, 7, -8, -8]),
        ("floor", "saturate", [7, 8, -1, -8, -9, 64], [0, 1, -1, -1, -2, 7]),
        ("nearest", "wrap", [59, 60, 128, -69], [7, -8, 0, 7]),
    ],
)
def test_narrow_rounds_halves_up_or_floors_then_saturates_or_wraps(rounding, overflow, eighths, expected):
    row = {"bits": 4, "fraction": 0, "rounding": rounding, "overflow": overflow}
    rule = Precision().with_rows(word=row).rule("word", 3)
    assert [narrow(np.int32(x), rule)[0] for x in eighths] == expected


@pytest.mark.parametrize("integer", [np.int32, np.int64])
@pytest.mark.parametrize("signal", ["word", "cell"])
@pytest.mark.parametrize("row", [{}, {"rounding": "floor"}, {"overflow": "wrap"}])
@pytest.mark.parametrize("source_fraction", [4, 9, 12, 13, 20])
def test_narrow_follows_the_table(integer, signal, row, source_fraction):
    precision = Precision().with_rows(**{signal: row})
    rng = np.random.default_rng(source_fraction)
    codes = rng.integers(-(2**22), 2**22, 200) >> rng.integers(0, 22, 200)
    rule = precision.rule(signal, source_fraction)
    expected = zip(*narrowed(codes, source_fraction, precision, signal), strict=True)
    assert [narrow(integer(x), rule) for x in codes] == list(expected)


def test_narrow_only_scales_and_saturates_floats():
    rule = Precision.load("float").rule("word", 2)
    assert [narrow(x, rule) for x in (1.3, 100.0, -100.0)] == [(0.325, False), (4, True), (-4, True)]


@given(st.integers(-(2**31) + 1, 2**31 - 1), st.integers(1, 2**31 - 1))
@example(2**31 - 2, 2**31 - 1)
@example(-7, 2)
def test_quotient_truncates_toward_zero(a, b):
    assert quotient(np.int32(a), b) == math.trunc(Fraction(a, b))
    assert quotient(a << 31, b) == math.trunc(Fraction(a << 31, b))
    assert quotient(float(a), b) == a / b


@given(st.integers(1, 2**26 - 1))
@example(46340)
@example(2**26 - 1)
def test_root_rounds_down_on_both_sides_of_a_square(n):
    assert (root(n * n - 1), root(n * n)) == (n - 1, n)
    assert root(np.int32(n * n % 2**31)) == math.isqrt(n * n % 2**31)
    assert root(float(n)) == math.sqrt(n)


@given(st.integers(-(2**31), 2**31), st.integers(1, 2**31))
@example(1, ONE // 2)
@example(-1, ONE // 2)
@example(1, 2 * ONE)
@example(-1, 2 * ONE)
def test_scalar_products_and_ratios_round_half_up(a, b):
    assert times(a, b) == math.floor(Fraction(a * b, ONE) + Fraction(1, 2))
    assert over(a, b) == math.floor(Fraction(a * ONE, b) + Fraction(1, 2))


def test_log2_is_within_its_bound():
    for x in [1, ONE - 1, ONE, ONE + 1, *(int(2**e) for e in np.linspace(0, 62, 1999))]:
        assert abs(log2(x) / ONE - math.log2(x / ONE)) <= 2**-23
    assert log2(0) == log2(-5) == log2(1)


def test_exp2_is_within_its_bound():
    for x in [-1, 1, ONE - 1, -(2**47), *(int(e * ONE) for e in np.linspace(-40, 29.99, 1999))]:
        exact = 2 ** (x / ONE) * ONE
        assert abs(exp2(x) - exact) <= max(exact * 2**-23, 1)
    assert [exp2(n * ONE) for n in (-24, -1, 0, 29)] == [1, ONE // 2, ONE, ONE << 29]


def test_floats_have_no_scale_and_no_guard_bits():
    assert (unit(0), drop(-5, 1)) == (ONE, -3)
    assert (unit(0.0), drop(-5.0, 1), times(1.5, 3.0), over(1.0, 4.0)) == (1, -5, 4.5, 0.25)
    assert (log2(8.0), exp2(-1.0)) == pytest.approx((3, 0.5))


def test_lookup_takes_a_code_or_the_nearest_step():
    table = np.arange(0, 50, 10)
    assert lookup(table, np.int16(3)) == 30
    assert [lookup(table, np.float32(x)) for x in (0, 0.37, 0.38, 1, 7)] == [0, 10, 20, 40, 40]


def test_primitives_refuse_to_run_outside_a_kernel():
    with pytest.raises(TypeError, match="root can only be called from a kernel"):
        arithmetic.root(4)
