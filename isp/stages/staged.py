"""The front end as three stages in Numba: its definition, for every precision."""

import numpy as np

from isp.kernels.buffers import buffer, read_only, round_up
from isp.kernels.demosaic import demosaic_rows
from isp.kernels.downscale import downscale_rows
from isp.kernels.offset import offset_rgb_rows, offset_rows
from isp.kernels.unpack import unpack_rows
from isp.layout import GROUPS
from isp.precision import Precision
from isp.stages.geometry import Geometry
from isp.stages.viewfinder import Viewfinder

_BAND_PIXELS = 40_000  # at 17 bytes each, a band stays in the second-level cache


class StagedFrontEnd:
    """Runs in bands of rows. With `whole`, each stage finishes the frame, and so can be tapped or timed."""

    def __init__(self, geometry: Geometry, precision: Precision, whole: bool) -> None:
        self.geometry, self.whole = geometry, whole
        width, height, out_height = geometry.width, geometry.height, geometry.out_size[1]
        band = out_height if whole else max(_BAND_PIXELS * out_height // (width * height), 1)
        self.bands = [(y, min(y + band, out_height)) for y in range(0, out_height, band)]
        spans = geometry.rows.spans
        self.band_ends = [int(spans[stop - 1, 1]) for _, stop in self.bands]
        ring = min(max(int(spans[stop - 1, 1] - spans[start, 0]) for start, stop in self.bands) + 2, height)

        value = precision.dtype(np.int32)
        self.white = np.array(geometry.white, np.uint16)
        self.black = np.array(geometry.black, value)
        if geometry.layout.order:
            self.white, self.black = (
                np.tile(a.reshape(2, 2), width // 2 + 1) for a in (self.white, self.black)
            )
            self.pixels = buffer((ring, width + 2), value)
        if geometry.layout.packing not in ("u16", "rgb"):
            self.samples = buffer((ring, round_up(width, GROUPS[geometry.layout.packing][0])), np.uint16)
        self.rgb = buffer((ring, 3, width), value)
        self.clipped = buffer((ring, width), np.uint8)
        self.sums = buffer((3, width), precision.dtype(np.uint32))
        self.marks = buffer(width, np.uint8)
        self.totals = buffer((3, geometry.out_size[0]), precision.dtype(np.int64))
        self.scales = np.array(geometry.scales, precision.dtype(np.int64))
        self.levels = (
            self.white,
            precision.constant(1, geometry.justify),
            self.black,
            precision.rule("pixel", 16),
        )
        self.demosaic_rule = precision.rule("demosaic", precision.fraction("pixel") + 2)

    def run(self, pixels: np.ndarray, view: Viewfinder) -> int:
        """Fill `view`; return the largest sample."""
        geometry, pixels = self.geometry, read_only(pixels)
        is_mosaic = bool(geometry.layout.order)
        counts = dict.fromkeys(
            ("offset", "demosaic", "downscale") if is_mosaic else ("offset", "downscale"), 0
        )
        peak = offset_done = demosaic_done = 0
        for (start, stop), end in zip(self.bands, self.band_ends, strict=True):
            needed = min(end + is_mosaic, geometry.height)
            saturations, band_peak = self._offset(pixels, offset_done, needed)
            peak, offset_done = max(peak, band_peak), needed
            counts["offset"] += saturations
            if self.whole:
                view.record("offset", self.pixels[:, 1:-1] if is_mosaic else self.rgb.transpose(1, 0, 2))
            if is_mosaic:
                counts["demosaic"] += demosaic_rows(
                    self.pixels,
                    demosaic_done,
                    end,
                    geometry.height,
                    geometry.red_site,
                    self.demosaic_rule,
                    self.rgb,
                )
                demosaic_done = end
                if self.whole:
                    view.record("demosaic", self.rgb.transpose(1, 0, 2))
            counts["downscale"] += self._downscale(start, stop, view)
        view.saturations.update(counts)
        return peak

    def _offset(self, pixels: np.ndarray, start: int, stop: int) -> tuple[int, int]:
        layout = self.geometry.layout
        if layout.packing == "rgb":
            rows = pixels.reshape(len(pixels), -1)
            return offset_rgb_rows(rows, start, stop, *self.levels, self.rgb, self.clipped)
        if layout.packing != "u16":
            unpack_rows(pixels, start, stop, layout.bits, self.samples)
            pixels = read_only(self.samples)
        return offset_rows(pixels, start, stop, *self.levels, self.pixels, self.clipped)

    def _downscale(self, start: int, stop: int, view: Viewfinder) -> int:
        geometry = self.geometry
        weights = *geometry.rows, *geometry.columns
        scaling = geometry.guard, self.scales, geometry.rule
        return downscale_rows(
            self.rgb,
            self.clipped,
            start,
            stop,
            weights,
            *scaling,
            (self.sums, self.marks, self.totals),
            view.planes,
            view.valid,
        )
