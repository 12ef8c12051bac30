import math

import numpy as np
import pytest

from isp import IspError, Pipeline
from isp.sources.readout import Readout, lamp_flicker


@pytest.mark.parametrize("bits", [8, 10, 14])
@pytest.mark.parametrize("order", ["RGGB", "GRBG", "GBRG", "BGGR"])
def test_a_grey_scene_shows_the_light(order, bits):
    frame = Readout(order, bits, black=12.5).frame(np.full((96, 128, 3), (0.4, 0.5, 0.2)))
    assert Pipeline(refine=False).process(frame).illuminant == pytest.approx((0.8, 1, 0.4), abs=0.003)


@pytest.mark.parametrize("gain", [1, 2])
def test_noise_has_the_variance_of_the_electrons_and_the_read_noise(gain):
    readout = Readout(bits=16, black=0, full_well=1000, read_noise=10)
    electrons = readout.mosaic(np.ones((200, 200, 3)), 0.3, gain) / 65535 * 1000 / gain
    assert (electrons.mean(), electrons.var()) == pytest.approx((300, 300 + 10**2), rel=0.03)


def test_shading_takes_its_share_of_each_channel_in_the_corners():
    readout = Readout(black=0, full_well=math.inf, shading=(0.5, 0.25, 0))
    codes = readout.mosaic(np.ones((202, 202, 3))) / 1023
    assert codes[[0, 0, -1, 100], [0, -1, -1, 100]] == pytest.approx([0.5, 0.75, 1, 1], abs=0.001)


def test_the_seed_decides_the_noise():
    first, again, other = (Readout().mosaic(np.full((8, 8, 3), 0.5), seed=seed) for seed in (1, 1, (1, 2)))
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize("wrong", [{"order": "RGBG"}, {"bits": 7}, {"black": 1023}, {"full_well": 0}])
def test_an_impossible_readout_is_refused(wrong):
    with pytest.raises(IspError, match="Give"):
        Readout(**wrong)


@pytest.mark.parametrize("mains, duration", [(50, 0.002), (50, 0.0167), (60, 0.01), (50, 0.02), (60, 0.025)])
def test_a_lamp_s_flicker_is_its_light_summed_over_each_row_s_exposure(mains, duration):
    starts = 1.234 + np.arange(8)[:, None] * 0.4 * 0.04 / 8
    times = starts + (np.arange(2000) + 0.5) / 2000 * duration
    light = 0.5 + np.cos(2 * np.pi * mains * times) ** 2
    assert lamp_flicker(mains, 1.234, duration, 0.04, 8)[:, 0] == pytest.approx(light.mean(axis=1), 1e-4)
