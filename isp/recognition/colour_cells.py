"""The descriptor behind colour words: the colour and roughness of each 5×5 cell."""

import numpy as np

from isp.fixed.buffers import buffer
from isp.kernels import cells as kernels
from isp.kernels.cells import CELL
from isp.precision import Precision
from isp.stages.colour import Colour
from isp.stages.viewfinder import Viewfinder


class ColourCells:
    """Cells tile the image whatever the grid step. Colours pass the sensor's matrix, so cameras agree."""

    length = 5

    def __init__(self, shape: tuple[int, int], step: int, precision: Precision) -> None:
        self.columns = shape[1]
        count, total = shape[0] * shape[1] // CELL**2, precision.dtype(np.int32)
        self.patches = np.arange(count, dtype=np.uint32)
        self.colour = Colour(precision, count)
        self.sums, self.tones = buffer(self.columns, total), buffer(count + 2 * self.columns // CELL, total)
        self.values = buffer((8, count), precision.dtype(np.int16))
        scale = precision.constant(1, precision.guard(24) - precision.fraction("linear"))
        self.formats = (
            scale,
            precision.constant(1, precision.guard(12)),
            precision.rule("descriptor", precision.guard(12)),
        )

    def compute(self, balanced: np.ndarray, view: Viewfinder) -> int:
        kernels.cell_means(balanced, self.columns, self.sums, self.colour.balanced)
        saturations = self.colour.apply_matrix(view.sensor.ccm)
        linear, columns = self.colour.linear, self.columns // CELL
        return saturations + kernels.colour_cells(linear, columns, *self.formats, self.tones, self.values)
