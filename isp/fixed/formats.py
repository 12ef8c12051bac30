"""Number formats, and the constants and rounding rules that follow from a table of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from isp.errors import IspError
from isp.fixed.arithmetic import SCALAR_FRACTION, Number

INTEGER, SCALAR = "integer", "scalar"

# What an array's codes stand for: a signal's name, INTEGER, SCALAR, or for an exact sum of products the
# signals whose fractions add up to its own. Any other text describes the format in words.
Form = str | tuple[str, ...]


class Rule(NamedTuple):
    """How `arithmetic.narrow` brings a value into a signal's format. For floats, `left` is a factor."""

    left: Number  # the shift to the left
    bias: Number  # added for rounding
    right: Number  # the shift to the right
    lowest: Number
    highest: Number
    mask: Number  # of the bits that are kept when the signal wraps; else -1


@dataclass(frozen=True)
class Format:
    """`bits` in all, the sign included, of which `fraction` lie after the point."""

    bits: int
    fraction: int
    rounding: str = "nearest"  # halves go up; or "floor"
    overflow: str = "saturate"  # or "wrap"


class Signal(NamedTuple):
    """What a precision table cannot change about a signal. The stage that makes it declares it."""

    signed: bool
    most_bits: int  # what its buffer holds
    default: Format
    meaning: str
    extra_sign: bool = False  # it has a sign bit that its row's `bits` do not count
    constant: bool = False  # it is a table that is quantised once, and so always saturates
    fused: bool = False  # the folded front end never stores it, and so runs only with its default format


@dataclass(frozen=True)
class FormatTable:
    """A format for each signal. With `floating`, signals keep their ranges but are never rounded."""

    signals: ClassVar[Mapping[str, Signal]]
    name: str
    formats: Mapping[str, Format]
    floating: bool

    def notation(self, signal: str) -> str:
        """Return `UQm.n`, or `Qm.n` where m includes the sign."""
        fraction = self.formats[signal].fraction
        return f"{'Q' if self.lowest(signal) else 'UQ'}{self.width(signal) - fraction}.{fraction}"

    def describe(self, form: Form, values: np.ndarray) -> dict[str, Any]:
        """Return the signal, notation and fraction of an array. A value is its code over 2**fraction."""
        if isinstance(form, tuple):
            fraction = sum(map(self.fraction, form))
            signal, notation = None, f"Q{8 * values.itemsize - fraction}.{fraction}"
        elif form == SCALAR:
            signal = None
            notation = f"Q{64 - SCALAR_FRACTION}.{SCALAR_FRACTION}"
            fraction = self.scalar_fraction
        elif form in self.formats:
            signal, notation, fraction = form, self.notation(form), self.fraction(form)
        else:
            signal, notation, fraction = None, form, 0
        return {
            "signal": signal,
            "format": "float" if values.dtype.kind == "f" else notation,
            "fraction": fraction,
        }

    def width(self, signal: str) -> int:
        """Return the bits that a value takes, with any sign."""
        return self.formats[signal].bits + self.signals[signal].extra_sign

    def fraction(self, signal: str) -> int:
        return self.guard(self.formats[signal].fraction)

    def guard(self, bits: int) -> int:
        """Return the extra fraction bits of an intermediate value; floats need none."""
        return 0 if self.floating else bits

    @property
    def scalar_fraction(self) -> int:
        return self.guard(SCALAR_FRACTION)

    def one(self, signal: str) -> float:
        """Return the code that stands for 1."""
        return self.constant(1, self.fraction(signal))

    def highest(self, signal: str) -> float:
        """Return the largest code."""
        form = self.formats[signal]
        codes = 2 ** (form.bits - self.signals[signal].signed)
        return codes / 2**form.fraction if self.floating else codes - 1

    def lowest(self, signal: str) -> float:
        """Return the smallest code."""
        facts = self.signals[signal]
        return -self.highest(signal) - (not self.floating) if facts.signed or facts.extra_sign else 0

    def dtype(self, integer: DTypeLike) -> np.dtype:
        """Return the type of a buffer that holds `integer` in fixed point."""
        if not self.floating:
            return np.dtype(integer)
        return np.dtype(np.float64 if np.dtype(integer).itemsize == 8 else np.float32)

    def constant(self, value: float, fraction: int) -> float:
        """Return a number with `fraction` bits after the point, rounded half up."""
        scaled = float(value) * 2.0**fraction
        return scaled if self.floating else int((scaled + 0.5) // 1)

    def constants(self, values: ArrayLike, fraction: int) -> np.ndarray:
        """Return an array of `constant`s, as 64-bit numbers."""
        scaled = np.asarray(values, np.float64) * 2.0**fraction
        return np.ascontiguousarray(scaled if self.floating else np.floor(scaled + 0.5).astype(np.int64))

    def scalar(self, value: float) -> float:
        """Return a number in the format of once-a-frame arithmetic: Q40.24, rounded half up."""
        return self.constant(value, self.scalar_fraction)

    def scalars(self, values: ArrayLike) -> np.ndarray:
        """Return an array of `scalar`s."""
        return self.constants(values, self.scalar_fraction)

    def quantise(self, values: ArrayLike, signal: str, integer: DTypeLike) -> np.ndarray:
        """Return a table of constants in a signal's format: rounded by its row, and saturated."""
        scaled = np.asarray(values, np.float64) * self.one(signal)
        if not self.floating:
            scaled = np.floor(scaled + 0.5 * (self.formats[signal].rounding == "nearest"))
        held = np.minimum(np.maximum(scaled, self.lowest(signal)), self.highest(signal))  # np.clip is slow
        return held.astype(self.dtype(integer), "C")

    def rule(self, signal: str, source_fraction: int) -> Rule:
        """Return how a value with `source_fraction` bits after the point becomes `signal`."""
        lowest, highest = self.lowest(signal), self.highest(signal)
        if self.floating:
            return Rule(2.0**-source_fraction, 0.0, 0.0, float(lowest), highest, 0.0)
        form = self.formats[signal]
        shift = max(source_fraction - form.fraction, 0)
        bias = (1 << shift) >> 1 if form.rounding == "nearest" else 0
        mask = (1 << self.width(signal)) - 1 if form.overflow == "wrap" else -1
        return Rule(max(form.fraction - source_fraction, 0), bias, shift, lowest, highest, mask)

    def saturating_rule(self, signal: str, source_fraction: int) -> Rule:
        """As `rule`, but it saturates also where the signal wraps, as constants and limits do."""
        rule = self.rule(signal, source_fraction)
        return rule if self.floating else rule._replace(mask=-1)

    def product_rule(self, signal: str, first: str, second: str) -> Rule:
        """Return how a product of two signals, or a sum of such, becomes `signal`."""
        return self.rule(signal, self.fraction(first) + self.fraction(second))

    def require_fits(self, largest_sum: float, *signals: str, rule: Rule | None = None) -> None:
        """Refuse a table under which a 32-bit accumulator could overflow, in itself or on applying `rule`."""
        if rule:
            largest_sum = largest_sum * 2**rule.left + rule.bias
        if not self.floating and largest_sum >= 2**31 - 2**16:
            widths = " and ".join(f"{s} ({self.notation(s)})" for s in signals)
            raise IspError(f"{self.name}: {widths} could overflow a 32-bit accumulator. Use fewer bits.")
