"""Units from real captures: a dataset that pairs cameras by scene, or chart shots of each unit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from isp.calibration.colorimetry import chart_srgb
from isp.errors import IspError
from isp.frame import Frame, depth_of
from isp.io.files import PathLike
from isp.parallel import Progress, map_batches
from isp.sensor.description import Sensor
from isp.shading import DEFAULT_KELVIN
from isp.sources.dataset import Dataset, Row
from isp.sources.reader import Reader
from isp.sources.scenes import Scene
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
            units.append(Unit(name, sensor, captures))
    if not units:
        raise IspError(
            f"{path}: no scene has a measured light from two sensors. Pair rows in a scene column."
        )
    return measured_population("cameras paired by scene", units, [MODELLED_CHART], problems)


def chart_units(
    places: list[Path],
    lights: Sequence[PathLike],
    corners: Any,
    reader: Reader,
    jobs: int | None,
    cluster: str | None,
    progress: Progress | None,
) -> Population:
    """Calibrate each place as a unit: one shot, or a folder of them."""
    names = Counter(place.name for place in places)
    named = [(place.name if names[place.name] == 1 else str(place), place) for place in places]
    work = _Calibrator(lights, corners, reader)
    outcomes = [*map_batches(work, named, jobs, progress, "charts", cluster=cluster, frames_per_item=50)]
    units = [outcome for outcome in outcomes if isinstance(outcome, Unit)]
    if all(count == 1 for count in Counter(shot for unit in units for shot in unit.captures).values()):
        for unit in units:  # No names match, so shots pair by their order.
            for number, shot in enumerate([*unit.captures], 1):
                unit.captures[Shot(f"shot {number}", shot.light)] = unit.captures.pop(shot)
    problems = [outcome for outcome in outcomes if isinstance(outcome, str)]
    notes = [FITTED_ON_THESE, *(warning for unit in units for warning in unit.warnings)]
    return measured_population("units with chart shots", units, notes, problems)


def _chart_frame(patches: np.ndarray, sensor: Sensor, name: str) -> Frame:
    """The measured patches filling a frame of that unit.

    On the shot itself, a few percent of other background would move the light more than units differ.
    """
    assert sensor.black_level and sensor.white_level
    rgb = Scene.chart().paint(np.vstack([patches, patches[-1]]))  # the board is as dark as the last patch
    if sensor.shading:
        rgb /= cv2.resize(np.dstack([*sensor.shading.at(DEFAULT_KELVIN)]), rgb.shape[1::-1])
    codes = np.random.default_rng(0).random(rgb.shape[:2])  # dither, so that rounding tints no patch
    for site, (black, white) in enumerate(zip(sensor.black_level, sensor.white_level, strict=True)):
        sites = np.s_[site // 2 :: 2, site % 2 :: 2]
        codes[sites] += black + (white - black) * rgb[sites][..., (site + 1) // 2].clip(0, 1)
    bits = depth_of(sensor.white_level)
    return Frame.from_array(codes.astype(np.uint16), f"SRGGB{bits + bits % 2}", sensor, name=name)


@dataclass(frozen=True)
class _Calibrator:
    lights: Sequence[PathLike]
    corners: Any
    reader: Reader

    def __call__(self, places: Sequence[tuple[str, Path]]) -> list[Unit | str]:
        outcomes: list[Unit | str] = []
        for name, place in places:
            try:
                outcomes.append(self._unit(name, place))
            except IspError as error:
                outcomes.append(str(error) if str(error).startswith(str(place)) else f"{place}: {error}")
        return outcomes

    def _unit(self, name: str, place: Path) -> Unit:
        calibration = calibrate(
            place, light=self.lights, corners=self.corners, name=name, **vars(self.reader)
        )
        # The study's frames are made from the patches, and have no defects.
        captures, sensor = {}, replace(calibration.sensor, defects=None)
        for shot in calibration.shots:
            scene = shot.item.path.stem.casefold() if place.is_dir() else "chart"
            patches = shot.reading.patches
            read = partial(_chart_frame, patches, sensor, shot.file)
            captures[Shot(scene, shot.light.name if shot.light else "")] = Capture(read, shot.white, patches)
        corner_loss = calibration.flat.corner_loss() if calibration.flat else None
        noise = calibration.dark_noise or 0  # under one code, it is mostly the converter's rounding
        warnings = calibration.shot_warnings()
        return Unit(name, sensor, captures, {}, corner_loss, noise if noise >= 1 else None, warnings)
