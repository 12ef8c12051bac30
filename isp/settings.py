"""The options of the pipeline, as one typed value that studies and workers pass around."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from isp.frame import Frame
from isp.io.files import PathLike
from isp.model import Model
from isp.precision import Precision
from isp.sensor.description import Sensor

# Takes the linear viewfinder (rows, columns, 3), its mask of valid pixels and the sensor; returns R, G and B.
LightFunction = Callable[[np.ndarray, np.ndarray, Sensor], ArrayLike]
# Takes a float32 image from 0 to 1 and its frame; returns the stage's output as floats.
StageFunction = Callable[[np.ndarray, Frame], ArrayLike]


@dataclass(frozen=True)
class Settings:
    """What `Pipeline` is built from, as the user gave it. It pickles, and loads no file."""

    awb: str | LightFunction = "gray-world"
    refine: bool = True
    precision: Precision | PathLike = "fixed"
    backend: str = "auto"
    model: Model | PathLike | None = None
    preview: bool = True
    staged: bool = False
    skip: Collection[str] | str = ()
    stages: Mapping[str, StageFunction | str] = field(default_factory=dict)
    demosaic: str = "malvar"


def skip_names(skip: Iterable[str] | str) -> frozenset[str]:
    """Return the names in a value of `skip`, of which each entry may be several with commas between."""
    listed = skip if isinstance(skip, Iterable) and not isinstance(skip, str) else [skip]
    return frozenset(part.strip().lower() for part in ",".join(map(str, listed)).split(",")) - {""}


class CommonOptions(TypedDict, total=False):
    """The keywords that every call takes alike. Some calls take each of the others in a form of their own."""

    refine: bool
    model: Model | PathLike | None
    preview: bool
    skip: Collection[str] | str
    stages: Mapping[str, StageFunction | str]
    demosaic: str


class PipelineOptions(CommonOptions, total=False):
    """`Settings` as the keywords of a public call: `**options: Unpack[PipelineOptions]`."""

    awb: str | LightFunction
    precision: Precision | PathLike
    backend: str
    staged: bool
