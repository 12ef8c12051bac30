"""The viewfinder at a fifth of its size, for statistics that want less noise and less work."""

from typing import NamedTuple

import numpy as np

from isp.context import LONG_SIDE, SHORT_SIDE
from isp.fixed.arithmetic import (
    as32,
    quotient,
)
from isp.fixed.arrays import (
    Bool_2D,
    Int16_2D,
    Int32_1D,
    UInt8_1D,
)
from isp.fixed.kernels import entry, twinned
from isp.fixed.memory import Memory

CELL = 5  # pixels on a side; it divides 240 and 320
_AREA = CELL**2
CELL_COUNT = LONG_SIDE * SHORT_SIDE // _AREA


class Cells(NamedTuple):
    """The cells' planes and mask, and two rows of scratch."""

    planes: Int16_2D
    valid: Bool_2D
    sums: Int32_1D
    counts: UInt8_1D


def cell_buffers(shape: tuple[int, ...], memory: Memory) -> Cells:
    """Return what `shrink` takes for an image of this shape."""
    rows, columns = shape[0] // CELL, shape[1] // CELL
    return Cells(
        memory.buffer("cells", (3, rows * columns), np.int16, "viewfinder"),
        memory.buffer("valid_cells", (rows, columns), np.bool_),
        memory.buffer("column_sums", shape[1], np.int32, "exact sums"),
        memory.buffer("valid_columns", shape[1], np.uint8),
    )


@entry
def shrink(view: Int16_2D, valid: Bool_2D, cells: Cells) -> None:
    """Take means of 5×5 pixels of (3, pixels), rounded toward zero. A cell is valid when all of them are."""
    cell_means(view, valid.shape[1], cells.sums, cells.planes)
    valid_cells(valid, 0, cells.counts, cells.valid)


@twinned
def cell_means(planes: Int16_2D, columns: int, sums: Int32_1D, out: Int16_2D) -> None:
    """Means of CELL × CELL squares of (3, pixels), toward zero. `sums` holds a row of cells' pixels."""
    for c in range(3):
        for first in range(0, planes.shape[1], CELL * columns):
            rows, means = planes[c, first:], out[c, first // _AREA :]
            r0 = rows
            r1 = rows[columns:]
            r2 = rows[2 * columns :]
            r3 = rows[3 * columns :]
            r4 = rows[4 * columns :]
            for x in range(columns):
                sums[x] = as32(r0[x] + r1[x] + r2[x] + r3[x] + r4[x])
            for x in range(columns // CELL):
                total = sums[5 * x] + sums[5 * x + 1] + sums[5 * x + 2] + sums[5 * x + 3] + sums[5 * x + 4]
                means[x] = quotient(as32(total), _AREA)


@entry
def valid_cells(mask: Bool_2D, most_invalid: int, run: UInt8_1D, out: Bool_2D) -> None:
    """Which CELL × CELL squares have at most so many invalid pixels. `run` holds a row of exact counts."""
    valid, least = mask.view(np.uint8), np.uint8(_AREA - most_invalid)
    for y in range(len(out)):
        r0 = valid[5 * y]
        r1 = valid[5 * y + 1]
        r2 = valid[5 * y + 2]
        r3 = valid[5 * y + 3]
        r4 = valid[5 * y + 4]
        for x in range(len(run)):
            run[x] = r0[x] + r1[x] + r2[x] + r3[x] + r4[x]
        for x in range(out.shape[1]):
            total = np.uint8(run[5 * x] + run[5 * x + 1] + run[5 * x + 2] + run[5 * x + 3] + run[5 * x + 4])
            out[y, x] = total >= least
