"""How far a sensor's faults move the light, on the charts/ frames: python benchmarks/real_sensors.py DATA"""

import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from common import table

import isp
from isp.metrics import angular_error
from isp.sources.dataset import Dataset
from isp.sources.readout import Readout

PIPELINES = {awb: isp.Pipeline(awb, preview=False) for awb in ("gray-world", "gray-edge", "learned")}


def lights(frame):
    return [pipeline.process(frame).illuminant for pipeline in PIPELINES.values()]


def reshot(frame, size, gain=1):
    """The frame's scene on a virtual sensor, at the same brightness."""
    rgb = (isp.demosaic(frame.pixels, "GRBG") - np.float32(frame.black[0])) / np.float32(242.5)
    return Readout().frame(cv2.resize(rgb, size), frame.sensor, 1 / gain, gain)


def hot(frame, size, share):
    clean = reshot(frame, size)
    stuck = np.random.default_rng(0).random(clean.pixels.shape, np.float32) < share
    return replace(clean, pixels=np.where(stuck, np.uint16(1023), clean.pixels)), clean


def clipped(frame, code):
    early = replace(frame, pixels=np.minimum(frame.pixels, code))
    return early, replace(early, white=(code,) * 4)


def main(data):
    frames = [row.read() for row in Dataset.open(data / "charts").rows]
    faults = {f"clipped at {code} of 255": (clipped, code) for code in (254, 200)}
    for share in 0.001, 0.005:
        for w, h in (1640, 1232), (4056, 3040), (8000, 6000):
            faults[f"{share:.1%} hot, {w * h / 1e6:.0f} megapixels"] = hot, (w, h), share
    for gain in 8, 16:
        faults[f"a gain of {gain}, 1640×1232"] = (
            lambda frame, gain: (reshot(frame, (1640, 1232), gain), reshot(frame, (1640, 1232))),
            gain,
        )
    row = table("fault", *(f"`{awb}`" for awb in PIPELINES))
    for name, (make, *how) in faults.items():
        moves = [angular_error(*map(lights, make(frame, *how))) for frame in frames]
        row(name, *(f"{move:.2f}°" for move in np.max(moves, axis=0)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
