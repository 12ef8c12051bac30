"""Whether a frame was taken with the controls that were set."""

from collections.abc import Mapping
from typing import Any

import numpy as np

# Relative and absolute: a sensor exposes in whole lines, and has gain steps of up to a sixteenth.
TOLERANCES = {"ExposureTime": (0.02, 50.0), "AnalogueGain": (0.0625, 0.0), "ColourGains": (0.005, 0.0)}


def unmet(controls: Mapping[str, Any], metadata: Mapping[str, Any]) -> list[str]:
    """The controls that `metadata` does not show yet. A zero hands one back to the camera, and is met."""
    return [
        name
        for name, tolerance in TOLERANCES.items()
        if np.all(controls.get(name, 0))
        and not np.allclose(metadata.get(name, -1e9), controls[name], *tolerance)
    ]
