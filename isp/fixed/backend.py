"""The one table that picks between the C kernels and their Numba twins."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from isp.errors import IspError
from isp.precision import SIGNALS, Precision

BACKENDS = ("auto", "c", "c-scalar", "c-avx2", "c-avx512", "c-neon", "numba")
_NUMBA_HOMES = {
    "unpack_rows": "unpack",
    "project": "words",
    "nearest": "words",
    "chi2_counts": "svm",
    "chi2_floats": "svm",
}


class _NumbaKernels:
    """Imports Numba only when a kernel is asked for."""

    def __getattr__(self, name: str) -> Any:
        if name not in _NUMBA_HOMES:
            raise AttributeError(name)
        return getattr(import_module(f"isp.kernels.{_NUMBA_HOMES[name]}"), name)


@dataclass(frozen=True)
class Backend:
    name: str  # "c" or "numba"
    instruction_set: str
    kernels: Any
    note: str | None = None  # why C was asked for and is not used


def native_instruction_sets() -> list[str]:
    """The C variants that this CPU runs, the fastest last; none when the C is not built."""
    try:
        from isp.fixed.native import instruction_sets
    except ImportError:
        return []
    return list(instruction_sets())


def select(name: str = "auto", precision: Precision | None = None) -> Backend:
    """The backend that `name` stands for, given the precision that it must run."""
    if name not in BACKENDS:
        raise IspError(f"no backend is called {name!r}. Use {', '.join(BACKENDS)}.")
    built = native_instruction_sets()
    if not built and name.startswith("c"):
        raise IspError("the C kernels are not built. Reinstall with a C compiler, or use --backend numba.")
    if name == "numba" or not built:
        return Backend("numba", "host", _NumbaKernels())
    if precision and not covered_by_c(precision):
        note = f"The C kernels do not cover the precision {precision.name}, so it ran on Numba."
        return Backend("numba", "host", _NumbaKernels(), None if name == "auto" else note)
    from isp.fixed.native import Kernels

    instruction_set = name.partition("-")[2] or built[-1]
    if instruction_set not in built:
        raise IspError(f"this CPU does not run {instruction_set}. Use --backend c.")
    return Backend("c", instruction_set, Kernels(instruction_set))


@cache
def named(name: str) -> Backend:
    """`select`, remembered: for calls so short that choosing would show."""
    return select(name)


def covered_by_c(precision: Precision) -> bool:
    """C fuses the front end, so nothing may round before the downscale; nor does it wrap or shift left."""
    formats = precision.formats
    return (
        not precision.floating
        and all(formats[signal] == SIGNALS[signal].default for signal in ("pixel", "demosaic"))
        and all(formats[signal].overflow == "saturate" for signal in ("viewfinder", "word"))
        and formats["word"].fraction <= formats["descriptor"].fraction + formats["basis"].fraction
    )
