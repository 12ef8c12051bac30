"""What the front end works out once for each kind of frame."""

import math
from fractions import Fraction

from isp.errors import IspError
from isp.frame import Frame
from isp.layout import Size
from isp.precision import Precision
from isp.stages.area import area_weights

MAX_ROWS = 16384  # column sums of 18-bit values fill 32 bits here
MAX_COLUMNS = 1 << 18


def red_site(order: str) -> int:
    """2y + x of red in the top-left 2×2."""
    return order.index("R")


class Geometry:
    """Levels by position, area weights, and the scale that takes the white level to 1.

    Samples are left-justified in 16 bits by the white level, so a fractional black level keeps
    its fraction and one scene gives the same codes at any depth.
    """

    def __init__(self, frame: Frame, out_size: Size, precision: Precision) -> None:
        self.width, self.height = frame.size
        if self.height > MAX_ROWS or self.width > MAX_COLUMNS:
            limit = f"{MAX_ROWS} rows and {MAX_COLUMNS} columns"
            raise IspError(f"{frame.name}: {self.width}x{self.height} is over the limit of {limit}. Crop it.")
        self.layout, self.out_size = frame.layout, out_size
        self.rows, self.columns = (
            area_weights(self.height, out_size[1]),
            area_weights(self.width, out_size[0]),
        )

        white = [math.ceil(level) for level in frame.white]
        self.justify = 16 - max(white).bit_length()
        tops = [level << self.justify for level in white]
        black = [precision.constant(level, self.justify) for level in frame.black]
        black = [min(level, top - 1) for level, top in zip(black, tops, strict=True)]
        ranges = [Fraction(top - level) / 2**16 for top, level in zip(tops, black, strict=True)]

        if frame.layout.order:
            self.red_site = red_site(frame.layout.order)
            channels = [site ^ self.red_site for site in range(4)]  # R, Gr, Gb, B at each position
        else:
            channels = [0, 1, 3]
            ranges[2] = ranges[1]
        self.white, self.black = [white[c] for c in channels], [black[c] for c in channels]
        self._set_scales([ranges[0], (ranges[1] + ranges[2]) / 2, ranges[3]], precision)

    def _set_scales(self, ranges: list[Fraction], precision: Precision) -> None:
        """A total, less `guard` bits, times its scale has `fraction` bits after the point."""
        signal = "demosaic" if self.layout.order else "pixel"
        area = int(self.rows.weights[0].sum()) * int(self.columns.weights[0].sum())
        full_scale = area << precision.fraction(signal)
        self.guard = precision.guard(max((full_scale - 1).bit_length() - 31, 0))
        factors = [Fraction(1 << self.guard, full_scale) / extent for extent in ranges]
        fraction = precision.guard(30 - math.frexp(max(factors))[1])
        self.scales = [precision.constant(float(factor), fraction) for factor in factors]
        self.rule = precision.rule("viewfinder", fraction)
