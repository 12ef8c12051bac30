"""A stream's mode, and the view: a copy of what the stages found in a frame, which a caller may keep."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from isp.frame import Frame
from isp.layout import Layout, Size
from isp.result import RawStatistics, Recognition
from isp.sensor.defects import DefectList
from isp.sensor.description import SRGB, Levels, Sensor
from isp.shading import Window

LONG_SIDE, SHORT_SIDE = 320, 240
FULL_TRUST = 256
BORDER = 2  # spare columns on either side of the mosaic, which the demosaic fills


def viewfinder_size(frame_size: Size) -> Size:
    width, height = frame_size
    return (SHORT_SIDE, LONG_SIDE) if height > width else (LONG_SIDE, SHORT_SIDE)


class Mode(NamedTuple):
    """What stays the same from one frame of a stream to the next. Stages are configured for it."""

    size: Size
    layout: Layout
    black: Levels
    white: Levels
    sensor: Sensor
    window: Window
    image_size: Size  # of the downscale's output
    is_viewfinder: bool = True  # or else the image is for a still or a measurement, and may take longer
    demosaic: str = "bilinear"
    picture_bits: int = 8

    @staticmethod
    def of(frame: Frame, image_size: Size | None = None) -> "Mode":
        """Return a frame's mode, by default for a viewfinder."""
        size = image_size or viewfinder_size(frame.size)
        return Mode(frame.size, frame.layout, frame.black, frame.white, frame.sensor, frame.window, size)

    @property
    def image_shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.image_size[1], self.image_size[0]

    @property
    def defects(self) -> DefectList | None:
        return self.sensor.defects

    @property
    def is_photograph(self) -> bool:
        """Whether a camera has rendered the frame already."""
        return not self.layout.order and self.sensor == SRGB


class Viewfinder(NamedTuple):
    """A linear image in the sensor's RGB. Noise takes values below 0, so that their mean is right."""

    planes: np.ndarray  # (3, rows, columns) codes of `viewfinder`
    valid: np.ndarray  # (rows, columns) bool: no clipped or blanked sample lies under the pixel
    one: float  # the code of the white level

    def linear(self) -> np.ndarray:
        """Return a float32 (rows, columns, 3) copy in which 1 is the white level."""
        return np.moveaxis(self.planes, 0, -1).astype(np.float32, "C") / np.float32(self.one)


class GrayWorldStatistics(NamedTuple):
    """What gray-world finds in a viewfinder. Arrays and the noise are scalars."""

    means: np.ndarray  # of the valid pixels
    light: np.ndarray  # normalised; neutral if there is nothing to measure
    measurable: bool
    relative_noise: float  # a pixel's noise over a channel's mean, averaged over the channels
    trust: int  # out of FULL_TRUST: how far anything but gray-world may move the light


@dataclass(eq=False)
class FrameContext:
    """One frame between the pipeline's calls. Each takes what earlier ones left here, and adds its own.

    `Pipeline.front_end` returns it as the *view*, whose viewfinder and statistics may be kept.
    """

    frame: Frame
    mode: Mode
    warnings: list[str] = field(default_factory=list)  # about the frame
    saturations: dict[str, int] = field(default_factory=dict)  # by stage

    # The front end.
    statistics: RawStatistics = field(init=False)
    noise: float = 0  # a viewfinder pixel's deviation, as a scalar; 0 where it cannot be told from texture
    viewfinder: Viewfinder = field(init=False)
    grey: GrayWorldStatistics = field(init=False)

    # White balance.
    recognition: Recognition | None = None
    refines: bool = False
    given_light: np.ndarray | None = None  # normalised; stands in for the estimator's
    initial_light: np.ndarray = field(init=False)
    light: np.ndarray = field(init=False)
    notes: list[str] = field(default_factory=list)  # warnings about the latest estimate
    gains: np.ndarray = field(init=False)  # codes of `gain`

    # Rendering.
    picture: np.ndarray = field(init=False)
    given_exposure_gain: float | None = None  # None to meter
    exposure_gain: float = 1.0  # the digital gain in `picture`

    @property
    def sensor(self) -> Sensor:
        return self.mode.sensor

    @property
    def valid(self) -> np.ndarray:
        """The viewfinder's mask of pixels that are neither clipped nor blanked."""
        return self.viewfinder.valid

    def linear(self) -> np.ndarray:
        """Return the viewfinder as float32 (rows, columns, 3), in which 1 is the white level."""
        return self.viewfinder.linear()

    def changed(self, **members: Any) -> "FrameContext":
        """Return a copy with some members replaced."""
        other = copy(self)
        vars(other).update(members)
        return other


def as_image(values: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return planes of (channels, pixels) as (channels, rows, columns) if they fill an image of `shape`."""
    return values.reshape(-1, *shape) if values.shape[1:] == (shape[0] * shape[1],) else values
