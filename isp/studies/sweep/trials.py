"""Precision tables against `float`, on the same frames."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace

import cv2
import numpy as np

from isp.context import FrameContext
from isp.errors import IspError, StageError
from isp.metrics import angular_error
from isp.parallel import Progress, map_batches
from isp.pipeline import Pipeline
from isp.precision import Precision
from isp.result import Result
from isp.settings import Settings
from isp.sources.inputs import Item
from isp.stage import Phase
from isp.stage_list import STAGES

MAX_PSNR = 100.0  # stands for equal pictures
_BYTES_HELD = 1 << 27
_SHORTEST_BATCH = 50  # each builds a pipeline for every table, which takes as long as three frames
FRONT_END_SIGNALS = [name for stage in STAGES if stage.phase is Phase.FRONT_END for name in stage.signals]


@dataclass(frozen=True)
class Trial:
    """How far one table's results lie from those of `float`."""

    frames: int
    mean_error: float  # degrees between the lights that the gains balance
    flip_error: float  # the part of that mean that frames with a flip make
    p95_error: float
    max_error: float
    psnr: float  # dB, of the previews' mean squared error
    flips: int  # detections that differ
    score_error: float  # the mean distance of the SVM's scores, summed over the categories
    saturations: float  # per frame, in all stages

    @staticmethod
    def of(measures: np.ndarray) -> "Trial":
        """Summarise a row of `_differences` for each frame."""
        lights = 1 / np.maximum(measures[:, :6], 1e-6)  # a gain that wrapped may be 0
        errors, (squares, flips, scores, saturations) = (
            angular_error(lights[:, :3], lights[:, 3:]),
            measures[:, 6:].T,
        )
        return Trial(
            frames=len(errors),
            mean_error=float(errors.mean()),
            flip_error=float((errors * (flips > 0)).mean()),
            p95_error=float(np.percentile(errors, 95)),
            max_error=float(errors.max()),
            psnr=min(float(10 * np.log10(255**2 / max(squares.mean(), 1e-12))), MAX_PSNR),
            flips=int(flips.sum()),
            score_error=float(scores.mean()),
            saturations=float(saturations.mean()),
        )

    def or_worse(self, other: "Trial") -> "Trial":
        """Return the worse of each measure, with this trial's count of frames."""
        worst = Trial(*map(max, astuple(self), astuple(other)))
        return replace(worst, frames=self.frames, psnr=min(self.psnr, other.psnr))


def run_trials(
    tables: Sequence[Precision],
    items: Sequence[Item],
    settings: Settings,
    jobs: int | None = None,
    progress: Progress | None = None,
    task: str = "frames",
    cluster: str | None = None,
    added: Sequence[Item] = (),
) -> tuple[list[Trial], list[str]]:
    """Return a trial for each table, and a line for each frame that could not be used.

    Tables with the front end's formats of `settings.precision` share one run of it. The `added` frames are
    measured apart, and count where they do worse.
    """
    work = _Measurer(tables, settings)
    sizes = {"frames_per_item": len(tables), "shortest_batch": _SHORTEST_BATCH}
    both = list(map_batches(work, [*items, *added], jobs, progress, task, cluster=cluster, **sizes))
    outcomes = both[: len(items)]
    problems = [outcome for outcome in outcomes if isinstance(outcome, str)]
    if len(problems) == len(outcomes):
        raise IspError(problems[0])
    trials, others = _summaries(outcomes), _summaries(both[len(items) :])
    return list(map(Trial.or_worse, trials, others or trials)), problems


def _summaries(outcomes: Sequence[np.ndarray | str]) -> list[Trial]:
    by_table = zip(*(outcome for outcome in outcomes if not isinstance(outcome, str)), strict=True)
    return [Trial.of(np.array(rows)) for rows in by_table]


@dataclass(frozen=True)
class _Measurer:
    tables: Sequence[Precision]
    settings: Settings

    def __call__(self, items: Sequence[Item]) -> list[np.ndarray | str]:
        """Measure every table on the items, one pipeline at a time: all at once would fill a gigabyte."""
        outcomes: list[np.ndarray | str] = []
        usual = Pipeline.of(self.settings)
        for held in self._chunks(items, usual, outcomes):
            for row, table in enumerate(self.tables):
                pipeline = Pipeline.of(replace(self.settings, precision=table))
                is_shared = all(
                    table.formats[name] == usual.precision.formats[name] for name in FRONT_END_SIGNALS
                )
                for view, reference, measures in held:
                    result = pipeline.finish(view) if is_shared else pipeline.process(view.frame)
                    measures[row] = _differences(result, reference)
        return outcomes

    def _chunks(
        self, items: Sequence[Item], usual: Pipeline, outcomes: list[np.ndarray | str]
    ) -> Iterator[list[tuple[FrameContext, Result, np.ndarray]]]:
        exact, held = Pipeline.of(replace(self.settings, precision="float")), []
        for item in items:
            try:
                frame = item.read()
                held.append((usual.front_end(frame), exact.process(frame), np.empty((len(self.tables), 10))))
                outcomes.append(held[-1][2])
            except StageError:
                raise
            except IspError as error:
                outcomes.append(str(error))
            if sum(view.frame.pixels.nbytes for view, *_ in held) > _BYTES_HELD:
                yield held
                held.clear()
        if held:
            yield held


def _differences(result: Result, reference: Result) -> tuple[float, ...]:
    """Return both sets of gains, the previews' mean squared error, flips, score errors and saturations."""
    assert result.image is not None and reference.image is not None
    squares = cv2.norm(result.image, reference.image, cv2.NORM_L2SQR) / result.image.size
    pairs = [(found, reference.categories[name]) for name, found in result.categories.items()]
    flips = sum(a.detected != b.detected for a, b in pairs)
    scores = sum(abs(a.score - b.score) for a, b in pairs)
    return *result.gains, *reference.gains, squares, flips, scores, sum(result.saturations.values())
