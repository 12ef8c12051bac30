"""One block of memory for a run of calls: kept buffers side by side, and scratch laid over other scratch."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from isp.fixed.memory import Allocation, round_up
from isp.fixed.native import address_of

ALIGNMENT = 64  # as `memory.buffer` gives
_GAP = 32  # at least so many bytes follow each buffer, so that a sanitiser sees an overrun


class Slot(NamedTuple):
    """A buffer in one phase. Scratch may lie elsewhere in another; a kept buffer has None."""

    allocation: Allocation
    phase: Hashable

    @staticmethod
    def of(allocation: Allocation, phase: Hashable) -> "Slot":
        return Slot(allocation, None if allocation.is_kept else phase)

    @property
    def room(self) -> int:
        return round_up(self.allocation.values.nbytes + _GAP, ALIGNMENT)


class Moment(NamedTuple):
    """A call, or several that take turns, with the slots that it needs."""

    phase: Hashable
    slots: Sequence[Slot]


class Overlay(NamedTuple):
    """Offsets in bytes. The kept buffers come first."""

    offsets: dict[Slot, int]
    kept_bytes: int
    scratch_bytes: int


class Locator:
    """Finds arrays and records among some allocations."""

    def __init__(self, allocations: Iterable[Allocation]) -> None:
        whole = (each for each in allocations if each.values.flags.c_contiguous)
        largest_first = sorted(whole, key=lambda each: -each.values.nbytes)
        self._spans = [
            (at := address_of(each.values), at + each.values.nbytes, each) for each in largest_first
        ]

    def find(self, value: Any) -> tuple[Allocation, int] | None:
        """Return the largest allocation that holds all of an array or a record, and the offset in it."""
        array = value if isinstance(value, np.ndarray) else np.frombuffer(value, np.uint8)
        start = address_of(array)
        end = start + array.itemsize + int(np.dot(np.subtract(array.shape, 1), array.strides))
        return next(
            ((each, start - low) for low, high, each in self._spans if low <= start and end <= high), None
        )


def lay_out(schedules: Iterable[Sequence[Moment]], results: Iterable[Slot] = ()) -> Overlay:
    """Give each slot one offset that suits every schedule. No two schedules may run at once.

    Scratch lasts from the first to the last moment that needs it, within a run of moments of one phase.
    The `results` are needed after a schedule, and so last to its end.
    """
    results = list(results)
    lives: dict[Slot, list[range]] = defaultdict(list, {slot: [] for slot in results})
    now = 0  # the schedules follow each other on one clock
    for schedule in schedules:
        start, end = now, now + len(schedule)
        for _, run in groupby(schedule, lambda moment: moment.phase):
            spans: dict[Slot, range] = {}
            for moment in run:
                spans |= {
                    slot: range(spans[slot].start if slot in spans else now, now + 1) for slot in moment.slots
                }
                now += 1
            for slot, span in spans.items():
                lives[slot].append(span)
        for slot in results:
            if lives[slot] and lives[slot][-1].start >= start:
                lives[slot][-1] = range(lives[slot][-1].start, end)

    offsets, kept_bytes = dict[Slot, int](), 0
    for slot in (slot for slot in lives if slot.allocation.is_kept):
        offsets[slot], kept_bytes = kept_bytes, kept_bytes + slot.room
    scratch = _packed({slot: set().union(*lives[slot]) for slot in lives if slot not in offsets})
    scratch_bytes = max((offset + slot.room for slot, offset in scratch.items()), default=0)
    return Overlay(
        offsets | {slot: kept_bytes + at for slot, at in scratch.items()}, kept_bytes, scratch_bytes
    )


def _packed(times: dict[Slot, set[int]]) -> dict[Slot, int]:
    """The largest first, each in the lowest gap that is free at all its times."""
    offsets: dict[Slot, int] = {}
    for slot in sorted(times, key=lambda slot: -slot.room):
        offset = 0
        for start, room in sorted(
            (at, other.room) for other, at in offsets.items() if times[other] & times[slot]
        ):
            if offset + slot.room <= start:
                break
            offset = max(offset, start + room)
        offsets[slot] = offset
    return offsets
