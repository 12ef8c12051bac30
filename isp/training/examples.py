"""Dataset rows as the pipeline sees them. Training runs the same fixed-point stages as the product."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from isp.awb.gray_world import GrayWorld
from isp.context import FrameContext
from isp.frame import Frame
from isp.model import Feature, Model
from isp.pipeline import Pipeline
from isp.recognition.descriptors import Describe
from isp.recognition.normalise import normalisers
from isp.recognition.words import CountWords, bag_of_words
from isp.sensor.description import Sensor
from isp.sources.dataset import Row
from isp.stage import Chain, of_type
from isp.training.augment import ALTERATIONS, RELIGHTINGS

_SIDEWAYS_SHARE = 0.6  # of the copies; with the originals, nearly half of all examples are on their side


@dataclass(frozen=True)
class Example:
    row: Row
    alteration: str | None = None  # a key of ALTERATIONS or RELIGHTINGS
    seed: int = 0
    turns: int = 0  # quarter turns of the camera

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
        odds = {"upside-down": extra / 2, "smoothed": extra / 2, "repainted": rare, "panelled": rare}
        odds["whole"] = 1 if extra or not is_empty else 1 / 3
        odds["reframed" if extra or rng.random() < 0.5 else "smoothed"] = 1 if extra else 1 / 2
        for alteration, chance in odds.items():
            if rng.random() < chance:
                is_turned = alteration == "whole" or rng.random() < _SIDEWAYS_SHARE
                turns = int(rng.choice([1, 3])) if is_turned else 0
                copies.append(Example(example.row, alteration, int(rng.integers(2**31)), turns))
    return [copies[i] for i in sorted(rng.permutation(len(copies))[: max(room, 0)])]


def _turned(frame: Frame, view: FrameContext, turns: int) -> Frame:
    """Return the frame of a camera on its side. A thumbnail must turn before it is enlarged into blocks."""
    if frame.layout.packing != "rgb" or frame.sensor.shading:
        linear = np.where(view.valid[..., None], view.linear().clip(0, 1), 1)
        frame = Frame.from_array(linear, sensor=Sensor(ccm=frame.sensor.ccm))
    pixels = np.rot90(frame.pixels, turns).copy()
    return replace(frame, pixels=pixels, size=(pixels.shape[1], pixels.shape[0]))


class Viewer:
    """Shows examples to the pipeline's own front end."""

    def __init__(self, model: Model | None = None) -> None:
        self.pipeline = Pipeline(model=model, preview=False)
        self.precision, self.setup = self.pipeline.precision, self.pipeline.setup
        self.gray_world = Chain(of_type(GrayWorld, self.pipeline.stages))

    def view(self, example: Example) -> tuple[FrameContext, np.ndarray]:
        """Return the view and its mask, which is all 0 where the row has none."""
        frame = example.row.read()
        view, mask = self.pipeline.front_end(frame), example.row.read_mask(frame)
        if mask is None:
            mask = np.zeros(view.valid.shape, np.uint8)
        if example.turns:
            frame, mask = _turned(frame, view, example.turns), np.rot90(mask, example.turns)
            view = self.pipeline.front_end(frame)
        mask = cv2.resize(mask, view.valid.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        if example.alteration:
            alter = (ALTERATIONS | RELIGHTINGS)[example.alteration]
            mask = alter(view.viewfinder, frame.size, mask, np.random.default_rng(example.seed))
            self.gray_world.run(view)
        return view, mask

    def describers(self, features: Sequence[str], grid_step: int) -> tuple[Chain, list[Describe]]:
        """Return the stages that describe these features, and the last one of each."""
        corrections = normalisers(features, self.setup)
        last = [Describe(self.setup, feature, grid_step, corrections) for feature in features]
        return Chain([*corrections, *last]), last

    def bags(self, features: Sequence[Feature]) -> tuple[Chain, list[CountWords]]:
        """Return the stages that count the words of these features, and the last one of each."""
        corrections = normalisers((feature.descriptor for feature in features), self.setup)
        stages = [stage for feature in features for stage in bag_of_words(feature, self.setup, corrections)]
        return Chain([*corrections, *stages]), of_type(CountWords, stages)
