"""What the fake camera looks at, in white-balanced sensor RGB."""

import math
from functools import cache, lru_cache

import cv2
import numpy as np

from isp.layout import Size
from isp.sensor.srgb import linearise
from isp.sources.camera.fake_optics import CCM

MOVING = "pan"
_GREY = 0.3
_PATCHES = ((0.45, 0.2, 0.15), (0.2, 0.4, 0.2), (0.15, 0.25, 0.45), (0.4, 0.35, 0.4))  # their mean is _GREY
_PAN_VIEW = 304, 228  # pixels of the photograph
_PAN_SECONDS = 20  # there and back


def scene_of(name: str, size: Size, share: float, seconds: float = 0) -> np.ndarray:
    """Return float32 (H, W, 3) of the central `share` of a scene. Only the moving one depends on the time."""
    return _panned(size, share, seconds) if name == MOVING else _still(name, size, share)


@lru_cache(maxsize=2)
def _still(name: str, size: Size, share: float) -> np.ndarray:
    rgb = _whole(name)
    y, x = (
        ((0.5 + ((np.arange(count) + 0.5) / count - 0.5) * share) * cells).astype(int)
        for count, cells in zip(size[::-1], rgb.shape, strict=False)
    )
    return rgb[y][:, x]


def _panned(size: Size, share: float, seconds: float) -> np.ndarray:
    """The view starts on the trees, whose green fools gray-world, goes right, and rises to the sky."""
    photograph, view = _whole("photo"), np.array(_PAN_VIEW)
    way = (1 - math.cos(2 * math.pi * seconds / _PAN_SECONDS)) / 2
    room = np.subtract(photograph.shape[1::-1], view) - 1
    left, top = room * (way, 1 - 0.6 * way**4) + view * (1 - share) / 2
    across, down = view * share / size
    to_photograph = np.array([[across, 0, left], [0, down, top]])
    return cv2.warpAffine(photograph, to_photograph, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


@cache
def _whole(name: str) -> np.ndarray:
    if name == "photo":
        from sklearn.datasets import load_sample_image

        srgb = linearise(load_sample_image("china.jpg")) / 65535
    else:
        # Red is at the top left, and three quarters are grey: both gray-world and a search find the light.
        srgb = np.full((12, 16, 3), _GREY)
        if name == "patches":
            srgb[:3] = np.repeat(_PATCHES, 4, axis=0)
            srgb *= 0.4 + 1.2 * (np.indices((12, 16, 1)).sum(axis=0) % 2)  # or it could pass for a sky
    return (srgb @ np.linalg.inv(CCM).T).astype(np.float32)
