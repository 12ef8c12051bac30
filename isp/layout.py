"""A frame's size, and how its samples lie in memory."""

import operator
import re
from functools import lru_cache
from typing import NamedTuple

from isp.errors import IspError

Size = tuple[int, int]  # width, height

ORDERS = ("RGGB", "GRBG", "GBRG", "BGGR")
MAX_PIXELS = 250_000_000
MAX_ELEMENTS = 3 * MAX_PIXELS  # of an array: three channels, or the bytes of padded rows

# Pixels and bytes in the smallest whole group of each packing.
GROUPS = {"u8": (1, 1), "u16": (1, 2), "csi2p10": (4, 5), "csi2p12": (2, 3), "pisp": (8, 8), "rgb": (1, 6)}

_FORMAT_NAME = re.compile(rf"S?({'|'.join(ORDERS)})(?:(8|9|1[0-6])|(10|12)(?:_CSI2P|P)|(_PISP_COMP1))?")


class Layout(NamedTuple):
    """How samples lie in memory.

    Attributes
    ----------
    order
        The top-left 2×2 by rows, or None for linear RGB.
    bits
        8 to 16, in the low bits of an unpacked sample.
    packing
        "u8", "u16", "csi2p10", "csi2p12", "pisp" (the Pi 5's lossy PISP_COMP1, which decodes to 16 bits)
        or "rgb".
    """

    order: str | None
    bits: int
    packing: str

    @staticmethod
    @lru_cache(maxsize=256)
    def parse(name: str, bare_bits: int = 16) -> "Layout":
        """Read one of libcamera's format names. A bare order such as "RGGB" gets `bare_bits`."""
        match = _FORMAT_NAME.fullmatch(str(name).strip().upper())
        if not match:
            raise IspError(
                f"unknown format {name!r}. Give S, the order ({', '.join(ORDERS)}) and 8 to 16 bits, "
                "with _CSI2P after a packed 10 or 12: SGRBG8, SRGGB14, SBGGR10_CSI2P; or BGGR_PISP_COMP1."
            )
        order, plain_bits, packed_bits, compressed = match.groups()
        if compressed:
            return Layout(order, 16, "pisp")
        if packed_bits:
            return Layout(order, int(packed_bits), f"csi2p{packed_bits}")
        bits = int(plain_bits or bare_bits)
        return Layout(order, bits, "u8" if bits == 8 else "u16")

    @property
    def name(self) -> str:
        """libcamera's name for a mosaic; "RGB16" or "RGB8" for linear RGB."""
        if self.order is None:
            return f"RGB{self.bits}"
        if self.packing == "pisp":
            return f"{self.order}_PISP_COMP1"
        return f"S{self.order}{self.bits}{'_CSI2P' if self.is_packed else ''}"

    @property
    def is_packed(self) -> bool:
        """Whether samples share bytes."""
        return self.packing in ("csi2p10", "csi2p12", "pisp")

    def row_bytes(self, width: int) -> int:
        """The length of a row without padding."""
        group_pixels, group_bytes = GROUPS[self.packing]
        return -(-width // group_pixels) * group_bytes


def parse_size(size: Size | str) -> Size:
    """Read (width, height) or "WxH"."""
    try:
        if isinstance(size, str):
            width, height = map(int, re.split("[xX×]", size))
        else:
            width, height = map(operator.index, size)
    except (TypeError, ValueError):
        raise IspError(f"size is {size!r}. Give whole numbers as WxH, such as 1920x1080.") from None
    check_size(width, height)
    return width, height


def check_size(width: int, height: int) -> None:
    """Raise if no frame may have this size."""
    if width < 2 or height < 2:
        raise IspError(f"{width}x{height} is too small. Give a frame of at least 2x2.")
    if width * height > MAX_PIXELS:
        raise IspError(
            f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels. Crop or bin it."
        )
