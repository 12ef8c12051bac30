"""Chart shots from the virtual sensor, as files."""

import cv2
import numpy as np
import pytest

from isp.sources.scenes import Scene

SIZE = 320, 240
CORNERS = "40,40,280,40,280,200,40,200"
DUMP = ["--size", "320x240", "--format", "SRGGB10"]

needs_finder = pytest.mark.skipif(not hasattr(cv2, "mcc"), reason="this OpenCV has no chart detector")


def chart_scene(turned=False):
    chart = Scene.chart(size=(240, 160))
    pixels = np.pad(chart.pixels, 40, constant_values=24)
    return Scene("chart", pixels[::-1, ::-1] if turned else pixels, chart.spectra)


def shoot(path, camera, light="D65", scene=None, **how):
    path.parent.mkdir(parents=True, exist_ok=True)
    camera.expose(scene or chart_scene(), light, **how).pixels.tofile(path)
    return path


def shoot_dark_and_flat(folder, camera):
    wall = Scene.lifted(np.full((*SIZE[::-1], 3), 0.7))
    return shoot(folder / "dark.raw", camera, exposure=0), shoot(folder / "flat.raw", camera, scene=wall)
