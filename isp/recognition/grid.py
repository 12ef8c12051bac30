"""Where the patches lie, and the layout that gives each one a vector lane."""

import numpy as np

from isp.errors import IspError
from isp.fixed.buffers import round_up

RADII = (4, 8, 12)
REACH = 14  # the largest patch's cells end this far from its centre
FIRST_CENTRE = 15
GRID_STEPS = range(8, 41)


class PatchGrid:
    """Centres every `step` pixels, as far as the largest patch fits.

    A lane is a grid square, counted along the rows. Each row ends in a few lanes whose patch
    would not fit; those are not `live`.
    """

    def __init__(self, shape: tuple[int, int], step: int) -> None:
        if step not in GRID_STEPS:
            raise IspError(f"a grid step of {step} pixels. Give {GRID_STEPS[0]} to {GRID_STEPS[-1]}.")
        self.shape, self.step = shape, step
        self.rows, self.columns = (-(-side // step) for side in shape)
        self.centre_rows, self.centre_columns = (
            np.arange(FIRST_CENTRE, side - REACH, step) for side in shape
        )
        self.lanes = round_up(len(self.centre_rows) * self.columns, 32)
        row, column = np.divmod(np.arange(self.lanes), self.columns)
        self.live = (row < len(self.centre_rows)) & (column < len(self.centre_columns))
        self.patches = np.flatnonzero(np.tile(self.live, len(RADII))).astype(np.uint32)

    @property
    def squares(self) -> int:
        return self.rows * self.columns
