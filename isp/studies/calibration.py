"""Chart shots to a sensor file: what `isp calibrate` does."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import cv2
import numpy as np
from numpy.typing import ArrayLike

from isp.calibration.chart_finder import ChartReading, as_corners, read_chart
from isp.calibration.colorimetry import (
    chart_errors,
    chart_light,
    chart_srgb,
    fit_matrix,
    patch_names,
    rendered_lab,
)
from isp.calibration.defects import Faults, defect_list
from isp.calibration.flat_field import FlatField
from isp.calibration.linear import LinearImage, balanced, dark_statistics
from isp.errors import IspError, blame
from isp.io.files import PathLike
from isp.layout import Size
from isp.options import Inputs, guard_inputs
from isp.parallel import Progress
from isp.sensor.defects import MAX_COLUMNS, MAX_SAMPLES
from isp.sensor.description import SRGB, Sensor, Triple
from isp.sensor.srgb import to_display
from isp.shading import Shading
from isp.sources.inputs import Item, as_paths, expand, frame_files, is_dataset
from isp.sources.reader import Reader, ReadOptions, read
from isp.sources.spectra import D65_KELVIN, Illuminant, illuminant

MAX_SHOTS = 32
NO_DAYLIGHT = "No d65_white: it needs --light D65, or daylights or blackbodies on both sides of 6504 K."
FULL_LIST = (
    "The list of defects is full, and holds only the worst. Check that the dark and flat frames are even."
)
_LONGEST, _PICTURE = 2048, 720  # pixels
_AS_GOOD_AS_D65 = 5  # mired
_POOR_FIT = 6  # mean ΔE2000


@dataclass(frozen=True, eq=False)
class ChartShot:
    item: Item
    light: Illuminant | None
    reading: ChartReading = field(repr=False)
    picture: np.ndarray = field(repr=False)  # the chart and its surroundings, balanced on the greys
    outlines: np.ndarray = field(repr=False)  # of the samples, in `picture`
    sensor: Sensor  # what was known before, with the levels that the shot was read with
    frame_size: Size

    @property
    def file(self) -> str:
        return self.item.name

    @property
    def white(self) -> Triple:
        return chart_light(self.reading.patches)


@dataclass(frozen=True, eq=False)
class Calibration:
    sensor: Sensor
    shots: list[ChartShot]
    chart: str
    dark_noise: float | None  # in codes
    flat: FlatField | None

    def lab(self, ccm: ArrayLike) -> np.ndarray:
        """(shots, 24, 3): each shot's patches through a matrix, balanced on its greys."""
        return rendered_lab(_patches(self.shots), [shot.white for shot in self.shots], ccm, self.chart)

    @cached_property
    def earlier_matrices(self) -> np.ndarray:
        return np.array([shot.sensor.ccm or np.eye(3) for shot in self.shots])

    @cached_property
    def errors(self) -> dict[str, np.ndarray]:
        """(shots, 24) ΔE2000 "before", "after", and "left_out": by a fit that never saw that patch.

        A clipped patch has NaN.
        """
        assert self.sensor.ccm
        usable, patches = _usable(self.shots), _patches(self.shots)
        others = (fit_matrix(patches, usable & (np.arange(24) != i), self.chart) for i in range(24))
        labs = {
            "before": self.lab(self.earlier_matrices),
            "after": self.lab(self.sensor.ccm),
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
        return lines + self.shot_warnings()

    def shot_warnings(self) -> list[str]:
        assert self.sensor.ccm
        lines = []
        for shot, errors in zip(self.shots, chart_errors(self.lab(self.sensor.ccm), self.chart), strict=True):
            if clipped := np.array(patch_names())[~shot.reading.usable].tolist():
                lines.append(f"{shot.file}: left out as clipped: {', '.join(clipped)}.")
            if errors[shot.reading.usable].mean() > _POOR_FIT:
                lines.append(f"{shot.file}: a poor fit. Check the black level, glare and uneven light.")
        return lines

    def as_dict(self) -> dict[str, Any]:
        shots = [
            {
                "file": shot.file,
                "light": shot.light and shot.light.name,
                "white": shot.white,
                "corners": shot.reading.corners.astype(np.float64).round(1).tolist(),
                "delta_e": self.delta_e(i),
            }
            for i, shot in enumerate(self.shots)
        ]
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
            {"file": shot.file, "light": shot.light and shot.light.name, "patch": name}
            | dict(zip("rgb", shot.reading.patches[patch].tolist(), strict=True))
            | {f"delta_e_{key}": float(errors[i, patch]) for key, errors in self.errors.items()}
            for i, shot in enumerate(self.shots)
            for patch, name in enumerate(patch_names())
            if shot.reading.usable[patch]
        ]


def calibrate(
    shots: Inputs,
    output: PathLike | None = None,
    *,
    light: PathLike | Sequence[PathLike | None] | None = None,
    corners: Any = None,
    dark: PathLike | None = None,
    flat: PathLike | None = None,
    chart: str = "classic",
    name: str = "calibrated",
    progress: Progress | None = None,
    **options: Unpack[ReadOptions],
) -> Calibration:
    """Fit one colour matrix to raw shots of a ColorChecker, and write the sensor file if `output` is given.

    Parameters
    ----------
    shots
        Files, or a unit's folder. There `dark.*` and `flat.*` are those frames, and `D65.*` is under D65.
    light, corners
        One for all the shots, or a list with one for each. Without corners the chart is searched for.
    dark, flat
        A frame with the lens covered, for the black level; one of an even surface, for a shading table.
        Both give the list of defects.
    chart
        "classic", or "2014" for a chart made since November 2014.
    **options
        The options of `isp.read`.
    """
    shots = as_paths(shots)
    chart_srgb(chart)
    guard_inputs([*shots, *filter(None, (dark, flat))], {**options, "light": light}).claim(output)
    reader = Reader.of(**options)
    if in_folder := len(shots) == 1 and shots[0].is_dir() and not is_dataset(shots[0]):
        shots, roles = _sort_folder(shots[0], [dark, flat])
        if not dark and "dark" in roles:
            dark, reader = roles["dark"], replace(reader, black=None)
        flat = flat or roles.get("flat")
    dark_noise, faults = None, list[Faults | None]()
    if dark:
        if reader.black is not None:
            raise IspError("both --black and --dark. Keep one.")
        dark_frame = read(dark, **vars(replace(reader, black=(0, 0, 0, 0))))
        faults.append(in_dark := Faults.of(dark_frame, is_dark=True))
        black, dark_noise = dark_statistics(dark_frame, in_dark.sound if in_dark else None)
        reader = replace(reader, black=black)
    flat_field = None
    if flat:
        flat_frame = read(flat, **vars(reader))
        flat_field = FlatField.of(flat_frame)
        faults.append(Faults.of(flat_frame))
    items = expand(shots, **vars(reader))
    if not 0 < len(items) <= MAX_SHOTS:
        raise IspError(f"{len(items)} shots. Give 1 to {MAX_SHOTS}.")
    if in_folder and not light:
        light = [_light_named(item.path.stem) for item in items]
    lights = _for_each(light if isinstance(light, list | tuple) else [light], len(items), "--light")
    boxes = _for_each(_corner_sets(corners), len(items), "--corners")
    found: list[ChartShot] = []
    for item, source, box in zip(items, lights, boxes, strict=True):
        found.append(_measure(item, illuminant(source) if source else None, box, flat_field))
        if progress:
            progress("shots", len(found), len(items))
    with blame(found[0].file):
        # A DNG's own gain map belongs to its shot, and in a sensor file it would override that of others.
        shading = flat_field.shading if flat_field else reader.sensor.shading
        sensor = _fit_sensor(name, found, chart, shading)
    if fitting := [each for each in faults if each and each.samples.shape[::-1] == found[0].frame_size]:
        sensor = replace(sensor, defects=defect_list(fitting))
    else:
        sensor = replace(sensor, defects=reader.sensor.defects)
    if output:
        sensor.save(output)
    return Calibration(sensor, found, chart, dark_noise, flat_field)


def _sort_folder(folder: Path, given: list[PathLike | None]) -> tuple[list[Path], dict[str, Path]]:
    """Return a folder's chart shots, and its dark and flat frames by those names."""
    taken = {Path(path).resolve() for path in given if path}
    files = [file for file in frame_files(folder) if file.resolve() not in taken]
    # A camera saves a JPEG beside each raw file, and a JPEG cannot be calibrated on.
    files = [file for file in files if file.suffix.lower() not in (".jpg", ".jpeg")] or files
    roles = {role: file for file in files if (role := file.stem.casefold()) in ("dark", "flat")}
    if not (shots := [file for file in files if file not in roles.values()]):
        raise IspError(f"{folder}: it has only dark and flat frames. Add a shot of the chart.")
    return shots, roles


def _light_named(stem: str) -> str | None:
    with suppress(IspError):
        return illuminant(stem).name
    return None


def _for_each(values: Sequence[Any], count: int, option: str) -> Sequence[Any]:
    if len(values) not in (0, 1, count):
        raise IspError(f"{option} is given {len(values)} times for {count} shots. Give it once, or for each.")
    return values if len(values) == count else [*(values or [None])] * count


def _corner_sets(corners: Any) -> list[np.ndarray]:
    if corners is None:
        return []
    is_one = isinstance(corners, str) or any(
        not isinstance(each, str) and np.size(each) != 8 for each in corners
    )
    return [as_corners(each) for each in ([corners] if is_one else corners)]


def _measure(
    item: Item, light: Illuminant | None, corners: np.ndarray | None, flat: FlatField | None
) -> ChartShot:
    frame = item.read()
    with blame(frame.name):
        if frame.sensor == SRGB:
            raise IspError("an sRGB photograph, whose colours are already rendered. Give a raw shot.")
        if flat:
            if frame.size != flat.frame_size:
                raise IspError("its size is not the flat frame's. Take both in the same mode.")
            frame = replace(frame, sensor=replace(frame.sensor, shading=flat.shading))
        image = LinearImage.of(frame, _LONGEST)
        reading = read_chart(image, corners)
        sensor = replace(frame.sensor, black_level=frame.black, white_level=frame.white)
    return ChartShot(item, light, reading, *_close_up(image, reading), sensor, frame.size)


def _close_up(image: LinearImage, reading: ChartReading) -> tuple[np.ndarray, np.ndarray]:
    low, high = reading.outlines.min(axis=(0, 1)), reading.outlines.max(axis=(0, 1))
    left, top = np.maximum(low - 0.3 * (high - low), 0).astype(int)
    right, bottom = (high + 0.3 * (high - low)).astype(int)
    part = to_display(balanced(image.rgb[top:bottom, left:right], chart_light(reading.patches)))
    zoom = _PICTURE / max(part.shape)
    return cv2.resize(part, None, fx=zoom, fy=zoom), (reading.outlines - (left, top)) * zoom


def _fit_sensor(name: str, shots: list[ChartShot], chart: str, shading: Shading | None) -> Sensor:
    blacks, whites = np.transpose(
        [(shot.sensor.black_level, shot.sensor.white_level) for shot in shots], (1, 0, 2)
    )
    if whites.max() > 1.5 * whites.min():
        raise IspError("the other shots have another bit depth. Take them all in one mode.")
    ccm = fit_matrix(_patches(shots), _usable(shots), chart)
    levels = blacks.mean(axis=0).round(2), whites.min(axis=0)
    return Sensor(name, *levels, ccm.round(6), _daylight_white(shots), shading=shading)


def _daylight_white(shots: list[ChartShot]) -> np.ndarray | None:
    """Return the white under D65, interpolated in log chromaticity over mired, or None beyond the shots."""
    by_mired: dict[float, list[np.ndarray]] = {}
    for shot in shots:
        if shot.light and shot.light.kelvin:
            by_mired.setdefault(1e6 / shot.light.kelvin, []).append(np.log(shot.white))
    mireds, wanted = sorted(by_mired), 1e6 / D65_KELVIN
    if not mireds or not mireds[0] - _AS_GOOD_AS_D65 <= wanted <= mireds[-1] + _AS_GOOD_AS_D65:
        return None
    logs = np.array([np.mean(by_mired[mired], axis=0) for mired in mireds])
    return np.exp([np.interp(wanted, mireds, channel) for channel in logs.T]).round(6)


def _patches(shots: list[ChartShot]) -> np.ndarray:
    return np.array([shot.reading.patches for shot in shots])


def _usable(shots: list[ChartShot]) -> np.ndarray:
    return np.array([shot.reading.usable for shot in shots])
