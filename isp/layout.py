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
GROUPS = {
    "u8": (1, 1),
    "u16": (1, 2),
    "u16be": (1, 2),
    "csi2p10": (4, 5),
    "csi2p12": (2, 3),
    "csi2p14": (4, 7),
    "pisp": (8, 8),
    "rgb": (1, 6),
}

_BIG_ENDIAN = "_BE"
_FORMAT_NAME = re.compile(rf"S?({'|'.join(ORDERS)})(?:(8|9|1[0-6])|(1[024])(?:_CSI2P|P)|(_PISP_COMP1))?")

# The Bayer codes of Linux's videodev2.h, a column for each of ORDERS. Its other 8-bit codes are bare orders.
_FOURCC_ROWS = {
    "8": (None, None, None, "BA81"),
    "10": ("RG10", "BA10", "GB10", "BG10"),
    "12": ("RG12", "BA12", "GB12", "BG12"),
    "14": ("RG14", "GR14", "GB14", "BG14"),
    "16": ("RG16", "GR16", "GB16", "BYR2"),
    "10_CSI2P": ("pRAA", "pgAA", "pGAA", "pBAA"),
    "12_CSI2P": ("pRCC", "pgCC", "pGCC", "pBCC"),
    "14_CSI2P": ("pREE", "pgEE", "pGEE", "pBEE"),
    "_PISP_COMP1": ("PC1R", "PC1G", "PC1g", "PC1B"),
}
_FOURCCS = {
    fourcc: order + depth
    for depth, row in _FOURCC_ROWS.items()
    for order, fourcc in zip(ORDERS, row, strict=True)
    if fourcc
}


class Layout(NamedTuple):
    """How samples lie in memory.

    Attributes
    ----------
    order
        The top-left 2×2 by rows, or None for linear RGB.
    bits
        8 to 16, in the low bits of an unpacked sample.
    packing
        "u8", "u16", "csi2p10", "csi2p12", "csi2p14", "pisp" (the Pi 5's lossy PISP_COMP1, which decodes
        to 16 bits) or "rgb". "u16be" is big-endian, and describes only input: a `Frame` holds it as "u16".
    """

    order: str | None
    bits: int
    packing: str

    @staticmethod
    @lru_cache(maxsize=256)
    def parse(name: str, bare_bits: int = 16) -> "Layout":
        """Read libcamera's name or V4L2's code for a format. A bare order such as "RGGB" gets `bare_bits`."""
        text = str(name).strip()
        if is_big_endian := text.upper().endswith(_BIG_ENDIAN):
            text, bare_bits = text[: -len(_BIG_ENDIAN)], bare_bits if bare_bits > 8 else 16
        match = _FORMAT_NAME.fullmatch(_FOURCCS.get(text, text.upper()))
        if not match:
            raise IspError(
                f"unknown format {name!r}. Give S, the order ({', '.join(ORDERS)}) and 8 to 16 bits, with "
                "_CSI2P after a packed 10, 12 or 14: SGRBG8, SRGGB14, SBGGR10_CSI2P; BGGR_PISP_COMP1; "
                "or a V4L2 code in its exact case, such as pRAA."
            )
        order, plain_bits, packed_bits, compressed = match.groups()
        bits = int(plain_bits or packed_bits or bare_bits)
        if compressed:
            layout = Layout(order, 16, "pisp")
        elif packed_bits:
            layout = Layout(order, bits, f"csi2p{bits}")
        else:
            layout = Layout(order, bits, "u8" if bits == 8 else "u16")
        if is_big_endian and layout.packing != "u16":
            raise IspError(
                f"{layout.name} has no byte order. Leave {_BIG_ENDIAN} out of the format {name!r}."
            )
        return layout.byte_swapped if is_big_endian else layout

    @property
    def name(self) -> str:
        """libcamera's name for a mosaic, with _BE if it is big-endian; "RGB16" or "RGB8" for linear RGB."""
        if self.order is None:
            return f"RGB{self.bits}"
        if self.packing == "pisp":
            return f"{self.order}_PISP_COMP1"
        suffix = "_CSI2P" if self.is_packed else _BIG_ENDIAN if self.packing == "u16be" else ""
        return f"S{self.order}{self.bits}{suffix}"

    @property
    def is_packed(self) -> bool:
        """Whether samples share bytes."""
        return GROUPS[self.packing][0] > 1

    @property
    def is_unpacked_first(self) -> bool:
        """Whether the front end's kernels need the frame unpacked, since they do not read this packing."""
        return self.packing in ("csi2p14", "pisp")

    @property
    def word_type(self) -> str | None:
        """NumPy's name for a mosaic's 16-bit words, or None for any other packing."""
        return {"u16": "<u2", "u16be": ">u2"}.get(self.packing)

    @property
    def byte_swapped(self) -> "Layout":
        """The same 16-bit words in the other byte order. Other packings are returned as they are."""
        return self._replace(packing={"u16": "u16be", "u16be": "u16"}.get(self.packing, self.packing))

    def row_bytes(self, width: int) -> int:
        """The length of a row without padding."""
        group_pixels, group_bytes = GROUPS[self.packing]
        return -(-width // group_pixels) * group_bytes


def flips_between(order: str, flipped: str) -> tuple[bool, bool]:
    """The horizontal and the vertical flip that turn one Bayer order into another, at an even size.

    >>> flips_between("RGGB", "GRBG")
    (True, False)
    """
    moved = order.index("R") ^ flipped.index("R")
    return bool(moved & 1), bool(moved & 2)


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
