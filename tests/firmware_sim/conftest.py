"""Small frames whose gray-world gains are known."""

import numpy as np
import pytest

import isp
from tests.photographs import SENSOR


@pytest.fixture
def flat():
    """A frame whose gains are (red, 1, blue), for gains of 1 or more."""

    def make(red=2.0, blue=2.0, size=(64, 48)):
        quad = np.rint(256 + 2400 / np.array([[red, 1], [1, blue]])).astype(np.uint16)
        return isp.Frame.from_array(np.tile(quad, (size[1] // 2, size[0] // 2)), "SRGGB12", SENSOR)

    return make
