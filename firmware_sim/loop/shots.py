"""The frames that a command runs on: its input, or a scenario made from one frame on the virtual sensor."""

from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from firmware_sim.loop.exposure.sensors import SimulatedSensor
from firmware_sim.loop.scalars import SECOND
from isp.context import FrameContext
from isp.errors import IspError, require_range
from isp.frame import Frame
from isp.options import Inputs
from isp.pipeline import Pipeline
from isp.result import Triple
from isp.sources.inputs import Item, expand
from isp.sources.reader import Reader
from isp.sources.readout import MAINS_HZ
from isp.stage_list import STAGES

Source = Inputs | Frame | Iterable[Frame] | None
SCENARIOS = ("still", "light-step", "pan", "cut", "exposure-step")
DARKER = 0.25
WARMER = np.array([1, 0.65, 0.36], np.float32)  # to a phone's sensor, about daylight giving way to 3000 K
PAN_FRAMES = 50  # for the width of the frame
SHAKE = 0.01  # of the width, RMS
_SCALE = 2  # a Bayer quad for each pixel of the viewfinder
_TILE, _TILE_COLOURS = 20, np.array([[1.6, 0.8, 0.8], [0.4, 1.2, 1.2]], np.float32)  # red and teal
_OVEREXPOSED = 4  # keeps what was clipped so under the second light


class Shot(NamedTuple):
    frame: Frame
    light: Triple | None = None  # the true one, where it is known
    name: str | None = None


Unread = Callable[[], Shot]


def unread_shots(source: Source, reader: Reader) -> tuple[Iterator[Unread], int | None]:
    """Return a function that reads each frame, and their count if it is known. None is the demo's frame."""
    if source is None:
        if given := given_options(reader):
            raise IspError(f"--{given[0]} describes an input, but there is none. Give one, or leave it out.")
        return iter([_demo_shot]), 1
    members: Any = [source] if isinstance(source, Frame | str | PathLike) else source
    rest = iter(members)
    if (first := next(rest, None)) is None:
        raise IspError("there are no frames. Give a file, a folder or Frames.")
    if isinstance(first, str | PathLike):
        items = expand(chain([first], rest), **vars(reader))
        return (partial(_read, item) for item in items), len(items)
    frames = (partial(Shot, frame) for frame in chain([first], rest))
    return frames, len(members) if isinstance(members, Sized) else None


def given_options(reader: Reader) -> list[str]:
    """Return the names of the options of `isp.read` that the user gave."""
    return [name for name, value in vars(reader).items() if value is not getattr(Reader, name)]


def paths_of(source: Source) -> list[Any]:
    """Return the files and folders among a source, for the overwrite guard."""
    members = source if isinstance(source, list | tuple) else [source]
    return [member for member in members if isinstance(member, str | PathLike)]


def _read(item: Item) -> Shot:
    return Shot(item.read(), item.light, item.name)


def _demo_shot() -> Shot:
    from isp.studies.demonstration import demo_frame

    return Shot(*demo_frame())


@dataclass(frozen=True)
class Staging:
    """How a scenario is shot."""

    fps: float = 30
    seed: int = 0  # of the noise and the shake
    step: float = DARKER  # multiplies the light of `exposure-step`
    flicker: int = 0  # the hertz of the mains that the lamp is on; 0 is steady light

    def __post_init__(self) -> None:
        require_range("step", self.step, 0, 1000)
        if self.flicker not in (0, *MAINS_HZ):
            raise IspError(f"flicker = {self.flicker!r}. Give 50 or 60, the hertz of the mains.")


class Scenario:
    """`still` repeats the scene. At frame `event`, `light-step` warms its light and `exposure-step` dims it.

    `pan` and `cut` start on a tiled wall that is grey on average and has no memory colour. `pan` swings
    from there to the scene and back in a shaking hand; `cut` jumps to it at frame `event`.

    A frame is exposed when it is read, as `sensor` is then set.
    """

    def __init__(
        self,
        name: str,
        shot: Shot,
        pipeline: Pipeline,
        count: int,
        event: int,
        staging: Staging | None = None,
    ) -> None:
        if name not in SCENARIOS:
            raise IspError(f"no scenario is called {name!r}. Use {', '.join(SCENARIOS)}.")
        self.name, self.light, self.count, self.staging = name, shot.light, count, staging or Staging()
        self.event = None if name in ("still", "pan") else event
        if pipeline.own_stages:
            # They will work on every frame that is made, so the scene must not have passed them already.
            replaced = {stage.name for stage in STAGES if stage.optional} & pipeline.own_stages.keys()
            pipeline = Pipeline.of(replace(pipeline.settings, stages={}, skip=pipeline.skip | replaced))
        view = pipeline.front_end(shot.frame)
        # The scene's shading is corrected already.
        self.sensor = SimulatedSensor(
            replace(view.sensor, shading=None, defects=None), self.staging.fps, self.staging.flicker
        )
        self._scene, self._hidden_frames = _scene(view), 0
        light = shot.light or pipeline.estimate(view, pipeline.recognise(view)).illuminant
        self._panorama = np.hstack([_wall(self._scene) * np.array(light, np.float32), self._scene])
        self._changed = self._scene * (WARMER if name == "light-step" else np.float32(self.staging.step))

    def __iter__(self) -> Iterator[Unread]:
        hand = np.random.default_rng(self.staging.seed)
        for index in range(self.count):
            yield partial(self._shoot, index, *self._scene_at(index, hand))

    def hidden_frame(self) -> Frame:
        """Return one more of the frames that the sensor takes of the opening scene, before the first."""
        self._hidden_frames += 1
        scene, _ = self._scene_at(0, np.random.default_rng(self.staging.seed))
        return self.sensor.expose(scene, 0, (self.staging.seed, self._hidden_frames, 1))

    def _shoot(self, index: int, scene: np.ndarray, light: Triple | None) -> Shot:
        time = index * round(SECOND / self.staging.fps)
        return Shot(self.sensor.expose(scene, time, (self.staging.seed, index)), light)

    def _scene_at(self, index: int, hand: np.random.Generator) -> tuple[np.ndarray, Triple | None]:
        width, light = self._scene.shape[1], self.light
        before = self.event is not None and index < self.event
        if self.name == "pan":
            position = 1 - abs(index / PAN_FRAMES % 2 - 1) + SHAKE * hand.standard_normal()
            left = round(width * min(max(position, 0), 1))
            return self._panorama[:, left : left + width], light
        if self.name == "cut" and before:
            return self._panorama[:, :width], light
        if self.name == "light-step" and not before:
            red, _, blue = (WARMER / WARMER[1]).tolist()
            return self._changed, light and (light[0] * red, 1.0, light[2] * blue)
        if self.name == "exposure-step" and not before:
            return self._changed, light
        return self._scene, light


def _wall(scene: np.ndarray) -> np.ndarray:
    """Return a tiled wall under white light, as bright as the scene."""
    rows, columns = np.indices(scene.shape[:2]) // _TILE
    return _TILE_COLOURS[(rows + columns) % 2] * min(np.minimum(scene[..., 1], 1).mean(), 0.4)


def _scene(view: FrameContext) -> np.ndarray:
    """Return the viewfinder as linear light for the virtual sensor."""
    scene = view.linear()
    scene[~view.valid & (scene.max(axis=-1) > 0.5)] *= _OVEREXPOSED
    return scene.repeat(_SCALE, axis=0).repeat(_SCALE, axis=1)
