"""Colour centiles, after Silvén and Kauppinen: the colours of a patch, whatever their arrangement."""

from functools import cache
from typing import NamedTuple

import numpy as np

from isp.fixed.arithmetic import (
    as32,
    like,
    narrow,
)
from isp.fixed.arrays import (
    Bool_1D,
    Int16_1D,
    Int16_2D,
    Int16_3D,
    Int32_1D,
    Int32_2D,
    UInt16_2D,
)
from isp.fixed.formats import INTEGER, Rule
from isp.fixed.kernels import Call, entry, kernel
from isp.fixed.memory import Memory, round_up
from isp.recognition.patches import FIRST_CENTRE, RADII, PatchGrid, channel_tones
from isp.sensor.description import Sensor
from isp.workspace import FrameState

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
    return (
        np.array(offsets),
        np.array(network.comparators, np.uint16),
        np.array(stages, np.int32),
        np.array(picks, np.int32),
    )


class Wiring(NamedTuple):
    """The sorting network on a grid of patches."""

    starts: Int32_1D
    comparators: UInt16_2D
    stages: Int32_1D
    picks: Int32_2D
    live: Bool_1D


class Centile:
    """The 5th, 15th … 95th centiles of the tones of R, then G, then B, over squares of side 2r."""

    length = 3 * len(PERCENTS)

    def __init__(self, shape: tuple[int, int], step: int, memory: Memory) -> None:
        precision = memory.precision
        self.grid = grid = PatchGrid(shape, step)
        self.patches, self.precision = grid.patches, precision
        offsets, comparators, stages, picks = _network()
        (square_y, square_x), (phase_y, phase_x) = np.divmod(FIRST_CENTRE + offsets.T, step)
        phase = (phase_y + 1) * (step + 2) + phase_x + 1
        starts = phase * grid.squares + square_y * grid.columns + square_x
        tables = {
            "starts": starts.astype(np.int32),
            "comparators": comparators,
            "stages": stages,
            "picks": picks,
            "live": grid.live,
        }
        self.layout = Wiring(
            *(
                memory.table(name, values, INTEGER, "of the sorting network")
                for name, values in tables.items()
            )
        )
        self.rule = precision.rule("descriptor", precision.fraction("tone"))

        self.planes = memory.buffer("planes", (3, *shape), np.int16, "tone")
        self.phases = memory.buffer("phases", (step + 2, step + 2, grid.squares), np.int16, "tone")
        self.wires = memory.buffer("wires", (len(offsets), min(_TILE, grid.lanes)), np.int16, "tone")
        self.values = memory.buffer(
            "values", (round_up(self.length, 8), len(RADII) * grid.lanes), np.int16, "descriptor"
        )

    def calls(self, balanced: np.ndarray, sensor: Sensor, state: FrameState) -> list[Call]:
        calls = channel_tones(balanced, self.planes, self.precision)
        for channel, plane in enumerate(self.planes):
            out = self.values[channel * len(PERCENTS) :]
            calls.append(deal_phases.on(plane, self.grid.step, self.grid.columns, self.phases))
            calls.append(centiles.on(self.phases.ravel(), self.layout, self.rule, self.wires, out))
        return calls


@entry
def deal_phases(plane: Int16_2D, step: int, columns: int, phases: Int16_3D) -> None:
    """Fill (step + 2, step + 2, squares) with the phases, and one more on each side. Borders replicate.

    Phase (y, x) holds pixel (y, x) of every grid square, so the pixel at one offset from every patch is a
    run.
    """
    height, width = plane.shape
    for phase_y in range(step + 2):
        for square_y in range(phases.shape[2] // columns):
            row = plane[min(max(square_y * step + phase_y - 1, 0), height - 1)]
            for phase_x in range(1, step + 1):
                out, source = phases[phase_y, phase_x, square_y * columns :], row[phase_x - 1 :]
                inside = min(columns, (len(source) + step - 1) // step)
                for square_x in range(np.uint64(inside)):
                    out[square_x] = source[square_x * np.uint64(step)]
                if inside < columns:
                    out[inside] = row[width - 1]
        before, first = phases[phase_y, 0], phases[phase_y, 1]
        last, after = phases[phase_y, step], phases[phase_y, step + 1]
        for i in range(len(first) - 1):
            before[i + 1], after[i] = last[i], first[i + 1]
        for i in range(0, len(first), columns):
            before[i], after[i + columns - 1] = first[i], last[i + columns - 1]


@kernel
def _exchange(wires: np.ndarray, comparators: np.ndarray) -> None:
    """Leave the smaller value on the first wire of each comparator."""
    for k in range(len(comparators)):
        low, high = wires[comparators[k, 0]], wires[comparators[k, 1]]
        for i in range(len(low)):
            a, b = low[i], high[i]
            low[i], high[i] = min(a, b), max(a, b)


@entry
def centiles(phases: Int16_1D, network: Wiring, rule: Rule, wires: Int16_2D, out: Int16_2D) -> int:
    """Fill (centiles, radii × lanes) from the flat phases of one channel; return the saturations.

    Wire w starts as the run at `starts[w]`. Comparators `stages[r]` to `stages[r + 1]` sort the patch
    of radius r, whose centiles then lie on the wires `picks[r]`. Sorting is exact; the results are
    narrowed from `tone` to `descriptor`. Lanes that are not `live`, and further rows, get zeros.
    """
    starts, comparators, stages, picks, live = network
    lanes, tile = len(live), wires.shape[1]
    out[picks.shape[1] :] = 0
    saturations = np.int32(0)
    for first in range(0, lanes, tile):
        wanted = live[first : first + tile]
        for w in range(len(starts)):
            wire, run = wires[w], phases[starts[w] + first :]
            for i in range(min(len(wanted), len(run))):
                wire[i] = run[i]
        for radius in range(len(picks)):
            _exchange(wires, comparators[stages[radius] : stages[radius + 1]])
            for centile in range(picks.shape[1]):
                wire, result = wires[picks[radius, centile]], out[centile, radius * lanes + first :]
                for i in range(len(wanted)):
                    result[i], overflowed = narrow(as32(wire[i] if wanted[i] else like(wire, 0)), rule)
                    saturations = np.int32(saturations + overflowed)
    return int(saturations)
