"""Dense SIFT on the patch grid."""

import numpy as np

from isp.fixed.buffers import buffer
from isp.kernels import cells as tone_kernels
from isp.kernels import sift as kernels
from isp.precision import Precision
from isp.recognition.grid import FIRST_CENTRE, RADII, REACH, PatchGrid
from isp.stages.viewfinder import Viewfinder

LENGTH = 128
FAINT = 1 / 128  # a patch whose cells are shorter than this is flat: its descriptor is zero
_NOISE_LENGTH = 0.625  # of the cells of a patch that holds only noise, for a relative noise of 1
LUMA = (1, 2, 1)
_ALONE = ((4, 0, 0), (0, 4, 0), (0, 0, 4))
# The mean, over an outer and an inner cell, of a Gaussian window with a deviation of two cells.
_WINDOW = np.array([0.741, 0.932, 0.932, 0.741])
_ROOT_2 = 1.4142135623730951


class Tone:
    """Square roots of mixes of the balanced channels: contrast that shadows and highlights share."""

    def __init__(self, precision: Precision) -> None:
        self.scale = precision.constant(1, precision.guard(24) - precision.fraction("balanced") - 2)
        self.rule = precision.rule("tone", precision.guard(12))

    def run(self, balanced: np.ndarray, quarters: tuple[int, int, int], out: np.ndarray) -> int:
        return tone_kernels.tone_plane(balanced, quarters, self.scale, self.rule, out.ravel())

    def channels(self, balanced: np.ndarray, out: np.ndarray) -> int:
        """Fill three planes with the tones of R, G and B."""
        return sum(self.run(balanced, alone, plane) for alone, plane in zip(_ALONE, out, strict=True))


class SiftBlock:
    """One channel's 128 numbers a patch. Descriptors are doubled, so that they fill 0 to 1."""

    def __init__(self, grid: PatchGrid, precision: Precision) -> None:
        self.grid = grid
        step, squares = grid.step, grid.squares
        value, total = precision.dtype(np.int16), precision.dtype(np.int32)
        self.phases = buffer((step + 2, step + 2, squares), value)
        self.across, self.down = buffer((step, step, squares), value), buffer((step, step, squares), value)

        square, phase = np.divmod(FIRST_CENTRE + np.arange(-REACH, REACH + 1), step)
        self.row_starts = phase * step * squares + square * grid.columns
        self.column_starts = phase * squares + square
        self.strip = buffer(int(self.column_starts.max()) + grid.lanes, value)
        self.plane = buffer(max(int(self.row_starts.max()) + len(self.strip), self.across.size), value)
        self.sums = buffer(grid.lanes, total)

        self.sizes = np.array(RADII) // 2
        window_fraction = precision.guard(30 - precision.formats["tone"].bits)
        windows = (
            np.multiply.outer(np.outer(_WINDOW, _WINDOW), [1, _ROOT_2] * 4).ravel() / self.sizes[:, None] ** 4
        )
        self.windows = np.array(
            [[precision.constant(w, window_fraction) for w in row] for row in windows], total
        )
        self.cell_rule = precision.rule("cell", precision.fraction("tone") + window_fraction)

        self.count = count = len(RADII) * grid.lanes
        self.limits, self.scales = buffer(count, value), buffer(count, total)
        self.precision, self.cell_fraction = precision, precision.fraction("cell")
        self.unit = 2**precision.scalar_fraction
        self.span = precision.constant(2 * 16, precision.guard(23))
        self.rule = precision.rule("descriptor", precision.guard(23))

    def differentiate(self, plane: np.ndarray) -> None:
        """Fill `across` and `down` from a (rows, columns) image in the format of `tone`."""
        kernels.deal_phases(plane, self.grid.step, self.grid.columns, self.phases)
        kernels.gradients(self.phases, self.across, self.down)

    def describe(self, out: np.ndarray, noise: float) -> int:
        """Fill (128, radii × lanes) from `across` and `down`; return the saturations."""
        return self.pool(out) + self.normalise(out, noise)

    def pool(self, cells: np.ndarray) -> int:
        layout = self.row_starts, self.column_starts, self.sizes, self.windows, self.grid.live
        scratch = self.plane, self.strip, self.sums
        return kernels.pool(self.across.ravel(), self.down.ravel(), *layout, self.cell_rule, *scratch, cells)

    def normalise(self, cells: np.ndarray, noise: float) -> int:
        """In place. `cells` may hold the rows of several channels, which then share one length.

        A patch with no more gradient than the view's relative `noise` explains is flat, not textured.
        """
        faint = self.precision.constant(
            min(max(FAINT, _NOISE_LENGTH * noise / self.unit), 1), self.cell_fraction
        )
        return kernels.normalise(cells, faint, self.span, self.rule, self.limits, self.scales)


class Sift:
    """SIFT of the grey image."""

    length = LENGTH

    def __init__(self, shape: tuple[int, int], step: int, precision: Precision) -> None:
        grid = PatchGrid(shape, step)
        self.patches = grid.patches
        self.tone, self.block = Tone(precision), SiftBlock(grid, precision)
        self.grey = buffer(shape, precision.dtype(np.int16))
        self.values = buffer((LENGTH, self.block.count), self.grey.dtype)

    def compute(self, balanced: np.ndarray, view: Viewfinder) -> int:
        saturations = self.tone.run(balanced, LUMA, self.grey)
        self.block.differentiate(self.grey)
        return saturations + self.block.describe(self.values, view.relative_noise)
