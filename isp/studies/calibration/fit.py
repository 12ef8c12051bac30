"""Chart shots to a sensor: its levels, a matrix for each temperature, and its curve of greys."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from isp.calibration.colorimetry import fit_matrices
from isp.calibration.greys import GreyCurve
from isp.calibration.lamps import DAYLIGHT_MIRED, Lamp, by_temperature
from isp.errors import IspError
from isp.sensor.description import Sensor
from isp.sensor.tuning import DAYLIGHT_KELVIN, Tuning
from isp.studies.calibration.measurements import ChartShot

_AS_GOOD_AS_D65 = 5  # mired


@dataclass(frozen=True, eq=False)
class ShotMatrices:
    """The matrix that each shot gets. The shots of a group share one."""

    shots: list[ChartShot]
    groups: dict[int, list[int]]  # by kelvin
    chart: str

    @cached_property
    def fitted(self) -> np.ndarray:
        """(shots, 3, 3)."""
        return self._fit(np.ones((1, 24), np.bool_))[0]

    @cached_property
    def without_patch(self) -> np.ndarray:
        """(24, shots, 3, 3): by fits that never saw that patch."""
        return self._fit(~np.eye(24, dtype=np.bool_))

    def _fit(self, kept: np.ndarray) -> np.ndarray:
        patches, used = patches_of(self.shots), usable_of(self.shots) & kept[:, None]
        matrices = np.empty((len(kept), len(self.shots), 3, 3))
        for group in self.groups.values():
            matrices[:, group] = fit_matrices(patches[group], used[:, group], self.chart)[:, None].round(6)
        return matrices


def fit_sensor(name: str, shots: list[ChartShot], chart: str) -> tuple[Sensor, ShotMatrices]:
    """Fit the levels and the colours. Without lights of two temperatures, the shots share one matrix."""
    blacks, whites = np.transpose(
        [(shot.sensor.black_level, shot.sensor.white_level) for shot in shots], (1, 0, 2)
    )
    if whites.max() > 1.5 * whites.min():
        raise IspError("the shots differ in their bit depth. Take them all in one mode.")
    lamps, curve = [shot.lamp for shot in shots if shot.lamp], None
    if len(by_temperature(lamps)) > 1:
        curve = GreyCurve.fit(lamps, [shot.white for shot in shots if shot.lamp])
    groups = _by_light(shots, curve) if curve else {0: [*range(len(shots))]}
    matrices = ShotMatrices(shots, groups, chart)
    ccm, tuning = matrices.fitted[0], None
    if curve:
        ccms = [{"ct": ct, "ccm": matrices.fitted[group[0]].ravel().tolist()} for ct, group in groups.items()]
        tuning = Tuning({"rpi.awb": curve.as_awb(), "rpi.ccm": {"ccms": ccms}})
        ccm = np.array(tuning.matrix(DAYLIGHT_KELVIN)).round(6)
    levels = blacks.mean(axis=0).round(2), whites.min(axis=0)
    sensor = Sensor(name, *levels, ccm, _daylight_white(shots), tuning=tuning)
    return sensor, matrices


def _by_light(shots: list[ChartShot], curve: GreyCurve) -> dict[int, list[int]]:
    """Group the shots. One without a name gets the temperature that the pipeline would take it for."""
    return by_temperature([shot.lamp or Lamp("", curve.kelvin(shot.white)) for shot in shots])


def _daylight_white(shots: list[ChartShot]) -> np.ndarray | None:
    """Return the white under D65, interpolated in log chromaticity over mired, or None beyond the shots."""
    by_mired: dict[float, list[np.ndarray]] = {}
    for shot in shots:
        if shot.lamp and shot.lamp.is_natural:
            by_mired.setdefault(shot.lamp.mired, []).append(np.log(shot.white))
    mireds, wanted = sorted(by_mired), DAYLIGHT_MIRED
    if not mireds or not mireds[0] - _AS_GOOD_AS_D65 <= wanted <= mireds[-1] + _AS_GOOD_AS_D65:
        return None
    logs = np.array([np.mean(by_mired[mired], axis=0) for mired in mireds])
    return np.exp([np.interp(wanted, mireds, channel) for channel in logs.T]).round(6)


def patches_of(shots: list[ChartShot]) -> np.ndarray:
    return np.array([shot.reading.patches for shot in shots])


def usable_of(shots: list[ChartShot]) -> np.ndarray:
    return np.array([shot.reading.usable for shot in shots])
