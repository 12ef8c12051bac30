"""What the front end works out once for each size and format of frame."""

from isp.errors import IspError
from isp.frame import Frame
from isp.layout import Size
from isp.stages.area import area_weights

MAX_ROWS = 16384  # column sums of 18-bit values fill 32 bits here
MAX_COLUMNS = 1 << 18


def red_site(order: str) -> int:
    """2y + x of red in the top-left 2×2."""
    return order.index("R")


class Geometry:
    """The area weights from a frame to an image of `out_size`. Those of one output pixel sum to `area`."""

    def __init__(self, frame: Frame, out_size: Size) -> None:
        self.width, self.height = frame.size
        if self.height > MAX_ROWS or self.width > MAX_COLUMNS:
            limit = f"{MAX_ROWS} rows and {MAX_COLUMNS} columns"
            raise IspError(f"{frame.name}: {self.width}x{self.height} is over the limit of {limit}. Crop it.")
        self.layout, self.out_size = frame.layout, out_size
        self.red_site = red_site(frame.layout.order) if frame.layout.order else 0
        self.rows = area_weights(self.height, out_size[1])
        self.columns = area_weights(self.width, out_size[0])
        self.area = int(self.rows.weights[0].sum()) * int(self.columns.weights[0].sum())
