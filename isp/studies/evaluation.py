"""Datasets to error tables: what `isp evaluate` does."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from isp.errors import IspError
from isp.io.files import PathLike
from isp.parallel import Progress, RowSink, map_batches
from isp.sources.dataset import SPLITS, Dataset, Row
from isp.sources.inputs import as_paths
from isp.studies.batch import Failed
from isp.studies.explanation import Explanation, explain
from isp.studies.options import Inputs, named_estimators, option_name
from isp.studies.scoring import Scored, Scorer
from isp.studies.summaries import detection_summaries, error_summaries, errors_of, resolutions


@dataclass(frozen=True, eq=False)
class DatasetScores:
    name: str
    split: str
    frames: list[Scored]
    failures: list[Failed]

    @cached_property
    def errors(self) -> list[dict[str, Any]]:
        """Angular error before and after the refinement, by group of frames and estimator."""
        return error_summaries(self.frames)

    @cached_property
    def recognition(self) -> list[dict[str, Any]]:
        """True and false positive rates, by category."""
        return detection_summaries(self.frames)

    @property
    def measured(self) -> list[Scored]:
        """The frames that have a measured light."""
        return [frame for frame in self.frames if frame.row.light]

    def as_dict(self) -> dict[str, Any]:
        return {
            "dataset": self.name,
            "split": self.split,
            "frames": len(self.frames),
            "resolutions": resolutions(self.frames),
            "detected": dict(Counter(name for frame in self.frames for name in frame.detected())),
            "errors": self.errors,
            "recognition": self.recognition,
            "failures": [failure.as_dict() for failure in self.failures],
        }


@dataclass(frozen=True, eq=False)
class Evaluation:
    datasets: list[DatasetScores]
    scorer: Scorer

    def settings(self) -> dict[str, Any]:
        scorer = self.scorer
        given = {name: option_name(value) for name, value in scorer.settings.items()}
        return {"awb": list(scorer.estimators), **given, "daylight": scorer.daylight}

    def problems(self) -> list[str]:
        """A line for each row that could not be scored."""
        return [failure.problem for scores in self.datasets for failure in scores.failures]

    def warnings(self) -> list[str]:
        """Each of the pipeline's warnings once, with the first frame that it was about."""
        first: dict[str, Row] = {}
        for frame in (frame for scores in self.datasets for frame in scores.frames):
            for result in frame.results.values():
                for warning in result.warnings:
                    first.setdefault(warning, frame.row)
        return [f"{row.path}: {warning}" for warning, row in first.items()]

    def as_dict(self) -> dict[str, Any]:
        return {"settings": self.settings(), "datasets": [scores.as_dict() for scores in self.datasets]}

    def rows(self) -> list[dict[str, Any]]:
        """A row for each frame and estimator, for `write_csv`."""
        return [
            row for scores in self.datasets for frame in scores.frames for row in _rows(scores.name, frame)
        ]

    def worst(self, scores: DatasetScores, awb: str, count: int) -> list[tuple[Scored, Explanation]]:
        """The frames with the largest error after the refinement, read again and illustrated."""
        measured, pipeline, found = scores.measured, self.scorer.pipeline(awb), []
        for index in errors_of(measured, awb)[1].argsort()[::-1][:count] if measured else ():
            scored = measured[index]
            frame = self.scorer.as_seen(scored.row.read())
            found.append((scored, explain(pipeline, frame, scored.results[awb], scored.row.light)))
        return found


def evaluate(
    datasets: Inputs,
    awb: Any = "gray-world",
    *,
    split: str | None = None,
    daylight: bool = True,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
    on_rows: RowSink | None = None,
    **settings: Any,
) -> Evaluation:
    """Score the pipeline on one dataset or several. A bad row does not stop the others.

    Parameters
    ----------
    awb
        An estimator as `Pipeline` takes it, or a list of them to compare.
    split
        "train", "test" or "all". By default "test" where a dataset has such rows, and otherwise "all".
    daylight
        With False, the sensors' `d65_white` is hidden from the pipeline.
    on_rows
        Gets each frame's rows as it finishes.
    **settings
        `refine`, `precision`, `backend` and `model`, as for `Pipeline`.
    """
    scorer = Scorer(named_estimators(awb), settings, daylight)
    chosen = {str(path): choose_split(path, split) for path in as_paths(datasets)}
    results = []
    for name, (split_name, rows) in chosen.items():
        # One row here, so that a wrong option fails at once and the workers find the kernels compiled.
        first = scorer(rows[:1])
        rest = map_batches(scorer, rows[1:], jobs, _one_ahead(progress), name, cluster=cluster)
        results.append(scores := DatasetScores(name, split_name, [], []))
        for outcome in chain(first, rest):
            if isinstance(outcome, Failed):
                scores.failures.append(outcome)
                continue
            scores.frames.append(outcome)
            if on_rows:
                on_rows(_rows(name, outcome))
    return Evaluation(results, scorer)


def _rows(dataset: str, frame: Scored) -> list[dict[str, Any]]:
    return [{"dataset": dataset, **frame.as_row(awb)} for awb in frame.results]


def choose_split(path: PathLike, split: str | None, usual: str = "test") -> tuple[str, Sequence[Row]]:
    """A split's name and rows. The default is `usual` where the dataset has such rows, else "all"."""
    dataset = Dataset.open(path)
    present = [name for name in SPLITS if any(row.split == name for row in dataset.rows)]
    name = (split or (usual if usual in present else "all")).lower()
    if name not in (*present, "all"):
        raise IspError(f"{path}: no row is in the split {split!r}. Use {' or '.join([*present, 'all'])}.")
    return name, dataset.rows if name == "all" else dataset.split(name)


def _one_ahead(progress: Progress | None) -> Progress | None:
    return (lambda task, done, total: progress(task, done + 1, total + 1)) if progress else None
