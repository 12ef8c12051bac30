"""The order in which firmware makes the stages' calls, on a whole frame and on one that is fed in rows."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import groupby
from typing import Any, NamedTuple

from firmware_sim.loop.stage import LoopStage
from isp.context import Mode
from isp.fixed.kernels import PIXELS, Call
from isp.fixed.native import flatten
from isp.stage import Stage


class When(IntEnum):
    """For a frame that is fed in rows: before the first, for each band of them, or after the last."""

    BEGIN, ROWS, FINISH = range(3)


class Piece(NamedTuple):
    """Calls of a stage that always follow each other; or with none, the tap of its output."""

    stage: Stage
    calls: tuple[Call, ...]
    when: When

    def values(self) -> list[list[Any]]:
        """Return the numbers, arrays and records that each call takes, or that the tap shows."""
        if not self.calls:
            assert self.stage.output is not None
            return [[values for values, _ in self.stage.vectors(self.stage.output).values()]]
        taken: list[list[Any]] = [[gate.record for gate in call.gates] for call in self.calls]
        for call, leaves in zip(self.calls, taken, strict=True):
            flatten(call.arguments, leaves)
        return taken


def pieces_of(stages: Sequence[Stage], mode: Mode) -> list[Piece]:
    """Return the pieces in the order of a whole frame. Sorted by `when`, they are in that of rows."""
    last_reader = max(i for i, stage in enumerate(stages) if any(map(_takes_rows, stage.calls_for(mode))))
    # The loop takes nothing until the frame has ended, when all is known of it.
    early = [stage for stage in stages[: last_reader + 1] if not isinstance(stage, LoopStage)]
    return [piece for stage in stages for piece in _pieces(stage, mode, stage in early)]


def _takes_rows(call: Call) -> bool:
    return any(argument is PIXELS for argument in call.arguments)


def _pieces(stage: Stage, mode: Mode, is_early: bool) -> Iterator[Piece]:
    """What a stage makes of the rows must wait for the last; all else that precedes their readers begins."""
    when, calls = When.BEGIN if is_early else When.FINISH, stage.calls_for(mode)
    for takes_rows, run in groupby(calls, _takes_rows):
        yield Piece(stage, tuple(run), When.ROWS if takes_rows else when)
        when = When.FINISH if takes_rows else when
    if calls and stage.output is not None:
        yield Piece(stage, (), when)
