"""The stand-in's pixels: those of a module that its real tuning file describes exactly."""

from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from isp.layout import Size
from isp.sensor.description import Sensor
from isp.sources.camera.fake_optics import CCM, DISPLAY_GAMMA
from isp.sources.camera.fake_scenes import scene_of
from isp.sources.camera.system import TUNING_FOLDERS
from isp.sources.readout import NOMINAL_EXPOSURE, Readout

BITS, NOISE_FRAMES = 10, 4
LAMPS = {"D65": 6500, "A": 2850}  # kelvin
_GREY, _RED = 0.3, (0.45, 0.1, 0.08)


class Module(NamedTuple):
    """A camera module on a board."""

    model: str
    board: str
    area: tuple[int, int, int, int]
    modes: dict[Size, float]  # with the highest frame rate of each

    @property
    def platform(self) -> str:
        return "pisp" if self.board == "pi5" else "vc4"


MODULES = {
    "imx219": Module(
        "imx219", "pi4", (8, 8, 3280, 2464), {(640, 480): 206.65, (1640, 1232): 41.85, (3280, 2464): 21.19}
    ),
    "imx708": Module(
        "imx708", "pi5", (16, 24, 4608, 2592), {(1536, 864): 120.13, (2304, 1296): 56.03, (4608, 2592): 14.35}
    ),
}


class View(NamedTuple):
    """A scene under a lamp, through a module."""

    tuning_file: str
    scene: str
    kelvin: float

    @staticmethod
    def now(module: Module) -> "View":
        """Read the files `scene` and `lamp`, which may change at any time."""
        scene, lamp = (Path(name).read_text().strip() for name in ("scene", "lamp"))
        return View(f"{TUNING_FOLDERS[-1]}/{module.platform}/{module.model}.json", scene, LAMPS[lamp])

    @property
    def sensor(self) -> Sensor:
        return _load(self.tuning_file)

    @property
    def light(self) -> np.ndarray:
        return np.array(self.sensor.tuning.grey(self.kelvin))

    @property
    def matrix(self) -> np.ndarray:
        return np.array(self.sensor.tuning.matrix(self.kelvin))


_load = cache(Sensor.load)


@lru_cache(NOISE_FRAMES)
def mosaic(view: View, size: Size, order: str, microseconds: int, gain: float, seed: int) -> np.ndarray:
    """Return the sensor's codes, of its whole area."""
    return Readout(order, BITS).mosaic(
        _behind_the_lens(view, size), microseconds / NOMINAL_EXPOSURE, gain, seed
    )


@lru_cache(1)
def processed(view: View, size: Size, exposure: float, gains: tuple[float, float]) -> np.ndarray:
    """Return uint8 RGB as the Pi's own ISP renders it: colour gains, the tuning's matrix and a gamma."""
    balanced = np.minimum(_sensor_rgb(view, size) * exposure, 1) * (gains[0], 1, gains[1])
    srgb = np.clip(np.minimum(balanced, 1) @ view.matrix.T, 0, 1).astype(np.float32)
    return np.rint(srgb ** (1 / DISPLAY_GAMMA) * 255).astype(np.uint8)


@lru_cache(1)
def _behind_the_lens(view: View, size: Size) -> np.ndarray:
    gains = np.dstack(view.sensor.shading.at(view.kelvin)).astype(np.float32)
    return _sensor_rgb(view, size) / cv2.resize(gains, size)


@lru_cache(2)
def _sensor_rgb(view: View, size: Size) -> np.ndarray:
    width, height = size
    if view.scene == "card":
        srgb = np.full((height, width, 3), _GREY, np.float32)
        srgb[: height // 8, : width // 8] = _RED
    elif view.scene == "capped":
        srgb = np.zeros((height, width, 3), np.float32)
    else:
        srgb = cv2.transform(scene_of(view.scene, size, 1), np.array(CCM))
    return cv2.transform(srgb, view.light[:, None] * np.linalg.inv(view.matrix))
