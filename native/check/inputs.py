"""Seeded precision tables, sizes and values for the trials."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np

from isp import Frame, IspError, Model, Precision
from isp.context import Mode
from isp.fixed.backend import select
from isp.fixed.formats import Format
from isp.fixed.memory import Memory
from isp.precision import SIGNALS
from isp.stage import Setup

ANY_MODE = Mode.of(Frame.from_array(np.zeros((2, 2), np.uint16), "SRGGB10", black=64))
_default_model = cache(lambda: Model.load(None))


class Inputs:
    """Those of one trial. `notes` say what was chosen, for the message of a failure."""

    def __init__(self, *seed: int) -> None:
        self.random, self.notes = np.random.default_rng(seed), list[str]()

    def pick(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def between(self, lowest: int, highest: int) -> int:
        return int(self.random.integers(lowest, highest, endpoint=True))

    def of_any_size(self, highest: int) -> int:
        """Return a number from 0 whose logarithm is spread evenly, or either end."""
        spread = int(2 ** self.random.uniform(0, np.log2(highest + 1)))
        return self.pick(0, highest, *[min(spread, highest)] * 8)

    def setup(self, *signals: str) -> Setup:
        """Return one with the default table, or with any formats of these signals that the stages accept."""
        while True:
            rows = {name: self._format(name) for name in signals if self.random.random() < 0.6}
            rows = self.pick({}, rows, rows, rows)
            try:
                precision = Precision().with_rows(**{name: asdict(form) for name, form in rows.items()})
            except IspError:
                continue
            self.notes += [
                f"{name} {' '.join(map(str, asdict(form).values()))}" for name, form in rows.items()
            ]
            return Setup(precision, Memory(precision), select("c-scalar"), _default_model())

    def _format(self, name: str) -> Format:
        signal = SIGNALS[name]
        bits = self.pick(signal.most_bits, signal.default.bits, self.between(2, signal.most_bits))
        whole = self.pick(0, 1, signal.default.bits - signal.default.fraction, self.between(0, 6))
        overflow = "saturate" if signal.constant else self.pick("wrap", *["saturate"] * 7)
        return Format(bits, max(bits - whole, 0), self.pick("floor", "nearest", "nearest"), overflow)

    def mode(self, sizes: Sequence[tuple[int, int]] = ((80, 10), (64, 3), (32, 1), (45, 7), (8, 5))) -> Mode:
        """Return that of a small image."""
        size = self.pick(*sizes)
        self.notes.append("{}x{}".format(*size))
        return ANY_MODE._replace(image_size=size)

    def values(self, shape: tuple[int, ...], lowest: int, highest: int) -> np.ndarray:
        """Return values spread over a range, at its two ends, near one end, or at one with a few strays."""
        spread, reach = self.random.integers(lowest, highest, shape, endpoint=True), highest - lowest
        near = self.random.integers(0, self.of_any_size(reach), shape, endpoint=True)
        near_end = self.pick(lowest + near, highest - near)
        ends = np.where(self.random.random(shape) < self.pick(0.5, 0.02, 0.98), lowest, highest)
        with_strays = np.where(self.random.random(shape) < 0.01, ends, near_end)
        return self.pick(spread, spread, ends, near_end, near_end, with_strays)

    def fill(self, array: np.ndarray, signal: str, precision: Precision) -> None:
        array[...] = self.values(array.shape, int(precision.lowest(signal)), int(precision.highest(signal)))

    def flags(self, array: np.ndarray) -> None:
        array[...] = self.random.random(array.shape) < self.pick(0, 0.5, 0.98, 1)

    def scramble(self, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        """Fill arrays with any bytes, as scratch may hold; return them."""
        for array in arrays:
            array[...] = np.frombuffer(self.random.bytes(array.nbytes), array.dtype).reshape(array.shape)
        return arrays
