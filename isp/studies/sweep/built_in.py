"""Built-in scenes that join a few frames. A table fitted to those alone would fail on any other."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from isp.frame import Frame
from isp.options import evenly_spaced
from isp.sensor.description import Sensor
from isp.sources.everyday import SUBJECTS, everyday_scene
from isp.sources.inputs import Item
from isp.sources.virtual import VirtualSensor

FEWEST_FRAMES = 10  # to fit a table to


def built_in_scenes(count: int, sensor: Sensor) -> list[Item]:
    """Return the scenes that bring `count` frames to `FEWEST_FRAMES`, to be run with the user's sensor."""
    names = evenly_spaced([*SUBJECTS], FEWEST_FRAMES)[: max(FEWEST_FRAMES - count, 0)]
    return [Item(Path(name), f"the built-in {name}", partial(_frame, name, sensor)) for name in names]


def _frame(name: str, sensor: Sensor) -> Frame:
    return replace(VirtualSensor().expose(everyday_scene(name), SUBJECTS[name].light), sensor=sensor)
