"""The precision table: the number format of every signal in the pipeline."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from isp.errors import IspError
from isp.io.documents import read_toml
from isp.io.files import PathLike, write_bytes

FORMAT_VERSION = 1
SCALAR_FRACTION = 24  # once-a-frame arithmetic is Q40.24 in 64 bits

# (left shift, rounding bias, right shift, lowest, highest, wrap mask): see kernels.arithmetic.narrow.
Rule = tuple[float, ...]


@dataclass(frozen=True)
class Format:
    """`bits` in all, the sign included, of which `fraction` lie after the point."""

    bits: int
    fraction: int
    rounding: str = "nearest"  # halves go up; or "floor"
    overflow: str = "saturate"  # or "wrap"


class Signal(NamedTuple):
    """What a table cannot change about a signal."""

    signed: bool
    most_bits: int  # what its buffer holds
    default: Format
    meaning: str
    extra_sign: bool = False  # it has a sign bit that its row's `bits` do not count


SIGNALS = {
    "pixel": Signal(
        False, 16, Format(16, 16), "a sample less its black level, left-justified, on a pedestal"
    ),
    "demosaic": Signal(False, 18, Format(18, 18), "a full-size RGB value"),
    "viewfinder": Signal(False, 15, Format(15, 15), "a 240×320 RGB value; 1 is the white level", True),
    "shading": Signal(False, 15, Format(15, 12), "a lens-shading gain"),
    "tap": Signal(True, 16, Format(16, 14), "a weight of gray-edge's filters"),
    "edge": Signal(True, 22, Format(22, 20), "a Gaussian derivative of order n, times σ to the n"),
    "histogram": Signal(False, 15, Format(13, 12), "the root of a bin's share, in the learned estimator"),
    "filter": Signal(True, 16, Format(16, 6), "a weight of the learned estimator, in bits of likelihood"),
    "light": Signal(False, 24, Format(17, 16), "a channel of the light; the largest is 1"),
    "gain": Signal(False, 24, Format(16, 12), "a white-balance gain; the smallest is 1"),
    "balanced": Signal(False, 15, Format(14, 14), "an RGB value after the gains"),
    "matrix": Signal(True, 24, Format(16, 12), "an entry of the colour matrix"),
    "linear": Signal(False, 15, Format(14, 14), "a linear sRGB value, after the matrix"),
    "tone": Signal(False, 9, Format(9, 9), "the square root of a balanced value, which descriptors read"),
    "cell": Signal(False, 12, Format(12, 12), "a SIFT cell before normalisation"),
    "descriptor": Signal(False, 15, Format(10, 10), "an element of a descriptor"),
    "basis": Signal(True, 16, Format(12, 11), "an entry of the PCA basis"),
    "word": Signal(True, 16, Format(12, 9), "a coordinate of a visual word or a projected descriptor"),
    "reciprocal": Signal(False, 23, Format(18, 17, "floor"), "1 / (x + y) in χ², for counts x and y"),
    "chi2": Signal(False, 24, Format(18, 14), "the kernel's exponent, γχ² in base 2"),
    "kernel": Signal(False, 24, Format(16, 15), "a kernel value"),
    "weight": Signal(True, 24, Format(20, 12), "a support vector's weight"),
    "score": Signal(True, 24, Format(16, 10), "the SVM's score"),
    "chromaticity": Signal(False, 14, Format(13, 10), "R/G or B/G of a pixel in linear sRGB"),
    "ellipse": Signal(True, 16, Format(16, 9), "an entry of the matrix that maps an ellipse to a circle"),
    "step": Signal(True, 24, Format(16, 12), "a weight of the learned step"),
}
# Tables that are quantised once, on load. They always saturate.
CONSTANTS = {"shading", "tap", "filter", "matrix", "basis", "reciprocal", "weight", "ellipse", "step"}


@dataclass(frozen=True)
class Precision:
    """A format for each signal. With `floating`, signals keep their ranges but are never rounded."""

    name: str = "fixed"
    formats: Mapping[str, Format] = field(default_factory=lambda: {n: s.default for n, s in SIGNALS.items()})
    floating: bool = False

    def __post_init__(self) -> None:
        for signal, form in self.formats.items():
            self._check_row(signal, form)
        # The products that are summed in 32 bits whatever the model; the stages check the others.
        # `kernels.gains.balance` makes room for its own rounding bias.
        gained = self.highest("viewfinder") * self.highest("gain")
        left_shift = self.product_rule("balanced", "viewfinder", "gain")[0]
        self.require_fits(gained * 2**left_shift, "viewfinder", "gain")
        mixed = 3 * self.highest("balanced") * self.highest("matrix")
        self.require_fits(mixed, "balanced", "matrix", rule=self.product_rule("linear", "balanced", "matrix"))

    @staticmethod
    def load(source: "Precision | PathLike") -> "Precision":
        """`fixed`, `float`, or a TOML file whose rows replace those of `fixed`."""
        if isinstance(source, Precision):
            return source
        if source in ("fixed", "float"):
            return Precision(str(source), floating=source == "float")
        if not isinstance(source, str | os.PathLike):
            raise IspError(f"the precision is a {type(source).__name__}. Give fixed, float or a TOML table.")
        path = Path(source)
        rows = read_toml(path, "a precision table", FORMAT_VERSION, "Give fixed, float or a TOML table.")
        if not isinstance(floating := rows.pop("floating", False), bool):
            raise IspError(f"{path}: floating = {floating!r}. Give true or false.")
        table = Precision(str(path), floating=floating).with_rows(**rows)
        for signal, row in rows.items():
            if idle := [key for key in row if key not in table._keys]:
                raise IspError(f"{path}: {signal}.{idle[0]} has no effect with floating = true. Remove one.")
        return table

    def with_rows(self, /, **rows: Mapping[str, Any]) -> "Precision":
        """A copy with some rows changed, as in `with_rows(gain={"bits": 12, "fraction": 8})`."""
        formats = dict(self.formats)
        for signal, row in rows.items():
            if signal not in SIGNALS:
                raise IspError(f"{self.name}: no signal is called {signal}. Use {', '.join(SIGNALS)}.")
            try:
                words = {key: value.lower() for key, value in row.items() if isinstance(value, str)}
                formats[signal] = replace(formats[signal], **{**row, **words})
            except (TypeError, AttributeError):
                keys = "bits, fraction, rounding and overflow"
                raise IspError(f"{self.name}: [{signal}] must be a table with only {keys}.") from None
        return replace(self, formats=formats)

    def save(self, path: PathLike) -> None:
        """Write every row as TOML."""
        lines = [f"version = {FORMAT_VERSION}", *(["floating = true"] if self.floating else [])]
        for signal, form in self.formats.items():
            lines += ["", f"[{signal}]  # {self.notation(signal)}: {SIGNALS[signal].meaning}"]
            lines += [f"{key} = {getattr(form, key)!r}" for key in self._keys]
        write_bytes(path, "\n".join([*lines, ""]).encode())

    def notation(self, signal: str) -> str:
        """`UQm.n`, or `Qm.n` where m includes the sign."""
        fraction = self.formats[signal].fraction
        return f"{'Q' if self._lowest(signal) else 'UQ'}{self.width(signal) - fraction}.{fraction}"

    def width(self, signal: str) -> int:
        """The bits that a value takes, with any sign."""
        return self.formats[signal].bits + SIGNALS[signal].extra_sign

    def fraction(self, signal: str) -> int:
        return self.guard(self.formats[signal].fraction)

    def guard(self, bits: int) -> int:
        """Extra fraction bits for an intermediate value; floats need none."""
        return 0 if self.floating else bits

    @property
    def scalar_fraction(self) -> int:
        return self.guard(SCALAR_FRACTION)

    def one(self, signal: str) -> float:
        """The code that stands for 1."""
        return self.constant(1, self.fraction(signal))

    def highest(self, signal: str) -> float:
        """The largest code."""
        form = self.formats[signal]
        codes = 2 ** (form.bits - SIGNALS[signal].signed)
        return codes / 2**form.fraction if self.floating else codes - 1

    def dtype(self, integer: DTypeLike) -> np.dtype:
        """The type of a buffer that holds `integer` in fixed point."""
        if not self.floating:
            return np.dtype(integer)
        return np.dtype(np.float64 if np.dtype(integer).itemsize == 8 else np.float32)

    def constant(self, value: float, fraction: int) -> float:
        """A number with `fraction` bits after the point, rounded half up."""
        scaled = float(value) * 2.0**fraction
        return scaled if self.floating else int((scaled + 0.5) // 1)

    def scalars(self, values: ArrayLike) -> np.ndarray:
        """Numbers in the format of once-a-frame arithmetic: Q40.24, rounded half up."""
        scaled = np.asarray(values, np.float64) * 2.0**self.scalar_fraction
        return scaled if self.floating else np.floor(scaled + 0.5).astype(np.int64)

    def quantise(self, values: ArrayLike, signal: str, integer: DTypeLike) -> np.ndarray:
        """A table of constants in a signal's format: rounded by its row, and saturated."""
        scaled = np.asarray(values, np.float64) * self.one(signal)
        if not self.floating:
            scaled = np.floor(scaled + 0.5 * (self.formats[signal].rounding == "nearest"))
        held = np.minimum(np.maximum(scaled, self._lowest(signal)), self.highest(signal))  # np.clip is slow
        return held.astype(self.dtype(integer), "C")

    def rule(self, signal: str, source_fraction: int) -> Rule:
        """How a value with `source_fraction` bits after the point becomes `signal`."""
        lowest, highest = self._lowest(signal), self.highest(signal)
        if self.floating:
            return (2.0**-source_fraction, 0.0, 0.0, float(lowest), highest, 0.0)
        form = self.formats[signal]
        shift = max(source_fraction - form.fraction, 0)
        bias = (1 << shift) >> 1 if form.rounding == "nearest" else 0
        mask = (1 << self.width(signal)) - 1 if form.overflow == "wrap" else -1
        return (max(form.fraction - source_fraction, 0), bias, shift, lowest, highest, mask)

    def product_rule(self, signal: str, first: str, second: str) -> Rule:
        """How a product of two signals, or a sum of such, becomes `signal`."""
        return self.rule(signal, self.fraction(first) + self.fraction(second))

    def require_fits(self, largest_sum: float, *signals: str, rule: Rule | None = None) -> None:
        """Refuse a table under which a 32-bit accumulator could overflow, in itself or on applying `rule`."""
        if rule:
            largest_sum = largest_sum * 2 ** rule[0] + rule[1]
        if not self.floating and largest_sum >= 2**31 - 2**16:
            widths = " and ".join(f"{s} ({self.notation(s)})" for s in signals)
            raise IspError(f"{self.name}: {widths} could overflow a 32-bit accumulator. Use fewer bits.")

    @property
    def _keys(self) -> tuple[str, ...]:
        """Those of a row that take effect."""
        return ("bits", "fraction") if self.floating else ("bits", "fraction", "rounding", "overflow")

    def _lowest(self, signal: str) -> float:
        facts = SIGNALS[signal]
        return -self.highest(signal) - (not self.floating) if facts.signed or facts.extra_sign else 0

    def _check_row(self, signal: str, form: Format) -> None:
        facts = SIGNALS[signal]
        if type(form.bits) is not int or not 2 <= form.bits <= facts.most_bits:
            problem = f"bits = {form.bits!r}. Give a whole number from 2 to {facts.most_bits}"
        elif type(form.fraction) is not int or not 0 <= form.fraction <= min(form.bits, SCALAR_FRACTION):
            problem = f"fraction = {form.fraction!r}. Give a whole number from 0 to its bits, {form.bits}"
        elif form.rounding not in ("nearest", "floor"):
            problem = f"rounding = {form.rounding!r}. Give nearest or floor"
        elif form.overflow not in ("saturate", "wrap"):
            problem = f"overflow = {form.overflow!r}. Give saturate or wrap"
        elif form.overflow == "wrap" and signal in CONSTANTS:
            problem = "overflow = 'wrap', but a table of constants always saturates. Give saturate"
        elif signal == "reciprocal" and form.rounding != "floor":
            problem = f"rounding = {form.rounding!r}, but the kernels round it down. Give floor"
        elif signal == "reciprocal" and form.fraction == form.bits:
            problem = f"fraction = {form.fraction} leaves no bit for 1 / 1. Give at most {form.bits - 1}"
        else:
            return
        raise IspError(f"{self.name}: {signal}.{problem}.")
