"""What a unit's chart shots, flat frames and dark frames show, before anything is fitted."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from isp.calibration.chart_finder import ChartReading, as_corners, read_chart
from isp.calibration.colorimetry import chart_light
from isp.calibration.defects import Faults, defect_list
from isp.calibration.flat_field import FlatField, shading_by_temperature
from isp.calibration.greys import require_plausible
from isp.calibration.lamps import Lamp, from_daylight
from isp.calibration.linear import LinearImage, balanced, dark_statistics
from isp.errors import IspError, blame
from isp.frame import Frame
from isp.layout import Size
from isp.metrics import angular_error
from isp.parallel import Progress
from isp.sensor.defects import DefectList
from isp.sensor.description import SRGB, Levels, Sensor, Triple, as_light
from isp.sensor.srgb import to_display
from isp.shading import DEFAULT_KELVIN, Shading, Window
from isp.sources.camera.controls import usual_window
from isp.sources.inputs import Item
from isp.sources.reader import read
from isp.studies.calibration.files import Files, Lights, for_each

if TYPE_CHECKING:
    from isp.sources.spectra import Illuminant

_LONGEST, _PICTURE = 2048, 720  # pixels
_SAME_LIGHT = 3  # degrees. D50 and D65 are about 5 apart


@dataclass(frozen=True, eq=False)
class ChartShot:
    item: Item
    lamp: Lamp | None
    reading: ChartReading = field(repr=False)
    picture: np.ndarray = field(repr=False)  # the chart and its surroundings, balanced on the greys
    outlines: np.ndarray = field(repr=False)  # of the samples, in `picture`
    sensor: Sensor  # what was known before, with the levels and the shading that the shot was read with
    frame_size: Size

    @property
    def file(self) -> str:
        return self.item.name

    @cached_property
    def light(self) -> "Illuminant | None":
        return self.lamp.illuminant() if self.lamp else None

    @property
    def white(self) -> Triple:
        return chart_light(self.reading.patches)

    def as_dict(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "light": self.lamp and self.lamp.name,
            "kelvin": self.lamp and self.lamp.kelvin,
            "white": self.white,
            "corners": self.reading.corners.astype(np.float64).round(1).tolist(),
        }


@dataclass(frozen=True, eq=False)
class Measurements:
    shots: list[ChartShot]
    flats: list[tuple[Lamp | None, FlatField]]  # the one nearest to daylight first
    shading: Shading | None  # of the flat frames
    black: Levels | None  # of the dark frames
    dark_noise: float | None  # in codes
    defects: DefectList | None

    @staticmethod
    def of(
        files: Files, light: Lights, corners: Any, lens: Sensor | None, progress: Progress | None
    ) -> "Measurements":
        """Measure every frame. `lens` has the charts' shading, unless a flat frame or `--sensor` does."""
        reader, black, dark_noise = files.reader, None, None
        faults: list[Faults | None] = []
        if files.darks:
            statistics = []
            for path in files.darks:
                frame = read(path, **vars(replace(reader, black=(0, 0, 0, 0))))
                faults = faults or [Faults.of(frame, is_dark=True)]
                fits = faults[0] and faults[0].size == frame.size
                statistics.append(dark_statistics(frame, faults[0].sound if fits and faults[0] else None))
            black = tuple(np.mean([levels for levels, _ in statistics], axis=0).round(2).tolist())
            reader, dark_noise = (
                replace(reader, black=black),
                float(np.mean([noise for _, noise in statistics])),
            )
        items = files.items(reader)
        lamps, flat_lamps = files.lamps(items, light)
        boxes = for_each(_corner_sets(corners), len(items), "--corners")
        flats: list[tuple[Lamp | None, FlatField]] = []
        for lamp, path in sorted(
            zip(flat_lamps, files.flats, strict=True), key=lambda f: from_daylight(f[0])
        ):
            frame = _placed(read(path, **vars(reader)), lens)
            if flats and frame.size != flats[0][1].frame_size:
                raise IspError(f"{path}: its size is not the other flat frames'. Take them all in one mode.")
            flats.append((lamp, FlatField.of(frame)))
            if len(flats) == 1:
                faults.append(Faults.of(frame))
        shading = shading_by_temperature(flats) if flats else None
        if reader.sensor.shading and not shading:
            lens = None
        shots: list[ChartShot] = []
        for item, lamp, box in zip(items, lamps, boxes, strict=True):
            flat = flats[0][1] if flats else None
            shots.append(_measure(item, lamp, box, lens, shading, flat, shots[-1] if shots else None))
            own = shots[-1].sensor  # a tuning that a recording holds may be for another lens or filter
            if lamp and own.d65_white and not (own.tuning or reader.sensor.d65_white):
                with blame(item.name):
                    require_plausible(lamp, shots[-1].white, own.d65_white)
            if progress:
                progress("shots", len(shots), len(items))
        size = shots[0].frame_size if shots else flats[0][1].frame_size
        fitting = [each for each in faults if each and each.size == size]
        defects = defect_list(fitting) if fitting else reader.sensor.defects
        return Measurements(shots, flats, shading, black, dark_noise, defects)

    def whites(self) -> dict[str, Triple]:
        """Return the mean white of the charts by their light's name, and of flat frames by `flat_name`."""
        named: list[tuple[str, ArrayLike]] = [
            (shot.lamp.name, shot.white) for shot in self.shots if shot.lamp
        ]
        named += [(flat_name(lamp), flat.centre / flat.centre[1]) for lamp, flat in self.flats if lamp]
        return {
            light: _one_white(light, np.array([rgb for name, rgb in named if name == light]))
            for light in sorted(dict(named))
        }


def flat_name(lamp: Lamp) -> str:
    """A diffuser and a chart's greys are not quite the same colour, so their whites are kept apart."""
    return f"{lamp.name} flat"


def _one_white(light: str, whites: np.ndarray) -> Triple:
    if (spread := angular_error(whites[:, None], whites).max()) > _SAME_LIGHT:
        raise IspError(
            f"the shots of {light} differ by {spread:.0f}° in colour, so they are not under one light. "
            "Give --light for each shot, or leave it out where the names in a folder say it."
        )
    return as_light(whites.mean(axis=0).round(6), light)


def _corner_sets(corners: Any) -> list[np.ndarray]:
    if corners is None:
        return []
    is_one = isinstance(corners, str) or any(
        not isinstance(each, str) and np.size(each) != 8 for each in corners
    )
    return [as_corners(each) for each in ([corners] if is_one else corners)]


def _placed(frame: Frame, lens: Sensor | None) -> Frame:
    """Give a frame the crop and flips that it has under the table of `lens`, unless a camera stated them."""
    if lens and lens.shading and frame.window == Window() and not frame.metadata:
        return replace(frame, window=usual_window(lens, frame.size, frame.layout.order))
    return frame


def _measure(
    item: Item,
    lamp: Lamp | None,
    corners: np.ndarray | None,
    lens: Sensor | None,
    measured: Shading | None,
    flat: FlatField | None,
    earlier: ChartShot | None,
) -> ChartShot:
    frame = _placed(item.read(), lens)
    with blame(frame.name):
        if frame.sensor == SRGB:
            raise IspError("an sRGB photograph, whose colours are already rendered. Give a raw shot.")
        if flat and frame.size != flat.frame_size:
            raise IspError("its size is not the flat frame's. Take both in the same mode.")
        shading, window = measured or (lens and lens.shading) or frame.sensor.shading, frame.window
        if flat:  # its table spans just the frame
            window = Window(hflip=window.hflip, vflip=window.vflip)
        if shading and (lamp or flat):  # or the pipeline would guess the light
            shading = Shading.of(shading.at(lamp.kelvin if lamp else DEFAULT_KELVIN))
        frame = replace(frame, sensor=replace(frame.sensor, shading=shading), window=window)
        image = LinearImage.of(frame, _LONGEST)
        reading = read_chart(image, corners, earlier.reading.corners if earlier else None)
        sensor = replace(frame.sensor, black_level=frame.black, white_level=frame.white)
    return ChartShot(item, lamp, reading, *_close_up(image, reading), sensor, frame.size)


def _close_up(image: LinearImage, reading: ChartReading) -> tuple[np.ndarray, np.ndarray]:
    low, high = reading.outlines.min(axis=(0, 1)), reading.outlines.max(axis=(0, 1))
    left, top = np.maximum(low - 0.3 * (high - low), 0).astype(int)
    right, bottom = (high + 0.3 * (high - low)).astype(int)
    part = image.rgb[top:bottom, left:right]
    zoom = _PICTURE / max(part.shape)
    picture = to_display(balanced(cv2.resize(part, None, fx=zoom, fy=zoom), chart_light(reading.patches)))
    return picture, (reading.outlines - (left, top)) * zoom
