"""The smoothing of exposure, and its split into time and gain."""

import math

import numpy as np
import pytest

import isp
from firmware_sim import Control
from firmware_sim.loop.exposure.law import Course, easing_for, follow_goal, limits_of, split_exposure
from isp.fixed.memory import Memory
from isp.sources.camera.controls import ExposureLimits, Range

STOP = 2**24
TIMES, GAINS = Range(20, 32_333), Range(1, 16)


def split(exposure, mains=50, times=TIMES, gains=GAINS):
    time, gain = split_exposure(
        round(math.log2(exposure) * STOP), limits_of(ExposureLimits(times, gains)), mains
    )
    return time / STOP, gain / STOP


def followed(goals, **tuning):
    memory = Memory(isp.Precision())
    easing, course = easing_for(Control(**tuning), memory), memory.record("course", Course)
    return (
        np.array([follow_goal(round(goal * STOP), easing, course) or course.exposure for goal in goals])
        / STOP
    )


@pytest.mark.parametrize(
    "exposure, mains, wanted",
    [
        (5, 50, (20, 1)),
        (7000, 50, (7000, 1)),
        (9990, 50, (10_000, 1)),
        (15_000, 50, (10_000, 1.5)),
        (25_000, 60, (25_000, 1)),
        (20_000, 60, (16_667, 1.2)),
        (90_000, 50, (30_000, 3)),
        (1e18, 60, (25_000, 16)),
    ],
)
def test_time_comes_first_in_whole_flickers(exposure, mains, wanted):
    assert split(exposure, mains) == pytest.approx(wanted, 1e-4)


def test_a_fixed_control_stays_as_it_is():
    assert split(24_000, times=Range(12_000, 12_000)) == pytest.approx((12_000, 2))
    assert split(50_000, gains=Range(2, 2)) == (20_000, 2)


@pytest.mark.parametrize("seed", range(5))
def test_a_split_keeps_the_limits_and_the_product(seed):
    random = np.random.default_rng(seed)
    for _ in range(200):
        times = Range(int(random.integers(1, 200)), int(10 ** random.uniform(2.5, 9)))
        gains, mains = Range(random.uniform(1, 1.2), random.uniform(4, 64)), int(random.choice([50, 60]))
        exposure, period = 10 ** random.uniform(0, 11), 1e6 / (2 * mains)
        time, gain = split(exposure, mains, times, gains)
        assert times.least <= time <= times.most and gains.least - 1e-6 <= gain <= gains.most + 1e-6
        assert time < period or abs(time - round(time / period) * period) <= 0.51
        assert gain == pytest.approx(gains.clamp(exposure / time), 1e-5)
        if times.least * gains.least <= exposure <= times.most * gains.most / 2:
            assert time * gain == pytest.approx(exposure, rel=0.016, abs=0.6)


def test_each_frame_goes_its_share_of_the_stops():
    assert followed([2] * 3, exposure_speed=0.25).tolist() == [0.5, 0.875, 1.15625]


@pytest.mark.parametrize("seed", range(5))
def test_it_arrives_and_never_passes_the_goal(seed):
    random = np.random.default_rng(seed)
    goal = random.uniform(0.1, 20) * random.choice([-1, 1])
    shares = followed([goal] * 80, exposure_speed=random.uniform(0.15, 1)) / goal
    assert (np.diff(shares) >= 0).all() and shares[-1] <= 1 + 1e-6 and abs(goal * (1 - shares[-1])) < 0.008


def test_noise_does_not_move_it():
    assert not followed(np.random.default_rng(0).normal(0, 0.015, 300)).any()


@pytest.mark.parametrize("beat", [100 / 30, 120 / 25, 100 / 24, 100 / 60])
def test_it_comes_to_rest_amid_a_flicker(beat):
    path = followed(1 + 0.5 * np.sin(2 * np.pi * beat * np.arange(100) + 1))[30:]
    assert np.ptp(path) == 0 and path[0] == pytest.approx(1, abs=0.35)
