"""Real scenes that need no data folder: scikit-learn's two photographs, as a sensor would see them."""

from functools import cache

import cv2
import numpy as np
from sklearn.datasets import load_sample_image

import isp

CCM = np.array([[1.7, -0.55, -0.15], [-0.2, 1.55, -0.35], [0.0, -0.5, 1.5]])
DAYLIGHT = (0.5, 1.0, 0.7)
SENSOR = isp.Sensor("test", 256, 4095, CCM, DAYLIGHT)


@cache
def scene(name):
    """Linear sRGB: `trees`, `pagoda` (sky and trees) or `flower`."""
    coded = (
        load_sample_image("flower.jpg" if name == "flower" else "china.jpg")[280 * (name == "trees") :] / 255
    )
    # Enlarging stands in for the lens: detail as fine as the mosaic would alias into false colour.
    coded = cv2.resize(coded, None, fx=2, fy=2, interpolation=cv2.INTER_LANCZOS4).clip(0, 1)
    return np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)


def shoot(linear, light=DAYLIGHT, exposure=0.9, sensor=SENSOR):
    """A noiseless 12-bit RGGB frame."""
    rgb = np.clip(linear @ np.linalg.inv(CCM).T * light * exposure / max(light), 0, 1)
    channel = np.add.outer(np.arange(rgb.shape[0]) % 2, np.arange(rgb.shape[1]) % 2)
    mosaic = np.take_along_axis(rgb, channel[..., None], 2)[..., 0]
    return isp.Frame.from_array(np.rint(256 + mosaic * 3839).astype(np.uint16), "SRGGB12", sensor)
