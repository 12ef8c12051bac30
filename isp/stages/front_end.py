"""A frame to a viewfinder: unpack, offset, demosaic, downscale, lens shading."""

import math
from collections import OrderedDict
from functools import lru_cache, partial

import numpy as np

from isp.fixed.backend import Backend
from isp.frame import Frame
from isp.layout import Size
from isp.precision import Precision
from isp.result import RawStatistics
from isp.sensor.description import SRGB
from isp.stages.contracts import check_frame, check_statistics, check_view
from isp.stages.fused import FusedFrontEnd
from isp.stages.geometry import Geometry
from isp.stages.levels import FrontLevels, hot_shift_for, pedestal_for
from isp.stages.raw_statistics import RawMeter
from isp.stages.shading import Shader
from isp.stages.staged import StagedFrontEnd
from isp.stages.unpack import unpacked
from isp.stages.viewfinder import LONG_SIDE, Probe, Viewfinder, viewfinder_size

_MODES_KEPT = 4  # a dataset may alternate between a few sensors
_DEMOSAIC_SAMPLES = 2.25  # the demosaic smooths about as much as averaging so many more samples


class _Mode:
    """The tables and buffers for frames of one size, format and stated levels."""

    def __init__(self, frame: Frame, size: Size | None, front_end: "FrontEnd") -> None:
        precision, backend, staged = front_end.precision, front_end.backend, front_end.staged
        self.geometry = Geometry(frame, size or viewfinder_size(frame.size))
        self.meter = RawMeter(frame, backend)
        # In a small RGB image each pixel is a mean of many samples, so a lone clipped one is a highlight.
        mend = front_end.mend and bool(frame.layout.order or max(frame.size) > 2 * LONG_SIDE)
        self._levels = lru_cache(16)(
            partial(FrontLevels, frame.black, frame.white, self.geometry, precision, mend)
        )
        # In a frame that is smaller than the output, neighbours differ by texture far more than by noise.
        samples = math.prod(frame.size) / math.prod(self.geometry.out_size)
        self.noise_left = 1 / math.sqrt(samples + _DEMOSAIC_SAMPLES) if samples >= 1 else 0.0
        self.plan: FusedFrontEnd | StagedFrontEnd
        if backend.name == "c" and frame.layout.order and not (staged or size):
            self.plan = FusedFrontEnd(self.geometry, backend.kernels)
        else:
            self.plan = StagedFrontEnd(self.geometry, precision, staged and not size)

    def levels(self, statistics: RawStatistics) -> FrontLevels:
        return self._levels(
            statistics.clip_level, pedestal_for(statistics.noise), hot_shift_for(statistics, self.meter.black)
        )


class FrontEnd:
    """Keeps the tables and buffers of the last few modes of frame.

    `staged` runs each stage to its end. `shading` is for lens shading, and `mend` for hot pixels.
    """

    def __init__(
        self,
        precision: Precision,
        backend: Backend,
        staged: bool = False,
        *,
        shading: bool = True,
        mend: bool = True,
    ) -> None:
        self.precision, self.backend, self.staged, self.mend = precision, backend, staged, mend
        self.dtype, self.one = precision.dtype(np.int16), precision.one("viewfinder")
        self.shader = Shader(precision) if shading else None
        self.modes: OrderedDict[tuple, _Mode] = OrderedDict()

    def run(
        self,
        frame: Frame,
        probe: Probe | None = None,
        size: Size | None = None,
        statistics: RawStatistics | None = None,
    ) -> Viewfinder:
        """The viewfinder, or the frame at another `size`. `statistics` are measured unless given."""
        check_frame(frame)
        if frame.layout.is_unpacked_first:
            frame = unpacked(frame)
        mode, warnings = self._mode(frame, size), list(frame.warnings)
        if statistics is not None:
            check_statistics(statistics, frame)
        elif frame.layout.order or frame.sensor != SRGB:
            statistics = mode.meter.measure(frame, warnings)
        else:  # a photograph's white is its last code, and its noise has been removed or shaped
            statistics = RawStatistics(mode.meter.white, 0.0)
        levels = mode.levels(statistics)
        width, height = mode.geometry.out_size
        planes, valid = np.empty((3, height, width), self.dtype), np.empty((height, width), np.bool_)
        view = Viewfinder(planes, valid, self.one, frame.sensor, frame.size, probe, warnings)
        view.metadata, view.statistics = frame.metadata, statistics
        view.noise = self.precision.constant(
            statistics.noise / levels.range * mode.noise_left, self.precision.scalar_fraction
        )
        frame.check_peak(mode.plan.run(frame.pixels, levels, view))
        if probe:
            probe("downscale" if self.staged else "front_end", planes)
        if self.shader and frame.sensor.shading:
            self.shader.run(view, frame.sensor.shading, frame.window)
        return view

    def check(self, view: Viewfinder) -> None:
        """Raise unless `view` could have come from here."""
        check_view(view, self.dtype, self.one)

    def _mode(self, frame: Frame, size: Size | None) -> _Mode:
        key = frame.size, frame.layout, frame.black, frame.white, size
        if (mode := self.modes.get(key)) is None:
            mode = self.modes[key] = _Mode(frame, size, self)
            if len(self.modes) > (1 if self.staged else _MODES_KEPT):
                self.modes.popitem(last=False)
        return mode
