"""Mending clipped samples that stand alone, a range of rows at a time. Rows lie as in `offset`.

A highlight is blurred by the lens over many samples, and a stuck sample is not. So a clipped sample is *hot*
when, of those around it, hardly any is *high*: within a sixteenth of the range of being clipped too.
"""

import numpy as np

from isp.kernels.jit import kernel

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

    Column x is `samples[:, step * x]`. `high` has the levels by 2y + x in the top-left 2×2.
    """
    width, height = size
    row, level = samples[y % len(samples)], high[2 * (y & 1) + (x & 1)]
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
            around += row[step * i] >= high[2 * (j & 1) + (i & 1)]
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
    pixels: np.ndarray,
    clipped: np.ndarray,
) -> None:
    """Replace a mosaic's hot samples in the `pixels` of `offset_rows`, and clear their flags. Exact.

    The rows of `clipped` are padded with zeros to a multiple of 8, and searched 8 flags at a time.
    """
    width = size[0]
    for y in range(start, stop):
        padded, flags = pixels[y % len(pixels)], clipped[y % len(clipped)]
        groups = flags.view(np.uint64)
        for group in range(len(groups)):
            # Each 1 is a flag with no flag two columns on, or none two before.
            within = groups[group]
            if within & ~((within >> np.uint64(16)) & (within << np.uint64(16))):
                for x in range(8 * group, 8 * group + 8):
                    if flags[x] and _is_hot(samples, y, x, size, 1, high):
                        _mend(padded[1:], x, width)
                        flags[x] = 0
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
    """As `mend_rows` after `offset_rgb_rows`, for each channel on its own. `high` is (3, 4)."""
    for y in range(start, stop):
        row, flags = samples[y], clipped[y % len(clipped)]
        for x in range(size[0]):
            if flags[x] and (row[3 * x] | row[3 * x + 1] | row[3 * x + 2]):
                flags[x] = 0
                for c in range(3):
                    if row[3 * x + c] < white[c]:
                        continue
                    if _is_hot(samples[:, c:], y, x, size, 3, high[c]):
                        _mend(rgb[y % len(rgb), c], x, size[0])
                    else:
                        flags[x] = 1
