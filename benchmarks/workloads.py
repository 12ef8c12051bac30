"""Inputs of any size for the benchmarks, made of pictures that no kernel was tuned on.

Each maker writes into the current folder and returns the path.
"""

import csv
import shutil
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from common import BLACK, SENSOR, packed
from tuning_shots import Module, shoot

from isp.sources.readout import Readout
from isp.sources.scenes import Scene
from isp.sources.spectra import read_sensitivities
from isp.sources.virtual import VirtualSensor

VIDEO = 1536, 864
CARD = 700, 400, 80, 80


def spaced(items, count):
    return [items[i * len(items) // count] for i in range(count)]


def mosaic(data, size, index=0):
    """A 10-bit RGGB view of one of the `scenes/` photographs, with a grey card in it."""
    photograph = spaced(sorted((data / "scenes").glob("*/*.jpg")), 16)[index % 16]
    linear = (cv2.imread(str(photograph))[..., ::-1] / np.float32(255)) ** 2.2
    rgb = cv2.resize((linear @ np.linalg.inv(SENSOR.ccm).T * SENSOR.d65_white).astype(np.float32), size)
    x, y, width, height = CARD
    rgb[y : y + height, x : x + width] = np.multiply(SENSOR.d65_white, 0.4)
    return Readout(black=BLACK).mosaic(rgb, seed=index)


@cache
def sensor():
    SENSOR.save("sensor.json")
    return "sensor.json"


@cache
def dump(data, size, frames=1):
    """Packed frames, one after another."""
    distinct = [packed(mosaic(data, size, i)).tobytes() for i in range(min(frames, 16))]
    with open(path := f"{size[0]}x{size[1]}x{frames}.raw", "wb") as file:
        file.writelines(distinct[i % 16] for i in range(frames))
    return path


@cache
def subset(source, count, split="train", classes=None):
    """`count` evenly spaced rows of a dataset's `split`, or of its first `classes`."""
    with open(source / "frames.csv", newline="") as file:
        rows = [row for row in csv.DictReader(file) if split in (None, row["split"])]
    if classes:
        kept = sorted({row["label"] for row in rows})[:classes]
        rows = sorted((row for row in rows if row["label"] in kept), key=lambda row: row["split"])
    (folder := Path(f"{source.name}-{split}-{count}")).mkdir()
    if (source / "sensors").is_dir():
        shutil.copytree(source / "sensors", folder / "sensors")
    with open(folder / "frames.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        for row in spaced(rows, count):
            writer.writerow(row | {key: source / row[key] for key in ("file", "mask") if row.get(key)})
    return str(folder)


@cache
def chart(size):
    """A ColorChecker in the middle of a 10-bit RGGB frame."""
    scene, margin = Scene.chart(size=(size[0] // 2, size[0] // 3)), size[0] // 4
    above = (size[1] - size[0] // 3) // 2
    pixels = np.pad(
        scene.pixels, ((above, size[1] - size[0] // 3 - above), (margin, margin)), constant_values=24
    )
    packed(VirtualSensor().expose(Scene("chart", pixels, scene.spectra)).pixels).tofile(
        path := f"chart{size[0]}.raw"
    )
    return path


@cache
def tuning_session(data, size, folder=None, gains=(1, 1, 1)):
    """A module's charts and flat frames under four lights, and its dark frame."""
    curves = read_sensitivities(min(data.glob("spectra/pi/*.csv"))) * np.reshape(gains, (3, 1))
    shoot(Path(folder := folder or f"session{size[0]}"), Module(curves), size)
    return folder


@cache
def units(data, count):
    """The sessions of modules whose channel gains differ by some 5%."""
    for number, gains in enumerate(np.random.default_rng(0).normal(1, 0.05, (count, 3))):
        tuning_session(data, (640, 480), f"units{count}/unit{number}", tuple(gains))
    return f"units{count}"
