"""Each stage as functions of C, which make its calls behind their gates and show its output."""

import ast
import ctypes
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from firmware_sim.handover.c_text import identifier
from firmware_sim.handover.kernel_files import exported_name
from firmware_sim.handover.places import Places
from firmware_sim.handover.schedule import Piece, When
from isp.awb.segment import Segment
from isp.fixed.kernels import PIXELS, Call, Kernel
from isp.fixed.native import flatten
from isp.stage import Stage
from isp.translator.function import NOTHING, comment
from isp.translator.kinds import Array, Integer, Kind, Tuple, signature
from isp.translator.source import Sources
from isp.translator.unit import Unit

_WIDTH = 100  # of a tuple that stays on one line
_INDENT = "    "

_SOURCES = Sources()  # each module is parsed once, for all libraries


class StageCode:
    """Writes functions on demand. Their text has the unit's marks for its types.

    Attributes
    ----------
    functions
        The definitions, by name.
    stages, entries
        The names of those that the functions count and call, in their order.
    """

    def __init__(self, places: Places, programs: Sequence[Sequence[Piece]]) -> None:
        self.places, self.unit = places, Unit(_SOURCES)
        self.functions, self.stages, self.entries = dict[str, str](), dict[str, str](), dict[str, None]()
        self._names: dict[tuple[str, str], str] = {}
        self._records: dict[int, tuple[Any, Tuple]] = {}  # by address, with its kind
        for piece in (piece for pieces in programs for piece in pieces):
            self.stages[piece.stage.name] = f"isp_stage_{identifier(piece.stage.name)}"
            for call in piece.calls:
                self._note(call)

    def statements(self, pieces: Sequence[Piece], when: When | None = None) -> list[str]:
        """Return the statements for a whole frame, or for one part of a frame that is fed in rows."""
        return [
            f"{self.function(piece, pieces)}(isp{', rows' * (piece.when is When.ROWS)});"
            for piece in pieces
            if when in (None, piece.when)
        ]

    def record(self, record: Any) -> str:
        """Return the address of a record that some call takes."""
        _, kind = self._records[ctypes.addressof(record)]
        return self.places.pointer(record, c_type=self.unit.c_type(kind))

    def described(self, record: Any, names: Sequence[str]) -> dict[str, Any]:
        """Return a record's address, and its summary and some of its members with the Python's comments."""
        _, kind = self._records[ctypes.addressof(record)]
        (symbol,) = (
            symbol
            for module in self.unit.sources.modules.values()
            if (symbol := module.symbols.get(kind.name)) and isinstance(symbol.node, ast.ClassDef)
            if module.class_kind(symbol.node) == kind
        )
        lines = [node.lineno for node in ast.iter_child_nodes(symbol.node) if isinstance(node, ast.AnnAssign)]
        members = [
            {"name": name, "c_type": self.unit.c_type(item), "about": symbol.module.comments.get(line)}
            for name, item, line in zip(kind.fields, kind.items, lines, strict=True)
            if name in names
        ]
        return {"at": self.record(record), "summary": kind.summary, "members": members}

    def _note(self, call: Call) -> None:
        assert isinstance(call.function, Kernel)
        self.entries[call.function.name], leaves = None, list[Any]()
        kinds = Tuple(self.unit.entry(call.function.name).parameters)
        if flatten(call.arguments, leaves) != signature(kinds):
            raise TypeError(f"a stage gives {call.function.name} other types than its annotations state")
        for kind, leaf in zip(_leaves(kinds), leaves, strict=True):
            if isinstance(kind, Tuple):
                self._records[ctypes.addressof(leaf)] = leaf, kind

    def function(self, piece: Piece, program: Sequence[Piece]) -> str:
        """Return the name of a piece's function. Programs share those that are the same."""
        stage = piece.stage
        if piece.calls:
            is_parted = sum(other.stage is stage and bool(other.calls) for other in program) > 1
            wanted = f"stage_{stage.name}" + f"_{piece.when.name.lower()}" * is_parted
            about = comment((type(stage).__doc__ or stage.name).partition("\n")[0]) + "\n"
            body = "\n".join(self._call(stage, call) for call in piece.calls)
        else:
            wanted, about, body = f"tap_{stage.name}", "", "\n".join(self._taps(stage))
        if (wanted, body) not in self._names:
            self._names[wanted, body] = name = identifier(wanted, self.functions)
            head = f"static void {name}(isp_state *isp{', uint8_2d rows' * (piece.when is When.ROWS)})"
            self.functions[name] = f"{about}{head}\n{{\n{textwrap.indent(body, _INDENT)}\n}}"
        return self._names[wanted, body]

    def _call(self, stage: Stage, call: Call) -> str:
        assert isinstance(call.function, Kernel)
        function = self.unit.entry(call.function.name)
        arguments = []
        for name, kind, value in zip(function.names, function.parameters, call.arguments, strict=True):
            code = self._initialiser(kind, value, stage, f"{stage.name}_{name}")
            arguments.append(f"/* {name} */ " + f"({self.unit.c_type(kind)})" * code.startswith("{") + code)
        listed = textwrap.indent(",\n".join(arguments), _INDENT)
        macro, kernel = "RUN" if function.result == NOTHING else "COUNT", call.function.function.__name__
        made = f"{exported_name(call.function.name)}(\n{listed})"
        code = f'{macro}({self.stages[stage.name]}, "{kernel}", {made});'
        if not call.gates:
            return code
        gates = " && ".join(f"{self.record(gate.record)}->{gate.field}" for gate in call.gates)
        return f"if ({gates})\n{textwrap.indent(code, _INDENT)}"

    def _initialiser(self, kind: Kind, value: Any, stage: Stage, name: str) -> str:
        if isinstance(kind, Integer):
            return str(bool(value)).lower() if kind.name == "bool" else str(int(value))
        if value is PIXELS:
            return "rows"
        if isinstance(kind, Array):
            data = self.places.pointer(value, stage.phase, name=f"constant_{name}")
            return f"{{{data}, {{{', '.join(map(str, value.shape))}}}}}"
        if kind.is_record:
            return self.record(value)
        members = [
            f".{kind.member(i)} = {self._initialiser(item, value[i], stage, f'{name}_{kind.member(i)}')}"
            for i, item in enumerate(kind.items)
        ]
        if len(line := ", ".join(members)) <= _WIDTH:
            return f"{{{line}}}"
        return "{\n" + textwrap.indent(",\n".join(members), _INDENT) + "}"

    def _taps(self, stage: Stage) -> Iterator[str]:
        assert stage.output is not None
        for name, (values, _) in stage.vectors(stage.output).items():
            planes, rows, *others = _runs(values)
            if isinstance(stage, Segment):  # only the categories that were segmented have a mask
                wanted = stage.found.wanted
                rows = f"count_flags({self.places.pointer(wanted, stage.phase)}, {len(wanted)})"
                others = [values.shape[1], 0, values.shape[1]]
            members = [f'"{name}"', self.places.pointer(values, stage.phase), planes, rows, *others]
            yield f"tap(isp, {self.stages[stage.name]}, (isp_vector){{{', '.join(map(str, members))}}});"


def _leaves(kind: Kind) -> Iterator[Kind]:
    if isinstance(kind, Tuple) and not kind.is_record:
        for item in kind.items:
            yield from _leaves(item)
    else:
        yield kind


def _runs(values: np.ndarray) -> list[Any]:
    """Return the planes, rows, bytes of a row, and the two strides, as in `isp_vector`."""
    if values.flags.c_contiguous:
        return [1, 1, values.nbytes, 0, 0]
    planes = values[None] if values.ndim == 2 else values
    assert planes[0, 0].flags.c_contiguous
    return [*planes.shape[:2], planes[0, 0].nbytes, *planes.strides[:2]]
