"""One row of a dataset through the pipeline, beside what the dataset says is true."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from isp.errors import IspError, blame
from isp.frame import Frame
from isp.layout import Size
from isp.pipeline import Pipeline
from isp.result import Result
from isp.sources.dataset import Row
from isp.studies.batch import Failed, drop_pictures, result_columns

WARM = 1.35  # a light is warm when its R/G is more than this many times that of the sensor's daylight


@dataclass(frozen=True, eq=False)
class Scored:
    row: Row
    size: Size
    warm: bool
    coverage: dict[str, float]  # each category's share of the mask; empty without one
    results: dict[str, Result]  # by estimator

    @property
    def first(self) -> Result:
        """Any of the results tells what was recognised."""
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

    estimators: Mapping[str, Any]  # `awb` values, by the name that tables give them
    settings: Mapping[str, Any]
    daylight: bool

    def __call__(self, rows: Sequence[Row]) -> list[Scored | Failed]:
        pipelines = {name: self.pipeline(name) for name in self.estimators}
        outcomes: list[Scored | Failed] = []
        for row in rows:
            try:
                outcomes.append(self._score(row, pipelines))
            except IspError as error:
                outcomes.append(Failed(row.file, str(error)))
        return outcomes

    def pipeline(self, estimator: str) -> Pipeline:
        return Pipeline(self.estimators[estimator], **self.settings)

    def as_seen(self, frame: Frame) -> Frame:
        """The frame with no more calibration than the pipeline may use."""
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
