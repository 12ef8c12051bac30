"""What the learned estimator has learned, and its file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from isp.io.archive import BUILT_IN, Archive, is_table, require
from isp.io.files import PathLike
from isp.kernels.log_chroma import BINS, HISTOGRAMS

FORMAT_VERSION = 1  # also changes with the histograms that the filters expect


@dataclass(frozen=True, eq=False)
class Weights:
    """A filter for each histogram, (HISTOGRAMS, BINS). `card` says what they were learned from."""

    with_daylight: np.ndarray  # for histograms about the sensor's daylight white
    without_daylight: np.ndarray  # for histograms about the gray-world light
    card: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for filters in (self.with_daylight, self.without_daylight):
            require(is_table(filters, 2) and filters.shape == (HISTOGRAMS, BINS), "filters")
        require(isinstance(self.card, Mapping), "card")

    @staticmethod
    def load(source: "Weights | PathLike" = "default") -> "Weights":
        """The built-in weights, or a file from `isp train-awb`."""
        if isinstance(source, Weights):
            return source
        return _ARCHIVE.read(BUILT_IN / "learned.npz" if source == "default" else source)

    def save(self, path: PathLike) -> None:
        """Write the weights atomically."""
        _ARCHIVE.write(self, path)


_ARCHIVE = Archive(Weights, FORMAT_VERSION, "Give weights=default or a file from isp train-awb.")
