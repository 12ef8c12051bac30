"""The choice between the C kernels and their Numba twins."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from isp.errors import IspError

BACKENDS = ("auto", "c", "c-scalar", "c-avx2", "c-avx512", "c-neon", "numba")
Kernel = TypeVar("Kernel", bound=Callable[..., Any])


@dataclass(frozen=True)
class Backend:
    name: str  # "c" or "numba"
    instruction_set: str = "host"
    native: Any = None  # the C kernels
    note: str | None = None  # why C was asked for and is not used

    def twin(self, kernel: Kernel) -> Kernel:
        """Return the C function of a Numba kernel's name, or on Numba the kernel itself."""
        return getattr(self.native, kernel.__name__) if self.native else kernel


def native_instruction_sets() -> list[str]:
    """The C variants that this CPU runs, the fastest last; none when the C is not built."""
    try:
        from isp.fixed.native import instruction_sets
    except ImportError:
        return []
    return list(instruction_sets())


def select(name: str = "auto", beyond_c: str | None = None) -> Backend:
    """Return the backend that `name` stands for. `beyond_c` names a precision table that the C cannot run."""
    if name not in BACKENDS:
        raise IspError(f"no backend is called {name!r}. Use {', '.join(BACKENDS)}.")
    built = native_instruction_sets()
    if not built and name.startswith("c"):
        raise IspError("the C kernels are not built. Reinstall with a C compiler, or use --backend numba.")
    if name == "numba" or not built:
        return Backend("numba")
    if beyond_c:
        note = f"The C kernels do not cover the precision {beyond_c}, so it ran on Numba."
        return Backend("numba", note=None if name == "auto" else note)
    from isp.fixed.native import Kernels

    instruction_set = name.partition("-")[2] or built[-1]
    if instruction_set not in built:
        raise IspError(f"this CPU does not run {instruction_set}. Use --backend c.")
    return Backend("c", instruction_set, Kernels(instruction_set))


@cache
def named(name: str) -> Backend:
    """`select`, remembered: for calls so short that choosing would show."""
    return select(name)
