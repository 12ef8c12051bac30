"""Mending bright samples that stand alone, a range of rows at a time. Rows lie as in `offset`.

A highlight is blurred by the lens over many samples, and a stuck sample is not. So a sample that is *high*,
near the clip level or far above every surface, is *hot* when hardly any of those around it is high too.
"""

import numpy as np

from isp.fixed.jit import kernel

REACH = 2  # rows above and below that are read
NARROWEST = 10  # columns; a narrower frame is not mended


@kernel
def _beside(x: int, distance: int, width: int) -> tuple[int, int]:
    """The columns on either side of x. One beyond the frame is replaced by the other."""
    return (
        x - distance if x >= distance else x + distance,
        x + distance if x + distance < width else x - distance,
    )


@kernel
def _is_hot(samples: np.ndarray, y: int, x: int, size: tuple[int, int], step: int, high: np.ndarray) -> bool:
    """Whether at most one of the samples 2 and 4 columns away is high, and at most two others in the 5×5.

    Column x is `samples[:, step * x]`. `high` starts with the levels of the top-left 2×2.
    """
    width, height = size
    row, level = samples[y % len(samples)], high[y & 1, x & 1]
    (left, right), (far_left, far_right) = _beside(x, 2, width), _beside(x, 4, width)
    in_row = 0
    for column in left, right, far_left, far_right:
        in_row += row[step * column] >= level
    if in_row > 1:
        return False
    around = 0
    for j in range(max(y - REACH, 0), min(y + REACH + 1, height)):
        row = samples[j % len(samples)]
        for i in range(max(x - REACH, 0), min(x + REACH + 1, width)):
            around += row[step * i] >= high[j & 1, i & 1]
    return around <= 3


@kernel
def _mend(pixels: np.ndarray, x: int, width: int) -> None:
    """The darker of the two neighbours of its colour in the row, since the other may be hot too."""
    left, right = _beside(x, 2, width)
    pixels[x] = min(pixels[left], pixels[right])


@kernel
def mend_rows(
    samples: np.ndarray,
    start: int,
    stop: int,
    size: tuple[int, int],
    high: np.ndarray,
    suspects: np.ndarray,
    pixels: np.ndarray,
    clipped: np.ndarray,
) -> None:
    """Replace a mosaic's hot samples in the `pixels` of `offset_rows`, and clear their flags. Exact.

    `high` is (2, width) like that function's `white`. `suspects` holds a row, up to a multiple of 8: one
    flat loop marks the few samples that need a closer look, and they are then searched 8 at a time.
    """
    width, groups = size[0], suspects.view(np.uint64)
    for y in range(start, stop):
        row, levels, padded = samples[y % len(samples)], high[y & 1], pixels[y % len(pixels)]
        middle, right, inner = row[2:], row[4:], suspects[2:]
        for x in range(width - 4):
            inner[x] = (middle[x] >= levels[x]) & (min(row[x], right[x]) < levels[x])
        for x in 0, 1, width - 2, width - 1:
            suspects[x] = row[x] >= levels[x]
        for group in range(len(groups)):
            for x in range(8 * group, 8 * group + 8 if groups[group] else 0):
                if suspects[x] and _is_hot(samples, y, x, size, 1, high):
                    _mend(padded[1:], x, width)
                    clipped[y % len(clipped), x] = 0
        padded[0], padded[width + 1] = padded[2], padded[width - 1]


@kernel
def mend_rgb_rows(
    samples: np.ndarray,
    start: int,
    stop: int,
    size: tuple[int, int],
    white: np.ndarray,
    high: np.ndarray,
    rgb: np.ndarray,
    clipped: np.ndarray,
) -> None:
    """As `mend_rows` after `offset_rgb_rows`, for each channel on its own. `high` is (3, 2, 2)."""
    for y in range(start, stop):
        row, flags = samples[y], clipped[y % len(clipped)]
        for x in range(size[0]):
            if (
                (row[3 * x] >= high[0, 0, 0])
                | (row[3 * x + 1] >= high[1, 0, 0])
                | (row[3 * x + 2] >= high[2, 0, 0])
            ):
                flags[x] = 0
                for c in range(3):
                    if row[3 * x + c] >= high[c, 0, 0] and _is_hot(samples[:, c:], y, x, size, 3, high[c]):
                        _mend(rgb[y % len(rgb), c], x, size[0])
                    else:
                        flags[x] |= row[3 * x + c] >= white[c]
