"""Colour centiles, after Silvén and Kauppinen: the colours of a patch, whatever their arrangement."""

from functools import cache

import numpy as np

from isp.fixed.buffers import buffer, round_up
from isp.kernels import centiles as kernels
from isp.kernels.sift import deal_phases
from isp.precision import Precision
from isp.recognition.grid import FIRST_CENTRE, RADII, PatchGrid
from isp.recognition.sift import Tone
from isp.recognition.sorting_network import SortingNetwork
from isp.stages.viewfinder import Viewfinder

PERCENTS = range(5, 100, 10)
_TILE = 256  # patches at a time, so that their pixels stay in the second-level cache


@cache
def _network() -> tuple[np.ndarray, ...]:
    """Each wire's (y, x) from the centre, then the comparators, stages and picks of `kernels.centiles`.

    The patches nest, so each sorts only the ring that it adds, and merges that with the one before.
    """
    network = SortingNetwork()
    offsets: list[tuple[int, int]] = []
    order: list[int] = []
    stages, picks = [0], []
    for radius in RADII:
        side = range(-radius, radius)
        offsets += sorted({(y, x) for y in side for x in side} - set(offsets))
        order = network.merge(order, network.sort(list(range(len(order), len(offsets)))))
        stages.append(len(network.comparators))
        picks.append([order[-(-percent * len(order) // 100) - 1] for percent in PERCENTS])
    return np.array(offsets), np.array(network.comparators, np.uint16), np.array(stages), np.array(picks)


class Centile:
    """The 5th, 15th … 95th centiles of the tones of R, then G, then B, over squares of side 2r."""

    length = 3 * len(PERCENTS)

    def __init__(self, shape: tuple[int, int], step: int, precision: Precision) -> None:
        self.grid = grid = PatchGrid(shape, step)
        self.patches, self.tone = grid.patches, Tone(precision)
        offsets, comparators, stages, picks = _network()
        (square_y, square_x), (phase_y, phase_x) = np.divmod(FIRST_CENTRE + offsets.T, step)
        phase = (phase_y + 1) * (step + 2) + phase_x + 1
        starts = phase * grid.squares + square_y * grid.columns + square_x
        self.layout = starts, comparators, stages, picks, grid.live
        self.rule = precision.rule("descriptor", precision.fraction("tone"))

        value = precision.dtype(np.int16)
        self.planes = buffer((3, *shape), value)
        self.phases = buffer((step + 2, step + 2, grid.squares), value)
        self.wires = buffer((len(offsets), min(_TILE, grid.lanes)), value)
        self.values = buffer((round_up(self.length, 8), len(RADII) * grid.lanes), value)

    def compute(self, balanced: np.ndarray, view: Viewfinder) -> int:
        saturations = self.tone.channels(balanced, self.planes)
        for channel, plane in enumerate(self.planes):
            deal_phases(plane, self.grid.step, self.grid.columns, self.phases)
            out = self.values[channel * len(PERCENTS) :]
            saturations += kernels.centiles(self.phases.ravel(), *self.layout, self.rule, self.wires, out)
        return saturations
