"""Which mains the lamps are on, told from how the picture beats against the frame rate."""

from typing import NamedTuple

import numpy as np

from firmware_sim.loop.scalars import ONE, SECOND
from firmware_sim.loop.target import Target
from isp.fixed.arrays import Int8_1D, Int64_1D, Int64_2D
from isp.fixed.formats import INTEGER
from isp.fixed.kernels import entry, kernel
from isp.fixed.memory import Memory
from isp.sources.readout import MAINS_HZ

_STRIPS = 10  # across the rows, so that the bands of a rolling shutter do not cancel
_FRAMES = 24  # enough that motion does not fit the beat by chance, and too few for the mains to drift
_PHASES = 64
_CHANGE_ONE, _WAVE_ONE = 1 << 12, 1 << 6
_FAINTEST = _CHANGE_ONE // 200
_DARKEST = ONE // 256
# The columns of `strips`, and the entries of `totals`.
_LEVEL, _WITH_COSINE, _WITH_SINE = range(3)
_COUNT, _ENERGY, _COSINES, _SINES, _MIXED = range(5)
# The entries of `history`: of the last frame, and whether the other mains have been found.
_ARRIVAL, _EXPOSURE, _HAS_FRAME, _IS_SWAPPED = range(4)


class Mains(NamedTuple):
    """One mains frequency is assumed, until the picture beats as the lamps of the other do."""

    assumed: int  # hertz
    other: int
    is_given: bool
    sines: Int8_1D
    strips: Int64_2D
    totals: Int64_1D
    history: Int64_1D


def mains_for(target: Target, memory: Memory) -> Mains:
    """Assume the mains whose lamps beat more slowly against the frame rate, unless the target gives them.

    At 30 frames a second, lamps on 60 Hz leave bands that stand still, which no comparison could find.
    """
    given, fps = target.control.mains_hz, target.fps
    assumed, other = sorted(MAINS_HZ, key=lambda hz: (hz != given, abs(2 * hz / fps - round(2 * hz / fps))))
    sines = np.rint(_WAVE_ONE * np.sin(2 * np.pi * np.arange(_PHASES) / _PHASES)).astype(np.int8)
    return Mains(
        assumed,
        other,
        given != "auto",
        memory.table("mains_sines", sines, INTEGER, "a period of a sine in 64ths"),
        memory.kept("mains_strips", (_STRIPS, 3), np.int64),
        memory.kept("mains_totals", 5, np.int64),
        memory.kept("mains_history", 4, np.int64),
    )


@entry
def mains_hertz(mains: Mains) -> int:
    """Return the mains whose flicker the exposure times avoid."""
    return mains.other if mains.history[_IS_SWAPPED] else mains.assumed


@kernel
def watch_mains(levels: np.ndarray, arrival: int, exposure: int, mains: Mains) -> None:
    """Take the zones of a frame that arrived at that nanosecond. Only equal exposures are compared."""
    if mains.is_given:
        return
    history, suspected = mains.history, mains.assumed + mains.other - mains_hertz(mains)
    cosine, sine = _wave(arrival, suspected, mains.sines)
    last_cosine, last_sine = _wave(history[_ARRIVAL], suspected, mains.sines)
    comparable = history[_HAS_FRAME] > 0 and exposure == history[_EXPOSURE]
    add_frame(levels, mains.strips, mains.totals, cosine - last_cosine, sine - last_sine, comparable)
    history[_ARRIVAL], history[_EXPOSURE], history[_HAS_FRAME] = arrival, exposure, 1
    if mains.totals[_COUNT] == _FRAMES:
        beats = take_verdict(mains.strips, mains.totals)
        history[_IS_SWAPPED] ^= int(beats)


@kernel
def _wave(time: int, hertz: int, sines: np.ndarray) -> tuple[int, int]:
    """Return the cosine and the sine of a lamp's flicker. Each second holds whole periods of it."""
    phase = (time % SECOND * 2 * hertz * _PHASES + SECOND // 2) // SECOND
    return int(sines[(phase + _PHASES // 4) % _PHASES]), int(sines[phase % _PHASES])


@kernel
def add_frame(
    levels: np.ndarray, strips: np.ndarray, totals: np.ndarray, cosine: int, sine: int, comparable: bool
) -> None:
    """Correlate each strip's change since the last frame with the change of a lamp's wave since then.

    `levels` are the zones as scalars. A strip's relative change is Q3.12, rounded down, and `cosine` and
    `sine` are Q3.6. A frame that is not `comparable` with the last only leaves its levels for the next.
    """
    zones = len(levels) // _STRIPS
    for strip in range(_STRIPS):
        level = 0
        for zone in range(strip * zones, (strip + 1) * zones):
            level += levels[zone]
        level, before = max(level // zones, _DARKEST), strips[strip, _LEVEL]
        strips[strip, _LEVEL] = level
        if comparable:
            change = 2 * (level - before) * _CHANGE_ONE // (level + before)
            strips[strip, _WITH_COSINE] += change * cosine
            strips[strip, _WITH_SINE] += change * sine
            totals[_ENERGY] += change * change
    if comparable:
        totals[_COUNT] += 1
        totals[_COSINES] += cosine * cosine
        totals[_SINES] += sine * sine
        totals[_MIXED] += cosine * sine


@kernel
def take_verdict(strips: np.ndarray, totals: np.ndarray) -> bool:
    """Return whether the wave explains two thirds of a visible change, and start the sums anew.

    The explained energy is a lower bound of a least-squares fit's. The sums stay below 2**56.
    """
    fit, wave = 0, max(totals[_COSINES], totals[_SINES]) + abs(totals[_MIXED])
    for strip in range(_STRIPS):
        for column in range(_WITH_COSINE, _WITH_SINE + 1):
            fit += strips[strip, column] * strips[strip, column]
            strips[strip, column] = 0
    visible = totals[_ENERGY] > totals[_COUNT] * _STRIPS * _FAINTEST * _FAINTEST
    explained = 3 * fit > 2 * wave * totals[_ENERGY]
    totals[:] = 0
    return visible and explained
