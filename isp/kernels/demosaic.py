"""The bilinear demosaic, a range of rows at a time. Rows lie as in `offset`."""

import numpy as np

from isp.fixed.arithmetic import narrow, word
from isp.fixed.jit import kernel
from isp.precision import Rule


@kernel
def demosaic_rows(
    pixels: np.ndarray, start: int, stop: int, height: int, red_site: int, rule: Rule, rgb: np.ndarray
) -> int:
    """Bilinear demosaic into (rows, 3, width). `red_site` is 2y + x of red in the top-left 2×2.

    Sums are in quarters, so they have two more fraction bits than `pixels`; `rule` narrows them.
    """
    saturations = np.int32(0)
    for y in range(start, stop):
        above = pixels[abs(y - 1) % len(pixels)]
        here = pixels[y % len(pixels)]
        below = pixels[(height - 1 - abs(height - 2 - y)) % len(pixels)]
        blue_row = (y ^ (red_site >> 1)) & 1
        planes = rgb[y % len(rgb)]
        own, green, other = planes[2 * blue_row], planes[1], planes[2 - 2 * blue_row]
        site = (red_site & 1) ^ blue_row
        for x in range(len(green)):
            centre = word(4 * here[x + 1])
            across, upright = word(here[x] + here[x + 2]), word(above[x + 1] + below[x + 1])
            corners = word(above[x] + above[x + 2] + below[x] + below[x + 2])
            on_site = np.int32(x & 1) == np.int32(site)
            own[x], first = narrow(centre if on_site else word(across + across), rule)
            green[x], second = narrow(word(across + upright) if on_site else centre, rule)
            other[x], third = narrow(corners if on_site else word(upright + upright), rule)
            saturations = np.int32(saturations + first + second + third)
    return int(saturations)


@kernel
def demosaic_image(
    mosaic: np.ndarray, red_site: int, pixels: np.ndarray, rgb: np.ndarray, out: np.ndarray
) -> None:
    """uint16 to rows of interleaved uint16, rounded half up. `pixels` is a ring of three rows."""
    height, width = mosaic.shape
    for y in range(height + 1):
        if y < height:
            padded, row = pixels[y % 3], mosaic[y]
            for x in range(width):
                padded[x + 1] = row[x]
            padded[0], padded[width + 1] = row[1], row[width - 2]
        if y:
            demosaic_rows(pixels, y - 1, y, height, red_site, (0, 2, 2, 0, 65535, -1), rgb)
            red, green, blue, line = rgb[0, 0], rgb[0, 1], rgb[0, 2], out[y - 1]
            for x in range(width):
                line[3 * x], line[3 * x + 1], line[3 * x + 2] = red[x], green[x], blue[x]
