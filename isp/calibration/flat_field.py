"""What a shot of an evenly lit surface says about lens shading."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from isp.calibration.lamps import Lamp, by_temperature
from isp.calibration.linear import LinearImage
from isp.errors import IspError
from isp.frame import Frame
from isp.layout import Size
from isp.sensor.description import UNKNOWN
from isp.shading import DEFAULT_KELVIN, MAX_GAIN, Shading, Window
from isp.sources.readout import falloff

_LONGEST = 32  # cells: shading is smooth, and noise averages out
_DARKEST_CENTRE, _LARGEST_STEP = 0.05, 1.4


@dataclass(frozen=True, eq=False)
class FlatField:
    """A lens's falloff, measured on a grid."""

    response: np.ndarray  # (rows, columns, 3); 1 at the centre
    frame_size: Size
    centre: np.ndarray = field(default_factory=lambda: np.ones(3))  # R, G and B there, as shares of the range
    window: Window = Window()  # noqa: RUF009  # of the frame

    @staticmethod
    def of(frame: Frame) -> "FlatField":
        """Measure a flat frame. Raises if it is too dark, clipped or not even."""
        image = LinearImage.of(replace(frame, sensor=UNKNOWN), _LONGEST)
        rows, columns = image.valid.shape
        centre = image.rgb[(rows - 1) // 2 : rows // 2 + 1, (columns - 1) // 2 : columns // 2 + 1].mean(
            axis=(0, 1)
        )
        if centre.max() < _DARKEST_CENTRE or image.rgb.min() <= 0 or image.rgb.max() > 0.98:
            raise IspError(
                f"{frame.name}: too dark or clipped for a flat frame. Expose it to about half the range."
            )
        if max(np.abs(np.diff(np.log(image.rgb), axis=axis)).max() for axis in (0, 1)) > np.log(
            _LARGEST_STEP
        ):
            raise IspError(f"{frame.name}: a flat frame with detail in it. Shoot a diffuser or a plain wall.")
        flat = FlatField(image.rgb / centre, frame.size, centre.astype(np.float64), frame.window)
        if flat.response.min() <= 1 / MAX_GAIN:
            raise IspError(f"{frame.name}: its corners are nearly black. Uncover them, or crop the frames.")
        return flat

    @cached_property
    def shading(self) -> Shading:
        """The gains that undo the falloff, as they lie on the sensor."""
        unflipped = self.response[:: -1 if self.window.vflip else 1, :: -1 if self.window.hflip else 1]
        return Shading.of(np.moveaxis(1 / unflipped.astype(np.float64), -1, 0).round(4))

    def corner_loss(self) -> np.ndarray:
        """The `Readout.shading` that fits best."""
        squares = 1 - falloff(1, *self.response.shape[:2])
        return ((1 - self.response) * squares).sum(axis=(0, 1)) / np.square(squares).sum()


def shading_by_temperature(flats: Sequence[tuple[Lamp | None, FlatField]]) -> Shading:
    """Return a table for each temperature, the mean of its frames. Unknown lights share one."""
    lamps = [lamp for lamp, _ in flats if lamp]
    groups = by_temperature(lamps) if len(lamps) == len(flats) else {DEFAULT_KELVIN: [*range(len(flats))]}
    gains = np.array([flat.shading.gains[0] for _, flat in flats])
    return Shading.of([gains[group].mean(axis=0).round(4) for group in groups.values()], [*groups])
