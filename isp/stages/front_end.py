"""A frame to a viewfinder: unpack, offset, demosaic, downscale."""

from collections import OrderedDict

import numpy as np

from isp.frame import Frame
from isp.kernels.backend import Backend
from isp.layout import Size
from isp.precision import Precision
from isp.stages.contracts import check_frame, check_view
from isp.stages.fused import FusedFrontEnd
from isp.stages.geometry import Geometry
from isp.stages.staged import StagedFrontEnd
from isp.stages.unpack import unpacked
from isp.stages.viewfinder import Probe, Viewfinder, viewfinder_size

_KINDS_KEPT = 4  # a dataset may alternate between a few sensors


class FrontEnd:
    """Keeps the tables and buffers of the last few kinds of frame. `staged` runs each stage to its end."""

    def __init__(self, precision: Precision, backend: Backend, staged: bool = False) -> None:
        self.precision, self.backend, self.staged = precision, backend, staged
        self.dtype, self.one = precision.dtype(np.int16), precision.one("viewfinder")
        self.plans: OrderedDict[tuple, FusedFrontEnd | StagedFrontEnd] = OrderedDict()

    def run(self, frame: Frame, probe: Probe | None = None, size: Size | None = None) -> Viewfinder:
        """The viewfinder, or the frame at another `size`."""
        check_frame(frame)
        if frame.layout.is_unpacked_first:
            frame = unpacked(frame)
        kind = frame.size, frame.layout, frame.black, frame.white, size
        if (plan := self.plans.get(kind)) is None:
            plan = self.plans[kind] = self._plan(frame, size)
            if len(self.plans) > (1 if self.staged else _KINDS_KEPT):
                self.plans.popitem(last=False)
        width, height = size or viewfinder_size(frame.size)
        planes, valid = np.empty((3, height, width), self.dtype), np.empty((height, width), np.bool_)
        view = Viewfinder(planes, valid, self.one, frame.sensor, frame.size, probe, list(frame.warnings))
        view.metadata = frame.metadata
        frame.check_peak(plan.run(frame.pixels, view))
        if probe:
            probe("downscale" if self.staged else "front_end", planes)
        return view

    def check(self, view: Viewfinder) -> None:
        """Raise unless `view` could have come from here."""
        check_view(view, self.dtype, self.one)

    def _plan(self, frame: Frame, size: Size | None) -> FusedFrontEnd | StagedFrontEnd:
        geometry = Geometry(frame, size or viewfinder_size(frame.size), self.precision)
        if self.backend.name == "c" and frame.layout.order and not (self.staged or size):
            return FusedFrontEnd(geometry, self.backend.kernels)
        return StagedFrontEnd(geometry, self.precision, self.staged and not size)
