"""Frames and timing for the benchmarks. Import this first: it holds every library to one thread."""

import os

for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[_variable] = "1"

import time  # noqa: E402

import cv2  # noqa: E402
import numpy as np  # noqa: E402
from sklearn.datasets import load_sample_image  # noqa: E402

import isp  # noqa: E402
from isp.sources.readout import Readout  # noqa: E402

cv2.setNumThreads(1)

BLACK = 64
SENSOR = isp.Sensor(
    "bench", BLACK, 1023, [[1.7, -0.55, -0.15], [-0.2, 1.55, -0.35], [0, -0.5, 1.5]], (0.5, 1, 0.7)
)


def mosaics(size, count=8):
    """Noisy 10-bit RGGB views of a photograph with trees and partly clipped sky, so that every stage runs."""
    linear = (load_sample_image("china.jpg") / np.float32(255)) ** 2.2
    rgb = (linear @ np.linalg.inv(SENSOR.ccm).T * SENSOR.d65_white).astype(np.float32)
    views = (cv2.resize(rgb[6 * i :, 10 * i :], size, interpolation=cv2.INTER_CUBIC) for i in range(count))
    return [Readout(black=BLACK).mosaic(view, seed=i) for i, view in enumerate(views)]


def packed(mosaic):
    """The same samples as CSI-2 packed 10-bit rows."""
    groups = mosaic.reshape(len(mosaic), -1, 4)
    low_bits = ((groups & 3) << [0, 2, 4, 6]).sum(axis=2, keepdims=True)
    return np.concatenate([groups >> 2, low_bits], axis=2).astype(np.uint8).reshape(len(mosaic), -1)


def interleaved(calls, rounds):
    """The median milliseconds of each call. They take turns, and each gets the round's number."""
    times = np.zeros((rounds + 1, len(calls)))
    for turn in range(rounds + 1):
        for i, call in enumerate(calls):
            start = time.perf_counter()
            call(turn)
            times[turn, i] = time.perf_counter() - start
    return 1000 * np.median(times[1:], axis=0)  # the first round compiles and allocates


def table(*columns):
    """Print the head of a Markdown table; return the function that prints a row."""

    def row(*cells):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)

    print()
    row(*columns)
    print("|---" * len(columns) + "|")
    return row
