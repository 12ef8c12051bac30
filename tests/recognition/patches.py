"""What the descriptors' tests share: a way to run one, and SIFT as VLFeat defines it."""

import numpy as np
import pytest

from isp.fixed.memory import Memory
from isp.precision import Precision
from isp.recognition.descriptors import make_descriptor
from isp.sensor.description import Sensor
from isp.workspace import FrameState
from tests.definitions import as_codes, photograph, run_calls

RADII = (4, 8, 12)
LANDSCAPE, PORTRAIT = (240, 320), (320, 240)
both_precisions = pytest.mark.parametrize("precision", ["fixed", "float"])
grids = pytest.mark.parametrize(
    ("shape", "step"), [(LANDSCAPE, 10), (PORTRAIT, 10), (LANDSCAPE, 8), (PORTRAIT, 13), (LANDSCAPE, 40)]
)


def picture(shape=LANDSCAPE):
    return photograph()[:, -shape[0] :, : shape[1]]


def describe(name, planes, precision="fixed", step=10, backend="auto"):
    """(patches, length) as real numbers, by radius, then row, then column."""
    precision = Precision.load(precision)
    memory, balanced = Memory(precision), as_codes(planes.reshape(3, -1), precision, "balanced").copy()
    descriptor = make_descriptor(name, planes.shape[1:], step, memory)
    run_calls(descriptor.calls(balanced, Sensor(), memory.record("state", FrameState)), precision, backend)
    return descriptor.values[: descriptor.length, descriptor.patches].T / precision.one("descriptor")


def centres(side, step):
    """Every `step` pixels, as far as the largest patch's cells stay inside."""
    return range(15, side - 14, step)


def sift(down, across, step):
    """Dense SIFT of a gradient field, with a Gaussian window, at length 1."""
    turn = np.arctan2(down, across) * 4 / np.pi
    distance = np.abs((turn - np.arange(8)[:, None, None] + 4) % 8 - 4)
    planes = np.hypot(down, across) * np.maximum(1 - distance, 0)
    blocks = []
    for radius in RADII:
        size, weights = radius / 2, []
        for side in down.shape:
            offsets = (np.arange(side) - np.array(centres(side, step))[:, None, None]) / size
            cells = np.maximum(1 - np.abs(offsets - (np.arange(4)[:, None] - 1.5)), 0)
            weights.append(cells * np.exp(-(offsets**2) / 8))
        blocks.append(np.einsum("ajy,oyx,bix->abjio", weights[0], planes, weights[1], optimize=True))
    return unit_rows(np.minimum(unit_rows(np.reshape(blocks, (-1, 128))), 0.2))


def unit_rows(rows):
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)


def cosines(got, expected):
    """Of the patches that are not flat in `got`."""
    return (unit_rows(got) * unit_rows(expected)).sum(axis=1)[got.any(axis=1)]
