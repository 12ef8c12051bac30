"""Which mains the lamps are on, told from how the picture beats against the frame rate."""

import numpy as np

from firmware_sim.loop.budget import SECOND
from firmware_sim.loop.exposure.law import ONE
from firmware_sim.loop.exposure.zones import Zones
from firmware_sim.loop.target import Target
from isp.fixed.formats import INTEGER
from isp.fixed.kernels import kernel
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


class MainsDetector:
    """Assumes one mains frequency, and changes to the other when the picture beats as that one's lamps do.

    It starts with the one whose lamps beat more slowly against the frame rate: at 30 frames a second those
    on 60 Hz leave bands that stand still, which no comparison of frames could find. The target's `mains_hz`
    may fix it.
    """

    def __init__(self, memory: Memory, zones: Zones, target: Target) -> None:
        self._is_given, fps = target.control.mains_hz != "auto", target.fps
        self.hertz, self._other = sorted(MAINS_HZ, key=lambda hz: abs(2 * hz / fps - round(2 * hz / fps)))
        if self._other == target.control.mains_hz:
            self.hertz, self._other = self._other, self.hertz
        sines = np.rint(_WAVE_ONE * np.sin(2 * np.pi * np.arange(_PHASES) / _PHASES)).astype(np.int8)
        self._sines = memory.table("mains_sines", sines, INTEGER, "a period of a sine in 64ths").tolist()
        self._zones, self._strips = zones, memory.buffer("mains_strips", (_STRIPS, 3), np.int64)
        self._totals = memory.buffer("mains_totals", 5, np.int64)
        self._arrival, self._exposure = 0, -1
        add_frame(zones.levels, self._strips, self._totals, 0, 0, False)  # compiles the kernels now
        take_verdict(self._strips, self._totals)

    def add(self, arrival: int, exposure: int) -> None:
        """Take the zones of a frame that arrived at that nanosecond. Only equal exposures are compared."""
        if self._is_given:
            return
        (cosine, sine), (last_cosine, last_sine) = self._wave(arrival), self._wave(self._arrival)
        changes = cosine - last_cosine, sine - last_sine
        add_frame(self._zones.levels, self._strips, self._totals, *changes, exposure == self._exposure)
        self._arrival, self._exposure = arrival, exposure
        if self._totals[_COUNT] == _FRAMES and take_verdict(self._strips, self._totals):
            self.hertz, self._other = self._other, self.hertz

    def _wave(self, time: int) -> tuple[int, int]:
        phase = (time * 2 * self._other * _PHASES + SECOND // 2) // SECOND
        return self._sines[(phase + _PHASES // 4) % _PHASES], self._sines[phase % _PHASES]
