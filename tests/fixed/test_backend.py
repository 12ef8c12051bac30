import sys

import pytest

from isp.errors import IspError
from isp.fixed.backend import select
from isp.pipeline import Pipeline
from isp.precision import Precision
from tests.backends import needs_c


@needs_c
def test_auto_picks_c_and_scalar_can_be_forced():
    assert select("auto").name == "c"
    assert select("c-scalar").instruction_set == "scalar"
    assert select("numba").name == "numba"


@needs_c
@pytest.mark.parametrize(
    "precision",
    [
        Precision.load("float"),
        Precision().with_rows(pixel={"bits": 10, "fraction": 10}),
        Precision().with_rows(demosaic={"bits": 16, "fraction": 16}),
        Precision().with_rows(word={"overflow": "wrap"}),
    ],
)
def test_a_precision_beyond_c_runs_on_numba_and_says_so(precision):
    chosen = Pipeline(precision=precision, backend="c").backend
    assert chosen.name == "numba" and "ran on Numba" in chosen.note
    assert Pipeline(precision=precision).backend.note is None


def test_without_the_extension_only_c_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "isp.fixed.native", None)
    assert select("auto").name == "numba"
    with pytest.raises(IspError, match="not built"):
        select("c")


def test_an_unknown_backend_lists_the_choices():
    with pytest.raises(IspError, match=r"auto, c, c-scalar, .*numba"):
        select("cuda")
