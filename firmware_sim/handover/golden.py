"""The pipeline and the frames that firmware can have, and every stage's output for one of those."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from firmware_sim.handover.c_text import identifier
from firmware_sim.handover.formats import as_stored
from isp.awb.estimator import UserFunction
from isp.context import Mode, as_image, viewfinder_size
from isp.errors import IspError
from isp.fixed.formats import INTEGER
from isp.frame import Frame
from isp.pipeline import Pipeline, check_frame
from isp.result import Result
from isp.settings import Settings
from isp.stages.unpack import unpacked


@dataclass(frozen=True, eq=False)
class Vector:
    name: str
    values: np.ndarray
    number_format: dict[str, Any]
    c_function: str | None = None  # that gives it in a library that is not staged

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "file": f"{self.name}.bin",
            "hex": f"{self.name}.hex",
            "dtype": self.values.dtype.name,
            "shape": list(self.values.shape),
            **self.number_format,
            "c": self.c_function,
            "sha256": hashlib.sha256(self.values.data).hexdigest(),
        }


def fixed_point_pipeline(settings: Settings, kind: type[Pipeline] = Pipeline) -> Pipeline:
    """Return the pipeline, or refuse settings that have no fixed-point form."""
    if settings.stages:
        raise IspError("a stage of your own has no fixed-point form to export. Leave --stage out.")
    pipeline = kind.of(settings)
    if isinstance(pipeline.estimator, UserFunction):
        raise IspError("a function of your own has no fixed-point form to export. Name a built-in estimator.")
    if pipeline.precision.floating:
        raise IspError(f"{pipeline.precision.name}: floats cannot be exported. Give fixed or a TOML table.")
    return pipeline


def as_kernels_take(frame: Frame) -> Frame:
    """Return the frame, decoded if it is compressed or has its bytes in the other order."""
    check_frame(frame)
    return unpacked(frame) if frame.layout.is_unpacked_first else frame


def is_alike(frame: Frame, other: Frame) -> bool:
    """Return whether one library serves both."""
    return Mode.of(frame) == Mode.of(other) and frame.pixels.shape == other.pixels.shape


def golden_vectors(pipeline: Pipeline, frame: Frame) -> tuple[list[Vector], Result]:
    """Return the input and then the vectors of the stages, and the frame's result."""
    precision, pixels, (width, height) = (
        pipeline.precision,
        as_stored(frame.pixels),
        viewfinder_size(frame.size),
    )
    vectors = [Vector("input", pixels, precision.describe(INTEGER, pixels))]
    fused = Pipeline.of(replace(pipeline.settings, staged=False)) if pipeline.settings.staged else pipeline
    fused.chain.configure(Mode.of(frame))
    in_c = {
        name: f"stage_{identifier(stage.name)}"
        for stage in fused.stages
        if stage.output is not None
        for name in stage.vectors(stage.output)
    }

    def keep(stage: str, output: np.ndarray) -> None:
        for name, (values, form) in pipeline.stage(stage).vectors(output).items():
            image = as_stored(as_image(values, (height, width)))
            vectors.append(Vector(name, image, precision.describe(form, image), in_c.get(name)))

    pipeline.probe = keep
    result, pipeline.probe = pipeline.process(frame), None
    return vectors, result
