"""One unit through the pipeline, on its shots and in several variants, and the measures of the result."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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
from isp.studies.variation.tiers import TIERS, Tier, calibrations
from isp.studies.variation.traits import black_offset, deviation
from isp.studies.variation.units import Unit

MEASURES = ("error", "reproduction_error", "delta_e", "mismatch")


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
class Renderer:
    """Renders units in any process. A tier's estimators share a front end and a recognition."""

    golden: Unit
    variants: list[Variant]
    estimators: Mapping[str, str | LightFunction]  # any other name stands for itself
    settings: Settings
    daylight: bool
    always_recognises: bool = True  # even where nothing is refined

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_of_thread"}

    @cached_property
    def _of_thread(self) -> threading.local:
        return threading.local()

    def _pipelines(self) -> dict[Tier, dict[str, Pipeline]]:
        """Each tier has its own, so that none is configured again between a unit's shots."""
        pipelines = vars(self._of_thread).setdefault("pipelines", {})
        for awb, tier in (variant[:2] for variant in self.variants):
            if awb not in pipelines.setdefault(tier, {}):
                estimator, refine = self.estimators.get(awb, awb), Variant(awb, tier, True) in self.variants
                pipelines[tier][awb] = Pipeline.of(
                    replace(self.settings, awb=estimator, refine=refine, preview=False)
                )
        return pipelines

    def render(self, unit: Unit, shots: Sequence[Shot], problems: list[str]) -> dict[Shot, Rendering]:
        """Return the shots that could be rendered, and add to `problems` for the others."""
        offset = black_offset(unit.measurements, self.golden.measurements)
        white_ratios = np.exp(deviation(unit.measurements, self.golden.measurements).white)
        with blame(unit.name):
            sensors = calibrations(unit, self.golden, white_ratios)
        if not self.daylight:
            sensors = [replace(sensor, d65_white=None) for sensor in sensors]
        pipelines, found = self._pipelines(), {}
        for shot in shots:
            try:
                frame, seen = unit.captures[shot].read(), dict[Variant, tuple[Any, str]]()
                for tier, of_tier in pipelines.items():
                    calibrated = _with_calibration(frame, sensors[TIERS.index(tier)], offset is not None)
                    seen |= self._estimate(calibrated, tier, of_tier)
                found[shot] = [*zip(*(seen[variant] for variant in self.variants), strict=True)]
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
        tiers = [TIERS.index(variant.calibration) for variant in self.variants]
        lab = rendered_lab(charts[:, tiers], lights, np.array([sensor.ccm for sensor in sensors])[tiers])
        return {shot: Rendering(lights[i], lab[i], np.array(found[shot][1])) for i, shot in enumerate(found)}

    def _estimate(
        self, frame: Frame, tier: Tier, pipelines: dict[str, Pipeline]
    ) -> dict[Variant, tuple[Any, str]]:
        """Return the light and the detections of each of a tier's variants."""
        first = next(iter(pipelines.values()))
        if len(pipelines) == 1 and first.refine:  # in one call, which is a fifth faster
            results = [first.process(frame)]
        else:
            view = first.front_end(frame)
            recognises = self.always_recognises or any(each.refine for each in pipelines.values())
            recognition = first.recognise(view) if recognises else None
            results = [each.estimate(view, recognition) for each in pipelines.values()]
        detected = " ".join(sorted(name for name, each in results[0].categories.items() if each.detected))
        return {
            Variant(awb, tier, refine): (result.illuminant if refine else result.initial_illuminant, detected)
            for awb, result in zip(pipelines, results, strict=True)
            for refine in (False, True)
        }


def stacked(renderings: Mapping[Shot, Rendering], shots: Sequence[Shot]) -> Rendering:
    """Return the renderings of these shots as one, with the shots along a new first axis."""
    return Rendering(*map(np.array, zip(*(renderings[shot] for shot in shots), strict=True)))


def measures(own: Rendering, goldens: Rendering, truths: np.ndarray) -> dict[str, np.ndarray]:
    """Return each of `MEASURES` as (shots, variants), for stacked renderings and their `true_lights`."""
    values = (
        angular_error(own.lights, truths),
        reproduction_error(own.lights, truths),
        chart_errors(own.lab).mean(axis=-1),
        delta_e(own.lab, goldens.lab).mean(axis=-1),
    )
    # Rounded, since NumPy 1's last bits differ from one process to the next.
    return {name: each.round(5) for name, each in zip(MEASURES, values, strict=True)}


def true_lights(unit: Unit, shots: Sequence[Shot]) -> np.ndarray:
    return np.array([unit.captures[shot].light for shot in shots])[:, None]


def _chart_gains(sensor: Sensor) -> np.ndarray:
    """Return (24, 3): the sensor's shading gains on a chart that fills the frame."""
    if not sensor.shading:
        return np.ones((CHART_ROWS * CHART_COLUMNS, 3))
    return averaged(sensor.shading.at(DEFAULT_KELVIN), (CHART_ROWS, CHART_COLUMNS)).reshape(3, -1).T


def _with_calibration(frame: Frame, sensor: Sensor, with_black: bool) -> Frame:
    """Return the frame with this sensor and, if `with_black`, its black level."""
    return replace(frame, sensor=sensor, black=(with_black and sensor.black_level) or frame.black)
