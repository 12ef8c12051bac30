"""The front end's output, which every later stage reads and reports to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from isp.layout import Size
from isp.result import RawStatistics
from isp.sensor.description import Sensor

LONG_SIDE, SHORT_SIDE = 320, 240
_UNSET = np.empty(0)
_CLEAN = RawStatistics(65535, 0.0)

# Called as each stage ends, with its name and its output. The output may be reused afterwards.
Probe = Callable[[str, np.ndarray], None]


def viewfinder_size(frame_size: Size) -> Size:
    width, height = frame_size
    return (SHORT_SIDE, LONG_SIDE) if height > width else (LONG_SIDE, SHORT_SIDE)


@dataclass(eq=False)
class Viewfinder:
    """A small linear image in the sensor's RGB, in the precision table's `viewfinder` format.

    Noise takes values below 0, so that their mean is right.
    """

    planes: np.ndarray  # (3, rows, columns)
    valid: np.ndarray  # (rows, columns) bool: no clipped or blanked sample lies under the pixel
    one: float  # the code of the white level
    sensor: Sensor
    frame_size: Size
    probe: Probe | None = None
    warnings: list[str] = field(default_factory=list)
    saturations: dict[str, int] = field(default_factory=dict)
    metadata: dict[str, Any] | None = None  # the frame's
    statistics: RawStatistics = _CLEAN  # those that the front end used
    noise: float = 0  # a pixel's deviation, as a scalar; 0 where it cannot be told from texture
    means: np.ndarray = field(default_factory=lambda: _UNSET)  # of the valid pixels, as scalars
    grey_light: np.ndarray = field(default_factory=lambda: _UNSET)  # the gray-world light, as scalars
    measurable: bool = False
    relative_noise: float = 0  # `noise` over a channel's mean, averaged over the channels, as a scalar
    trust: int = 256  # in 256ths: how far anything but gray-world may move the light

    def record(self, stage: str, output: np.ndarray, saturations: int = 0) -> None:
        """End a stage."""
        self.saturations[stage] = saturations
        if self.probe:
            self.probe(stage, output)

    def linear(self) -> np.ndarray:
        """A float32 (rows, columns, 3) copy in which 1 is the white level."""
        return np.moveaxis(self.planes, 0, -1).astype(np.float32, "C") / np.float32(self.one)
