"""Where a firmware library keeps each array and record that the stages' calls take, and how C names them."""

import ctypes
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from firmware_sim.handover.c_text import element_type, identifier
from firmware_sim.handover.header import named_tables
from firmware_sim.handover.schedule import Piece, When
from isp.fixed.kernels import PIXELS
from isp.fixed.memory import BUFFER, Memory
from isp.fixed.overlay import Locator, Moment, Slot, lay_out
from isp.stage import Phase


class Places:
    """Buffers lie in the caller's memory, and all other arrays in flash.

    Attributes
    ----------
    names
        What C calls each slot of `overlay`.
    constants
        The arrays in flash that the header lacks, by name.
    flash
        The bytes of each array in flash that has been asked for, by name.
    """

    def __init__(
        self, memory: Memory, programs: Iterable[Sequence[Piece]], results: Iterable[tuple[Any, Phase]]
    ) -> None:
        """`results` are read after a frame, each as a phase left it."""
        self._buffers = Locator(each for each in memory.allocations.values() if each.kind == BUFFER)
        tables = named_tables(memory)
        self._tables = Locator(tables.values())
        self._by_content = {_content(table.values): name for name, table in reversed(tables.items())}
        self.constants, self.flash, self.names = dict[str, np.ndarray](), dict[str, int](), dict[Slot, str]()
        schedules = [list(self._moments(pieces, in_rows)) for pieces in programs for in_rows in (False, True)]
        lasting = [slot for value, phase in results for slot in self._slots([value], phase)]
        self.overlay = lay_out(schedules, lasting)
        for slot in self.overlay.offsets:
            has_others = sum(other.allocation is slot.allocation for other in self.overlay.offsets) > 1
            name = slot.allocation.name + (f"_in_{Phase(slot.phase).name.lower()}" if has_others else "")  # type: ignore[arg-type]
            self.names[slot] = identifier(name, self.names.values())

    def pointer(self, value: Any, phase: Phase | None = None, c_type: str = "", name: str = "") -> str:
        """Return the address of an array, or of a record of `c_type`. A new constant gets `name`."""
        c_type = c_type or element_type(value)
        if isinstance(value, np.ndarray) and not value.size:
            return f"EMPTY({c_type})"
        if found := self._buffers.find(value):
            start = f"AT({c_type}, {self.names[Slot.of(found[0], phase)]})"
            return f"{start} + {found[1] // value.itemsize}" if found[1] else start
        values, offset = value, 0
        if found := self._tables.find(value):
            values, offset = found[0].values, found[1] // value.itemsize
        if (content := _content(values)) not in self._by_content:
            self._by_content[content] = name = identifier(name, self.constants)
            self.constants[name] = values.copy()
        name = self._by_content[content]
        self.flash[name] = values.nbytes
        return f"({c_type} *){name}" + f" + {offset}" * bool(offset)

    def kept(self, values: Iterable[Any]) -> list[Slot]:
        """Return the slots of the kept buffers that hold some of these arrays and records, each once."""
        return [slot for slot in dict.fromkeys(self._slots(values, None)) if slot.allocation.is_kept]

    def _moments(self, pieces: Sequence[Piece], in_rows: bool) -> Iterator[Moment]:
        """The calls that take rows then take turns, so all that they need is needed at once."""
        ordered = sorted(pieces, key=lambda piece: piece.when) if in_rows else pieces
        for take_turns, run in groupby(ordered, lambda piece: in_rows and piece.when is When.ROWS):
            moments = [
                Moment(piece.stage.phase, self._slots(values, piece.stage.phase))
                for piece in run
                for values in piece.values()
            ]
            if take_turns:
                moments = [Moment(moments[0].phase, [slot for moment in moments for slot in moment.slots])]
            yield from moments

    def _slots(self, values: Iterable[Any], phase: Phase | None) -> list[Slot]:
        held = (
            value
            for value in values
            if isinstance(value, ctypes.Structure)
            or (isinstance(value, np.ndarray) and value is not PIXELS and value.size)
        )
        return [Slot.of(found[0], phase) for value in held if (found := self._buffers.find(value))]


def _content(values: np.ndarray) -> tuple[str, bytes]:
    return element_type(values), values.tobytes()
