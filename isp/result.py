"""What the pipeline's stages hand back."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from isp.io.images import encode_png, to_aspect
from isp.layout import Size

Triple = tuple[float, float, float]


class RawStatistics(NamedTuple):
    """What the front end must know of the samples, in the frame's own codes. It also suits the next frame."""

    clip_level: int  # samples at or above it are clipped, and so are those at the stated white level
    noise: float  # a sample's standard deviation
    brightest: int = 65535  # the highest code of any surface


# The rows of the looks. A colour takes two: log2 of R/G and of B/G, in the sensor's RGB under gray-world.
SURFACE, EDGE, LIGHTNESS, ROUGHNESS, LOOKS = 0, 2, 4, 5, 6
# The rows of the amounts: a word's valid cells, and the sums of their channels and of their edges.
CELLS, LIGHT, EDGES = range(3)


class WordLooks(NamedTuple):
    """How the colour words looked, a column a word. `isp.recognition.word_looks` measures them."""

    looks: np.ndarray
    amounts: np.ndarray


@dataclass(frozen=True, eq=False)
class Recognition:
    """The classifier's verdict. It may be kept, and used for later frames of the same shape."""

    scores: dict[str, float]
    detected: frozenset[str]  # the categories whose score is above 0
    words: np.ndarray | None = None  # the colour word of each cell, where the model segments by them
    word_layout: tuple[int, ...] = ()  # the viewfinder's rows and columns, and the size of that vocabulary
    looks: WordLooks | None = None  # where the model's words have memory colours
    looks_key: tuple[float, ...] = ()  # tells their number format and their vocabulary from others


@dataclass(eq=False)
class CategoryResult:
    score: float
    detected: bool
    coverage: float = 0.0  # the segment's share of the image; only a detected category is segmented
    refined: bool = False  # whether it moved the light
    segment: np.ndarray | None = field(
        default=None, repr=False
    )  # bool; the viewfinder's size, or a fifth of it


@dataclass(eq=False)
class Result:
    illuminant: Triple  # (r, 1, b) in the sensor's RGB
    initial_illuminant: Triple  # before the refinement
    gains: Triple  # the smallest is 1
    categories: dict[str, CategoryResult]
    backend: str
    saturations: dict[str, int]  # by stage
    warnings: list[str]
    image: np.ndarray | None = field(default=None, repr=False)  # uint8 sRGB at the viewfinder's size
    exposure_gain: float = 1.0  # the picture's digital gain
    kelvin: int | None = None  # the light's colour temperature, where the sensor can tell
    frame_size: Size | None = field(default=None, repr=False)

    def as_dict(self) -> dict[str, Any]:
        """Everything but the pictures, ready for JSON."""
        categories = {name: _without(vars(found), "segment") for name, found in self.categories.items()}
        return _without(vars(self), "image", "frame_size") | {"categories": categories}

    def _repr_png_(self) -> bytes | None:
        """Return the picture in the frame's own shape, which a notebook shows in place of the text."""
        if self.image is None:
            return None
        return encode_png(to_aspect(self.image, self.frame_size) if self.frame_size else self.image)


def _without(members: dict[str, Any], *names: str) -> dict[str, Any]:
    return {key: value for key, value in members.items() if key not in names}
