"""A list of calls, in groups, that runs as one native call, or a kernel at a time on Numba."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from time import perf_counter_ns
from typing import Any

import numpy as np

from isp.fixed import native
from isp.fixed.backend import Backend
from isp.fixed.kernels import IDLE, PIXELS, Call, Kernel, for_numba

_Part = Callable[[np.ndarray, bool], None]


class Program:
    """The calls of each group add up to one count. Their arguments must stay alive and in place.

    Attributes
    ----------
    counts
        By group, for the last run: the sum of its calls' results, or `IDLE` if none did anything.
    ends
        By group, for the last timed run: when it ended, on the clock of `time.perf_counter_ns`.
    """

    def __init__(self, groups: Sequence[Sequence[Call]], backend: Backend) -> None:
        self.groups, self.backend = groups, backend
        self.counts, self.ends = np.full((2, len(groups)), IDLE, np.int64)
        self._parts: dict[range, list[_Part]] = {}
        self._all = range(len(groups))

    def run(self, pixels: np.ndarray = PIXELS, groups: range | None = None, is_timed: bool = False) -> None:
        """Run some groups, by default all. `pixels` are rows of bytes, for the calls that take `PIXELS`."""
        groups = self._all if groups is None else groups
        if groups not in self._parts:
            self._parts[groups] = self._divide(groups)
        self.counts[groups.start : groups.stop] = IDLE
        for part in self._parts[groups]:
            part(pixels, is_timed)

    def compile(self) -> None:
        """Have Numba compile its calls now, also those behind a gate, so that no frame waits for it."""
        for part in self._divide(self._all):
            if isinstance(part, _PythonCall):
                part.compiled()

    def _divide(self, groups: range) -> list[_Part]:
        """Only a call that has no C, such as a user's function, parts the others."""
        calls, parts = [(group, call) for group in groups for call in self.groups[group]], list[_Part]()
        for is_native, run in groupby(calls, lambda each: self.backend.name == "c" and bool(each[1].words)):
            alike = list(run)
            parts += [self._in_c(alike)] if is_native else [_PythonCall(self, *each) for each in alike]
        return parts

    def _in_c(self, calls: list[tuple[int, Call]]) -> _Part:
        words: list[int] = []
        for group, call in calls:
            own, gates = call.words or [], [gate.address for gate in call.gates]
            words += 3 + len(gates) + len(own), group, len(gates), *gates, *own
        built = native.library()
        steps, as_bytes = built.ffi.new("int64_t[]", [*words, 0]), partial(built.ffi.from_buffer, "uint8_t[]")
        counts, ends = (built.ffi.from_buffer("int64_t[]", each) for each in (self.counts, self.ends))
        run, table = built.lib.isp_run, native.instruction_sets()[self.backend.instruction_set]
        return lambda pixels, is_timed: run(
            table, steps, as_bytes(pixels), *pixels.shape, counts, ends, is_timed
        )


class _PythonCall:
    """A kernel on Numba, or a plain function."""

    def __init__(self, program: Program, group: int, call: Call) -> None:
        self.counts, self.ends, self.group, self.gates = program.counts, program.ends, group, call.gates
        self.call, self.arguments = call, list(for_numba(call.arguments))
        self.place = next((i for i, each in enumerate(call.arguments) if each is PIXELS), None)
        self.function: Any = None

    def __call__(self, pixels: np.ndarray, is_timed: bool) -> None:
        for record, field in self.gates:
            if not getattr(record, field):
                return
        if not self.function:
            self.function = self.compiled()
        arguments = self.arguments
        if self.place is not None:
            arguments = [*arguments[: self.place], pixels, *arguments[self.place + 1 :]]
        if (count := self.function(*arguments) or 0) != IDLE:
            self.counts[self.group] = max(self.counts.item(self.group), 0) + count
        if is_timed:
            self.ends[self.group] = perf_counter_ns()

    def compiled(self) -> Any:
        """The types never change, so Numba need not look at them for each frame."""
        if not isinstance(function := self.call.function, Kernel):
            return function
        return function.compiled.compile(tuple(map(function.compiled.typeof_pyval, self.arguments)))
