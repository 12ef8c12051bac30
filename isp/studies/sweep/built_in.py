"""Built-in scenes that join a few frames. A table fitted to those alone would fail on any other."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from isp.errors import IspError
from isp.frame import Frame
from isp.options import evenly_spaced
from isp.pipeline import Pipeline
from isp.sensor.description import Sensor
from isp.sources.everyday import SUBJECTS, everyday_scene
from isp.sources.inputs import Item
from isp.sources.virtual import VirtualSensor

FEWEST_FRAMES = 10  # to fit a table to


def built_in_scenes(count: int, sensor: Sensor) -> list[Item]:
    """Return the scenes that bring `count` frames to `FEWEST_FRAMES`, to be run with the user's sensor."""
    names = evenly_spaced([*SUBJECTS], FEWEST_FRAMES)[: max(FEWEST_FRAMES - count, 0)]
    return [Item(Path(name), f"the built-in {name}", partial(_frame, name, sensor)) for name in names]


def why_unusable(scene: Item, pipeline: Pipeline) -> str | None:
    """Return a warning if the pipeline fails on the scene, as a function for one size of frame does."""
    try:
        pipeline.process(scene.read())
    except IspError:
        return (
            "The pipeline fails on the built-in scenes, so the table may suit only these few frames. "
            f"Give {FEWEST_FRAMES} or more varied frames."
        )
    return None


def _frame(name: str, sensor: Sensor) -> Frame:
    return replace(VirtualSensor().expose(everyday_scene(name), SUBJECTS[name].light), sensor=sensor)
