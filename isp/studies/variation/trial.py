"""One unit through the pipeline, on every shot and in every variant that a study compares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from isp.calibration.colorimetry import CHART_COLUMNS, CHART_ROWS, chart_errors, delta_e, rendered_lab
from isp.errors import IspError, StageError
from isp.frame import Frame
from isp.metrics import angular_error, reproduction_error
from isp.pipeline import Pipeline
from isp.sensor.description import Sensor
from isp.settings import LightFunction, Settings
from isp.sources.readout import falloff
from isp.studies.variation.tolerances import Draw
from isp.studies.variation.units import Deviation, Shot, Unit, black_offset, deviation

CALIBRATIONS = ("golden", "per-unit")
MEASURES = ("error", "reproduction_error", "delta_e", "mismatch")


class Variant(NamedTuple):
    awb: str
    calibration: str
    refine: bool


class Rendering(NamedTuple):
    """A shot in every `Variant`, along the first axis."""

    lights: np.ndarray  # (variants, 3)
    lab: np.ndarray  # (variants, 24, 3): the chart as it is rendered
    detected: list[str]


@dataclass(frozen=True, eq=False)
class UnitScores:
    """All that is kept of a unit."""

    name: str
    shots: int
    means: dict[str, np.ndarray]  # by variant, over the shots: the MEASURES, "same_detection" and "refined"
    deviation: Deviation
    draw: Draw


@dataclass(eq=False)
class Outcome:
    scores: UnitScores | None = None
    rows: list[dict[str, Any]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Trial:
    """Scores batches of units, in any process. The estimators share a front end and a recognition."""

    build: Callable[[Any], Unit]
    golden: Unit
    estimators: Mapping[str, str | LightFunction]
    settings: Settings
    daylight: bool
    wants_rows: bool

    def __post_init__(self) -> None:
        self.variants = [
            Variant(awb, calibration, refine)
            for calibration in CALIBRATIONS
            for awb in self.estimators
            for refine in ((False, True) if self.settings.refine else (False,))
        ]
        self.problems: list[str] = []
        self.reference = self._render(self.golden, [*self.golden.captures], self._pipelines(), self.problems)
        if not self.reference:
            raise IspError(self.problems[0])

    def __call__(self, items: Sequence[Any]) -> list[Outcome]:
        pipelines, outcomes = self._pipelines(), [Outcome() for _ in items]
        for item, outcome in zip(items, outcomes, strict=True):
            try:
                self._score(self.build(item), pipelines, outcome)
            except StageError:
                raise
            except IspError as error:
                outcome.problems.append(str(error))
        return outcomes

    def _pipelines(self) -> list[Pipeline]:
        return [
            Pipeline.of(replace(self.settings, awb=awb, preview=False)) for awb in self.estimators.values()
        ]

    def _render(
        self, unit: Unit, shots: list[Shot], pipelines: list[Pipeline], problems: list[str]
    ) -> dict[Shot, Rendering]:
        offset = black_offset(unit.sensor, self.golden.sensor)
        sensors = [
            each.sensor if self.daylight else replace(each.sensor, d65_white=None)
            for each in (self.golden, unit)
        ]
        found = {}
        for shot in shots:
            try:
                frame = unit.captures[shot].read()
                found[shot] = _estimate(
                    [_with_calibration(frame, each, offset is not None) for each in sensors],
                    pipelines,
                    self.settings.refine,
                )
            except StageError:
                raise
            except IspError as error:
                problems.append(str(error))
        if not found:
            return {}
        lights = np.array([each for each, _ in found.values()])
        is_golden = np.array([variant.calibration == "golden" for variant in self.variants])[:, None, None]
        own = np.array([unit.captures[shot].chart for shot in found])[:, None]
        uncorrected = own * _falloff(unit)
        if offset is not None and (black := unit.sensor.black_level) and (white := unit.sensor.white_level):
            uncorrected += offset / (1 - black[0] / white[0])
        charts = np.where(is_golden, uncorrected / _falloff(self.golden), own)
        lab = rendered_lab(charts, lights, np.where(is_golden, *(np.array(each.ccm) for each in sensors)))
        return {shot: Rendering(lights[i], lab[i], found[shot][1]) for i, shot in enumerate(found)}

    def _score(self, unit: Unit, pipelines: list[Pipeline], outcome: Outcome) -> None:
        shared = [shot for shot in unit.captures if shot in self.reference]
        if not shared:
            raise IspError(f"{unit.name}: no shot in common with {self.golden.name}. Name their shots alike.")
        if not (seen := self._render(unit, shared, pipelines, outcome.problems)):
            return
        lights, lab, detected = map(np.array, zip(*seen.values(), strict=True))
        _, golden_lab, golden_detected = map(
            np.array, zip(*map(self.reference.__getitem__, seen), strict=True)
        )
        truths = np.array([unit.captures[shot].light for shot in seen])[:, None]
        initial = [self.variants.index(variant._replace(refine=False)) for variant in self.variants]
        measures = {  # each (shots, variants)
            "error": angular_error(lights, truths),
            "reproduction_error": reproduction_error(lights, truths),
            "delta_e": chart_errors(lab).mean(axis=-1),
            "mismatch": delta_e(lab, golden_lab).mean(axis=-1),
        }
        # Rounded, since NumPy 1's last bits differ from one process to the next.
        values = {name: each.round(5) for name, each in measures.items()} | {
            "same_detection": detected == golden_detected,
            "refined": (lights != lights[:, initial]).any(axis=-1),
        }
        means = {name: each.mean(axis=0) for name, each in values.items()}
        outcome.scores = UnitScores(
            unit.name, len(seen), means, deviation(unit, self.golden, [*seen]), unit.draw
        )
        if self.wants_rows:
            columns = {
                "true_r": truths[..., 0],
                "true_b": truths[..., 2],
                "r": lights[..., 0],
                "b": lights[..., 2],
            }
            outcome.rows = self._rows(unit, [*seen], columns | values | {"detected": detected})

    def _rows(self, unit: Unit, shots: list[Shot], columns: dict[str, np.ndarray]) -> list[dict[str, Any]]:
        cells = {
            name: np.broadcast_to(each, (len(shots), len(self.variants))).tolist()
            for name, each in columns.items()
        }
        return [
            {
                "unit": unit.name,
                **shot._asdict(),
                **variant._asdict(),
                **{name: cells[name][i][j] for name in cells},
            }
            for i, shot in enumerate(shots)
            for j, variant in enumerate(self.variants)
        ]


def _falloff(unit: Unit) -> np.ndarray:
    """Return (24, 3): the unit's shading on a chart that fills the frame."""
    loss = np.zeros(3) if unit.corner_loss is None else unit.corner_loss
    return falloff(loss, CHART_ROWS, CHART_COLUMNS).reshape(-1, 3)


def _with_calibration(frame: Frame, sensor: Sensor, with_black: bool) -> Frame:
    """Return the frame with this sensor and, if `with_black`, its black level."""
    return replace(frame, sensor=sensor, black=(with_black and sensor.black_level) or frame.black)


def _estimate(frames: list[Frame], pipelines: list[Pipeline], refine: bool) -> tuple[list[Any], list[str]]:
    """Return the light and the detections of each `Variant`, given a frame for each calibration."""
    lights, detected = [], []
    for frame in frames:
        view = pipelines[0].front_end(frame)
        recognition = pipelines[0].recognise(view)
        for pipeline in pipelines:
            result = pipeline.estimate(view, recognition)
            found = [result.initial_illuminant, result.illuminant] if refine else [result.initial_illuminant]
            lights += found
            detected += [" ".join(sorted(recognition.detected))] * len(found)
    return lights, detected
