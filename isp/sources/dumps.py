"""Headerless Bayer dumps: frames end to end, each a run of equally long rows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from isp.errors import IspError
from isp.frame import GROUPS, Layout, Size, depth_of, parse_size
from isp.sensor import Levels

SUFFIXES = frozenset({".raw", ".bin"})

_MAX_FRAMES = 500_000


@dataclass(frozen=True)
class DumpShape:
    """Where the frames and rows of a dump lie."""

    size: Size
    layout: Layout
    stride: int
    stride_was_given: bool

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
        if stride is None:
            return DumpShape(size, layout, layout.row_bytes(size[0]), stride_was_given=False)
        return DumpShape(size, layout, int(stride), stride_was_given=True)

    def __str__(self) -> str:
        return f"{self.size[0]}x{self.size[1]} {self.layout.name} with stride {self.stride}"

    @property
    def frame_bytes(self) -> int:
        """The length of one frame, padding included."""
        return self.stride * self.size[1]

    def count_frames(self, path: Path, length: int) -> int:
        """How many frames the file holds, a short last one included.

        One frame read with too small a size also divides into several. That counts as 1, so that
        reading it fails with the byte counts.
        """
        if (
            self.stride < self.layout.row_bytes(self.size[0])
            or not 2 <= length / self.frame_bytes <= _MAX_FRAMES
        ):
            return 1
        if not self.stride_was_given and _is_garbled(self.read(path, length, 0), self.layout):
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
        hint = f"That would fit {' or '.join(fits)}." if fits else "Check --size, --format and --stride."
        if length < self.frame_bytes and not fits:
            return f"{hint} If they are right, the file is truncated."
        if length >= 2 * self.frame_bytes:
            return f"{hint} For several frames, use isp run or inputs.expand with --stride {self.stride}."
        return hint


def _is_garbled(rows: np.ndarray, layout: Layout) -> bool:
    """Whether the rows are plainly no picture: they do not line up, or 8-bit samples are halves of 16."""
    if layout.packing == "pisp":  # Its bytes never look like a picture.
        return False
    if layout.is_packed:  # The first byte of each group: always the high bits of one colour.
        samples, same_colour = rows[:, :: GROUPS[layout.packing][1]], 1
    else:
        samples, same_colour = rows.view("<u2") if layout.packing == "u16" else rows, 2
    if min(samples.shape) < 32:
        return False
    tops = np.arange(0, len(samples) - 2, len(samples) // 32)
    upper, lower = samples[tops].astype(np.int32), samples[tops + 2].astype(np.int32)
    across = np.abs(upper[:, same_colour:] - upper[:, :-same_colour])
    if np.median(np.abs(lower - upper)) > 2 * np.median(across) > 0:
        return True
    return layout.packing == "u8" and bool(np.median(across[:, ::2]) > 4 * (np.median(across[:, 1::2]) + 1))
