"""One module against a golden unit: what `isp calibrate --golden` does."""

from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np

from isp.calibration.colorimetry import chart_errors, chart_srgb, rendered_lab
from isp.calibration.flat_field import FlatField
from isp.calibration.lamps import Lamp, from_daylight
from isp.errors import IspError
from isp.io.files import PathLike
from isp.options import Inputs, guard_inputs
from isp.parallel import Progress
from isp.sensor.description import UNKNOWN, Sensor, as_sensor, write_document
from isp.sensor.module import known_whites, module_document, module_record
from isp.sensor.white_point import WhitePointRecord
from isp.shading import centre_gains
from isp.sources.camera.controls import name_with_model
from isp.sources.inputs import as_paths
from isp.sources.reader import Reader, ReadOptions
from isp.studies.calibration.files import Files, Lights
from isp.studies.calibration.measurements import ChartShot, Measurements, flat_name

_OTHER_LIGHT = 1.6  # in R/B. Modules differ by a tenth, and TL84 from D65 by 1.7 or more
NO_FLAT = "No flat frame, so the module keeps the golden unit's shading."
UNLIKE = (
    "The golden unit has no flat frame under this light, so any tint of the diffuser counts as the module's. "
    "Add one to its calibration, or shoot the chart with the module."
)


@dataclass(frozen=True, eq=False)
class ModuleCalibration:
    sensor: Sensor  # the golden one, scaled to this module
    record: WhitePointRecord
    document: dict[str, Any] = field(repr=False)  # of its sensor file
    lamp: Lamp  # of the record
    shots: list[ChartShot]
    chart: str
    dark_noise: float | None  # in codes
    flat: FlatField | None
    is_unlike: bool  # the white is a flat frame's, and the golden one a chart's

    def save(self, path: PathLike) -> None:
        """Write the module's sensor file."""
        write_document(path, self.document)

    def delta_e(self) -> list[float | None]:
        """Return each chart shot's mean ΔE2000 under the golden matrix, balanced on its own greys."""
        return [self._mean_error(shot) for shot in self.shots]

    def _mean_error(self, shot: ChartShot) -> float | None:
        if not (ccm := self.sensor.matrix(shot.lamp and shot.lamp.kelvin)):
            return None
        errors = chart_errors(rendered_lab(shot.reading.patches, shot.white, ccm, self.chart), self.chart)
        return float(errors[shot.reading.usable].mean())

    def warnings(self) -> list[str]:
        no_table = self.sensor.shading and not self.flat
        return [NO_FLAT] * bool(no_table) + [UNLIKE] * self.is_unlike

    def rows(self) -> list[dict[str, Any]]:
        """One row, so that those of many modules make a table."""
        whites = {"": self.record.white, "golden_": self.record.golden_white}
        ratios = {
            f"{who}{name}": white[i] for who, white in whites.items() for i, name in enumerate(("r_g", "b_g"))
        }
        return [{"name": self.sensor.name, "light": self.lamp.name, **ratios}]

    def as_dict(self) -> dict[str, Any]:
        shots = zip(self.shots, self.delta_e(), strict=True)
        return {
            "sensor": self.document,
            "light": self.lamp.name,
            "ratios": self.record.ratios[::2],
            "stored_bytes": self.record.stored_bytes,
            "shots": [shot.as_dict() | {"mean_delta_e": error} for shot, error in shots],
            "dark_noise": self.dark_noise,
            "corner_loss": self.flat and self.flat.corner_loss().tolist(),
            "warnings": self.warnings(),
        }


def calibrate_module(
    shots: Inputs,
    golden: Sensor | PathLike,
    output: PathLike | None = None,
    *,
    light: Lights = None,
    corners: Any = None,
    dark: PathLike | None = None,
    flat: Inputs | None = None,
    chart: str = "classic",
    name: str = "module",
    progress: Progress | None = None,
    **options: Unpack[ReadOptions],
) -> ModuleCalibration:
    """Measure a module's white-point record, and write it with the golden calibration if `output` is given.

    The arguments are those of `isp.calibrate`, but `shots` may be empty if there is a flat frame.
    `golden` is a `Sensor`, a sensor file or a Pi tuning file.
    """
    shots = as_paths(shots)
    chart_srgb(chart)
    named = [*as_paths(dark or ()), *as_paths(flat or ()), *([] if isinstance(golden, Sensor) else [golden])]
    guard_inputs([*shots, *named], {**options, "light": light}).claim(output)
    golden, reader = replace(as_sensor(golden), defects=None), Reader.of(**options)
    if reader.sensor is UNKNOWN:
        reader = replace(reader, sensor=golden)
    files = Files.sort(shots, dark, flat, reader)
    if not (files.charts or files.flats):
        raise IspError("nothing to measure the module on. Give a chart shot, a --flat frame, or both.")
    measured = Measurements.of(files, light, corners, golden, progress)
    lamp, record, is_unlike = _record(measured, golden)
    black = measured.black or reader.black or golden.black_level
    name = name_with_model(name, golden)
    document = module_document(
        replace(golden, name=name, black_level=black, defects=measured.defects), record
    )
    sensor = Sensor.from_dict(document)
    flat_field = measured.flats[0][1] if measured.flats else None
    module = ModuleCalibration(
        sensor, record, document, lamp, measured.shots, chart, measured.dark_noise, flat_field, is_unlike
    )
    if output:
        module.save(output)
    return module


def _record(measured: Measurements, golden: Sensor) -> tuple[Lamp, WhitePointRecord, bool]:
    """Return one light, the record under it, and whether a flat frame had to be compared with a chart.

    Of several, it takes one that the golden unit was measured under, a chart before a flat frame, and then
    the nearest to daylight.
    """
    choices = [(shot.lamp, shot.lamp.name, shot.sensor.shading) for shot in measured.shots if shot.lamp]
    choices += [(lamp, flat_name(lamp), None) for lamp, _ in measured.flats if lamp]
    if not choices:
        raise IspError("the light of the module's shots is unknown. Give it with --light, such as D65.")
    known = known_whites(golden)
    lamp, name, table = min(
        choices, key=lambda c: (c[1] not in known, c[1] != c[0].name, from_daylight(c[0]))
    )
    white = np.divide(measured.whites()[name], centre_gains(table.gains[0]).ravel() if table else 1)
    light = name if name in known else lamp.name
    record = module_record(golden, white, measured.shading, light=light, kelvin=lamp.kelvin)
    if not 1 / _OTHER_LIGHT < (warmer := record.ratios[0] / record.ratios[2]) < _OTHER_LIGHT:
        raise IspError(
            f"the module's R/B is {warmer:.2f} times the golden unit's under {lamp.name}, which no tolerance "
            "explains. Check its --light, and that the golden file is for this camera."
        )
    return lamp, record, light != name
