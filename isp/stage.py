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
from isp.fixed.memory import Memory
from isp.model import Model

# Called as each stage ends, with its name and its output. The output may be reused afterwards.
Probe = Callable[[str, np.ndarray], None]
# A stage's output and how many of its values saturated; None when it had nothing to do for this frame.
Output = tuple[np.ndarray, int] | None
COUNTED_APART = -1  # in place of the saturations, from a fused stage that records those of its parts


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


class Image(NamedTuple):
    """An image that passes between stages, with all that a user's stage needs to see it as floats."""

    domain: str  # "bayer", "linear" or "display"
    # Its codes as a (rows, columns) or (rows, columns, 3) view, and the codes that stand for 0 and for 1.
    # The latter may go by channel, or by a mosaic's 2×2.
    codes: Callable[[FrameContext, FormatTable], tuple[np.ndarray, float, ArrayLike]]
    # Keeps the pixels of a (rows, columns) mask out of the statistics.
    invalidate: Callable[[FrameContext, np.ndarray], None] = lambda context, mask: None


class Stage:
    """One step of the pipeline, in one file with its kernel.

    The class declares what the stage is. `__init__` and `configure` are free Python, and declare tables and
    buffers to `memory`. `run` only calls kernels, which make every decision about a frame's values.
    """

    name: str  # of its tap, its golden vector and its row in a profile
    phase: Phase
    signals: ClassVar[Mapping[str, Signal]] = {}  # the rows that it adds to the precision table
    output_form: Form = INTEGER
    reads: ClassVar[Image | None] = None  # with `writes`, for a stage that a user may replace or follow
    writes: ClassVar[Image | None] = None
    optional: ClassVar[bool] = False  # whether `skip` may switch it off
    # Its limits are measured on the raw frame, so it runs before a user's `after-` of the stage before.
    needs_raw_levels: ClassVar[bool] = False
    configured_by: ClassVar[tuple[str, ...]] = Mode._fields  # a change of one configures it again
    c_function: str | None = None  # that of native/isp.h which gives its output

    def __init__(self, setup: Setup) -> None:
        self.precision, self.memory, self.backend = setup.precision, setup.memory, setup.backend

    @classmethod
    def build(cls, setup: Setup, earlier: "Sequence[Stage]") -> "list[Stage]":
        """Return the stages that this entry of the list stands for: usually one, or none if skipped."""
        return [] if cls.optional and cls.name in setup.skip else [cls(setup)]

    @classmethod
    def check(cls, precision: FormatTable) -> None:
        """Refuse a precision table that the kernel cannot run, whatever the model."""

    @classmethod
    def runs_in_c(cls, precision: FormatTable) -> bool:
        """Whether the stage's C twin, if it has one, gives the results of this fixed-point table."""
        return True

    def configure(self, mode: Mode) -> None:
        """Make the tables and buffers that depend on the sensor or on the frame's size."""

    def run(self, context: FrameContext) -> Output:
        """Work on one frame. An entry of the list that only builds other stages has nothing to do."""
        return None

    def stand_aside(self, context: FrameContext) -> None:
        """Leave in `context` all that `run` would, but the image's values: a user's function gives those."""
        if self.reads is not self.writes:
            self.run(context)

    def vectors(self, output: np.ndarray) -> "dict[str, tuple[np.ndarray, Form, str | None]]":
        """Return the golden vectors of the run that has just ended, each with its form and its C function."""
        return {self.name: (output, self.output_form, self.c_function)}


StageType = TypeVar("StageType", bound=Stage)


def of_type(kind: type[StageType], stages: Iterable[Stage]) -> list[StageType]:
    """Return the stages of one class, in their order."""
    return [stage for stage in stages if isinstance(stage, kind)]


class Chain:
    """Runs stages in order. It configures them when the mode changes, and reports what each gives."""

    def __init__(self, stages: Iterable[Stage]) -> None:
        self.stages = list(stages)
        self._mode: Mode | None = None
        self._configured: list[Any] = [None] * len(self.stages)

    def configure(self, mode: Mode) -> None:
        if mode == self._mode:
            return
        self._mode = None  # in case a stage refuses the mode
        for i, stage in enumerate(self.stages):
            if (key := [getattr(mode, name) for name in stage.configured_by]) != self._configured[i]:
                self._configured[i] = None
                stage.configure(mode)
                self._configured[i] = key
        self._mode = mode

    def run(self, context: FrameContext, probe: Probe | None = None) -> None:
        self.configure(context.mode)
        for stage in self.stages:
            if output := stage.run(context):
                if output[1] != COUNTED_APART:
                    context.saturations[stage.name] = output[1]
                if probe:
                    probe(stage.name, output[0])
