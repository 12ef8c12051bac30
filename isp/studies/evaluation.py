"""Scores white balance and recognition on datasets: what `isp evaluate` does."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Unpack

import numpy as np

from isp.errors import IspError, StageError, blame
from isp.frame import Frame
from isp.io.files import PathLike
from isp.layout import Size
from isp.metrics import angular_error, error_statistics, true_positives_at
from isp.options import Inputs, OneOrMore, named_estimators, option_names
from isp.parallel import Progress, RowSink, map_batches
from isp.pipeline import Pipeline
from isp.precision import Precision
from isp.result import Result
from isp.settings import CommonOptions, LightFunction, Settings
from isp.sources.dataset import SPLITS, Dataset, Row
from isp.sources.inputs import as_paths
from isp.studies.batch import Failed, drop_pictures, result_columns
from isp.studies.batch.explanation import Explanation, explain
from isp.training.categories import POSITIVE, UNSCORED, label_frames

WARM = 1.35  # a light is warm when its R/G is more than this many times that of the sensor's daylight
FALSE_RATE = 0.05
HARM = 3  # degrees: a frame whose error the refinement raises by more is harmed


@dataclass(frozen=True, eq=False)
class Scored:
    row: Row
    size: Size
    warm: bool
    coverage: dict[str, float]  # each category's share of the mask; empty without one
    results: dict[str, Result]  # by estimator

    @property
    def first(self) -> Result:
        """The first estimator's result. All of them share one recognition."""
        return next(iter(self.results.values()))

    def detected(self) -> list[str]:
        return [name for name, found in self.first.categories.items() if found.detected]

    def as_row(self, awb: str) -> dict[str, Any]:
        row, (width, height) = self.row, self.size
        return (
            {"file": row.file, "sensor": row.sensor_name, "width": width, "height": height, "awb": awb}
            | result_columns(self.results[awb], row.light)
            | {f"{name}_mask_coverage": share for name, share in self.coverage.items()}
            | {"warm": self.warm}
        )


@dataclass(frozen=True)
class Scorer:
    """Scores batches of rows, in any process. The estimators share one front end and one recognition."""

    estimators: Mapping[str, str | LightFunction]  # `awb` values, by the name that tables give them
    settings: Settings
    daylight: bool

    def __call__(self, rows: Sequence[Row]) -> list[Scored | Failed]:
        pipelines = {name: self.pipeline(name) for name in self.estimators}
        outcomes: list[Scored | Failed] = []
        for row in rows:
            try:
                outcomes.append(self._score(row, pipelines))
            except StageError:
                raise
            except IspError as error:
                outcomes.append(Failed(row.file, str(error)))
        return outcomes

    def pipeline(self, estimator: str) -> Pipeline:
        return Pipeline.of(replace(self.settings, awb=self.estimators[estimator]))

    def as_seen(self, frame: Frame) -> Frame:
        """Return the frame without its `d65_white` if the pipeline may not use that."""
        return frame if self.daylight else replace(frame, sensor=replace(frame.sensor, d65_white=None))

    def _score(self, row: Row, pipelines: dict[str, Pipeline]) -> Scored:
        frame, shared = row.read(), next(iter(pipelines.values()))
        mask = row.read_mask(frame)
        with blame(row.place):
            view = shared.front_end(self.as_seen(frame))
            recognition = shared.recognise(view)
            results = {
                name: drop_pictures(each.estimate(view, recognition)) for name, each in pipelines.items()
            }
        labelled = {} if mask is None else row.categories
        coverage = {
            name: float(sum(np.mean(mask == value) for value in labelled if labelled[value] == name))
            for name in labelled.values()
        }
        daylight = frame.sensor.d65_white
        warm = bool(row.light and daylight and row.light[0] > WARM * daylight[0])
        return Scored(row, frame.size, warm, coverage, results)


def resolutions(frames: Sequence[Scored]) -> dict[str, int]:
    """Count the frames of each size, the commonest first."""
    return dict(Counter("{}x{}".format(*frame.size) for frame in frames).most_common())


def errors_of(frames: Sequence[Scored], awb: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the degrees of error before and after refinement, for frames with a measured light."""
    results = [frame.results[awb] for frame in frames]
    truths = np.array([frame.row.light for frame in frames])
    before = angular_error([result.initial_illuminant for result in results], truths)
    return before, angular_error([result.illuminant for result in results], truths)


def error_summaries(frames: Sequence[Scored]) -> list[dict[str, Any]]:
    """Return an entry for each group of frames and estimator. The detected groups are the paper's Table 2."""
    return [
        {"group": group, "name": name, "awb": awb, "frames": len(members), **_change(members, awb)}
        for group, name, members in _groups([frame for frame in frames if frame.row.light])
        if members
        for awb in members[0].results
    ]


def _groups(frames: Sequence[Scored]) -> Iterator[tuple[str, str | None, Sequence[Scored]]]:
    yield "all", None, frames
    for sensor in sorted({frame.row.sensor_name for frame in frames}):
        yield "sensor", sensor, [frame for frame in frames if frame.row.sensor_name == sensor]
    detected = [frame for frame in frames if frame.detected()]
    for category in detected[0].first.categories if detected else ():
        yield "category", category, [frame for frame in detected if category in frame.detected()]
    yield "detected", None, detected
    yield "warm", None, [frame for frame in detected if frame.warm]
    yield "all_warm", None, [frame for frame in frames if frame.warm]


def _change(frames: Sequence[Scored], awb: str) -> dict[str, Any]:
    before, after = errors_of(frames, awb)
    initial, refined = error_statistics(before), error_statistics(after)
    gains = {
        f"{key}_gain": 1 - refined[key] / initial[key] if initial[key] else None for key in ("mean", "median")
    }
    return {
        "before": initial,
        "after": refined,
        **gains,
        "improved": float(np.mean(after <= before)),  # the paper counts "the same or better"
        "unchanged": float(np.mean(after == before)),
        "harmed": float(np.mean(after > before + HARM)),
    }


def detection_summaries(frames: Sequence[Scored]) -> list[dict[str, Any]]:
    """Return an entry for each category that both the model and the masks know: the paper's Table 1."""
    summaries = []
    for name in frames[0].first.categories if frames else ():
        labelled = [frame for frame in frames if name in frame.coverage]
        labels = label_frames(name, np.array([frame.coverage[name] for frame in labelled]))
        scored = labels != UNSCORED
        if not scored.any():
            continue
        verdicts = [frame.first.categories[name] for frame in labelled]
        scores = np.array([verdict.score for verdict in verdicts])[scored]
        detected = np.array([verdict.detected for verdict in verdicts])[scored]
        positive = labels[scored] == POSITIVE
        at_fixed_rate = true_positives_at(scores, positive, FALSE_RATE)
        summaries.append(
            {
                "category": name,
                "positives": int(positive.sum()),
                "negatives": int((~positive).sum()),
                "true_positive_rate": _share(detected[positive]),
                "false_positive_rate": _share(detected[~positive]),
                "true_positive_rate_at_5_percent": None if np.isnan(at_fixed_rate) else at_fixed_rate,
            }
        )
    return summaries


def _share(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if flags.size else None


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

    def frame_errors(self) -> list[dict[str, Any]]:
        """Each measured frame's light, and its error after the refinement by estimator."""
        frames = self.measured
        errors = {awb: errors_of(frames, awb)[1].tolist() for awb in frames[0].results} if frames else {}
        return [
            {
                "file": frame.row.file,
                "light": frame.row.light,
                "error": {awb: errors[awb][i] for awb in errors},
            }
            for i, frame in enumerate(frames)
        ]

    def as_dict(self) -> dict[str, Any]:
        return {
            "dataset": self.name,
            "split": self.split,
            "frames": len(self.frames),
            "resolutions": resolutions(self.frames),
            "detected": dict(Counter(name for frame in self.frames for name in frame.detected())),
            "errors": self.errors,
            "recognition": self.recognition,
            "frame_errors": self.frame_errors(),
            "failures": [failure.as_dict() for failure in self.failures],
        }


@dataclass(frozen=True, eq=False)
class Evaluation:
    datasets: list[DatasetScores]
    scorer: Scorer
    options: dict[str, Any]  # the pipeline options that were given, by name

    def settings(self) -> dict[str, Any]:
        return {"awb": list(self.scorer.estimators), **self.options, "daylight": self.scorer.daylight}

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
        unmeasured = self.scorer.pipeline(next(iter(self.scorer.estimators))).unmeasured_stages()
        return [*unmeasured, *(f"{row.path}: {warning}" for warning, row in first.items())]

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


class EvaluateOptions(CommonOptions, total=False):
    """The keywords of `Pipeline` other than `awb`, of which `evaluate` and `vary` take several."""

    precision: Precision | PathLike
    backend: str
    staged: bool


def evaluate(
    datasets: Inputs,
    awb: OneOrMore[str | LightFunction] = "gray-world",
    *,
    split: str | None = None,
    daylight: bool = True,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
    on_rows: RowSink | None = None,
    **options: Unpack[EvaluateOptions],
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
    **options
        The others of `Pipeline`.
    """
    scorer = Scorer(named_estimators(awb), Settings(**options), daylight)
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
    return Evaluation(results, scorer, option_names(options))


def _rows(dataset: str, frame: Scored) -> list[dict[str, Any]]:
    return [{"dataset": dataset, **frame.as_row(awb)} for awb in frame.results]


def choose_split(path: PathLike, split: str | None, usual: str = "test") -> tuple[str, Sequence[Row]]:
    """Return a split's name and rows. The default is `usual` where the dataset has such rows, else "all"."""
    dataset = Dataset.open(path)
    present = [name for name in SPLITS if any(row.split == name for row in dataset.rows)]
    name = (split or (usual if usual in present else "all")).lower()
    if name not in (*present, "all"):
        raise IspError(f"{path}: no row is in the split {split!r}. Use {' or '.join([*present, 'all'])}.")
    return name, dataset.rows if name == "all" else dataset.split(name)


def _one_ahead(progress: Progress | None) -> Progress | None:
    return (lambda task, done, total: progress(task, done + 1, total + 1)) if progress else None
