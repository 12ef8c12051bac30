"""The gain registers, and the writes that have not reached them yet. Times are in nanoseconds."""

from typing import NamedTuple

import numpy as np

from firmware_sim.loop.budget import period_of
from firmware_sim.loop.stage import Given, Loop, Outcome
from isp.awb.lights import copy_light
from isp.fixed.arrays import Int32_1D, Int64_1D, Int64_2D
from isp.fixed.kernels import entry, kernel

_LANDS, _INDEX, _ARRIVAL = range(3)
_OLDEST, _COUNT = range(2)


class Registers(NamedTuple):
    """The codes of `gain` that a frame gets, and a ring of the writes on their way."""

    current: Int64_1D
    codes: Int64_2D
    stamps: Int64_2D  # when each write lands, and the index and the arrival of the frame that made it
    ring: Int32_1D  # the place of the oldest write, and how many there are
    period: int
    delay: int  # periods


def registers_for(loop: Loop) -> Registers:
    """The ring has room for all that a late processor can have under way, at twice the target's rate."""
    target = loop.target
    room = 2 * (target.gain_delay + 2 * target.frame_buffers + 2)
    return Registers(
        loop.memory.kept("registers", 3, np.int64, "gain"),
        loop.memory.kept("writes", (room, 3), np.int64, "gain"),
        loop.memory.kept("write_stamps", (room, 3), np.int64),
        loop.memory.kept("write_ring", 2, np.int32),
        period_of(target),
        target.gain_delay,
    )


@kernel
def force_gains(codes: np.ndarray, registers: Registers, outcome: Outcome) -> None:
    """Set the registers now, and forget the writes on their way."""
    copy_light(codes, registers.current)
    registers.ring[_COUNT] = 0
    outcome.has_source = False


@kernel
def send_gains(codes: np.ndarray, registers: Registers, given: Given, outcome: Outcome) -> None:
    """Write the given frame's gains. Each missed deadline adds a frame to their delay."""
    ring, room = registers.ring, len(registers.codes)
    if ring[_COUNT] == room:
        _land_oldest(registers, outcome)
    place = (ring[_OLDEST] + ring[_COUNT]) % room
    periods = registers.delay + given.periods_late if registers.delay else 0
    copy_light(codes, registers.codes[place])
    stamp = registers.stamps[place]
    stamp[_LANDS] = given.arrival + periods * registers.period
    stamp[_INDEX] = given.index
    stamp[_ARRIVAL] = given.arrival
    ring[_COUNT] += 1


@entry
def latch_gains(registers: Registers, given: Given, outcome: Outcome, gains: Int64_1D) -> None:
    """Put the given frame's codes in `gains`. A write may be half a period late, since timestamps jitter."""
    ring, latest = registers.ring, given.arrival + registers.period // 2
    while ring[_COUNT] > 0 and registers.stamps[ring[_OLDEST], _LANDS] <= latest:
        _land_oldest(registers, outcome)
    copy_light(registers.current, gains)


@kernel
def _land_oldest(registers: Registers, outcome: Outcome) -> None:
    ring = registers.ring
    place = ring[_OLDEST]
    copy_light(registers.codes[place], registers.current)
    outcome.has_source = True
    outcome.gains_index = registers.stamps[place, _INDEX]
    outcome.gains_arrival = registers.stamps[place, _ARRIVAL]
    ring[_OLDEST] = (place + 1) % len(registers.codes)
    ring[_COUNT] -= 1
