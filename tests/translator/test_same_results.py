"""Small kernels give the same in the translator's C as on Numba, and as in plain Python."""

import random
from textwrap import dedent

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from isp.fixed.memory import Memory
from isp.precision import Precision
from isp.translator.kinds import Refusal
from tests.translator.random_kernels import expression, kernel_of, operands
from tests.translator.trial import Trial

# A random expression may well compare what cannot differ, or take a product as a flag.
POINTLESS = (
    "-Wno-type-limits -Wno-bool-compare -Wno-tautological-compare -Wno-int-in-bool-context -Wno-overflow"
)


def accepted_expressions(folder, seed, count):
    rng, trial, found = random.Random(seed), Trial(folder, ""), []
    while len(found) < count:
        trial.write(kernel_of([text := expression(rng, 3)[0]]))
        try:
            trial.translate()
        except Refusal as refusal:
            assert "unsigned" in str(refusal), text
        else:
            found.append(text)
    return found


@pytest.mark.parametrize("seed", range(2))
def test_expressions_on_mixed_integers(tmp_path, seed):
    expressions = accepted_expressions(tmp_path / "each", seed, 40)
    trial, given = Trial(tmp_path, kernel_of(expressions)), operands(seed, 2000)
    ours, numbas = np.zeros((2, len(expressions), 2000), np.int64)
    trial.in_c("compute", *given, ours, flags=POINTLESS)
    trial.on_numba("compute", *given, numbas)
    assert [text for text, a, b in zip(expressions, ours, numbas, strict=True) if (a != b).any()] == []


STATEMENTS = """
STEP = 3

class Span(NamedTuple):
    start: int
    stop: int

class Tally(Record):
    seen: bool
    count: int
    total: Number

@entry
def divided(a: int, b: int, cube: Int16_3D):
    return a // b, a % b, a >> (b & 7), a << (b & 7), -a // 4, a % -7, cube[0, 0, 0] // b

@entry
def sliced(a: int, b: int, cube: Int16_3D):
    row, start, stop = cube[1, 2], abs(a) % 9, abs(b) % 9
    row[start:stop] = a % 100
    cube[0, start:] = 7
    flatten(cube)[stop : stop + 2] = -1
    tail, middle = row[-3:-1], cube[-1, 1][-4:stop]
    tail[0], cube[-1, -2, -1] = len(middle), cube[1:].size
    return len(row[start:stop]), len(cube[0, start:]), len(tail), tail[-1], cube[1].shape[1]

@kernel
def _ordered(a, b):
    if a > b:
        return Span(b, a)
    return Span(a, b)

@entry
def unpacked(a: int, b: int, cube: Int16_3D):
    span, row = _ordered(a, b), cube[0, 0]
    a, b = b, a + b
    row[0], row[1], old = row[1], row[0], row[0]
    i = 2
    i, row[i] = 3, 5
    (low, high), pair = span, (row[2], a) if a > 0 else (b, row[3])
    first = second = old + 1
    return a, b, high - span.start, low, pair[0], pair[-1], first + second, low < 0 <= high

@entry
def looped(a: int, b: int, cube: Int16_3D):
    total, goto, steps = cube[0, 0, 0], 0, abs(b) % 4
    for i in range(steps):
        steps += 1
        total = total * 1000 + i
    for down in range(5, -1, -2):
        goto = goto * 10 + down
    for place in range(1, cube.size, STEP):
        value = flatten(cube)[place]
        if value < 0:
            continue
        elif value > 30000:
            break
        else:
            goto += value
    for each in a, b + cube[1, 1, 1], 1:
        total += each
    for sample in cube[1, 0]:
        total -= sample
    while a > 1 and not a & 1:
        a >>= 1
    return total, goto, steps, a

@entry
def tallied(row: Int16_1D, tally: Tally) -> None:
    before = tally.count
    for value in row:
        tally.seen |= value < 0
        tally.count += value * 65536
        tally.total += value * 65536
    row[0] = before == tally.count
"""


@pytest.fixture(scope="module")
def statements(tmp_path_factory):
    return Trial(tmp_path_factory.mktemp("statements"), STATEMENTS)


def in_python(name, a, b, cube):
    """On Python's own integers, which never wrap."""
    names = {"entry": lambda f: f, "kernel": lambda f: f, "flatten": np.ravel, "Record": object}
    exec(f"from __future__ import annotations\nfrom typing import NamedTuple{dedent(STATEMENTS)}", names)
    return names[name](a, b, cube)


@pytest.mark.parametrize("name", ["divided", "sliced", "unpacked", "looped"])
@settings(max_examples=20)
@given(a=st.integers(-20, 20) | st.integers(-(2**40), 2**40), b=st.integers(-20, 20).filter(bool))
def test_statements_mean_what_they_do_in_python(statements, name, a, b):
    cube = np.random.default_rng(abs(a)).integers(-(2**15), 2**15, (2, 4, 6), np.int16)
    exact = cube.astype(object)
    expected = in_python(name, a, b, exact)
    for run in statements.in_c, statements.on_numba:
        changed = cube.copy()
        assert run(name, a, b, changed) == expected
        assert_array_equal(changed, exact)


@settings(max_examples=20)
@given(st.lists(st.integers(-(2**15), 2**15 - 1), min_size=1, max_size=5))
def test_a_records_int_wraps_at_32_bits_and_its_number_does_not(statements, values):
    total = sum(values) * 65536
    for run in statements.in_c, statements.on_numba:
        tally, row = Memory(Precision()).record("tally", statements.load().Tally), np.int16(values)
        run("tallied", row, tally)
        assert (tally.seen, tally.total) == (min(values) < 0, total)
        assert (tally.count, row[0]) == ((total + 2**31) % 2**32 - 2**31, total % 2**32 == 0)
