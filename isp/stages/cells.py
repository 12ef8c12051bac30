"""The viewfinder at a fifth of its size, for statistics that want less noise and less work."""

import numpy as np

from isp.kernels import cells as kernels
from isp.kernels.cells import CELL
from isp.precision import Precision
from isp.stages.viewfinder import LONG_SIDE, SHORT_SIDE, Viewfinder

CELL_COUNT = LONG_SIDE * SHORT_SIDE // CELL**2


class Cells:
    def __init__(self, precision: Precision) -> None:
        self.sums, self.run = np.empty(LONG_SIDE, precision.dtype(np.int32)), np.empty(LONG_SIDE, np.bool_)

    def shrink(self, view: Viewfinder) -> Viewfinder:
        """Means of 5×5 pixels, rounded down; a cell is valid when all of them are."""
        rows, columns = view.valid.shape
        shape = rows // CELL, columns // CELL
        planes, valid = np.empty((3, *shape), view.planes.dtype), np.empty(shape, np.bool_)
        cells = Viewfinder(**vars(view))  # `replace` is slow
        cells.planes, cells.valid = planes, valid
        kernels.cell_means(view.planes.reshape(3, -1), columns, self.sums, cells.planes.reshape(3, -1))
        kernels.valid_cells(view.valid, self.run[:columns], cells.valid)
        return cells
