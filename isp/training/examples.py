"""Dataset rows as the pipeline sees them. Training runs the same fixed-point stages as the product."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from isp.awb.gray_world import Statistics
from isp.awb.lights import Lights
from isp.fixed.backend import select
from isp.precision import Precision
from isp.recognition.corrections import Corrections
from isp.sources.dataset import Row
from isp.stages.colour import Colour
from isp.stages.front_end import FrontEnd
from isp.stages.viewfinder import Viewfinder
from isp.training.augment import ALTERATIONS
from isp.training.relight import RELIGHTINGS


@dataclass(frozen=True)
class Example:
    row: Row
    alteration: str | None = None  # a key of ALTERATIONS or RELIGHTINGS
    seed: int = 0

    @property
    def is_photograph(self) -> bool:
        return self.row.sensor_name == "srgb"

    @property
    def has_colours(self) -> bool:
        """Whether memory colours can be learned from it: a photograph's are rendered already."""
        return self.alteration is None and self.row.light is not None and not self.is_photograph


def altered(examples: list[Example], empty: np.ndarray, room: int, seed: int) -> list[Example]:
    """Up to `room` altered copies. `empty` marks the examples that show no category.

    Photographs get more, since they alone have the texture of a real viewfinder.
    """
    rng = np.random.default_rng(seed)
    copies = []
    for example, is_empty in zip(examples, empty, strict=True):
        extra, rare = example.is_photograph, is_empty / (2 if example.is_photograph else 5)
        odds = {"upside-down": extra, "smoothed": extra, "repainted": rare, "panelled": rare}
        odds["reframed" if extra or rng.random() < 0.5 else "smoothed"] = 1
        for alteration, chance in odds.items():
            if rng.random() < chance:
                copies.append(Example(example.row, alteration, int(rng.integers(2**31))))
    return [copies[i] for i in sorted(rng.permutation(len(copies))[: max(room, 0)])]


class Viewer:
    """The stages that every pass over the examples starts with."""

    def __init__(self) -> None:
        self.precision, self.backend = Precision(), select()
        self.front_end = FrontEnd(self.precision, self.backend)
        self.lights, self.colour = Lights(self.precision), Colour(self.precision)
        self.statistics = Statistics(self.precision)

    def view(self, example: Example) -> tuple[Viewfinder, np.ndarray]:
        """The viewfinder and its mask, all 0 where the row has none."""
        frame = example.row.read()
        view, mask = self.front_end.run(frame), example.row.read_mask(frame)
        if mask is None:
            mask = np.zeros(view.valid.shape, np.uint8)
        mask = cv2.resize(mask, view.valid.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        if example.alteration:
            alter = (ALTERATIONS | RELIGHTINGS)[example.alteration]
            mask = alter(view, mask, np.random.default_rng(example.seed))
        self.statistics.measure(view)
        return view, mask

    def corrections(self, features: Iterable[str]) -> Corrections:
        """What makes the images that these features read."""
        return Corrections(features, self.precision, self.colour)
