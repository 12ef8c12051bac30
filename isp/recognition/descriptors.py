"""The table of descriptors."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from isp.errors import IspError
from isp.precision import Precision
from isp.recognition.centile import Centile
from isp.recognition.colour_cells import ColourCells
from isp.recognition.opponent_sift import CSift, OpponentSift
from isp.recognition.rgb_sift import JointRgbSift, RgbSift
from isp.recognition.sift import Sift
from isp.recognition.w_sift import WSift
from isp.stages.viewfinder import Viewfinder


class Descriptor(Protocol):
    """Describes the patches of images of one shape."""

    length: int
    values: np.ndarray  # (length up to a multiple of 8, lanes in multiples of 32), in `descriptor` format
    patches: np.ndarray  # uint32: the lanes that are patches

    def compute(self, balanced: np.ndarray, view: Viewfinder) -> int:
        """Fill `values` from `view` as corrected and normalised, (3, pixels); return the saturations."""
        ...


DESCRIPTORS: dict[str, Callable[[tuple[int, int], int, Precision], Descriptor]] = {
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


def make_descriptor(feature: str, shape: tuple[int, int], step: int, precision: Precision) -> Descriptor:
    if (name := descriptor_of(feature)) not in DESCRIPTORS:
        raise IspError(f"no descriptor is called {name!r}. Use {', '.join(DESCRIPTORS)}.")
    return DESCRIPTORS[name](shape, step, precision)
