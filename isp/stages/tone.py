"""The tone curve, which deepens the shadows, adds contrast and rolls the highlights off."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from isp.context import FrameContext, Mode
from isp.fixed.arithmetic import lookup
from isp.fixed.formats import INTEGER, Format, FormatTable, Signal
from isp.fixed.jit import kernel
from isp.fixed.memory import Memory
from isp.stage import Output, Phase, Setup, Stage
from isp.stages.gamma import Gamma, linear_values
from isp.stages.matrix import LINEAR_SRGB, ColourMatrix

_CONTRAST, _PIVOT = 1.2, 0.3


class Tone(Stage):
    """Looks each channel up in the curve. A photograph has one already, and so has a sensor's own gamma."""

    name, phase, output_form, optional = "tone", Phase.RENDER, "linear", True
    signals = {"tone_curve": Signal(False, 15, Format(15, 14), "an entry of the tone curve", constant=True)}
    reads = writes = LINEAR_SRGB
    configured_by = ("sensor", "is_photograph")

    @classmethod
    def build(cls, setup: Setup, earlier: Sequence[Stage]) -> list[Stage]:
        return [] if Gamma.name in setup.skip else super().build(setup, earlier)

    def configure(self, mode: Mode) -> None:
        precision, self.is_idle = self.precision, mode.is_photograph or bool(mode.sensor.gamma)
        if not self.is_idle:
            table = _tone_table(
                precision.floating, precision.formats["tone_curve"], precision.formats["linear"]
            )
            self.curve = self.memory.table(
                "tone_curve", table, "linear", "the toned code of each linear code"
            )

    def run(self, context: FrameContext) -> Output:
        if self.is_idle:
            return None
        apply_tone(context.srgb.ravel(), self.curve)
        return context.srgb, 0


class TonedGamma(Gamma):
    """Takes the place of `Tone` and `Gamma` with one table, which gives the same bits in one pass."""

    configured_by = (*Gamma.configured_by, "is_photograph")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.tone = Tone(replace(setup, memory=Memory(self.precision)))  # its table is not kept

    def configure(self, mode: Mode) -> None:
        super().configure(mode)
        self.tone.configure(mode)
        if not self.tone.is_idle:
            gamma, self.curve = self.curve, np.empty_like(self.curve)
            _compose(self.tone.curve, gamma, self.curve)
            self.memory.table("gamma_curve", self.curve, INTEGER, "the toned output code of each linear code")

    def run(self, context: FrameContext) -> Output:
        if not self.tone.is_idle:
            context.saturations[Tone.name] = 0
        return super().run(context)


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


@kernel
def apply_tone(linear: np.ndarray, curve: np.ndarray) -> None:
    """Replace each code of `linear` by its entry in `curve`. Nothing is rounded, and nothing saturates."""
    for i in range(len(linear)):
        linear[i] = lookup(curve, linear[i])


@kernel
def _compose(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    """Make the table that looks a value up in `first`, and the result in `second`."""
    for i in range(len(first)):
        out[i] = lookup(second, first[i])
