"""The gain registers, and the writes that are on their way to them."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from isp.awb.lights import Lights
from isp.precision import Precision
from isp.result import Triple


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
