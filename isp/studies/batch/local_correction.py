"""A frame balanced region by region, and the map of its lights: what `isp run --local` shows."""

from dataclasses import dataclass, field
from typing import Unpack

import numpy as np

from isp.awb.local import LocalBalance
from isp.context import Viewfinder
from isp.errors import IspError
from isp.fixed.program import Program
from isp.frame import Frame
from isp.io.images import to_aspect
from isp.pipeline import Pipeline
from isp.settings import PipelineOptions
from isp.stage import Chain, Phase
from isp.stages.balance import Balance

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
        if Balance.name in pipeline.own_stages:
            raise IspError(f"--local applies the gains itself. Leave out your stage {Balance.name}.")
        self.pipeline = pipeline
        self.balance = LocalBalance(pipeline.estimator, REGION if region is None else region, pipeline.setup)
        render = [stage for stage in pipeline.stages if stage.phase is Phase.RENDER]
        self.after_gains = Chain(render[render.index(pipeline.stage(Balance.name)) + 1 :])

    def run(self, frame: Frame) -> LocalCorrection:
        pipeline, precision, balance = self.pipeline, self.pipeline.precision, self.balance
        view = pipeline.front_end(frame)
        global_gains = pipeline.estimate(view).gains
        Program([balance.measure(view.mode)], pipeline.backend).run()
        floor = 2.0 ** -precision.formats["gain"].bits  # a narrow table can round a gain to 0
        pixel_lights = 1 / np.maximum(balance.gains / precision.one("gain"), floor)
        wall = precision.quantise(pixel_lights * _MAP_GREY / global_gains[1], "viewfinder", np.int16)
        lit_wall = view.changed(viewfinder=Viewfinder(wall, np.ones_like(view.valid), view.viewfinder.one))
        light_map = pipeline.render(lit_wall, global_gains, exposure_gain=1)

        # Green takes its global gain, so the picture is as bright as the usual preview.
        exposure = precision.constant(global_gains[1], precision.guard(30) - precision.fraction("viewfinder"))
        exposures = np.full(3, min(exposure, 2**30), precision.dtype(np.int64))
        pipeline.work.load(view)
        balanced = pipeline.work.balanced(view.mode)
        pipeline.backend.run(balance.apply(view.mode, exposures, balanced, is_picture=True))
        self.after_gains.run(view)
        return LocalCorrection(
            balance.lights / balance.lights[..., 1:2],
            np.moveaxis(pixel_lights, 0, -1),
            to_aspect(view.picture, frame.size),
            to_aspect(light_map, frame.size),
        )


def correct_locally(
    frame: Frame, region: int | None = None, **options: Unpack[PipelineOptions]
) -> LocalCorrection:
    """Balance each region on its own light. `options` are those of `Pipeline`, whose `awb` finds them."""
    return LocalCorrector(Pipeline(**options), region).run(frame)
