"""An image to a histogram of visual words."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from isp.errors import IspError
from isp.fixed.backend import Backend
from isp.fixed.buffers import buffer, padded
from isp.kernels import words as kernels
from isp.model import Feature
from isp.precision import Precision
from isp.recognition.descriptors import Descriptor, make_descriptor
from isp.stages.viewfinder import LONG_SIDE, SHORT_SIDE, Viewfinder


@cache
def bin_values(patches: int, damped: bool) -> np.ndarray:
    """The bin for each count: itself, or 4√count rounded down.

    Damping keeps one wall or one road from drowning the words of a small tree.
    """
    return np.array([math.isqrt(16 * n) if damped else n for n in range(patches + 1)], np.int32)


@dataclass
class _Workspace:
    descriptor: Descriptor
    points: np.ndarray
    chosen: np.ndarray


class BagOfWords:
    """One feature of a model, quantised: descriptors, PCA, nearest word, count."""

    def __init__(self, feature: Feature, precision: Precision, backend: Backend) -> None:
        self.feature, self.precision = feature, precision
        self.project, self.nearest = backend.kernels.project, backend.kernels.nearest
        self.stages = [f"{feature.descriptor}{stage}" for stage in ("", "_pca", "_words")]
        exact, total = precision.dtype(np.int64), precision.dtype(np.int32)

        self.basis = padded(precision.quantise(feature.basis, "basis", np.int16), 4, 8)
        mean = padded(precision.quantise(feature.mean, "descriptor", np.int16), 8).astype(exact)
        reach = np.abs(self.basis.astype(exact)).sum(axis=1).max() * precision.highest("descriptor")
        self.rule = precision.product_rule("word", "descriptor", "basis")
        precision.require_fits(reach, "descriptor", "basis", rule=self.rule)
        self.basis_offsets = -(self.basis * mean).sum(axis=1).astype(total)

        # Repeats of the last word fill the table. Their offsets are lowered, so that none is ever chosen:
        # in floats, equal words need not give equal sums.
        words = np.pad(feature.words, ((0, -len(feature.words) % 4), (0, 0)), "edge")
        self.words = padded(precision.quantise(words, "word", np.int16), 4, 4)
        sizes = np.abs(self.words.astype(exact))
        squares = (sizes * sizes).sum(axis=1)
        precision.require_fits(
            (sizes.sum(axis=1) * (precision.highest("word") + 1) + squares / 2).max(), "word"
        )
        self.word_offsets = (-squares / 2 if precision.floating else -squares // 2).astype(total)
        self.word_offsets[len(feature.words) :] -= 1

        self.scratch = buffer(max(5 * kernels.TILE, 16 * self.basis.shape[1]), total)
        self.histogram = buffer(len(feature.words), np.int32)
        self.workspaces: dict[tuple[int, ...], _Workspace] = {}
        self.latest = self._workspace((SHORT_SIDE, LONG_SIDE))
        self.patch_count = len(self.latest.descriptor.patches)
        self.bin_values = bin_values(self.patch_count, feature.damped)

    def run(self, view: Viewfinder, balanced: np.ndarray) -> np.ndarray:
        """The histogram of the corrected, normalised image. `latest.chosen` then holds each lane's word."""
        work = self.latest = self.workspaces.get(view.valid.shape) or self._workspace(view.valid.shape)
        descriptor = work.descriptor
        view.record(self.stages[0], descriptor.values, descriptor.compute(balanced, view))
        saturations = self.project(
            descriptor.values, self.basis, self.basis_offsets, self.rule, self.scratch, work.points
        )
        view.record(self.stages[1], work.points, saturations)
        self.nearest(work.points, self.words, self.word_offsets, self.scratch, work.chosen)
        kernels.count_words(work.chosen, descriptor.patches, self.bin_values, self.histogram)
        view.record(self.stages[2], self.histogram)
        return self.histogram

    def _workspace(self, shape: tuple[int, ...]) -> _Workspace:
        feature = self.feature
        descriptor = make_descriptor(
            feature.descriptor, (shape[0], shape[1]), feature.grid_step, self.precision
        )
        if descriptor.length != len(feature.mean):
            raise IspError(f"the model's PCA does not fit {feature.descriptor}. Train the model again.")
        lanes = descriptor.values.shape[1]
        points = buffer((len(self.basis), lanes), descriptor.values.dtype)
        self.workspaces[shape] = _Workspace(descriptor, points, buffer(lanes, np.int32))
        return self.workspaces[shape]
