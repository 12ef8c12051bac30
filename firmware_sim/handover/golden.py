"""Every stage's output for one frame, and which of them the C kernels give."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from firmware_sim.handover.formats import as_stored
from isp.fixed.backend import covered_by_c
from isp.frame import Frame
from isp.pipeline import Pipeline
from isp.result import RawStatistics
from isp.stages.front_end import FrontEnd
from isp.studies.inventory import recognition_parts
from isp.studies.taps import number_format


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


def golden_vectors(pipeline: Pipeline, frame: Frame) -> tuple[list[Vector], RawStatistics]:
    """The input and the stages of a staged pipeline in their order, and what was measured on the input.

    Two outputs that are no stage of their own are among them: the mask of valid pixels,
    and each lane's nearest word.
    """
    outputs = {"input": as_stored(frame.pixels)}
    bags = {bag.stages[-1]: bag for bag in recognition_parts(pipeline)[0]}
    kernels = {"chi2": "isp_chi2_counts"}

    unshaded = FrontEnd(pipeline.precision, pipeline.backend, shading=False)

    def keep(stage: str, output: np.ndarray) -> None:
        if bag := bags.get(stage):
            nearest = f"{bag.feature.descriptor}_nearest"
            outputs[nearest] = as_stored(bag.latest.chosen)
            kernels.update({bag.stages[-2]: "isp_project", nearest: "isp_nearest"})
        outputs[stage] = as_stored(output)
        if stage == "downscale":  # before the shading, which may clear more of it
            outputs["valid"] = as_stored(unshaded.run(frame).valid)

    pipeline.probe = keep
    view = pipeline.front_end(frame)
    pipeline.render(view, pipeline.estimate(view, pipeline.recognise(view)).gains)
    if frame.layout.order:
        kernels.update(downscale="isp_front_end", valid="isp_front_end")
    has_c = covered_by_c(pipeline.precision)
    vectors = [
        Vector(
            name,
            _as_image(values, view.valid.shape),
            number_format(name, pipeline),
            kernels.get(name) if has_c else None,
        )
        for name, values in outputs.items()
    ]
    return vectors, view.statistics


def _as_image(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """So that a mismatch is named by its row and column."""
    return values.reshape(-1, *shape) if values.shape[1:] == (shape[0] * shape[1],) else values
