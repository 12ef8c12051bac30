"""A pipeline as a C library for one kind of frame: its sources, its Makefile and the programs that run it."""

import math
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import accumulate
from typing import Any

from firmware_sim.handover.c_text import constant_array, render
from firmware_sim.handover.header import HEADER, c_header
from firmware_sim.handover.kernel_files import kernel_files
from firmware_sim.handover.places import Places
from firmware_sim.handover.processors import PROCESSORS
from firmware_sim.handover.schedule import Piece, When, pieces_of
from firmware_sim.handover.stage_code import StageCode
from firmware_sim.handover.warning_flags import MEANINGS, conditions
from firmware_sim.loop.step import LoopStep
from isp import __version__
from isp.awb.refine import Refine
from isp.context import Mode
from isp.errors import blame
from isp.fixed.memory import round_up
from isp.fixed.overlay import ALIGNMENT
from isp.frame import Frame
from isp.pipeline import Pipeline
from isp.result import RawStatistics
from isp.stage import Phase, of_type, rows_of
from isp.stages.exposure import ChooseGain
from isp.translator.entries import COMPILER_FLAGS
from isp.workspace import MOST_KILOLUX

MOST_HELD_BYTES = 10 << 20  # of a frame, on an emulated Cortex-M
_STATE_HEAD_BYTES = 32  # of `isp_state` without its saturations, where a pointer has 8


class Library:
    """Made from a fixed-point pipeline that has run no frame, since it starts from what that holds.

    Attributes
    ----------
    stages
        The names of the stages, in the order of `isp_stage`.
    memory_bytes
        What `isp_init` needs.
    """

    def __init__(self, pipeline: Pipeline, frame: Frame, step: LoopStep | None = None) -> None:
        self.pipeline, self.frame, self.mode = pipeline, frame, Mode.of(frame)
        work, (refine,) = pipeline.work, of_type(Refine, pipeline.stages)
        with blame(frame.name):
            programs = {"process": pieces_of(pipeline.chain.stages, self.mode)}
        if step:
            programs["step"] = pieces_of(step.stages, self.mode)
        found = refine.segments.found._asdict() | {"refined": refine.proposals.refined}
        results = {name: (found[name], refine.phase) for name in ("wanted", "masks", "counts", "refined")}
        for name in "light", "initial_light", "gains", "scores", "detected":
            results[name] = getattr(work, name), refine.phase
        if pipeline.preview:
            results["picture"] = work.picture, Phase.RENDER
        if step:
            results |= {name: (getattr(step, name), refine.phase) for name in ("written", "estimated")}
        self._places = places = Places(pipeline.setup.memory, programs.values(), results.values())
        self._code = code = StageCode(places, list(programs.values()))
        self.stages = list(code.stages)
        state_bytes = round_up(_STATE_HEAD_BYTES + 4 * len(self.stages), ALIGNMENT)
        self.memory_bytes = ALIGNMENT + state_bytes + places.overlay.kept_bytes + places.overlay.scratch_bytes
        self._values: dict[str, Any] = {
            "step": None,
            "apart": None,
            **{name: self._statements(pieces) for name, pieces in programs.items()},
            "state": code.record(work.state),
            "at": {name: places.pointer(*result) for name, result in results.items()},
            "starts": list(self._starts()),
            "warnings": conditions(pipeline, self.mode, code.record),
            "segmented": refine.source.places.tolist(),
            "segment_shape": refine.source.shape,
            "state_bytes": state_bytes,
        }
        if step:
            records = {"given": step.given, "outcome": step.outcome}
            self._values |= {
                "target": step.loop.target,
                "steers": bool(step.exposure.steering),
                "records": {name: code.described(each, _members(each)) for name, each in records.items()},
                "drop": code.statements([piece for piece in programs["step"] if piece.stage is step.admit]),
            }
        if step and step.is_spread:
            self._set_recognition_apart(step, programs["step"])

    @property
    def table_bytes(self) -> int:
        """The flash that the constants take."""
        return sum(self._places.flash.values())

    def files(self, statistics: RawStatistics, frames: Sequence[Frame], **golden: Any) -> dict[str, str]:
        """Return each text by its path. `frames` are those of input.bin, and the first had the `statistics`.

        A library with the loop has a runner, and `golden` is what the template of golden.h asks for it.
        """
        pipeline, mode, places, code = self.pipeline, self.mode, self._places, self._code
        values = self._values | {
            "release": __version__,
            "width": mode.size[0],
            "height": mode.size[1],
            "layout": mode.layout.name,
            "row_bytes": rows_of(self.frame).shape[1],
            "picture_size": mode.image_size,
            "categories": len(pipeline.model.categories),
            "precision": pipeline.precision,
            "refines": pipeline.refine,
            "is_metered": bool(of_type(ChooseGain, pipeline.stages)),
            "least_clip_level": math.floor(max(mode.black)) + 1,
            "most_kilolux": pipeline.precision.scalar(MOST_KILOLUX),
            "memory_bytes": self.memory_bytes,
            "table_bytes": self.table_bytes,
            "alignment": ALIGNMENT,
            "overlay": places.overlay,
            "names": places.names,
            "constants": [constant_array(*each) for each in places.constants.items()],
            "functions": code.functions.values(),
            "stages": code.stages,
            "processors": PROCESSORS.values(),
            "flags": COMPILER_FLAGS,
            "frames": [self._known_of(frame) for frame in frames],
            "meanings": MEANINGS,
            "most_held_bytes": MOST_HELD_BYTES,
            **golden,
        }
        harness = sorted((files(__package__) / "harness").iterdir(), key=lambda file: file.name)
        return {
            **{name: render(name, **values) for name in ["Makefile", "isp.h", *["README.md"] * bool(golden)]},
            HEADER: c_header(pipeline, statistics),
            **kernel_files(code.unit, code.entries, {"isp.c": render("isp.c", **values)}),
            "harness/golden.h": render("golden.h", **values),
            **{f"harness/{file.name}": file.read_text("utf-8") for file in harness},
        }

    def _set_recognition_apart(self, step: LoopStep, pieces: Sequence[Piece]) -> None:
        """Give the recognition a call and a second state of its own, as `apart.c.jinja` describes."""
        places, code, detections = self._places, self._code, step.detections
        own = [piece for piece in pieces if piece.stage.phase is Phase.RECOGNITION and piece.calls]
        mail = places.kept(value for piece in own for values in piece.values() for value in values)
        *offsets, mail_bytes = accumulate((slot.room for slot in mail), initial=0)
        found, pending = (
            map(places.names.get, places.kept(s)) for s in (detections.current, detections.pending)
        )
        self._values["apart"] = {
            "turns": code.record(step.schedule.turns),
            "mail": {places.names[slot]: offset for slot, offset in zip(mail, offsets, strict=True)},
            "mailbox_bytes": ALIGNMENT + mail_bytes,
            "functions": [code.function(piece, pieces) for piece in own],
            "answers": list(zip(found, pending, strict=True)),
        }
        self.memory_bytes = 2 * self.memory_bytes + mail_bytes
        (turn,) = code.statements([piece for piece in pieces if piece.stage is step.schedule and piece.calls])
        for statements in (self._values["step"][part] for part in ("whole", "finish")):
            at = statements.index(turn)
            statements[at : at + 1] = "collect_recognition(isp);", turn, "hand_over_recognition(isp);"

    def _known_of(self, frame: Frame) -> tuple[int, int]:
        work = self.pipeline.work
        work.begin(frame, self.mode, self.pipeline.refine)
        return work.state.baseline_exposure, work.state.kilolux

    def _statements(self, pieces: Sequence[Piece]) -> dict[str, list[str]]:
        parts = {"whole": None} | {when.name.lower(): when for when in When}
        return {name: self._code.statements(pieces, when) for name, when in parts.items()}

    def _starts(self) -> Iterator[str]:
        """Yield the statements that set what is kept and does not start as 0."""
        for slot in self._places.overlay.offsets:
            values = slot.allocation.values
            if slot.allocation.is_kept and values.any():
                start = self._places.pointer(values.copy(), name=f"start_of_{slot.allocation.name}")
                kept = self._places.pointer(values)
                yield f"for (size_t i = 0; i < {values.size}; i++) {kept}[i] = ({start})[i];"


def numbers_of(record: Any) -> list[int]:
    """Return the members of the loop's `given` or `outcome`, in the order of `isp.h`."""
    return [int(getattr(record, name)) for name in _members(record)]


def _members(record: Any) -> list[str]:
    return [name for name, _ in record._fields_ if name != "is_new_mode"]  # a library has only one
