"""The precision table: a number format for every signal that a stage declares, and the table's file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from isp.errors import IspError
from isp.fixed.formats import SCALAR_FRACTION, Format, FormatTable
from isp.io.documents import read_toml
from isp.io.files import PathLike, write_bytes
from isp.stage_list import STAGES

FORMAT_VERSION = 1
SIGNALS = {name: signal for stage in STAGES for name, signal in stage.signals.items()}


@dataclass(frozen=True)
class Precision(FormatTable):
    """A format for each signal. With `floating`, signals keep their ranges but are never rounded."""

    signals = SIGNALS
    name: str = "fixed"
    formats: Mapping[str, Format] = field(default_factory=lambda: {n: s.default for n, s in SIGNALS.items()})
    floating: bool = False

    def __post_init__(self) -> None:
        for signal, form in self.formats.items():
            self._check_row(signal, form)
        for stage in STAGES:
            stage.check(self)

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

    @property
    def _keys(self) -> tuple[str, ...]:
        """Those of a row that take effect."""
        return ("bits", "fraction") if self.floating else ("bits", "fraction", "rounding", "overflow")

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
        elif form.overflow == "wrap" and facts.constant:
            problem = "overflow = 'wrap', but a table of constants always saturates. Give saturate"
        else:
            return
        raise IspError(f"{self.name}: {signal}.{problem}.")
