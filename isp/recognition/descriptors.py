"""The table of descriptors, and the stage that runs one."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Protocol

import numpy as np

from isp.context import LONG_SIDE, SHORT_SIDE, Mode
from isp.errors import IspError
from isp.fixed.formats import INTEGER, Format, Signal
from isp.fixed.kernels import Call
from isp.fixed.memory import Memory
from isp.recognition.centile import Centile
from isp.recognition.colour_cells import ColourCells
from isp.recognition.colour_sift import CSift, JointRgbSift, OpponentSift, RgbSift, WSift
from isp.recognition.normalise import Normalise, correction_of
from isp.recognition.sift import SIFT_SIGNALS, Sift
from isp.sensor.description import Sensor
from isp.stage import Phase, Setup, Stage, of_type
from isp.workspace import FrameState


class Descriptor(Protocol):
    """Describes the patches of images of one shape."""

    length: int
    values: np.ndarray  # (length up to a multiple of 8, lanes in multiples of 32), in `descriptor` format
    patches: np.ndarray  # uint32: the lanes that are patches

    def calls(self, balanced: np.ndarray, sensor: Sensor, state: FrameState) -> list[Call]:
        """Return those that fill all of `values` from a normalised (3, pixels) image and its noise."""
        ...


DESCRIPTORS: dict[str, Callable[[tuple[int, int], int, Memory], Descriptor]] = {
    "sift": Sift,
    "w-sift": WSift,
    "centile": Centile,
    "colour": ColourCells,
    "rgb-sift": RgbSift,
    "joint-rgb-sift": JointRgbSift,
    "opponent-sift": OpponentSift,
    "c-sift": CSift,
}


def descriptor_of(feature: str) -> str:
    """A feature's name without its `@correction`."""
    return feature.partition("@")[0]


def make_descriptor(feature: str, shape: tuple[int, int], step: int, memory: Memory) -> Descriptor:
    if (name := descriptor_of(feature)) not in DESCRIPTORS:
        raise IspError(f"no descriptor is called {name!r}. Use {', '.join(DESCRIPTORS)}.")
    descriptor = DESCRIPTORS[name](shape, step, memory.within(feature))
    memory.table(f"{feature}_patches", descriptor.patches, INTEGER, "the lanes that are patches")
    return descriptor


class Describe(Stage):
    """Gives one feature's descriptors, a column a patch, under the feature's name."""

    phase, output_form = Phase.RECOGNITION, "descriptor"
    signals = {**SIFT_SIGNALS, "descriptor": Signal(False, 15, Format(10, 10), "an element of a descriptor")}
    configured_by = ("image_size", "sensor")

    def __init__(self, setup: Setup, feature: str, step: int, earlier: Iterable[Stage]) -> None:
        """`earlier` holds the stage that makes the feature's correction."""
        super().__init__(setup)
        self.name = feature
        self.for_shape = cache(lambda shape: make_descriptor(feature, shape, step, setup.memory))
        self.source = next(s for s in of_type(Normalise, earlier) if s.correction == correction_of(feature))
        self.descriptor = self.for_shape((SHORT_SIDE, LONG_SIDE))

    def configure(self, mode: Mode) -> list[Call]:
        self.descriptor = self.for_shape(mode.image_shape)
        self.output = self.descriptor.values
        return self.descriptor.calls(self.source.image, mode.sensor, self.state)
