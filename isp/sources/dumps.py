"""Headerless Bayer dumps: frames end to end, each a run of equally long rows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from isp.errors import IspError
from isp.frame import Layout, Size, depth_of, parse_size
from isp.sensor import Levels

SUFFIXES = frozenset({".raw", ".bin"})


@dataclass(frozen=True)
class DumpShape:
    """Where the frames and rows of a dump lie."""

    size: Size
    layout: Layout
    stride: int

    @staticmethod
    def of(
        size: Size | str | None, format: str | None, stride: int | None, white: Levels | None
    ) -> "DumpShape":
        """Check what the user said about a dump. `white` gives a bare order its depth."""
        if size is None or format is None:
            raise IspError("a headerless dump needs --size WxH and --format, such as SBGGR10_CSI2P.")
        size, layout = parse_size(size), Layout.parse(str(format), depth_of(white))
        if stride is not None and not isinstance(stride, int | np.integer):
            raise IspError(f"stride is {stride!r}. Give a whole number of bytes.")
        return DumpShape(size, layout, layout.row_bytes(size[0]) if stride is None else int(stride))

    def __str__(self) -> str:
        return f"{self.size[0]}x{self.size[1]} {self.layout.name} with stride {self.stride}"

    @property
    def frame_bytes(self) -> int:
        """The length of one frame, padding included."""
        return self.stride * self.size[1]

    def count_frames(self, length: int) -> int:
        """How many frames `length` bytes hold, a short last one included.

        Less than two whole frames count as one, since a wrong size is then likelier than a cut video.
        """
        if self.stride < self.layout.row_bytes(self.size[0]) or length < 2 * self.frame_bytes:
            return 1
        return -(-length // self.frame_bytes)

    def read(self, path: Path, length: int, index: int | None) -> np.ndarray:
        """The uint8 rows of frame `index`, or of the file's only frame."""
        row_bytes = self.layout.row_bytes(self.size[0])
        if self.stride < row_bytes:
            raise IspError(
                f"{self} has rows of {row_bytes} bytes, so needs at least {row_bytes * self.size[1]} bytes, "
                f"not {self.frame_bytes}; the file has {length}. Give --stride in bytes, not pixels."
            )
        if index is None and length != self.frame_bytes:
            raise IspError(
                f"{self} needs {self.frame_bytes} bytes, but the file has {length}. {self._hint(length)}"
            )
        rows = np.fromfile(path, np.uint8, self.frame_bytes, offset=(index or 0) * self.frame_bytes)
        if rows.size < self.frame_bytes:
            raise IspError(
                f"{self} needs {self.frame_bytes} bytes a frame, but only {rows.size} of the file's {length} "
                "are left. The capture was cut short, or --size, --format or --stride is wrong."
            )
        return rows.reshape(-1, self.stride)

    def _hint(self, length: int) -> str:
        width, height = self.size
        fits = [
            f"--format {layout.name}"
            for depth in ("8", "10_CSI2P", "12_CSI2P", "16")
            if (layout := Layout.parse(f"S{self.layout.order}{depth}")).row_bytes(width) * height == length
        ]
        if length % height == 0 and length // height >= self.layout.row_bytes(width):
            fits.append(f"--stride {length // height}")
        if length % self.frame_bytes == 0:
            fits.append(f"{length // self.frame_bytes} frames (read those with isp.sources.inputs.expand)")
        if fits:
            return f"That would fit {' or '.join(fits)}."
        return f"Check --size, --format and --stride{', or it is truncated' * (length < self.frame_bytes)}."
