"""The viewfinder at a fifth of its size, for statistics that want less noise and less work."""

import numpy as np

from isp.context import LONG_SIDE, SHORT_SIDE
from isp.fixed.arithmetic import as32, quotient
from isp.fixed.jit import kernel
from isp.fixed.memory import Memory

CELL = 5  # pixels on a side; it divides 240 and 320
CELL_COUNT = LONG_SIDE * SHORT_SIDE // CELL**2


def cell_buffers(shape: tuple[int, int], memory: Memory) -> tuple[np.ndarray, ...]:
    """Return what `shrink` takes for an image of this shape: the cells' planes and mask, then two rows."""
    rows, columns = shape[0] // CELL, shape[1] // CELL
    return (
        memory.buffer("cells", (3, rows * columns), np.int16, "viewfinder"),
        memory.buffer("valid_cells", (rows, columns), np.bool_),
        memory.buffer("column_sums", shape[1], np.int32, "exact sums"),
        memory.buffer("valid_columns", shape[1], np.uint8),
    )


@kernel
def shrink(view: np.ndarray, valid: np.ndarray, buffers: tuple[np.ndarray, ...]) -> None:
    """Take means of 5×5 pixels of (3, pixels), rounded toward zero. A cell is valid when all of them are."""
    cells, cell_mask, sums, run = buffers
    cell_means(view, valid.shape[1], sums, cells)
    valid_cells(valid, 0, run, cell_mask)


@kernel
def cell_means(planes: np.ndarray, columns: int, sums: np.ndarray, out: np.ndarray) -> None:
    """Means of CELL × CELL squares of (3, pixels), rounded down. `sums` holds a row of cells' pixels."""
    for c in range(3):
        for first in range(0, planes.shape[1], CELL * columns):
            rows, means = planes[c, first:], out[c, first // CELL**2 :]
            r0 = rows
            r1 = rows[columns:]
            r2 = rows[2 * columns :]
            r3 = rows[3 * columns :]
            r4 = rows[4 * columns :]
            for x in range(columns):
                sums[x] = as32(r0[x] + r1[x] + r2[x] + r3[x] + r4[x])
            for x in range(columns // CELL):
                total = sums[5 * x] + sums[5 * x + 1] + sums[5 * x + 2] + sums[5 * x + 3] + sums[5 * x + 4]
                means[x] = quotient(as32(total), CELL**2)


@kernel
def valid_cells(mask: np.ndarray, most_invalid: int, run: np.ndarray, out: np.ndarray) -> None:
    """Which CELL × CELL squares have at most so many invalid pixels. `run` holds a row of exact counts."""
    valid, least = mask.view(np.uint8), np.uint8(CELL**2 - most_invalid)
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
