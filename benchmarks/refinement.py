"""The refinement on altered test frames, and its cost: python benchmarks/refinement.py DATA"""

import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

from common import SENSOR, interleaved, mosaics, table

# isort: split
import cv2
import numpy as np

import isp
from isp.metrics import angular_error
from isp.sources.dataset import Dataset
from isp.sources.readout import Readout
from isp.sources.scenes import Scene
from isp.sources.virtual import VirtualSensor
from isp.training.categories import positive_share

PAINTS = {
    "blue": (0.04, 0.08, 0.5),
    "green": (0.06, 0.4, 0.06),
    "yellow": (0.6, 0.5, 0.04),
    "red": (0.5, 0.04, 0.04),
}
LIGHTS = [
    "blackbody:2800",
    "blackbody:3400",
    "FL2",
    "FL11",
    "daylight:5000",
    "daylight:6500",
    "daylight:7500",
]
READOUT = Readout(bits=12, black=256)
CLIPPED = 1.1  # an exposure under which a thumbnail's clipped pixels stay clipped through noise


def rows_of(data, name):
    return Dataset.open(data / name).split("test")


def linear(frame):
    return (frame.pixels.astype(np.float32) - frame.black[0]) / (frame.white[0] - frame.black[0])


def darker(frame):
    """Two stops darker in the same codes, so that two bits are lost. Clipped pixels stay so."""
    black, white = frame.black[0], frame.white[0]
    codes = np.where(frame.pixels >= white, frame.pixels, np.rint(black + (frame.pixels - black) / 4))
    return frame, replace(frame, pixels=codes.astype(frame.pixels.dtype))


def noisy(frame):
    """As a 640×480 mosaic, without noise and with that of a gain of 8."""
    rgb = cv2.resize(linear(frame), (640, 480), interpolation=cv2.INTER_NEAREST)
    clean = replace(READOUT, full_well=np.inf).frame(rgb, frame.sensor, CLIPPED)
    return clean, READOUT.frame(rgb, frame.sensor, CLIPPED / 8, 8)


def thumbnail(interpolation):
    def pair(frame):
        small = cv2.resize(frame.pixels, (64, 64), interpolation=interpolation)
        return frame, isp.Frame.from_array(small, sensor=frame.sensor)

    return pair


def steadiness(data):
    pipeline, row = (
        isp.Pipeline(preview=False),
        table("change", "frames", "median move", "99% within", "largest"),
    )
    cases = [
        *product(["tau", "cube"], {"two stops darker": darker, "a gain of 8": noisy}.items()),
        ("viewfinder", ("to 64×64 by area", thumbnail(cv2.INTER_AREA))),
        ("viewfinder", ("to 64×64, aliased", thumbnail(cv2.INTER_LINEAR))),
    ]
    for name, (change, pair) in cases:
        lights = np.array(
            [[pipeline.process(f).illuminant for f in pair(r.read())] for r in rows_of(data, name)]
        )
        moves = np.percentile(angular_error(lights[:, 0], lights[:, 1]), [50, 99, 100])
        row(change, f"`{name}/`", *(f"{move:.2f}°" for move in moves))


def plain_surfaces():
    camera, tiles = VirtualSensor(), np.random.default_rng(0).uniform(0.1, 0.5, (12, 16, 1))
    scenes = {"a grey card that fills the frame": np.full((480, 640, 3), 0.4)}
    for name, paint in PAINTS.items():
        scenes[f"grey tiles, 60% {name}"] = covered = np.kron(tiles, np.ones((40, 40, 3)))
        covered[:288] = paint
    pipelines = isp.Pipeline(refine=False), isp.Pipeline(), isp.Pipeline("learned")
    row = table(
        "largest error of seven lights", "gray-world", "default", "`learned`", "default, no `d65_white`"
    )
    for name, surfaces in scenes.items():
        errors = []
        for light in LIGHTS:
            frame = camera.expose(Scene.lifted(surfaces), light)
            unaided = replace(frame, sensor=replace(frame.sensor, d65_white=None))
            results = [*(pipeline.process(frame) for pipeline in pipelines), pipelines[1].process(unaided)]
            errors.append(angular_error([result.illuminant for result in results], camera.true_light(light)))
        row(name, *(f"{error:.1f}°" for error in np.max(errors, axis=0)))


def turned(data):
    pipeline, row = isp.Pipeline(preview=False), table("sky found", "upright", "on one side", "on the other")
    for name in ("scenes", "tau"):
        frames = [
            r.read() for r in rows_of(data, name) if np.mean(r.read_mask() == 1) >= positive_share("sky")
        ]
        views = (
            [replace(f, pixels=(p := np.rot90(f.pixels, k).copy()), size=p.shape[1::-1]) for f in frames]
            for k in (0, 1, 3)
        )
        row(
            f"`{name}/`",
            *(
                f"{np.mean([pipeline.process(f).categories['sky'].detected for f in each]):.1%}"
                for each in views
            ),
        )


def cost():
    frames, model = mosaics((1640, 1232)), isp.Model.load()
    pipelines = isp.Pipeline(), isp.Pipeline(model=replace(model, word_memory=None))
    calls = [
        lambda turn, own=own, lag=lag: own.process(
            isp.Frame.from_array(frames[(turn + lag) % 8], "SRGGB10", SENSOR)
        )
        for own, lag in zip(pipelines, (0, 4), strict=True)
    ]
    whole, without = interleaved(calls, 2000)
    print(f"\nThe words' step adds {whole / without - 1:.1%} to a 1640×1232 frame.")


if __name__ == "__main__":
    steadiness(Path(sys.argv[1]))
    plain_surfaces()
    turned(Path(sys.argv[1]))
    cost()
