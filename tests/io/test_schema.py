import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pytest

from isp.errors import IspError, in_range
from isp.io.schema import Flag, between, check, check_fields

VALUES = [
    0,
    1,
    9,
    10,
    2.0,
    2.5,
    np.int64(3),
    np.float32(3),
    math.nan,
    math.inf,
    10**400,
    True,
    "3",
    None,
    [3],
]


@pytest.mark.parametrize("kind, accepted", [(int, [1, 9, 3]), (float, [1, 9, 2, 2.5, 3, 3])])
def test_files_and_arguments_take_the_same_numbers(kind, accepted):
    assert [value for value in VALUES if in_range(value, 1, 9, whole=kind is int)] == accepted
    for value in VALUES:
        if in_range(value, 1, 9, whole=kind is int):
            assert check("n", value, Annotated[kind, between(1, 9)]) == value
        else:
            with pytest.raises(IspError, match=r"^n .*number from 1 to 9\.$"):
                check("n", value, Annotated[kind, between(1, 9)])


def test_a_dataclass_is_checked_by_its_annotations():
    @dataclass
    class Settings:
        note: object
        packed: Flag

    check_fields(Settings(print, True))
    with pytest.raises(IspError, match=r"packed = 1\. Give true or false\."):
        check_fields(Settings(print, 1))
