"""The tone curve, which deepens the shadows, adds contrast and rolls the highlights off."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from isp.context import Mode
from isp.fixed.arithmetic import (
    lookup,
)
from isp.fixed.arrays import (
    Int16_1D,
)
from isp.fixed.formats import Format, FormatTable, Signal
from isp.fixed.kernels import Call, entry
from isp.stage import Phase, Setup, Stage
from isp.stages.gamma import Gamma, linear_values
from isp.stages.matrix import LINEAR_SRGB, ColourMatrix

_CONTRAST, _PIVOT = 1.2, 0.3


class Tone(Stage):
    """Looks each channel up in the curve. A photograph has one already, and so has a sensor's own gamma."""

    name, phase, output_form, optional = "tone", Phase.RENDER, "linear", True
    signals = {"tone_curve": Signal(False, 15, Format(15, 14), "an entry of the tone curve", constant=True)}
    reads = writes = LINEAR_SRGB
    configured_by = ("sensor", "is_photograph", "image_size")

    @classmethod
    def build(cls, setup: Setup, earlier: Sequence[Stage]) -> list[Stage]:
        return [] if Gamma.name in setup.skip else super().build(setup, earlier)

    def configure(self, mode: Mode) -> list[Call]:
        if not _is_toned(mode):
            return []
        self.output, curve = self.work.balanced(mode), _curve_of(self.precision)
        self.memory.table("tone_curve", curve, "linear", "the toned code of each linear code")
        return [apply_tone.on(self.output.ravel(), curve)]


class TonedGamma(Gamma):
    """Takes the place of `Tone` and `Gamma` with one table, which gives the same bits in one pass."""

    configured_by = (*Gamma.configured_by, "is_photograph")

    def curve_for(self, mode: Mode) -> np.ndarray:
        self.is_toned, gamma = _is_toned(mode), super().curve_for(mode)
        if not self.is_toned:
            return gamma
        toned = _curve_of(self.precision)
        return gamma[
            (toned.clip(0, 1) * np.float64(len(gamma) - 1) + 0.5).astype(int)
            if self.precision.floating
            else toned
        ]

    def saturations(self, count: int) -> dict[str, int]:
        return {Tone.name: 0, self.name: count} if self.is_toned else {self.name: count}


def _is_toned(mode: Mode) -> bool:
    return not (mode.is_photograph or mode.sensor.gamma)


def _curve_of(precision: FormatTable) -> np.ndarray:
    return _tone_table(precision.floating, precision.formats["tone_curve"], precision.formats["linear"])


def tone_curve(linear: np.ndarray) -> np.ndarray:
    """Return the curve from 0 to 1: a cubic in the root of the value, which leaves 0, 0.09 and 1 alone.

    >>> tone_curve(np.array([0.01, 0.18, 0.75, 1])).round(3).tolist()
    [0.006, 0.212, 0.893, 1.0]
    """
    root = np.sqrt(linear)  # correctly rounded on every machine, unlike a power
    return np.square(root + _CONTRAST * root * (1 - root) * (root - _PIVOT))


@lru_cache(16)
def _tone_table(floating: bool, entry: Format, linear: Format) -> np.ndarray:
    """Return the curve at each code of `linear`, rounded to `tone_curve` and then to `linear`."""
    formats = _Formats("curve", {"tone_curve": entry, "linear": linear}, floating)
    entries = formats.quantise(tone_curve(linear_values(floating, linear)), "tone_curve", np.int32)
    return formats.quantise(entries / formats.one("tone_curve"), "linear", np.int16)


class _Formats(FormatTable):
    signals = {**Tone.signals, **ColourMatrix.signals}


@entry
def apply_tone(linear: Int16_1D, curve: Int16_1D) -> None:
    """Replace each code of `linear` by its entry in `curve`. Nothing is rounded, and nothing saturates."""
    for i in range(len(linear)):
        linear[i] = lookup(curve, linear[i])
