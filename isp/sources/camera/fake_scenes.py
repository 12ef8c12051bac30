"""What the fake camera looks at, in white-balanced sensor RGB."""

import math
from functools import cache, lru_cache

import numpy as np

from isp.layout import Size
from isp.sensor.srgb import linearise
from isp.sources.camera.fake_optics import CCM

MOVING = "pan"
_GREY = 0.3
_PATCHES = ((0.45, 0.2, 0.15), (0.2, 0.4, 0.2), (0.15, 0.25, 0.45), (0.4, 0.35, 0.4))  # their mean is _GREY
_PAN_VIEW = 304, 228  # pixels of the photograph
_PAN_SECONDS = 20  # there and back
_CHART_CELL, _CHART_BOARD = 20, 0.03  # pixels, of which the outer two are board; its reflectance
_CHART_TOP, _CHART_LEFT, _WALL = 2 * _CHART_CELL, 3 * _CHART_CELL, (160, 240)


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
    return rgb.take(y, axis=0).take(x, axis=1)


def chart_corners(size: Size, share: float) -> np.ndarray:
    """Return the (4, 2) corners of the chart in a frame of the central `share`, flipped or not."""
    reach = (0.5 - np.divide((_CHART_LEFT, _CHART_TOP), _WALL[::-1])) / share
    return ((0.5 + reach * [(-1, -1), (1, -1), (1, 1), (-1, 1)]) * size).astype(np.float32)


def _panned(size: Size, share: float, seconds: float) -> np.ndarray:
    """The view starts on the trees, whose green fools gray-world, goes right, and rises to the sky."""
    import cv2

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
    elif name == "chart":
        srgb = _chart_on_a_wall()
    else:
        # Red is at the top left, and three quarters are grey: both gray-world and a search find the light.
        srgb = np.full((12, 16, 3), _GREY)
        if name == "patches":
            srgb[:3] = np.repeat(_PATCHES, 4, axis=0)
            srgb *= 0.4 + 1.2 * (np.indices((12, 16, 1)).sum(axis=0) % 2)  # or it could pass for a sky
    return (srgb @ np.linalg.inv(CCM).T).astype(np.float32)


def _chart_on_a_wall() -> np.ndarray:
    from isp.calibration.colorimetry import CHART_COLUMNS, CHART_ROWS, chart_srgb

    patch = np.pad(np.ones((_CHART_CELL - 4,) * 2), 2)[..., None]
    chart = _CHART_BOARD + np.kron(chart_srgb().reshape(CHART_ROWS, CHART_COLUMNS, 3) - _CHART_BOARD, patch)
    margins = (_CHART_TOP - 4,) * 2, (_CHART_LEFT - 4,) * 2, (0, 0)
    framed = np.pad(chart, ((4, 4), (4, 4), (0, 0)), constant_values=_CHART_BOARD)
    return np.pad(framed, margins, constant_values=_GREY)
