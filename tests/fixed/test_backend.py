import pytest

from isp.errors import IspError
from isp.fixed import native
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
def test_floats_run_on_numba_and_say_so():
    chosen = Pipeline(precision="float", backend="c").backend
    assert chosen.name == "numba" and "ran on Numba" in chosen.note
    assert Pipeline(precision="float").backend.note is None


@needs_c
@pytest.mark.parametrize(
    "rows",
    [
        {"pixel": {"bits": 10, "fraction": 10}},
        {"demosaic": {"bits": 16, "fraction": 16}},
        {"word": {"overflow": "wrap"}},
    ],
)
def test_any_fixed_table_runs_in_c(rows):
    chosen = Pipeline(precision=Precision().with_rows(**rows), backend="c").backend
    assert (chosen.name, chosen.note) == ("c", None)


def test_without_the_extension_only_c_is_refused(monkeypatch):
    monkeypatch.setattr(native, "instruction_sets", dict)
    assert select("auto").name == "numba"
    with pytest.raises(IspError, match="not built"):
        select("c")


def test_an_unknown_backend_lists_the_choices():
    with pytest.raises(IspError, match=r"auto, c, c-scalar, .*numba"):
        select("cuda")
