"""One unit through the pipeline, on every shot and in every variant that a study compares."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from isp.calibration.colorimetry import CHART_COLUMNS, CHART_ROWS, chart_errors, delta_e, rendered_lab
from isp.errors import IspError, StageError, blame
from isp.frame import Frame
from isp.metrics import angular_error, reproduction_error
from isp.pipeline import Pipeline
from isp.sensor.description import Sensor
from isp.settings import LightFunction, Settings
from isp.shading import DEFAULT_KELVIN, averaged
from isp.studies.variation.measurements import Shot
from isp.studies.variation.tiers import TIERS, Tier, calibrations, yield_interval
from isp.studies.variation.tolerances import Draw, Strays
from isp.studies.variation.traits import Deviation, black_offset, deviation
from isp.studies.variation.units import Unit, no_common_shot

MEASURES = ("error", "reproduction_error", "delta_e", "mismatch")
# Tried unasked on the cheaper tiers. Only unrefined, since the refinement brings them to much the same light.
RIVALS = ("gray-world", "max-rgb", "shades-of-gray", "gray-edge", "learned")
RESAMPLES = 100


class Variant(NamedTuple):
    awb: str
    calibration: Tier
    refine: bool


class Rendering(NamedTuple):
    """A shot in every `Variant`, along the first axis."""

    lights: np.ndarray  # (variants, 3)
    lab: np.ndarray  # (variants, 24, 3): the chart as it is rendered
    detected: np.ndarray  # (variants,) of text


@dataclass(frozen=True, eq=False)
class UnitScores:
    """All that is kept of a unit."""

    name: str
    shots: int
    means: dict[str, np.ndarray]  # by variant, over the shots: the MEASURES, "same_detection" and "refined"
    rival_means: dict[str, np.ndarray]  # the MEASURES, by rival
    passes_elsewhere: np.ndarray  # (groups + RESAMPLES, tiers): within the budget on other choices of shots
    deviation: Deviation
    draw: Draw
    strays: Strays


@dataclass(eq=False)
class Outcome:
    scores: UnitScores | None = None
    rows: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def within(budget: Mapping[str, float], means: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return whether means, by measure, keep to every limit."""
    return np.all([means[name] <= limit for name, limit in budget.items()], axis=0)


def deciding(variants: list[Variant]) -> list[int]:
    """Return the index of the variant that decides in each tier: the first estimator, refined if any is."""
    return [variants.index(Variant(variants[0].awb, tier, variants[-1].refine)) for tier in TIERS]


@dataclass(eq=False)
class Trial:
    """Scores batches of units, in any process. A tier's estimators share a front end and a recognition."""

    build: Callable[[Any], Unit]
    golden: Unit
    estimators: Mapping[str, str | LightFunction]
    settings: Settings
    daylight: bool
    budget: Mapping[str, float]
    groups: Mapping[str, Collection[Shot]]  # of shots, each of which gets a decision of its own
    wants_rows: bool

    def __post_init__(self) -> None:
        refinements = (False, True) if self.settings.refine else (False,)
        self.variants = [
            Variant(awb, tier, refine) for tier in TIERS for awb in self.estimators for refine in refinements
        ]
        self.rivals = [
            Variant(awb, tier, False) for tier in TIERS[:-1] for awb in RIVALS if awb not in self.estimators
        ]
        self.problems: list[str] = []
        golden, shots = self.golden, [*self.golden.captures]
        self.reference = self._render(golden, np.ones(2), shots, self._pipelines(), self.problems)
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

    def drop_hopeless_rivals(self, scores: list[UnitScores], min_yield: float) -> list[UnitScores]:
        """Stop trying the rivals that these units rule out, and return the units' scores without them."""
        passed = np.sum([within(self.budget, unit.rival_means) for unit in scores], axis=0).tolist()
        kept = [i for i, each in enumerate(passed) if yield_interval(each, len(scores))[1] >= min_yield]
        columns = [*range(len(self.variants)), *(len(self.variants) + i for i in kept)]
        self.rivals = [self.rivals[i] for i in kept]
        self.reference = {
            shot: Rendering(*(part[columns] for part in rendering))
            for shot, rendering in self.reference.items()
        }
        return [
            replace(unit, rival_means={name: means[kept] for name, means in unit.rival_means.items()})
            for unit in scores
        ]

    def _pipelines(self) -> dict[Tier, dict[str, Pipeline]]:
        """Each tier has its own, so that none is configured again between a unit's shots."""
        settings, pipelines = replace(self.settings, preview=False), {}
        for tier in TIERS:
            chosen = {name: replace(settings, awb=awb) for name, awb in self.estimators.items()}
            for rival in (rival for rival in self.rivals if rival.calibration == tier):
                chosen[rival.awb] = replace(settings, awb=rival.awb, refine=False)
            pipelines[tier] = {name: Pipeline.of(each) for name, each in chosen.items()}
        return pipelines

    def _render(
        self,
        unit: Unit,
        white_ratios: np.ndarray,
        shots: list[Shot],
        pipelines: dict[Tier, dict[str, Pipeline]],
        problems: list[str],
    ) -> dict[Shot, Rendering]:
        offset = black_offset(unit.measurements, self.golden.measurements)
        with blame(unit.name):
            sensors = calibrations(unit, self.golden, white_ratios)
        if not self.daylight:
            sensors = [replace(sensor, d65_white=None) for sensor in sensors]
        variants, found = [*self.variants, *self.rivals], {}
        for shot in shots:
            try:
                frame, seen = unit.captures[shot].read(), dict[Variant, tuple[Any, str]]()
                for tier, sensor in zip(TIERS, sensors, strict=True):
                    seen |= _estimate(
                        _with_calibration(frame, sensor, offset is not None), tier, pipelines[tier]
                    )
                found[shot] = [*zip(*(seen[variant] for variant in variants), strict=True)]
            except StageError:
                raise
            except IspError as error:
                problems.append(str(error))
        if not found:
            return {}
        lights = np.array([each for each, _ in found.values()])
        own = np.array([unit.captures[shot].chart for shot in found])
        uncorrected = own / _chart_gains(unit.sensor)
        if offset is not None and (black := unit.sensor.black_level) and (white := unit.sensor.white_level):
            uncorrected += offset / (1 - black[0] / white[0])
        charts = np.stack([*(uncorrected * _chart_gains(sensor) for sensor in sensors[:-1]), own], axis=1)
        tiers = [TIERS.index(variant.calibration) for variant in variants]
        lab = rendered_lab(charts[:, tiers], lights, np.array([sensor.ccm for sensor in sensors])[tiers])
        return {shot: Rendering(lights[i], lab[i], np.array(found[shot][1])) for i, shot in enumerate(found)}

    def _score(self, unit: Unit, pipelines: dict[Tier, dict[str, Pipeline]], outcome: Outcome) -> None:
        shared = [shot for shot in unit.captures if shot in self.reference]
        if not shared:
            raise no_common_shot(unit.name, self.golden.name)
        deviates = deviation(unit.measurements, self.golden.measurements)
        outcome.notes += unit.warnings
        if not (seen := self._render(unit, np.exp(deviates.white), shared, pipelines, outcome.problems)):
            return
        lights, lab, detected = map(np.array, zip(*seen.values(), strict=True))
        _, golden_lab, golden_detected = map(
            np.array, zip(*map(self.reference.__getitem__, seen), strict=True)
        )
        truths = np.array([unit.captures[shot].light for shot in seen])[:, None]
        measures = {  # each (shots, variants + rivals)
            "error": angular_error(lights, truths),
            "reproduction_error": reproduction_error(lights, truths),
            "delta_e": chart_errors(lab).mean(axis=-1),
            "mismatch": delta_e(lab, golden_lab).mean(axis=-1),
        }
        # Rounded, since NumPy 1's last bits differ from one process to the next.
        measures = {name: each.round(5) for name, each in measures.items()}
        asked = len(self.variants)
        lights, initial = (
            lights[:, :asked],
            [self.variants.index(v._replace(refine=False)) for v in self.variants],
        )
        values = {name: each[:, :asked] for name, each in measures.items()} | {
            "same_detection": (detected == golden_detected)[:, :asked],
            "refined": (lights != lights[:, initial]).any(axis=-1),
        }
        weights, tiers = self._weights([*seen]), deciding(self.variants)
        outcome.scores = UnitScores(
            unit.name,
            len(seen),
            {name: each.mean(axis=0) for name, each in values.items()},
            {name: each[:, asked:].mean(axis=0) for name, each in measures.items()},
            within(self.budget, {name: weights @ measures[name][:, tiers] for name in self.budget}),
            deviates,
            unit.draw,
            {} if unit.draw else deviates.strays() | {**unit.strays},
        )
        if self.wants_rows:
            columns = {
                "true_r": truths[..., 0],
                "true_b": truths[..., 2],
                "r": lights[..., 0],
                "b": lights[..., 2],
            }
            outcome.rows = self._rows(unit, [*seen], columns | values | {"detected": detected[:, :asked]})

    def _weights(self, shots: list[Shot]) -> np.ndarray:
        """Return (groups + RESAMPLES, shots) with rows that sum to 1. Every unit gets the same resamples."""
        scenes = {scene: i for i, scene in enumerate(dict.fromkeys(shot.scene for shot in self.reference))}
        draws = np.random.default_rng(0).multinomial(len(scenes), [1 / len(scenes)] * len(scenes), RESAMPLES)
        groups = [[shot in members for shot in shots] for members in map(set, self.groups.values())]
        weights = np.array([*groups, *draws[:, [scenes[shot.scene] for shot in shots]]], np.float64)
        weights[~weights.any(axis=1)] = 1  # a unit that lacks all those shots is judged on its others
        return weights / weights.sum(axis=1, keepdims=True)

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


def _chart_gains(sensor: Sensor) -> np.ndarray:
    """Return (24, 3): the sensor's shading gains on a chart that fills the frame."""
    if not sensor.shading:
        return np.ones((CHART_ROWS * CHART_COLUMNS, 3))
    return averaged(sensor.shading.at(DEFAULT_KELVIN), (CHART_ROWS, CHART_COLUMNS)).reshape(3, -1).T


def _with_calibration(frame: Frame, sensor: Sensor, with_black: bool) -> Frame:
    """Return the frame with this sensor and, if `with_black`, its black level."""
    return replace(frame, sensor=sensor, black=(with_black and sensor.black_level) or frame.black)


def _estimate(frame: Frame, tier: Tier, pipelines: dict[str, Pipeline]) -> dict[Variant, tuple[Any, str]]:
    """Return the light and the detections of each of a tier's variants."""
    first, found = next(iter(pipelines.values())), {}
    view = first.front_end(frame)
    recognition = first.recognise(view)
    detected = " ".join(sorted(recognition.detected))
    for awb, pipeline in pipelines.items():
        result = pipeline.estimate(view, recognition if pipeline.refine else None)
        found[Variant(awb, tier, False)] = result.initial_illuminant, detected
        found[Variant(awb, tier, True)] = result.illuminant, detected
    return found
