"""The intrinsics of kernel.h, in both of their forms, against Numba's and against Python's integers."""

import math
from fractions import Fraction

import numpy as np
import pytest

from isp.precision import Precision
from tests.definitions import narrowed
from tests.translator.trial import Trial

ONE, COUNT = 2**24, 2000


def scattered(seed, bits, lowest=None):
    """Of every size up to `bits`, with the ends. They have either sign unless `lowest` is given."""
    rng = np.random.default_rng([seed, bits])
    values = rng.integers(0, 2**bits, COUNT) >> rng.integers(0, bits, COUNT)
    values[:4] = np.roll([0, 1, 2**bits - 1, 2**bits - 1], seed)
    return values * rng.choice([-1, 1], COUNT) if lowest is None else values.clip(lowest)


def around_squares(bits):
    roots = scattered(0, bits // 2, 1)
    roots[0] = math.isqrt(2**bits - 1)
    return np.r_[roots**2, roots**2 - 1, scattered(1, bits, 0)]


def wrapped(x, bits):
    return (x + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def toward_zero(a, b):
    return math.trunc(Fraction(a, b))


def half_up(a, b):
    return math.floor(Fraction(a, b) + Fraction(1, 2))


# An expression, its definition, and the values of a and b.
CASES = [
    ("as16(a)", lambda a, _: wrapped(a, 16), scattered(0, 62), 0),
    ("like(as32(b), a)", lambda a, _: wrapped(a, 32), scattered(0, 62), 0),
    ("multiply_add(a, b, a)", lambda a, b: wrapped(a + b * a, 32), scattered(0, 31), scattered(1, 31)),
    ("drop(as32(a), b)", lambda a, b: a >> b, scattered(0, 31), np.arange(COUNT) % 32),
    ("drop(a, b)", lambda a, b: a >> b, scattered(0, 62), np.arange(COUNT) % 64),
    ("quotient(as32(a), b)", toward_zero, scattered(0, 31), scattered(1, 31, 1)),
    ("quotient(as32(a), 7)", toward_zero, scattered(0, 31), 7),
    ("quotient(a, b)", toward_zero, scattered(0, 62), scattered(1, 62, 1)),
    ("root(as32(a))", lambda a, _: math.isqrt(a), around_squares(31), 0),
    ("root(a)", lambda a, _: math.isqrt(a), around_squares(62), 0),
    ("lookup(first, b)", lambda _, b: 3 * b, 3 * np.arange(COUNT), scattered(0, 10, 0)),
    ("a // b", lambda a, b: a // b if b else 0, scattered(0, 62), scattered(1, 40)),
    ("a % b", lambda a, b: a % b if b else 0, scattered(0, 62), scattered(1, 40)),
    ("times(a, b)", lambda a, b: half_up(a * b, ONE), scattered(0, 31), scattered(1, 31)),
    ("over(a, b)", lambda a, b: half_up(a * ONE, b), scattered(0, 38), scattered(1, 38, 1)),
    ("shifted_ratio(a, b, 20)", lambda a, b: half_up(a << 20, b), scattered(0, 40, 0), scattered(1, 61, 1)),
]
KERNELS = "\n".join(
    [
        "@entry",
        "def compute(case: int, first: Int64_1D, second: Int64_1D, out: Int64_1D) -> None:",
        "    for i in range(len(out)):",
        "        a, b = first[i], second[i]",
        *(
            f"        if case == {case}: out[i] = {text}"
            for case, text in enumerate([*(case[0] for case in CASES), "log2(a)", "exp2(a)"])
        ),
        "@entry",
        "def narrow_all(codes: Int64_1D, rule: Rule, out: Int64_2D) -> None:",
        "    for i in range(len(codes)):",
        "        out[0, i], out[1, i] = narrow(as32(codes[i]), rule)",
        "        out[2, i], out[3, i] = narrow(codes[i], rule)",
    ]
)


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    return Trial(tmp_path_factory.mktemp("intrinsics"), KERNELS)


def agreed(trial, name, *arguments, shape):
    """Return what Numba and both forms of the C all give."""
    numbas, floats, integers = np.zeros((3, *shape), np.int64)
    trial.on_numba(name, *arguments, numbas)
    trial.in_c(name, *arguments, floats)
    trial.in_c(name, *arguments, integers, flags="-DISP_INTEGERS_ONLY")
    assert numbas.tolist() == floats.tolist() == integers.tolist()
    return numbas


@pytest.mark.parametrize("case", range(len(CASES)), ids=[case[0] for case in CASES])
def test_each_meets_its_definition(trial, case):
    _, definition, a, b = CASES[case]
    b = b + np.zeros_like(a)
    found = agreed(trial, "compute", case, a, b, shape=a.shape)
    assert found.tolist() == list(map(definition, a.tolist(), b.tolist()))


def test_the_logarithm_and_the_exponential_are_within_their_bounds(trial):
    x, stops = scattered(0, 62, 1), scattered(0, 30).clip(max=30 * ONE - 1)
    logs = agreed(trial, "compute", len(CASES), x, x, shape=x.shape)
    powers = agreed(trial, "compute", len(CASES) + 1, stops, stops, shape=x.shape)
    assert np.abs(logs / ONE - np.log2(x / ONE)).max() <= 2**-23
    exact = np.exp2(stops / ONE) * ONE
    assert (np.abs(powers - exact) <= np.maximum(exact * 2**-23, 1)).all()


@pytest.mark.parametrize("signal", ["word", "cell"])
@pytest.mark.parametrize("row", [{}, {"rounding": "floor"}, {"overflow": "wrap"}])
@pytest.mark.parametrize("fraction", [4, 12, 20])
def test_narrow_follows_the_table(trial, signal, row, fraction):
    precision, codes = Precision().with_rows(**{signal: row}), scattered(fraction, 22)
    found = agreed(trial, "narrow_all", codes, precision.rule(signal, fraction), shape=(4, COUNT))
    np.testing.assert_array_equal(found, 2 * narrowed(codes, fraction, precision, signal))
