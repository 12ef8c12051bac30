"""The values that a camera's controls can take, and whether a frame was taken with those that were set."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from isp.errors import IspError

# Relative and absolute: a sensor exposes in whole lines, and has gain steps of up to a sixteenth.
TOLERANCES = {"ExposureTime": (0.02, 50.0), "AnalogueGain": (0.0625, 0.0), "ColourGains": (0.005, 0.0)}
_LIMITED = (*TOLERANCES, "FrameDurationLimits")


class Range(NamedTuple):
    least: float
    most: float

    def clamp(self, value: Any) -> Any:
        """A number, or each of several, held to the range. A zero, which means automatic, stays."""
        if np.ndim(value):
            return tuple(map(self.clamp, value))
        return value and min(max(value, self.least), self.most)


def ranges_of(camera_controls: Mapping[str, tuple]) -> dict[str, Range]:
    """The ranges of exposure, gains and frame duration. They belong to the mode that is configured."""
    listed = {name: camera_controls[name] for name in _LIMITED if name in camera_controls}
    # Some releases of libcamera give 0 for the longest exposure.
    return {name: Range(least, most or math.inf) for name, (least, most, _) in listed.items()}


def clamped(controls: Mapping[str, Any], ranges: Mapping[str, Range]) -> dict[str, Any]:
    """`controls` as the camera will apply them."""
    return {name: ranges[name].clamp(value) if name in ranges else value for name, value in controls.items()}


def require_reachable(controls: Mapping[str, Any], ranges: Mapping[str, Range]) -> None:
    """Refuse a value above its range. One below it asks for the least, as a gain of 1 does of an imx708."""
    for name, (relative, absolute) in TOLERANCES.items():
        if name in controls and name in ranges:
            least, most = ranges[name]
            if np.max(controls[name]) * (1 - relative) - absolute > most:
                way_out = f"Give {round(least, 3)} to {round(most, 3)}."
                raise IspError(f"{name} cannot reach {controls[name]} on this sensor. {way_out}")


def unmet(controls: Mapping[str, Any], metadata: Mapping[str, Any]) -> list[str]:
    """The controls that `metadata` does not show yet. A zero hands one back to the camera, and is met."""
    return [
        name
        for name, tolerance in TOLERANCES.items()
        if np.all(controls.get(name, 0))
        and not np.allclose(metadata.get(name, -1e9), controls[name], *tolerance)
    ]
