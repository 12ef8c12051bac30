"""The smoothing of the gains, and the detection of cuts."""

from itertools import product

import numpy as np
import pytest

import isp
from firmware_sim import Control
from firmware_sim.loop.detections import History, compare_looks
from firmware_sim.loop.gains import slewing_of, smooth_gains
from firmware_sim.loop.schedule import detect_cut
from firmware_sim.loop.stage import LoopState
from isp.fixed.memory import Memory

# Goal, gray-world light, whether it is a cut, and the gains in Q40.24 as unbounded integers give them.
# A still scene, a detection, a drift, and two cuts.
RECORDED = [
    ((2.01, 1, 1.49), (0.5, 1, 0.7), False, [33567014, 16777216, 25153241]),
    ((2.4, 1, 1.3), (0.5, 1, 0.7), False, [33636896, 16777216, 25118365]),
    ((2.4, 1, 1.3), (0.505, 1, 0.7), False, [33811965, 16777216, 25030994]),
    ((2.4, 1, 1.3), (0.52, 1, 0.69), False, [34075935, 16777216, 24899256]),
    ((1, 1.2, 3.1), (1.1, 1, 0.4), True, [27251245, 16777216, 31162539]),
    ((1, 1.2, 3.1), (1.1, 1, 0.4), False, [22744374, 16777216, 35298669]),
    ((1, 1.2, 3.1), (1.1, 1, 0.4), False, [19768138, 16777216, 38030076]),
    ((15.99, 1, 15.99), (0.0625, 1, 0.0625), True, [94318004, 16777216, 107101361]),
]


def scalars(values):
    return np.clip(np.rint(np.multiply(values, 2.0**24)), 1, 2**39 - 1).astype(np.int64)


class Smoother:
    """Starts at some gains, in a scene that has been still."""

    def __init__(self, control, gains, light):
        self.slewing, self.gains, self.mean, self.hurried = (
            slewing_of(control),
            scalars(gains),
            scalars(light),
            False,
        )

    def follow(self, goal, light):
        self.hurried = smooth_gains(
            self.gains, self.mean, scalars(goal), scalars(light), self.hurried, self.slewing
        )
        return self.gains / 2**24


def test_the_kernels_give_the_recorded_gains_and_cuts():
    smoother, previous = Smoother(Control(), (2, 1, 1.5), (0.5, 1, 0.7)), np.zeros(3, np.int64)
    for goal, light, is_cut, codes in RECORDED:
        assert [gain * 2**24 for gain in smoother.follow(goal, light)] == codes
        assert detect_cut(previous, scalars(light), smoother.slewing.cut) == is_cut


@pytest.mark.parametrize("control", [Control(), Control(speed=1, slew=100, still_slew=100, cut=0)])
def test_extreme_gains_saturate_and_never_overflow(control):
    for start, goal in product(product([0, 1, 1e9], repeat=3), repeat=2):
        gains = Smoother(control, start, goal).follow(goal, start)
        assert min(gains) == 1 and max(gains) < 2**15


@pytest.mark.parametrize("seed", range(5))
def test_smoothing_keeps_its_limit_and_never_passes_the_goal(seed):
    random, grey = np.random.default_rng(seed), (0.5, 1, 0.7)
    start, goal = (gains / gains.min() for gains in random.uniform(1, 2, (2, 3)))
    smoother = Smoother(Control(), start, grey)
    path = np.array([start, *(smoother.follow(goal.tolist(), grey) for _ in range(600))])
    assert np.abs(path[1:] / path[:-1] - 1).max() < 0.005 and (path[1:].min(axis=1) == 1).all()
    gaps = np.log(path / path[:, 1:2]) - np.log(goal / goal[1])
    assert (gaps * np.sign(gaps[0]) > -1e-5).all() and np.abs(gaps[-1]).max() < 1e-4


def test_a_cut_straight_after_a_cut_is_found_and_an_even_change_is_none():
    def verdicts(*levels):
        memory, means, found = Memory(isp.Precision()), np.zeros(6, np.int64), []
        records = memory.record("history", History), memory.record("loop", LoopState)
        for level in levels:
            looks = np.full((6, 1), 4096 * level, np.int16)
            compare_looks(looks, np.ones((3, 1), np.int32), 2**24 // 4096, means, *records)
            found.append(records[0].has_new_looks)
        return found

    assert verdicts(0, 0, 1.2, 0, 0) == [False, False, True, True, False]
    assert not any(verdicts(0, 0.2, 0.4, 0.7, 1.1, 1.5))
