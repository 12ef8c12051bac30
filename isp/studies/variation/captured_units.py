"""Units from real captures: a dataset that pairs cameras by scene, or chart shots of each unit."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isp.calibration.colorimetry import chart_srgb
from isp.errors import IspError, blame
from isp.io.files import PathLike
from isp.parallel import Progress, map_batches
from isp.sources.dataset import Dataset, Row
from isp.sources.reader import Reader
from isp.sources.virtual import EXPOSURE
from isp.studies.calibration import calibrate
from isp.studies.variation.measurements import Shot, UnitMeasurements, measure
from isp.studies.variation.modelling import GoldenModel
from isp.studies.variation.units import (
    Capture,
    Population,
    Unit,
    measured_population,
    most_typical,
    no_common_shot,
    require_two,
)
from isp.studies.variation.virtual_units import Setup, virtual_unit

MODELLED_CHART = (
    "The dataset holds no chart, so ΔE and crosstalk come from one modelled by each sensor's matrix."
)
_POOR_MODEL = 0.015  # the median error in a patch's colour


def paired_cameras(path: Path) -> Population:
    """Return a unit for each sensor of a dataset that shares a scene with another."""
    rows = [row for row in Dataset.open(path).rows if row.scene]
    problems = [row.problem for row in rows if row.problem]
    by_sensor: dict[str, dict[Shot, Row]] = {}
    repeats: Counter[tuple] = Counter()
    for row in rows:
        if row.light:
            repeats[row.sensor_name, row.scene] += 1
            take = repeats[row.sensor_name, row.scene]
            shot = Shot(f"{row.scene}" if take == 1 else f"{row.scene} #{take}", "measured")
            by_sensor.setdefault(row.sensor_name, {})[shot] = row
    sensors_of = Counter(shot for shots in by_sensor.values() for shot in shots)
    units = []
    for name, shots in by_sensor.items():
        if paired := {shot: row for shot, row in shots.items() if sensors_of[shot] > 1}:
            sensor = next(iter(paired.values())).reader.sensor
            if not sensor.ccm:
                raise IspError(f"{path}: the sensor {name} has no ccm. Make one with isp calibrate.")
            balanced = np.linalg.solve(sensor.ccm, chart_srgb().T).T * EXPOSURE
            captures = {
                shot: Capture(row.read, row.light, balanced * row.light / max(row.light))
                for shot, row in paired.items()
                if row.light
            }
            charts = {shot: capture.chart for shot, capture in captures.items()}
            units.append(
                Unit(name, sensor, captures, UnitMeasurements(charts, sensor.black_level, sensor.white_level))
            )
    if not units:
        raise IspError(
            f"{path}: no scene has a measured light from two sensors. Pair rows in a scene column."
        )
    return measured_population("cameras paired by scene", units, [MODELLED_CHART], problems)


class Measured(NamedTuple):
    name: str
    measurements: UnitMeasurements
    warnings: list[str]  # about its shots


@dataclass(frozen=True)
class ChartReader:
    """Measures places as units, in any process. A place is one shot, or a folder of them."""

    lights: Sequence[PathLike]
    corners: Any
    reader: Reader

    def __call__(self, places: Sequence[tuple[str, Path]]) -> list[Measured | str]:
        outcomes: list[Measured | str] = []
        for name, place in places:
            try:
                fitted = calibrate(place, light=self.lights, corners=self.corners, **vars(self.reader))
                outcomes.append(Measured(name, measure(fitted, place.is_dir()), fitted.shot_warnings()))
            except IspError as error:
                outcomes.append(str(error) if str(error).startswith(str(place)) else f"{place}: {error}")
        return outcomes

    def read(
        self, places: list[Path], jobs: int | None, cluster: str | None, progress: Progress | None
    ) -> list[Measured | str]:
        """Return each place as a unit, or why it is none."""
        names = Counter(place.name for place in places)
        named = [(place.name if names[place.name] == 1 else str(place), place) for place in places]
        return [*map_batches(self, named, jobs, progress, "charts", cluster=cluster, frames_per_item=50)]


def chart_units(
    outcomes: list[Measured | str], nominal: np.ndarray, setups: list[Setup], seed: int
) -> Population:
    """Return a model of each measured unit, which looks at the scenes. `nominal` has curves to start from."""
    measured = [outcome for outcome in outcomes if isinstance(outcome, Measured)]
    problems = [outcome for outcome in outcomes if isinstance(outcome, str)]
    require_two(description := "units with chart shots", len(measured), problems)
    units = {unit.name: unit.measurements for unit in measured}
    if all(count == 1 for count in Counter(shot for unit in units.values() for shot in unit.charts).values()):
        for unit in units.values():  # No names match, so shots pair by their order.
            for number, shot in enumerate([*unit.charts], 1):
                unit.charts[Shot(f"shot {number}", shot.light)] = unit.charts.pop(shot)
    name = most_typical(units)
    build = _Modeller(name, GoldenModel.of(units[name], nominal), setups, seed)
    notes = [warning for unit in measured for warning in unit.warnings] + _assumptions(units, build.golden)
    golden = build((name, units[name]))
    return Population(
        f"{len(units)} {description}", golden, [*units.items()], build, None, (), notes, problems
    )


def _assumptions(units: dict[str, UnitMeasurements], golden: GoldenModel) -> list[str]:
    """Return a note on each thing that the models assume, since it was not measured."""
    notes = [
        f"The light of the shot {shot.scene!r} has no name, so it is taken as {light.name}. Give --light."
        for shot, light in golden.lights.items()
        if not shot.light
    ]
    lacks: dict[str, Callable[[UnitMeasurements], bool]] = {
        "a flat frame, so the study cannot see how their shading differs": lambda unit: not unit.lens,
        "a dark frame, so their black level is the stated one": lambda unit: unit.dark_noise is None,
        "some of the golden unit's charts": lambda unit: not unit.charts.keys() >= golden.lights.keys(),
    }
    for what, is_lacking in lacks.items():
        if names := [name for name, unit in units.items() if is_lacking(unit)]:
            notes.append(f"{len(names)} of {len(units)} units, such as {names[0]}, lack {what}.")
    return notes


@dataclass(frozen=True, eq=False)
class _Modeller:
    golden_name: str
    golden: GoldenModel
    setups: list[Setup]
    seed: int

    def __call__(self, item: tuple[str, UnitMeasurements]) -> Unit:
        name, measurements = item
        if not measurements.charts.keys() & self.golden.lights:
            raise no_common_shot(name, self.golden_name)
        with blame(name):
            camera, fit = self.golden.model(name, measurements)
            unit = virtual_unit(camera, self.setups, self.seed)
        poor = (
            f"{name}: its model misses its charts by {fit.miss:.1%}. Check its lights, glare and black level."
        )
        warnings = [poor] * (fit.miss > _POOR_MODEL)
        return replace(unit, measurements=measurements, strays=fit.strays, warnings=warnings)
