"""A frame balanced region by region, and the map of its lights: what `isp run --local` shows."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from isp.awb.local import LocalBalance
from isp.frame import Frame
from isp.pipeline import Pipeline
from isp.stages.colour import Colour
from isp.stages.render import Renderer, to_aspect

REGION = 80  # larger than a feature's: a small region takes an object's colour for the light's
_MAP_GREY = 0.3


@dataclass(frozen=True, eq=False)
class LocalCorrection:
    """Lights are (r, 1, b) in the sensor's RGB. Pictures are uint8 sRGB with the frame's aspect ratio."""

    lights: np.ndarray  # (grid rows, grid columns, 3)
    pixel_lights: np.ndarray = field(repr=False)  # (viewfinder rows, columns, 3): what each was balanced on
    image: np.ndarray = field(repr=False)
    light_map: np.ndarray = field(repr=False)  # a grey wall under those lights and the global white balance


class LocalCorrector:
    """Applies a pipeline's estimator to regions of about `region` viewfinder pixels a side."""

    def __init__(self, pipeline: Pipeline, region: int | None = None) -> None:
        self.pipeline, precision = pipeline, pipeline.precision
        self.balance = LocalBalance(pipeline.estimator, REGION if region is None else region, precision)
        self.renderer = Renderer(precision, Colour(precision), skip=pipeline.skip)

    def run(self, frame: Frame) -> LocalCorrection:
        pipeline, precision, balance = self.pipeline, self.pipeline.precision, self.balance
        view = pipeline.front_end(frame)
        global_gains = pipeline.estimate(view).gains
        balance.measure(view)
        # Green takes its global gain, so the picture is as bright as the usual preview.
        exposure = precision.constant(global_gains[1], precision.guard(30) - precision.fraction("viewfinder"))
        balance.apply(view, min(exposure, 2**30), self.renderer.colour.balanced)
        image = self.renderer.finish(view, precision.quantise(global_gains, "gain", np.int64))

        floor = 2.0 ** -precision.formats["gain"].bits  # a narrow table can round a gain to 0
        pixel_lights = 1 / np.maximum(balance.gains / precision.one("gain"), floor)
        wall = precision.quantise(pixel_lights * _MAP_GREY / global_gains[1], "viewfinder", np.int16)
        light_map = pipeline.render(replace(view, planes=wall, valid=np.ones_like(view.valid)), global_gains)
        return LocalCorrection(
            balance.lights / balance.lights[..., 1:2],
            np.moveaxis(pixel_lights, 0, -1),
            to_aspect(image, frame.size),
            to_aspect(light_map, frame.size),
        )


def correct_locally(frame: Frame, region: int | None = None, **settings: Any) -> LocalCorrection:
    """Balance each region on its own light. `settings` are those of `Pipeline`, whose `awb` finds them."""
    return LocalCorrector(Pipeline(**settings), region).run(frame)
