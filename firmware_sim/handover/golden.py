"""Every stage's output for one frame, and which of them the C kernels give."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from firmware_sim.handover.formats import as_stored
from isp.context import FrameContext, as_image, viewfinder_size
from isp.fixed.formats import INTEGER
from isp.frame import Frame
from isp.pipeline import Pipeline


@dataclass(frozen=True, eq=False)
class Vector:
    name: str
    values: np.ndarray
    number_format: dict[str, Any]
    c_kernel: str | None = None  # the function of native/isp.h that gives it

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "file": f"{self.name}.bin",
            "hex": f"{self.name}.hex",
            "dtype": self.values.dtype.name,
            "shape": list(self.values.shape),
            **self.number_format,
            "c": self.c_kernel,
            "sha256": hashlib.sha256(self.values.data).hexdigest(),
        }


def golden_vectors(pipeline: Pipeline, frame: Frame) -> tuple[list[Vector], FrameContext]:
    """Return the input and then the vectors of a staged pipeline's stages, and the frame's view."""
    precision = pipeline.precision
    pixels = as_stored(frame.pixels)
    width, height = viewfinder_size(frame.size)
    vectors = [Vector("input", pixels, precision.describe(INTEGER, pixels))]

    def keep(stage: str, output: np.ndarray) -> None:
        for name, (values, form, in_c) in pipeline.stage(stage).vectors(output).items():
            image = as_stored(as_image(values, (height, width)))
            vectors.append(
                Vector(name, image, precision.describe(form, image), in_c if precision.runs_in_c else None)
            )

    pipeline.probe = keep
    view = pipeline.front_end(frame)
    pipeline.render(view, pipeline.estimate(view, pipeline.recognise(view)).gains)
    return vectors, view
