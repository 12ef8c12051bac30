"""Colour centiles, after Silvén and Kauppinen: the colours of a patch, whatever their arrangement."""

from functools import cache

import numpy as np

from isp.fixed.arithmetic import as32, like, narrow
from isp.fixed.formats import INTEGER, Rule
from isp.fixed.jit import kernel
from isp.fixed.memory import Memory, round_up
from isp.recognition.sift import FIRST_CENTRE, RADII, PatchGrid, Tone, deal_phases
from isp.sensor.description import Sensor

PERCENTS = range(5, 100, 10)
_TILE = 256  # patches at a time, so that their pixels stay in the second-level cache


class SortingNetwork:
    """Collects comparators, each of which leaves the smaller value on its first wire.

    Values stay on whichever wires suit the network, so each method returns its wires by rising value.
    """

    def __init__(self) -> None:
        self.comparators: list[tuple[int, int]] = []

    def sort(self, wires: list[int]) -> list[int]:
        middle = len(wires) // 2
        return self.merge(self.sort(wires[:middle]), self.sort(wires[middle:])) if middle else wires

    def merge(self, first: list[int], second: list[int]) -> list[int]:
        """Join two sorted runs."""
        if not first or not second:
            return first + second
        if len(first) == len(second) == 1:
            self.comparators.append((first[0], second[0]))
            return first + second
        evens, odds = self.merge(first[::2], second[::2]), self.merge(first[1::2], second[1::2])
        pairs = list(zip(odds, evens[1:], strict=False))
        self.comparators += pairs
        paired = [wire for pair in pairs for wire in pair]
        return [evens[0], *paired, *odds[len(pairs) :], *evens[len(pairs) + 1 :]]


@cache
def _network() -> tuple[np.ndarray, ...]:
    """Each wire's (y, x) from the centre, then the comparators, stages and picks of `centiles`.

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

    def __init__(self, shape: tuple[int, int], step: int, memory: Memory) -> None:
        precision = memory.precision
        self.grid = grid = PatchGrid(shape, step)
        self.patches, self.tone = grid.patches, Tone(precision)
        offsets, comparators, stages, picks = _network()
        (square_y, square_x), (phase_y, phase_x) = np.divmod(FIRST_CENTRE + offsets.T, step)
        phase = (phase_y + 1) * (step + 2) + phase_x + 1
        starts = phase * grid.squares + square_y * grid.columns + square_x
        tables = {
            "starts": starts,
            "comparators": comparators,
            "stages": stages,
            "picks": picks,
            "live": grid.live,
        }
        self.layout = tuple(
            memory.table(name, values, INTEGER, "of the sorting network") for name, values in tables.items()
        )
        self.rule = precision.rule("descriptor", precision.fraction("tone"))

        self.planes = memory.buffer("planes", (3, *shape), np.int16, "tone")
        self.phases = memory.buffer("phases", (step + 2, step + 2, grid.squares), np.int16, "tone")
        self.wires = memory.buffer("wires", (len(offsets), min(_TILE, grid.lanes)), np.int16, "tone")
        self.values = memory.buffer(
            "values", (round_up(self.length, 8), len(RADII) * grid.lanes), np.int16, "descriptor"
        )

    def compute(self, balanced: np.ndarray, sensor: Sensor, noise: float) -> int:
        saturations = self.tone.channels(balanced, self.planes)
        for channel, plane in enumerate(self.planes):
            deal_phases(plane, self.grid.step, self.grid.columns, self.phases)
            out = self.values[channel * len(PERCENTS) :]
            saturations += centiles(self.phases.ravel(), self.layout, self.rule, self.wires, out)
        return saturations


@kernel
def _exchange(wires: np.ndarray, comparators: np.ndarray) -> None:
    """Leave the smaller value on the first wire of each comparator."""
    for k in range(len(comparators)):
        low, high = wires[comparators[k, 0]], wires[comparators[k, 1]]
        for i in range(len(low)):
            a, b = low[i], high[i]
            low[i], high[i] = min(a, b), max(a, b)


@kernel
def centiles(
    phases: np.ndarray, network: tuple[np.ndarray, ...], rule: Rule, wires: np.ndarray, out: np.ndarray
) -> int:
    """Fill (centiles, radii × lanes) from the flat phases of one channel; return the saturations.

    Wire w starts as the run at `starts[w]`. Comparators `stages[r]` to `stages[r + 1]` sort the patch
    of radius r, whose centiles then lie on the wires `picks[r]`. Sorting is exact; the results are
    narrowed from `tone` to `descriptor`. Lanes that are not `live` get zeros.
    """
    starts, comparators, stages, picks, live = network
    lanes, tile = len(live), wires.shape[1]
    saturations = np.int32(0)
    for first in range(0, lanes, tile):
        wanted = live[first : first + tile]
        for w in range(len(starts)):
            wire, run = wires[w], phases[starts[w] + first :]
            for i in range(len(wanted)):
                wire[i] = run[i]
        for radius in range(len(picks)):
            _exchange(wires, comparators[stages[radius] : stages[radius + 1]])
            for centile in range(picks.shape[1]):
                wire, result = wires[picks[radius, centile]], out[centile, radius * lanes + first :]
                for i in range(len(wanted)):
                    result[i], overflowed = narrow(as32(wire[i] if wanted[i] else like(wire, 0)), rule)
                    saturations = np.int32(saturations + overflowed)
    return int(saturations)
