"""The front end as one pass in C, equal to the staged one bit for bit.

In quarters, bilinear red and blue are their samples filtered by [1 2 1] both ways, and green is its
samples filtered by [1 2 1] down plus [1 2 1] across. Nothing is rounded before the downscale, so
those filters can be folded into the area weights, and the full-size image never exists.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from isp.fixed.buffers import buffer, round_up
from isp.stages.area import AreaWeights
from isp.stages.geometry import Geometry
from isp.stages.levels import FrontLevels
from isp.stages.viewfinder import Viewfinder


def _smoothed_and_plain(area: AreaWeights, inputs: int) -> np.ndarray:
    """(outputs, taps + 2, 2), from one input before each span: the weights with and without [1 2 1]."""
    plain = np.pad(area.weights, ((0, 0), (1, 1)))
    smoothed = 2 * plain + np.roll(plain, 1, axis=1) + np.roll(plain, -1, axis=1)
    positions = area.spans[:, :1] - 1 + np.arange(plain.shape[1])
    for outside, mirror in ((-1, 2), (inputs, -2)):
        output, tap = np.nonzero(positions == outside)
        smoothed[output, tap + mirror] += smoothed[output, tap]
        smoothed[output, tap] = 0
    return np.stack([smoothed, plain], axis=-1)


def _pair_weights(columns: AreaWeights, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The column weights by Bayer pair, each distinct set once, and where each output's start."""
    weights = _smoothed_and_plain(columns, width)
    first_pair = np.maximum(columns.spans[:, 0] - 1, 0) // 2
    output, tap = np.nonzero(weights[..., 0])
    column = columns.spans[output, 0] - 1 + tap - 2 * first_pair[output]
    table = np.zeros((len(weights), round_up(int(column.max()) + 1, 4), 2), np.uint32)
    table[output, column] = weights[output, tap]
    distinct, which = np.unique(table.reshape(len(table), -1), axis=0, return_inverse=True)
    return distinct, np.stack([4 * first_pair, which.ravel() * distinct.shape[1]], axis=1).astype(np.int32)


class FusedFrontEnd:
    """Holds an `isp_front_plan` (native/isp.h) and the memory it points to."""

    def __init__(self, geometry: Geometry, kernels: Any) -> None:
        self.kernels = kernels
        pairs = round_up((geometry.width + 1) // 2, 16)
        row_weights = _smoothed_and_plain(geometry.rows, geometry.height).astype(np.int16)
        pair_weights, pair_starts = _pair_weights(geometry.columns, geometry.width)
        row_taps, pair_taps = row_weights.shape[1], pair_weights.shape[1] // 4
        self.arrays = {
            "row_spans": geometry.rows.spans,
            "column_spans": geometry.columns.spans,
            "row_weights": row_weights,
            "pair_starts": pair_starts,
            "pair_weights": pair_weights,
            "ring": buffer((row_taps, 2 * pairs), np.int16),
            "clips": buffer(row_taps, np.uint8),
            "sums": buffer(6 * (pairs + 16) + 16, np.uint32),
            "quads": buffer((pairs + pair_taps, 4), np.uint32),
            "marks": buffer(2 * pairs + 16, np.int16),
        }
        self.geometry = geometry
        self.sizes = {"pairs": pairs, "row_taps": row_taps, "pair_taps": pair_taps}
        self.plan_for = lru_cache(16)(self._plan)

    def run(self, pixels: np.ndarray, levels: FrontLevels, view: Viewfinder) -> int:
        """Fill `view`; return the largest sample."""
        plan = self.plan_for(levels)
        peak, below_black, saturated = self.kernels.front_end(plan, pixels, view.planes, view.valid)
        view.saturations.update(offset=below_black, demosaic=0, downscale=saturated)
        return peak

    def _plan(self, levels: FrontLevels) -> Any:
        geometry, shift = self.geometry, int(levels.rule[2])
        # The C shifts only positive numbers: it adds whole codes before the shift, and takes them off after.
        lift = -(-int(max(levels.offsets)) >> shift)
        return self.kernels.plan(
            geometry.layout.packing,
            levels.rule,
            self.arrays,
            width=geometry.width,
            height=geometry.height,
            red_site=geometry.red_site,
            out_width=geometry.out_size[0],
            out_height=geometry.out_size[1],
            lift=lift,
            lifts=[(lift << shift) - offset for offset in levels.offsets],
            **self.sizes,
            **{
                name: getattr(levels, name)
                for name in ("justify", "white", "high", "black", "guard", "scales")
            },
        )
