"""The front end as three stages in Numba: its definition, for every precision."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from isp.fixed.buffers import buffer, read_only, round_up
from isp.kernels.demosaic import demosaic_rows
from isp.kernels.downscale import downscale_rows
from isp.kernels.hot_pixels import REACH, mend_rgb_rows, mend_rows
from isp.kernels.offset import offset_rgb_rows, offset_rows
from isp.kernels.unpack import unpack_rows
from isp.layout import GROUPS
from isp.precision import Precision, Rule
from isp.stages.geometry import Geometry
from isp.stages.levels import FrontLevels
from isp.stages.viewfinder import Viewfinder

_BAND_PIXELS = 40_000  # at 17 bytes each, a band stays in the second-level cache


class _Tables(NamedTuple):
    """`FrontLevels` as arrays."""

    offset: tuple[np.ndarray, float, np.ndarray, Rule]
    high: np.ndarray
    downscale: tuple[int, np.ndarray, np.ndarray, Rule]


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

        self.precision, value = precision, precision.dtype(np.int32)
        if geometry.layout.order:
            self.pixels = buffer((ring, width + 2), value)
        if geometry.layout.packing not in ("u16", "rgb"):
            row = round_up(width, GROUPS[geometry.layout.packing][0])
            self.samples = buffer((ring + 2 * REACH, row), np.uint16)
        self.rgb = buffer((ring, 3, width), value)
        self.clipped = buffer((ring, width), np.uint8)
        self.suspects = buffer(round_up(width, 8), np.uint8)
        self.sums = buffer((3, width), precision.dtype(np.uint32))
        self.marks = buffer(width, np.uint8)
        self.totals = buffer((3, geometry.out_size[0]), precision.dtype(np.int64))
        self.tables_for = lru_cache(2)(self._tables)
        self.demosaic_rule = precision.rule("demosaic", precision.fraction("pixel") + 2)

    def run(self, pixels: np.ndarray, levels: FrontLevels, view: Viewfinder) -> int:
        """Fill `view`; return the largest sample."""
        geometry, pixels = self.geometry, read_only(pixels)
        is_mosaic = bool(geometry.layout.order)
        counts = dict.fromkeys(
            ("offset", "demosaic", "downscale") if is_mosaic else ("offset", "downscale"), 0
        )
        peak = offset_done = demosaic_done = 0
        for (start, stop), end in zip(self.bands, self.band_ends, strict=True):
            needed = min(end + is_mosaic, geometry.height)
            saturations, band_peak = self._offset(pixels, offset_done, needed, levels)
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
            counts["downscale"] += self._downscale(start, stop, levels, view)
        view.saturations.update(counts)
        return peak

    def _tables(self, levels: FrontLevels) -> _Tables:
        precision, high = self.precision, np.array(levels.high, np.uint16)
        white, black = np.array(levels.white, np.uint16), np.array(levels.black, precision.dtype(np.int32))
        if self.geometry.layout.order:
            repeats = self.geometry.width // 2 + 1
            white, high, black = (np.tile(a.reshape(2, 2), repeats) for a in (white, high, black))
        else:
            high = np.repeat(high, 4).reshape(3, 2, 2)
        scales, offsets = np.array([levels.scales, levels.offsets], precision.dtype(np.int64))
        offset = white, precision.constant(1, levels.justify), black, precision.rule("pixel", 16)
        return _Tables(offset, high, (levels.guard, scales, offsets, levels.rule))

    def _offset(self, pixels: np.ndarray, start: int, stop: int, levels: FrontLevels) -> tuple[int, int]:
        """Offset these rows and mend their hot pixels; return the saturations and the largest sample."""
        layout, tables = self.geometry.layout, self.tables_for(levels)
        size = self.geometry.width, self.geometry.height
        if layout.packing == "rgb":
            rows = pixels.reshape(len(pixels), -1)
            saturations, peak = offset_rgb_rows(rows, start, stop, *tables.offset, self.rgb, self.clipped)
            if levels.mends and peak >= min(levels.high):
                mend_rgb_rows(rows, start, stop, size, tables.offset[0], tables.high, self.rgb, self.clipped)
            return saturations, peak
        if layout.packing != "u16":
            unpack_rows(
                pixels, start and start + REACH, min(stop + REACH, size[1]), layout.bits, self.samples
            )
            pixels = read_only(self.samples)
        saturations, peak = offset_rows(pixels, start, stop, *tables.offset, self.pixels, self.clipped)
        if levels.mends and peak >= min(levels.high):
            mend_rows(pixels, start, stop, size, tables.high, self.suspects, self.pixels, self.clipped)
        return saturations, peak

    def _downscale(self, start: int, stop: int, levels: FrontLevels, view: Viewfinder) -> int:
        geometry = self.geometry
        weights = *geometry.rows, *geometry.columns
        return downscale_rows(
            self.rgb,
            self.clipped,
            start,
            stop,
            weights,
            *self.tables_for(levels).downscale,
            (self.sums, self.marks, self.totals),
            view.planes,
            view.valid,
        )
