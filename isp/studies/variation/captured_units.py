"""Units from real captures: a dataset that pairs cameras by scene, or chart shots of each unit."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from isp.errors import IspError
from isp.files import PathLike
from isp.parallel import Progress, map_batches
from isp.sources.colorimetry import chart_srgb
from isp.sources.dataset import Dataset, Row
from isp.sources.illuminants import illuminant
from isp.sources.inputs import expand
from isp.sources.virtual import EXPOSURE
from isp.studies.calibration import calibrate
from isp.studies.variation.units import Capture, Population, Shot, Unit, measured_population

MODELLED_CHART = (
    "The dataset holds no chart, so ΔE and crosstalk come from one modelled by each sensor's matrix."
)
FITTED_ON_THESE = (
    "Each unit's own matrix is fitted to the shots that it is judged on, which flatters it a little."
)


def paired_cameras(path: Path) -> Population:
    """A unit for each sensor that shares a scene with another."""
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
            units.append(Unit(name, sensor, captures))
    if not units:
        raise IspError(
            f"{path}: no scene has a measured light from two sensors. Pair rows in a scene column."
        )
    return measured_population("cameras paired by scene", units, [MODELLED_CHART], problems)


def chart_units(
    places: list[Path],
    lights: Sequence[PathLike],
    options: dict[str, Any],
    jobs: int | None,
    cluster: str | None,
    progress: Progress | None,
) -> Population:
    """Each place is a unit: one shot, or a folder of them. `options` are `calibrate`'s."""
    names = Counter(place.name for place in places)
    named = [(place.name if names[place.name] == 1 else str(place), place) for place in places]
    work = _Calibrator(lights, options)
    outcomes = [*map_batches(work, named, jobs, progress, "charts", cluster=cluster, frames_per_item=50)]
    units = [outcome for outcome in outcomes if isinstance(outcome, Unit)]
    if all(count == 1 for count in Counter(shot for unit in units for shot in unit.captures).values()):
        for unit in units:  # No names match, so shots pair by their order.
            for number, shot in enumerate([*unit.captures], 1):
                unit.captures[Shot(f"shot {number}", shot.light)] = unit.captures.pop(shot)
    problems = [outcome for outcome in outcomes if isinstance(outcome, str)]
    return measured_population("units with chart shots", units, [FITTED_ON_THESE], problems)


@dataclass(frozen=True)
class _Calibrator:
    lights: Sequence[PathLike]
    options: dict[str, Any]

    def __call__(self, places: Sequence[tuple[str, Path]]) -> list[Unit | str]:
        outcomes: list[Unit | str] = []
        for name, place in places:
            try:
                outcomes.append(self._unit(name, place))
            except IspError as error:
                outcomes.append(f"{place}: {str(error).removeprefix(f'{place}: ')}")
        return outcomes

    def _unit(self, name: str, place: Path) -> Unit:
        files = {item.path.stem.casefold(): item.path for item in expand(place)}
        dark, flat = (files.pop(role, None) if place.is_dir() else None for role in ("dark", "flat"))
        lights: list[PathLike | None] = [*self.lights] or [_light_named(stem) for stem in files]
        options: dict[str, Any] = self.options | ({"black": None} if dark else {})
        calibration = calibrate([*files.values()], light=lights, dark=dark, flat=flat, name=name, **options)
        captures = {
            Shot(
                shot.item.path.stem.casefold() if place.is_dir() else "chart",
                shot.light.name if shot.light else "",
            ): Capture(shot.item.read, shot.white, shot.reading.patches)
            for shot in calibration.shots
        }
        corner_loss = calibration.flat.corner_loss() if calibration.flat else None
        noise = calibration.dark_noise or 0  # under one code, it is mostly the converter's rounding
        return Unit(name, calibration.sensor, captures, {}, corner_loss, noise if noise >= 1 else None)


def _light_named(stem: str) -> str | None:
    with suppress(IspError):
        return illuminant(stem).name
    return None
