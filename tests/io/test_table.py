"""Numbers and quotes in CSV."""

import pytest

from isp.errors import IspError
from isp.io.table import Table


@pytest.fixture
def numbers(tmp_path):
    def read(text):
        (tmp_path / "t.csv").write_text(text, "utf-8")
        table = Table.read(tmp_path / "t.csv", ("a", "b"))
        return [table.number(cell, "a") for _, cells in table.rows for cell in cells]

    return read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n1.200,2", [1.2, 2]),
        ("a;b\n0,463;1,000", [0.463, 1]),
        ('a,b\n"0,463","1,000"', [0.463, 1]),
        ("a;b\n1,5E-03;1234,567", [0.0015, 1234.567]),
        ('a,b\n"1,200.5","1,234,567"', [1200.5, 1234567]),
        ("a;b\n1.200,5;1\xa0300", [1200.5, 1300]),
        ("a,b\r1,2\ra,b\r3,4", [1, 2, 3, 4]),
    ],
)
def test_numbers_as_spreadsheets_write_them(numbers, text, expected):
    assert numbers(text) == expected


@pytest.mark.parametrize("text", ["a\tb\n950\t1,200", "a\tb\n0.5\t1,200", "a;b\n950,5;1.200"])
def test_a_mark_that_may_be_for_thousands_is_not_guessed(numbers, text):
    with pytest.raises(IspError, match="thousands or a fraction"):
        numbers(text)


@pytest.mark.parametrize("cell", ["1,2,3", "1.200.5", "1,20.5", "12 34"])
def test_other_groupings_are_no_numbers(numbers, cell):
    with pytest.raises(IspError, match="Write a number"):
        numbers(f"a;b\n{cell};1")


@pytest.mark.parametrize("end", ["", "\n"])
def test_an_open_quote_does_not_swallow_the_rows_below(numbers, end):
    with pytest.raises(IspError, match=r"t\.csv: a quote on line 3 is never closed"):
        numbers(f'a,b\n1,2\n3,"4\n5,6{end}')
