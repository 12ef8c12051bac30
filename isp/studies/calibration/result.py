"""A finished calibration, and how well its matrices render the chart."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from isp.calibration.colorimetry import chart_errors, patch_names, rendered_lab
from isp.calibration.flat_field import FlatField
from isp.io.files import PathLike
from isp.metrics import angular_error
from isp.sensor.defects import MAX_COLUMNS, MAX_SAMPLES
from isp.sensor.description import UNKNOWN, Sensor
from isp.sensor.tuning_writer import write_tuning
from isp.studies.calibration.fit import ShotMatrices, patches_of, usable_of
from isp.studies.calibration.measurements import ChartShot

NO_DAYLIGHT = "No d65_white: it needs --light D65, or daylights or blackbodies on both sides of 6504 K."
FULL_LIST = (
    "The list of defects is full, and holds only the worst. Check that the dark and flat frames are even."
)
ONE_MATRIX = (
    "The shots' lights differ, but they share one matrix. For one at each temperature and a curve of greys, "
    "name two or more temperatures with --light."
)
_POOR_FIT = 6  # mean ΔE2000
_OTHER_LIGHT = 5  # degrees


@dataclass(frozen=True, eq=False)
class Calibration:
    sensor: Sensor
    shots: list[ChartShot]
    chart: str
    dark_noise: float | None  # in codes
    flat: FlatField | None  # the one nearest to daylight
    matrices: ShotMatrices = field(repr=False)
    tuning_file: dict[str, Any] | None = field(default=None, repr=False)  # its JSON, if one was asked for
    base: Sensor = field(default=UNKNOWN, repr=False)  # of the tuning file that that one starts from

    def save(self, path: PathLike) -> None:
        """Write the tuning file if one was asked for, and otherwise the sensor file."""
        if self.tuning_file:
            write_tuning(path, self.tuning_file)
        else:
            self.sensor.save(path)

    def lab(self, ccm: ArrayLike) -> np.ndarray:
        """(shots, 24, 3): each shot's patches through a matrix, balanced on its greys."""
        return rendered_lab(patches_of(self.shots), [shot.white for shot in self.shots], ccm, self.chart)

    @cached_property
    def earlier_matrices(self) -> np.ndarray:
        lights = [(shot.sensor, shot.lamp and shot.lamp.kelvin) for shot in self.shots]
        return np.array([self.base.matrix(ct) or sensor.matrix(ct) or np.eye(3) for sensor, ct in lights])

    @cached_property
    def errors(self) -> dict[str, np.ndarray]:
        """(shots, 24) ΔE2000 "before", "after", and "left_out": by a fit that never saw that patch.

        A clipped patch has NaN.
        """
        usable, others = usable_of(self.shots), self.matrices.without_patch
        labs = {
            "before": self.lab(self.earlier_matrices),
            "after": self.lab(self.matrices.fitted),
            "left_out": np.stack([self.lab(ccm)[:, i] for i, ccm in enumerate(others)], axis=1),
        }
        return {name: np.where(usable, chart_errors(lab, self.chart), np.nan) for name, lab in labs.items()}

    def delta_e(self, shot: int | slice = slice(None)) -> dict[str, dict[str, float]]:
        """Return the mean and the largest of `errors`, over one shot or several."""
        return {
            name: {"mean": float(np.nanmean(errors[shot])), "max": float(np.nanmax(errors[shot]))}
            for name, errors in self.errors.items()
        }

    def warnings(self) -> list[str]:
        defects = self.sensor.defects
        is_full = defects and (len(defects.samples) == MAX_SAMPLES or len(defects.columns) == MAX_COLUMNS)
        lines = [NO_DAYLIGHT] * (not self.sensor.d65_white) + [FULL_LIST] * bool(is_full)
        spread = angular_error([shot.white for shot in self.shots], self.shots[0].white).max()
        lines += [ONE_MATRIX] * bool(spread > _OTHER_LIGHT and not self.sensor.tuning)
        return lines + self.shot_warnings()

    def shot_warnings(self) -> list[str]:
        lines = []
        after = chart_errors(self.lab(self.matrices.fitted), self.chart)  # `errors` would take 24 more fits
        for shot, errors in zip(self.shots, after, strict=True):
            if clipped := np.array(patch_names())[~shot.reading.usable].tolist():
                lines.append(f"{shot.file}: left out as clipped: {', '.join(clipped)}.")
            if errors[shot.reading.usable].mean() > _POOR_FIT:
                lines.append(f"{shot.file}: a poor fit. Check the black level, glare and uneven light.")
        return lines

    def as_dict(self) -> dict[str, Any]:
        shots = [shot.as_dict() | {"delta_e": self.delta_e(i)} for i, shot in enumerate(self.shots)]
        return {
            "sensor": self.sensor.as_dict(),
            "delta_e": self.delta_e(),
            "shots": shots,
            "dark_noise": self.dark_noise,
            "corner_loss": self.flat and self.flat.corner_loss().tolist(),
            "warnings": self.warnings(),
        }

    def rows(self) -> list[dict[str, Any]]:
        """A row for each patch that was used."""
        return [
            {"file": shot.file, "light": shot.lamp and shot.lamp.name, "patch": name}
            | dict(zip("rgb", shot.reading.patches[patch].tolist(), strict=True))
            | {f"delta_e_{key}": float(errors[i, patch]) for key, errors in self.errors.items()}
            for i, shot in enumerate(self.shots)
            for patch, name in enumerate(patch_names())
            if shot.reading.usable[patch]
        ]
