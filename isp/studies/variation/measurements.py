"""What a production line can measure of one unit: its charts, levels, lens, noise and defects."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from isp.calibration.chart_finder import patch_points
from isp.sensor.description import Levels
from isp.shading import Shading
from isp.stages.unpack import samples_of
from isp.studies.calibration import Calibration, ChartShot
from isp.studies.calibration.module import ModuleCalibration

LEAST_NOISE = 0.001  # a million electrons, which stands for a frame without noise
ROUNDING_VARIANCE = 1 / 12  # in codes
_SAMPLED, _MOST_PIXELS = 0.22, 32  # from a patch's centre: as a share of its cell, which fits at any turn
_STRAY_STEP = 7  # times the median step between neighbours: a defect or dust, and no noise


class Shot(NamedTuple):
    scene: str
    light: str


@dataclass(frozen=True, eq=False)
class UnitMeasurements:
    """What was not measured is None."""

    charts: dict[Shot, np.ndarray]  # (24, 3) as shares of the range, free of shading; NaN where clipped
    black: Levels | None = None
    white: Levels | None = None
    same_exposure: bool = False  # as the other units' charts, so that their levels compare
    corner_loss: np.ndarray | None = None  # as `Readout.shading`
    lens: Shading | None = None
    noise: float | None = None  # of a sample at the white level, as a share of it
    dark_noise: float | None = None  # in codes
    defects: int | None = None  # faulty samples, with all those of a faulty column


def measure(calibration: Calibration | ModuleCalibration, by_name: bool = True) -> UnitMeasurements:
    """Return a calibrated unit's measurements. Unless `by_name`, its one shot is called "chart"."""
    charts = {}
    for shot in calibration.shots:
        key = Shot(
            shot.item.path.stem.casefold() if by_name else "chart", shot.lamp.name if shot.lamp else ""
        )
        charts[key] = np.where(shot.reading.usable[:, None], shot.reading.patches, np.nan)
    first, flat, faults = next(iter(calibration.shots), None), calibration.flat, calibration.sensor.defects
    levels = first.sensor if first else calibration.sensor
    defects = len(faults.samples) + len(faults.columns) * faults.size[1] if faults else 0
    return UnitMeasurements(
        charts,
        levels.black_level if first or calibration.dark_noise is not None else None,
        levels.white_level,
        True,
        flat.corner_loss() if flat else None,
        flat.shading if flat else None,
        _shot_noise(first, calibration.dark_noise) if first else None,
        calibration.dark_noise,
        defects if flat or calibration.dark_noise is not None else None,
    )


def _shot_noise(shot: ChartShot, dark_noise: float | None) -> float | None:
    """Return the noise at the white level, from how neighbours' variance grows with the patches' signal."""
    frame, corners = shot.item.read(), shot.reading.corners.astype(np.float32)
    samples, black, white = samples_of(frame), np.mean(frame.black), min(frame.white)
    centres = patch_points(corners)[:, 0]
    cell = np.sqrt(cv2.contourArea(corners) / len(centres))
    if (reach := min(int(_SAMPLED * cell), _MOST_PIXELS)) < 2:
        return None
    variance = signal = 0.0
    for x, y in np.rint(centres[shot.reading.usable]).astype(int).clip(reach):
        patch = samples[y - reach : y + reach, x - reach : x + reach].astype(np.float64)
        steps = np.abs(patch[:, 2:] - patch[:, :-2])  # two apart, which in a mosaic is the same colour
        variance += np.square(steps[steps <= _STRAY_STEP * max(np.median(steps), 1)]).mean() / 2
        variance -= max((dark_noise or 0) ** 2, ROUNDING_VARIANCE)
        signal += patch.mean() - black
    return max(float(np.sqrt(max(variance, 0) / max(signal, 1) / (white - black))), LEAST_NOISE)
