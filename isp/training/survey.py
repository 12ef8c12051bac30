"""One pass over the examples: their histograms, and what their masks say."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from isp.awb.lights import normalised
from isp.awb.segment import Chromaticity
from isp.context import FrameContext
from isp.model import Feature
from isp.parallel import Progress, map_batches
from isp.recognition.words import CountWords
from isp.stages.cells import CELL
from isp.training.examples import Example, Viewer


@dataclass
class Survey:
    """A row an example; categories are in the order of their names."""

    histograms: list[np.ndarray]  # for each feature: (examples, words) bins
    coverage: np.ndarray  # (examples, categories); NaN where the row is not labelled for the category
    chromaticity: np.ndarray  # (examples, categories, 2): the masked pixels' mean under the measured light
    pixels: np.ndarray  # (examples, categories): how many went into that mean
    word_hits: np.ndarray  # (examples, categories + 1, colour words): its cells inside each mask, then in all

    def join(self, other: "Survey") -> "Survey":
        histograms = [np.concatenate(pair) for pair in zip(self.histograms, other.histograms, strict=True)]
        rest = [field.name for field in fields(self)[1:]]
        return Survey(histograms, *(np.concatenate([getattr(self, n), getattr(other, n)]) for n in rest))


def survey(
    examples: Sequence[Example],
    features: list[Feature],
    names: list[str],
    jobs: int | None,
    progress: Progress | None,
) -> Survey:
    work = partial(_survey_batch, features=features, names=names)
    histograms, *columns = zip(*map_batches(work, examples, jobs, progress, "counting words"), strict=True)
    return Survey([np.array(h) for h in zip(*histograms, strict=True)], *map(np.array, columns))


def _survey_batch(examples: Sequence[Example], features: list[Feature], names: list[str]) -> list[tuple]:
    viewer = Viewer()
    (chain, bags), pixels = viewer.bags(features), Chromaticity(viewer.setup, on_pixels=True)
    rows = []
    for example in examples:
        view, mask = viewer.view(example)
        chain.run(view)
        histograms = [bag.histogram.astype(np.uint16) for bag in bags]
        labelled = example.row.categories if example.row.has_mask and view.grey.measurable else {}
        regions = np.zeros((len(names), *mask.shape), bool)
        for value, name in labelled.items():
            regions[names.index(name)] |= mask == value
        coverage = [
            np.count_nonzero(r) / r.size if n in labelled.values() else np.nan
            for n, r in zip(names, regions, strict=True)
        ]
        colours = _true_colours(example, view, regions, pixels)
        rows.append((histograms, coverage, *colours, _word_hits(bags[-1], regions)))
    return rows


def _true_colours(
    example: Example, view: FrameContext, regions: np.ndarray, pixels: Chromaticity
) -> tuple[np.ndarray, np.ndarray]:
    means, counts = np.zeros((len(regions), 2)), np.zeros(len(regions))
    if example.row.light and example.has_colours and view.sensor.ccm and regions.any():
        pixels.measure_now(view, normalised(example.row.light, pixels.precision))
        for i, region in enumerate(regions):
            members = region.ravel() & pixels.usable
            if count := np.count_nonzero(members):
                sums = (pixels.chroma * members).sum(axis=1, dtype=np.int64)
                means[i], counts[i] = sums / count / pixels.precision.one("chromaticity"), count
    return means, counts


def _word_hits(bag: CountWords, regions: np.ndarray) -> np.ndarray:
    if bag.feature.descriptor != "colour":
        return np.zeros((len(regions) + 1, 0), np.uint16)
    centres = [*regions[:, CELL // 2 :: CELL, CELL // 2 :: CELL].reshape(len(regions), -1), slice(None)]
    return np.array([np.bincount(bag.chosen[c], minlength=len(bag.histogram)) for c in centres], np.uint16)
