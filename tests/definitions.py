"""Slow, plain statements of what the stages compute, and inputs to try them on."""

from functools import cache

import numpy as np
from scipy import ndimage

from isp.awb.gray_world import GrayWorld
from isp.context import FrameContext, Mode, Viewfinder
from isp.fixed.backend import select
from isp.fixed.memory import Memory
from isp.fixed.program import Program
from isp.frame import Frame
from isp.model import Model
from isp.precision import SIGNALS
from isp.sensor.description import Sensor
from isp.stage import Chain, Setup


def narrowed(codes, source_fraction, precision, signal):
    """Integers with `source_fraction` bits after the point in a signal's format, and which overflowed."""
    form = precision.formats[signal]
    scaled, unit = np.asarray(codes, np.int64) * 2**form.fraction, 2**source_fraction
    rounded = (2 * scaled + unit * (form.rounding == "nearest")) // (2 * unit)
    bits = form.bits + (signal == "viewfinder")  # its row does not count the sign
    lowest = -(2 ** (bits - 1)) if SIGNALS[signal].signed or signal == "viewfinder" else 0
    wrapped = (rounded - lowest) % 2**bits + lowest
    kept = wrapped if form.overflow == "wrap" else np.clip(rounded, lowest, lowest + 2**bits - 1)
    return kept, kept != rounded


def site_channels(order, shape):
    """0 to 3 for R, Gr, Gb, B at each sample. Gr is the green in the red rows."""
    tile = np.empty((2, 2), int)
    for y, row in enumerate((order[:2], order[2:])):
        tile[y] = [{"R": 0, "G": 1 if "R" in row else 2, "B": 3}[letter] for letter in row]
    return np.tile(tile, (shape[0] // 2 + 1, shape[1] // 2 + 1))[: shape[0], : shape[1]]


def site_colours(order, shape):
    return np.array([0, 1, 1, 2])[site_channels(order, shape)]


def bilinear(mosaic, order):
    """(3, H, W), unrounded: a missing colour is the mean of its samples in the mirrored 3×3 around."""
    height, width = mosaic.shape
    colours = site_colours(order, mosaic.shape)

    def around(plane):
        wide = np.pad(plane.astype(float), 1, "reflect")
        return sum(wide[y : y + height, x : x + width] for y in range(3) for x in range(3))

    return np.stack(
        [np.where(m, mosaic, around(mosaic * m) / around(m)) for m in (colours == c for c in range(3))]
    )


def srgb(linear):
    linear = np.clip(linear, 0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def toned(linear):
    """The tone curve as the manual gives it."""
    root = np.sqrt(np.clip(linear, 0, 1))
    return (root + 1.2 * root * (1 - root) * (root - 0.3)) ** 2


def malvar(mosaic, order):
    """(3, H, W), unrounded: the eight filters of Malvar, He and Cutler's figure 2 on the mirrored mosaic."""
    green = [[0, 0, -1, 0, 0], [0, 0, 2, 0, 0], [-1, 2, 4, 2, -1], [0, 0, 2, 0, 0], [0, 0, -1, 0, 0]]
    in_row = [[0, 0, 0.5, 0, 0], [0, -1, 0, -1, 0], [-1, 4, 5, 4, -1], [0, -1, 0, -1, 0], [0, 0, 0.5, 0, 0]]
    opposite = [
        [0, 0, -1.5, 0, 0],
        [0, 2, 0, 2, 0],
        [-1.5, 0, 6, 0, -1.5],
        [0, 2, 0, 2, 0],
        [0, 0, -1.5, 0, 0],
    ]
    g, row, column, far = (
        ndimage.correlate(mosaic.astype(float), np.divide(taps, 8), mode="mirror")
        for taps in (green, in_row, np.transpose(in_row), opposite)
    )
    sites = site_channels(order, mosaic.shape)
    by_site = [mosaic, row, column, far], [g, mosaic, mosaic, g], [far, column, row, mosaic]
    return np.stack([np.choose(sites, estimates) for estimates in by_site])


def as_codes(values, precision, signal):
    return precision.quantise(values, signal, np.int16)


def backend_for(precision, name):
    return select(name, precision.name if precision.floating else None)


def setup_of(precision, backend="auto", model=None):
    """What a stage is built from, for tests that run it outside a pipeline."""
    return Setup(precision, Memory(precision), backend_for(precision, backend), Model.load(model))


def view_of(planes, precision, ccm=None, valid=None, sensor=None):
    """A view whose viewfinder is (3, rows, columns) of any size, in which 1 is white."""
    valid = np.ones(planes.shape[1:], bool) if valid is None else valid
    frame = Frame.from_array(np.ones((2, 2, 3)), sensor=sensor or Sensor(ccm=ccm))
    view = FrameContext(frame, Mode.of(frame, valid.shape[::-1]))
    view.viewfinder = Viewfinder(
        as_codes(planes, precision, "viewfinder"), valid, precision.one("viewfinder")
    )
    view.noise = precision.scalar(0)
    return through([GrayWorld(setup_of(precision))], view)


def through(stages, view):
    """Run stages of one setup on a view, and return it."""
    Chain(stages).run(view)
    return view


def run_calls(calls, precision, backend="auto"):
    """Make calls that belong to no stage."""
    Program([calls], backend_for(precision, backend)).run()


@cache
def photograph():
    """Linear (3, 320, 320) of trees, a roof and sky, from a picture that scikit-learn ships."""
    from sklearn.datasets import load_sample_image

    planes = (load_sample_image("china.jpg")[100:420, 200:520].transpose(2, 0, 1) / 255) ** 2.2
    planes = 0.01 + 0.8 * planes
    planes.flags.writeable = False
    return planes
