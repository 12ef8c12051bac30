"""Gain control: the smoothing of the gains, and the registers that they are written to.

All values are Q40.24 integers; products and quotients are rounded down, and nothing can saturate.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from firmware_sim.loop.target import Control
from isp.awb.lights import Lights
from isp.precision import SCALAR_FRACTION, Precision
from isp.result import Triple

_ONE = 1 << SCALAR_FRACTION
_CALM = 4  # in a still scene only noise moves the goal, so it is followed this much more slowly


class GainSmoother:
    """Moves along the straight line to the goal, no faster than the scene gives reason to.

    The gray-world light shows how much the scene changes: a detection or a noisy estimator does not move it.
    """

    def __init__(self, control: Control) -> None:
        self._speed, self._still_slew, self._slew, self._cut = _fixed(
            (control.speed, control.still_slew, control.slew, control.cut)
        )
        self._gains = self._scene = [_ONE] * 3
        self._hurried = False

    def reset(self, gains: Sequence[float], grey_light: Sequence[float] | None = None) -> None:
        self._gains = _fixed(gains)
        if grey_light:
            self._scene = _fixed(grey_light)

    def hurry(self) -> None:
        """Lift the slew limits until the goal is near."""
        self._hurried = True

    def follow(self, goal_gains: Sequence[float], grey_light: Sequence[float]) -> Triple:
        """The next gains, of which the smallest is 1."""
        goal, scene = _fixed(goal_gains), _fixed(grey_light)
        unrest = _distance(self._scene, scene)
        self._scene = _part_way(self._scene, scene, self._speed)

        distance, share = _distance(self._gains, goal), self._speed
        step = distance * share // _ONE
        self._hurried = (self._hurried or unrest > self._cut) and step > self._still_slew
        if unrest < self._still_slew and not self._hurried:
            share, step = share // _CALM, step // _CALM
        limit = min(max(unrest, self._still_slew), self._slew)
        if step > limit and not self._hurried:
            share = limit * _ONE // distance
        moved = _part_way(self._gains, goal, share)
        self._gains = [gain * _ONE // min(moved) for gain in moved]
        r, g, b = self._gains
        return r / _ONE, g / _ONE, b / _ONE


class CutDetector:
    """Tells when the gray-world light jumps from one frame to the next."""

    def __init__(self, control: Control) -> None:
        (self._cut,) = _fixed([control.cut])
        self._last: list[int] | None = None

    def is_cut(self, grey_light: Sequence[float]) -> bool:
        last, self._last = self._last, _fixed(grey_light)
        return last is not None and _distance(last, self._last) > self._cut


def _fixed(values: Sequence[float]) -> list[int]:
    return [max(round(value * _ONE), 1) for value in values]


def _part_way(start: list[int], end: list[int], share: int) -> list[int]:
    return [a + (b - a) * share // _ONE for a, b in zip(start, end, strict=True)]


def _distance(start: list[int], end: list[int]) -> int:
    """The spread of the channels' relative changes, which bounds the change of any ratio of two."""
    changes = [b * _ONE // a for a, b in zip(start, end, strict=True)]
    return (max(changes) - min(changes)) * _ONE // min(*changes, _ONE) if min(changes) else _ONE * _ONE


class Setting(NamedTuple):
    codes: tuple[float, ...]  # in the precision table's `gain` format
    gains: Triple
    frame: int | None = None  # whose statistics gave them
    arrival: int = 0  # of that frame


class GainRegisters:
    def __init__(self, precision: Precision) -> None:
        self._lights = Lights(precision)
        self._pending: deque[tuple[int, Setting]] = deque()
        self.force((1.0, 1.0, 1.0))

    def force(self, gains: Sequence[float]) -> None:
        """Set the registers now, and forget the writes on their way."""
        self.current = Setting(*self._quantise(gains))
        self._pending.clear()

    def write(self, gains: Sequence[float], frame: int, arrival: int, lands: int) -> None:
        self._pending.append((lands, Setting(*self._quantise(gains), frame, arrival)))

    def read(self, time: int) -> Setting:
        """What a frame that arrives at `time` gets."""
        while self._pending and self._pending[0][0] <= time:
            self.current = self._pending.popleft()[1]
        return self.current

    def _quantise(self, gains: Sequence[float]) -> tuple[tuple[float, ...], Triple]:
        codes = self._lights.gain_codes(gains)
        return tuple(codes.tolist()), self._lights.gain_values(codes)
