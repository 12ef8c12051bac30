"""What a stage is, and how a run of stages is configured and run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from isp.context import FrameContext, Mode
from isp.fixed.backend import Backend
from isp.fixed.formats import INTEGER, Form, FormatTable, Signal
from isp.fixed.kernels import IDLE, Call, gated
from isp.fixed.memory import Memory
from isp.fixed.program import Program
from isp.frame import Frame
from isp.model import Model
from isp.workspace import Workspace

# Called as each stage ends, with its name and its output. The output may be reused afterwards.
Probe = Callable[[str, np.ndarray], None]


class Phase(IntEnum):
    """The four public calls of a pipeline, of which each runs some stages."""

    FRONT_END, RECOGNITION, WHITE_BALANCE, RENDER = range(4)


@dataclass(frozen=True)
class Setup:
    """A pipeline's settings with their files loaded, from which its stages are built."""

    precision: FormatTable
    memory: Memory
    backend: Backend
    model: Model
    awb: Any = "gray-world"  # an estimator's name with its parameters, or a function
    skip: frozenset[str] = frozenset()

    @property
    def work(self) -> Workspace:
        """That of all the stages which declare to `memory`."""
        if Workspace not in self.memory.common:
            self.memory.common[Workspace] = Workspace(self.memory, self.model)
        return self.memory.common[Workspace]


class Image(NamedTuple):
    """An image that passes between stages, with all that a user's stage needs to see it as floats."""

    domain: str  # "bayer", "linear" or "display"
    # Its codes as a (rows, columns) or (rows, columns, 3) view, and the codes that stand for 0 and for 1.
    # The latter may go by channel, or by a mosaic's 2×2.
    codes: Callable[[Workspace], tuple[np.ndarray, float, ArrayLike]]
    # Keeps the pixels of a (rows, columns) mask out of the statistics.
    invalidate: Callable[[Workspace, np.ndarray], None] = lambda work, mask: None


class Stage:
    """One step of the pipeline, in one file with its kernels.

    The class declares what the stage is. `__init__` and `configure` are free Python, and declare tables and
    buffers to `memory`. What happens to a frame is only the calls that `configure` returns, so it can be C.
    """

    name: str  # of its tap, its golden vector and its row in a profile
    phase: Phase
    signals: ClassVar[Mapping[str, Signal]] = {}  # the rows that it adds to the precision table
    output: np.ndarray | None = None  # without one it has no tap, and its time counts toward the next stage
    output_form: Form = INTEGER
    reads: ClassVar[Image | None] = None  # with `writes`, for a stage that a user may replace or follow
    writes: ClassVar[Image | None] = None
    optional: ClassVar[bool] = False  # whether `skip` may switch it off
    # Its limits are measured on the raw frame, so it runs before a user's `after-` of the stage before.
    needs_raw_levels: ClassVar[bool] = False
    configured_by: ClassVar[tuple[str, ...]] = Mode._fields  # a change of one configures it again

    def __init__(self, setup: Setup) -> None:
        self.precision, self.memory, self.backend = setup.precision, setup.memory, setup.backend
        self.work, self.state = setup.work, setup.work.state
        self._configured: list[Any] | None = None

    @classmethod
    def build(cls, setup: Setup, earlier: "Sequence[Stage]") -> "list[Stage]":
        """Return the stages that this entry of the list stands for: usually one, or none if skipped."""
        return [] if cls.optional and cls.name in setup.skip else [cls(setup)]

    @classmethod
    def check(cls, precision: FormatTable) -> None:
        """Refuse a precision table that the kernels cannot run, whatever the model."""

    def configure(self, mode: Mode) -> list[Call]:
        """Make what depends on the sensor or the frame's size, and return the calls for such a frame."""
        return []

    def calls_for(self, mode: Mode) -> list[Call]:
        """Return the calls for a mode: the same list, until the mode changes in what the stage reads."""
        if (key := [getattr(mode, name) for name in self.configured_by]) != self._configured:
            self._configured = None  # in case the stage refuses the mode
            self.work.configurations += 1
            calls = self.configure(mode)
            self._calls = gated(calls, self.state, "recognises") if self.phase is Phase.RECOGNITION else calls
            self._configured = key
        return self._calls

    def stand_aside(self, mode: Mode) -> list[Call]:
        """Return the calls that give all that this stage would, but the values that a user gives."""
        calls = self.calls_for(mode)
        return [] if self.reads is self.writes else calls

    def tap(self) -> np.ndarray | None:
        """Return the output of the run that has just ended."""
        return self.output

    def vectors(self, output: np.ndarray) -> dict[str, tuple[np.ndarray, Form]]:
        """Return the golden vectors of that run, each with its form."""
        return {self.name: (output, self.output_form)}

    def saturations(self, count: int) -> dict[str, int]:
        """Return those of that run by stage, for a stage that stands for several."""
        return {self.name: count}

    def review(self) -> Iterable[str]:
        """Return warnings about that run, or refuse its frame."""
        return ()

    def take(self, view: FrameContext) -> None:
        """Copy what the stage reads of a view into the workspace, beyond what `Workspace.load` does."""

    def report(self, view: FrameContext) -> None:
        """Copy what the stage has just given into a view."""


StageType = TypeVar("StageType", bound=Stage)


def of_type(kind: type[StageType], stages: Iterable[Stage]) -> list[StageType]:
    """Return the stages of one class, in their order."""
    return [stage for stage in stages if isinstance(stage, kind)]


def rows_of(frame: Frame) -> np.ndarray:
    """Return a frame's memory as kernels take it: read-only rows of bytes."""
    pixels = frame.pixels
    return np.ndarray((len(pixels), pixels.nbytes // len(pixels)), np.uint8, pixels.data.toreadonly())


class Chain:
    """Stages of one workspace that run in order, as one program."""

    def __init__(self, stages: Iterable[Stage]) -> None:
        self.stages = list(stages)
        self.program: Program = None  # type: ignore[assignment]
        self._reviewers = [stage for stage in self.stages if type(stage).review is not Stage.review]
        self._stand_for_several = [type(stage).saturations is not Stage.saturations for stage in self.stages]
        self._configured: tuple[Mode, int] | None = None

    def is_configured(self, mode: Mode) -> bool:
        return self._configured == (mode, self.stages[0].work.configurations)

    def configure(self, mode: Mode) -> None:
        if self.is_configured(mode):
            return
        groups = [stage.calls_for(mode) for stage in self.stages]
        if not self.program or any(
            new is not old for new, old in zip(groups, self.program.groups, strict=True)
        ):
            self.program = Program(groups, self.stages[0].backend)
        self._configured = mode, self.stages[0].work.configurations

    def run(self, view: FrameContext, probe: Probe | None = None) -> None:
        """Work on a view, and add to it what the stages give."""
        if not self.stages:
            return
        self.configure(view.mode)
        self.stages[0].work.load(view)
        for stage in self.stages:
            stage.take(view)
        self.execute(probe)
        self.report(view)

    def execute(self, probe: Probe | None = None, is_timed: bool = False) -> None:
        """Work on the workspace's frame, for whose mode the chain is configured."""
        rows = rows_of(self.stages[0].work.frame)
        if not probe:
            return self.program.run(rows, is_timed=is_timed)
        for i, stage in enumerate(self.stages):
            self.program.run(rows, range(i, i + 1), is_timed)
            if self.program.counts[i] != IDLE and (output := stage.tap()) is not None:
                probe(stage.name, output)

    def report(self, view: FrameContext) -> None:
        """Add to a view what the last run gave."""
        (view.warnings if self.stages[0].phase is Phase.FRONT_END else view.notes).extend(self.warnings())
        view.saturations.update(self.saturations())
        for stage, count in zip(self.stages, self.program.counts.tolist(), strict=True):
            if count != IDLE:
                stage.report(view)

    def warnings(self) -> list[str]:
        """Return those about the last run, or refuse its frame."""
        return list({warning: None for stage in self._reviewers for warning in stage.review()})

    def saturations(self) -> dict[str, int]:
        """Return those of the last run, by stage."""
        found: dict[str, int] = {}
        each = zip(self.stages, self.program.counts.tolist(), self._stand_for_several, strict=True)
        for stage, count, stands_for_several in each:
            if count == IDLE or stage.output is None:
                continue
            if stands_for_several:
                found |= stage.saturations(count)
            else:  # spares a call for every stage of every frame
                found[stage.name] = count
        return found

    def ends(self) -> list[tuple[str, int]]:
        """Return each stage that had an output in the last timed run, and when it ended."""
        ran = zip(self.stages, self.program.counts.tolist(), self.program.ends.tolist(), strict=True)
        return [(stage.name, end) for stage, count, end in ran if count != IDLE and stage.output is not None]
