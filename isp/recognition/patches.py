"""The grid of patches, and the tones that their descriptors read."""

import numpy as np

from isp.errors import IspError
from isp.fixed.arithmetic import (
    Number,
    as32,
    narrow,
    root,
)
from isp.fixed.arrays import (
    Int16_1D,
    Int16_2D,
)
from isp.fixed.formats import FormatTable, Rule
from isp.fixed.kernels import Call, twinned
from isp.fixed.memory import round_up

RADII = (4, 8, 12)
REACH = 14  # the largest patch's cells end this far from its centre
FIRST_CENTRE = 15
GRID_STEPS = range(8, 41)
_ALONE = ((4, 0, 0), (0, 4, 0), (0, 0, 4))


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


def tone_call(
    balanced: np.ndarray, quarters: tuple[int, int, int], out: np.ndarray, precision: FormatTable
) -> Call:
    """Return the call for the roots of a mix of channels: contrast that shadows and highlights share."""
    scale = precision.constant(1, precision.guard(24) - precision.fraction("balanced") - 2)
    red, green, blue = (scale * quarter for quarter in quarters)
    return tone_plane.on(balanced, red, green, blue, precision.rule("tone", precision.guard(12)), out.ravel())


def channel_tones(balanced: np.ndarray, out: np.ndarray, precision: FormatTable) -> list[Call]:
    """Return the calls that fill three planes with the tones of R, G and B."""
    return [tone_call(balanced, alone, plane, precision) for alone, plane in zip(_ALONE, out, strict=True)]


@twinned
def tone_plane(
    balanced: Int16_2D, of_red: Number, of_green: Number, of_blue: Number, rule: Rule, out: Int16_1D
) -> int:
    """The square root of a weighted sum of the channels, narrowed to `tone`; return the saturations.

    The weights bring the sum to 24 fraction bits, so the root, rounded down, has 12.
    """
    red, green, blue = balanced[0], balanced[1], balanced[2]
    from_r, from_g, from_b = as32(of_red), as32(of_green), as32(of_blue)
    saturations = np.int32(0)
    for i in range(len(out)):
        out[i], overflowed = narrow(root(as32(from_r * red[i] + from_g * green[i] + from_b * blue[i])), rule)
        saturations = np.int32(saturations + overflowed)
    return int(saturations)
