"""The choice between the generated C and Numba."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from isp.errors import IspError
from isp.fixed import native
from isp.fixed.kernels import Call, Kernel, for_numba

BACKENDS = ("auto", "c", "c-scalar", "c-avx2", "c-avx512", "c-neon", "numba")


@dataclass(frozen=True)
class Backend:
    name: str  # "c" or "numba"
    instruction_set: str = "host"
    note: str | None = None  # why C was asked for and is not used

    def run(self, call: Call) -> Any:
        """Make one call of an entry now, and return its result."""
        assert isinstance(call.function, Kernel)
        if self.name == "c" and call.words:
            return native.call(call.function.name, call.arguments, self.instruction_set)
        return call.function.compiled(*for_numba(call.arguments))


def native_instruction_sets() -> list[str]:
    """The C variants that this CPU runs, the fastest last; none when the C is not built."""
    return list(native.instruction_sets())


def select(name: str = "auto", floating: str | None = None) -> Backend:
    """Return the backend that `name` stands for.

    `floating` names a precision table of floats, which has no C.
    """
    if name not in BACKENDS:
        raise IspError(f"no backend is called {name!r}. Use {', '.join(BACKENDS)}.")
    built = native_instruction_sets()
    if not built and name.startswith("c"):
        raise IspError(
            "the C kernels are not built from this source. Reinstall with a compiler, or use --backend numba."
        )
    if name == "numba" or not built:
        return Backend("numba")
    if floating:
        note = f"The C kernels do not cover the precision {floating}, so it ran on Numba."
        return Backend("numba", note=None if name == "auto" else note)
    instruction_set = name.partition("-")[2] or built[-1]
    if instruction_set not in built:
        raise IspError(f"this CPU does not run {instruction_set}. Use --backend c.")
    return Backend("c", instruction_set)


@cache
def named(name: str) -> Backend:
    """`select`, remembered: for calls so short that choosing would show."""
    return select(name)
