"""The marks on kernels, and a kernel bound to its arguments. Numba is imported only when it is to run one."""

import ctypes
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, update_wrapper
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

import numpy as np

from isp.fixed import native

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

IDLE = -1  # from a stage's kernel, in place of its saturations, when it had nothing to do
# Stands for the rows of the raw frame, as bytes: the only argument that is not the same for every frame.
PIXELS = np.empty((0, 0), np.uint8)
PIXELS.flags.writeable = False
# The operations of `isp.fixed.arithmetic`, with the integer and the float form of those that have them there.
OPERATIONS: list[tuple[Callable[..., Any], tuple[Callable[..., Any], ...]]] = []
COMPILE_WATCHERS: list[Callable[[bool], None]] = []


class Gate(NamedTuple):
    """A flag of a record. A call behind it is made only if that is set."""

    record: Any
    field: str

    @property
    def address(self) -> int:
        return ctypes.addressof(self.record) + getattr(type(self.record), self.field).offset


@dataclass(frozen=True, eq=False)
class Call:
    """What a stage does for each frame. The function returns saturations, `IDLE` or nothing."""

    function: Callable[..., Any]  # an entry; or for a user's stage, any function
    arguments: tuple[Any, ...] = ()
    gates: tuple[Gate, ...] = ()

    @cached_property
    def words(self) -> list[int] | None:
        """The call as `isp_run` reads it, after its place in a program; None if it has no C."""
        return native.call_words(getattr(self.function, "name", ""), self.arguments, PIXELS)


def gated(calls: Iterable[Call], record: Any, field: str) -> list[Call]:
    """Return the calls, to be made only while a record's flag is set."""
    return [replace(call, gates=(Gate(record, field), *call.gates)) for call in calls]


class Kernel(Generic[Arguments, Result]):
    """A function in the subset that both Numba and `isp.translator` take."""

    def __init__(self, function: Callable[Arguments, Result]) -> None:
        update_wrapper(self, function)
        self.function, self.name = function, f"{function.__module__}.{function.__name__}"

    @cached_property
    def compiled(self) -> Any:
        """Numba's form of it."""
        from isp.fixed.jit import compile_on_use

        return compile_on_use(self.function)

    @cached_property
    def _callee(self) -> Any:
        from isp.fixed.jit import compile_for_kernels

        return compile_for_kernels(self.function)

    @property
    def _numba_type_(self) -> Any:  # by which one kernel can call another
        return self._callee._numba_type_

    def __call__(self, *arguments: Arguments.args, **_: Arguments.kwargs) -> Result:
        """Run it now: in C if that has been built for these types, and otherwise on Numba."""
        found = native.call(self.name, arguments)
        return self.compiled(*for_numba(arguments)) if found is NotImplemented else found

    def on(self, *arguments: Arguments.args, **_: Arguments.kwargs) -> Call:
        """Return a call of it, for a stage's list."""
        return Call(self, arguments)


@contextmanager
def watch_compiling(watcher: Callable[[bool], None]) -> Iterator[None]:
    """Call `watcher` with True as Numba starts to compile a function, and with False as it ends.

    They nest.
    """
    COMPILE_WATCHERS.append(watcher)
    try:
        yield
    finally:
        COMPILE_WATCHERS.remove(watcher)


def for_numba(value: Any) -> Any:
    """Return arguments with each record as NumPy's view of its memory."""
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(for_numba, value))
    if not isinstance(value, ctypes.Structure):
        return value
    return np.frombuffer(memoryview(value), np.dtype(type(value)))[0]


def kernel(function: Callable[Arguments, Result]) -> Kernel[Arguments, Result]:
    """Mark a function that other kernels call. It takes the types that they give it."""
    return Kernel(function)


def entry(function: Callable[Arguments, Result]) -> Kernel[Arguments, Result]:
    """Mark a kernel that Python calls. Its C is made for the types that its annotations state."""
    return Kernel(function)


def twinned(function: Callable[Arguments, Result]) -> Kernel[Arguments, Result]:
    """Mark an entry for which `isp/native` may have hand-written SIMD."""
    return Kernel(function)


def _operation(function: Any, *forms: Callable[..., Any]) -> Any:
    def only_in_kernels(*arguments: Any) -> Any:
        raise TypeError(f"{function.__name__} can only be called from a kernel")

    only_in_kernels.__name__ = only_in_kernels.__qualname__ = function.__name__
    OPERATIONS.append((only_in_kernels, forms))
    return only_in_kernels


def intrinsic(function: Function) -> Function:
    """Mark an operation that Numba and C each have in their own terms."""
    return _operation(function)


def primitive(floats: Callable[..., Any]) -> Callable[[Function], Function]:
    """Mark the integer form of an operation, and give its float form."""
    return lambda integers: _operation(integers, integers, floats)
