"""Why the refinement moved a frame's light: which regions pulled it, which way, and how far."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isp.awb.lights import normalised
from isp.awb.recall import Recall
from isp.awb.refine import Refine
from isp.context import FrameContext
from isp.fixed.memory import Memory
from isp.metrics import angular_error, stops_from
from isp.model import Model
from isp.pipeline import Pipeline
from isp.recognition.word_looks import SPECKS
from isp.result import Recognition, Triple
from isp.stage import of_type
from isp.stages.cells import CELL, cell_buffers, valid_cells

# Each way in stops of R/G and B/G, and the colour that shows it.
WAYS = {
    "amber": ((1, -1), (255, 150, 0)),
    "blue": ((-1, 1), (0, 110, 255)),
    "green": ((-1, -1), (0, 190, 60)),
    "magenta": ((1, 1), (235, 0, 200)),
}
_VECTORS, _COLOURS = (np.array(column) for column in zip(*WAYS.values(), strict=True))
REGIONS = [f"regions tinted {way}" for way in WAYS]
USUAL_LIGHTS = "what lights usually are"
FEW_COLOURS = "gray-world, as colours are few"
_STRONG_PULL = 0.25  # stops: a region is fully tinted if a frame of its like would move the light so far


class Pull(NamedTuple):
    source: str
    share: float | None  # of the frame; None for what is no region
    stops: np.ndarray  # of R/G and B/G
    degrees: float

    @property
    def way(self) -> str:
        return list(WAYS)[int(np.argmax(_VECTORS @ self.stops))]


@dataclass(frozen=True, eq=False)
class Pulls:
    """The stops of `parts` sum to the whole step, from the initial light to the refined one."""

    parts: list[Pull]  # the strongest first
    cells: np.ndarray  # (rows, columns, 2): the stops by which each 5×5 cell pulled, as a colour word

    def picture(self, preview: np.ndarray) -> np.ndarray:
        """Return a viewfinder in grey, tinted the way that each cell pulled, and as deeply as it did."""
        strength = np.linalg.norm(self.cells, axis=-1, keepdims=True) * self.cells[..., 0].size / _STRONG_PULL
        layers = 0.75 * np.minimum(strength, 1), _COLOURS[_ways(self.cells)]
        opacity, tint = (layer.repeat(CELL, axis=0).repeat(CELL, axis=1) for layer in layers)
        return (preview.mean(axis=-1, keepdims=True) * (1 - opacity) + tint * opacity).astype(np.uint8)


def pull_sources(model: Model) -> list[str]:
    """Return all that can pull the light under a model."""
    of_words = [*REGIONS, USUAL_LIGHTS, FEW_COLOURS] if model.word_memory else []
    return [*of_words, *(category.name for category in model.categories if category.colour)]


def find_pulls(
    pipeline: Pipeline, view: FrameContext, recognition: Recognition | None, start: Triple | None = None
) -> Pulls:
    """Refine the light of `view` again, and take its step apart. No other thread may use `pipeline`.

    `start` is the initial light, where that is known. A user's estimator is then not called a second time.
    """
    view = view.changed(saturations={}, given_light=normalised(start, pipeline.precision) if start else None)
    result = pipeline.estimate(view, recognition)
    _, valid, _, run = cell_buffers(view.valid.shape, Memory(pipeline.precision))
    valid_cells(view.valid, SPECKS, run, valid)
    initial, recalled = np.array(result.initial_illuminant), view.initial_light
    cells, parts = np.zeros((*valid.shape, 2)), list[tuple[str, float | None, np.ndarray]]()
    for recall in of_type(Recall, pipeline.stages):
        if recall.state.is_recalled and recognition and recognition.words is not None:
            by_word, to_grey = recall.pulls()
            words, recalled = recognition.words.reshape(valid.shape), recall.light
            counts = np.bincount(words[valid], minlength=len(by_word))
            cells[valid] = (by_word / np.maximum(counts, 1)[:, None])[words[valid]]
            for i, regions in enumerate(REGIONS):
                members = _ways(by_word) == i
                parts.append((regions, counts[members].sum() / valid.size, by_word[members].sum(0)))
            usual = stops_from(initial, recalled) - by_word.sum(axis=0) - to_grey
            parts += [(FEW_COLOURS, None, to_grey), (USUAL_LIGHTS, None, usual)]
    (refine,) = of_type(Refine, pipeline.stages)
    if any(found.refined for found in result.categories.values()):
        # Proposals are averaged as lights and then faded, so each takes its part of what came of them.
        lights, weights = refine.proposals[:2]
        proposed = weights[:, None] * stops_from(recalled, np.maximum(lights, 1e-9))
        taken = stops_from(recalled, result.illuminant)
        scale = taken @ proposed.sum(axis=0) / max(np.sum(proposed.sum(axis=0) ** 2), 1e-30)
        rest = (taken - scale * proposed.sum(axis=0)) / weights.sum()
        for category, stops, weight in zip(refine.categories, proposed, weights, strict=True):
            if (found := result.categories[category.name]).refined:
                parts.append((category.name, found.coverage, scale * stops + weight * rest))
    pulls = [
        Pull(source, share, stops, _degrees(initial, stops)) for source, share, stops in parts if stops.any()
    ]
    return Pulls(sorted(pulls, key=lambda pull: -pull.degrees), cells)


def _ways(stops: np.ndarray) -> np.ndarray:
    return np.argmax(stops @ _VECTORS.T, axis=-1)


def _degrees(light: np.ndarray, stops: np.ndarray) -> float:
    return float(angular_error(light, light * np.exp2([stops[0], 0, stops[1]])))
