"""Headerless Bayer dumps: frames end to end, each a run of equally long rows."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from isp.errors import IspError
from isp.frame import depth_of
from isp.layout import Layout, Size, parse_size
from isp.sensor import Levels
from isp.sources.dump_checks import SEAM_ROWS, is_garbled, runs_on

SUFFIXES = frozenset({".raw", ".bin"})

_MAX_FRAMES = 500_000
_SEAMS_CHECKED = 3
_ALIGNMENTS = (16, 32, 64, 128)  # bytes, to which cameras pad their rows
_COUNTED_SIZE = re.compile(r"(.+[xX×].+)[xX×]\s*([1-9][0-9]{0,8})\s*")


@dataclass(frozen=True)
class DumpShape:
    """Where the frames and rows of a dump lie."""

    size: Size
    layout: Layout
    stride: int
    stride_was_given: bool
    stated_frames: int | None  # the N of a size WxHxN

    @staticmethod
    def of(
        size: Size | str | None, format: str | None, stride: int | None, white: Levels | None
    ) -> "DumpShape":
        """Check what the user said about a dump. `white` gives a bare order its depth."""
        if size is None or format is None:
            raise IspError("a headerless dump needs --size WxH and --format, such as SBGGR10_CSI2P.")
        size, frames = split_count(size)
        size, layout = parse_size(size), Layout.parse(str(format), depth_of(white))
        if stride is None:
            return DumpShape(size, layout, layout.row_bytes(size[0]), False, frames)
        if not isinstance(stride, int | np.integer):
            raise IspError(f"stride is {stride!r}. Give a whole number of bytes.")
        return DumpShape(size, layout, int(stride), True, frames)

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
        if self.stride < self._row_bytes or not 2 <= length / self.frame_bytes <= _MAX_FRAMES:
            return 1
        count = self._divide(length)
        is_believed = (
            count == self.stated_frames if self.stated_frames else self._looks_like_video(path, length)
        )
        return count if is_believed else 1

    def read(self, path: Path, length: int, index: int | None) -> np.ndarray:
        """The uint8 rows of frame `index`, or of the file's only frame."""
        if self.stride < (row_bytes := self._row_bytes):
            raise IspError(
                f"{self} has rows of {row_bytes} bytes, so needs at least {row_bytes * self.size[1]} bytes, "
                f"not {self.frame_bytes}; the file has {length}. Give --stride in bytes, not pixels."
            )
        if self.stated_frames not in (None, self._divide(length)):
            raise IspError(
                f"{self} needs {self.frame_bytes} bytes a frame, and the file has {length}: "
                f"{length / self.frame_bytes:g} frames, not {self.stated_frames}. Check --size."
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

    def doubt(self, rows: np.ndarray, length: int, index: int | None) -> str | None:
        """A warning, where the length fits the description but does not prove it."""
        if self.stated_frames or index:
            return None
        if index == 0:
            return (
                f"Read as several frames: {self} needs {self.frame_bytes} bytes and "
                f"the file has {length}. If it is one frame, check --size and --format."
            )
        if is_garbled(rows[:, : self._row_bytes], self.layout):
            return f"The rows do not line up as {self}. If the picture is garbled, check --size and --format."
        return None

    @property
    def _row_bytes(self) -> int:
        return self.layout.row_bytes(self.size[0])

    def _divide(self, length: int) -> int:
        return -(-length // self.frame_bytes)

    def _padded_stride(self, length: int) -> int | None:
        """A usual stride that divides the file into whole frames, where ours does not."""
        strides = (-(-self._row_bytes // step) * step for step in _ALIGNMENTS)
        fitting = (stride for stride in strides if length % (stride * self.size[1]) == 0)
        return next(fitting, None) if length % self.frame_bytes else None

    def _looks_like_video(self, path: Path, length: int) -> bool:
        def rows(first: int, count: int) -> np.ndarray:
            data = np.fromfile(path, np.uint8, count * self.stride, offset=first * self.stride)
            return data.reshape(-1, self.stride)[:, : self._row_bytes]

        height = self.size[1]
        if not self.stride_was_given and self._padded_stride(length):
            return False
        if np.array_equal(first := rows(0, height), rows(height, height)):
            return True
        if not self.stride_was_given and is_garbled(first, self.layout):
            return False
        if height < SEAM_ROWS:
            return True
        seams = range(height, length // self.frame_bytes * height, height)[:_SEAMS_CHECKED]
        return not any(
            runs_on(rows(seam - height, SEAM_ROWS), rows(seam - SEAM_ROWS, 2 * SEAM_ROWS), self.layout)
            for seam in seams
        )

    def _hint(self, length: int) -> str:
        width, height = self.size
        fits = [
            f"--format {layout.name}"
            for depth in ("8", "10_CSI2P", "12_CSI2P", "16")
            if (layout := Layout.parse(f"S{self.layout.order}{depth}")).row_bytes(width) * height == length
        ]
        if length % self.stride == 0 and length >= 2 * self.stride:
            fits.append(f"--size {width}x{length // self.stride}")
        if stride := self._padded_stride(length):
            fits.append(f"--stride {stride}")
        elif length % height == 0 and self._row_bytes <= length // height < 2 * self.stride:
            fits.append(f"--stride {length // height}")
        hint = f"That would fit {' or '.join(fits)}." if fits else "Check --size, --format and --stride."
        if length < self.frame_bytes:
            return f"{hint} Otherwise the file is truncated."
        if length >= 2 * self.frame_bytes:
            counted = f"{width}x{height}x{self._divide(length)}"
            return f"{hint} If it holds several frames, use isp run or inputs.expand with --size {counted}."
        return hint


def split_count(size: Size | str) -> tuple[Size | str, int | None]:
    """The WxH and the N of a size WxHxN."""
    counted = _COUNTED_SIZE.fullmatch(size) if isinstance(size, str) else None
    return (counted[1], int(counted[2])) if counted else (size, None)
