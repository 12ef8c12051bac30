"""Headerless Bayer dumps: frames end to end, each a run of equally long rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from isp.errors import IspError
from isp.frame import depth_of
from isp.layout import GROUPS, MAX_PIXELS, ORDERS, Layout, Size, parse_size
from isp.sensor.description import Levels

SUFFIXES = frozenset({".raw", ".bin"})

_MAX_FRAMES = 500_000
_SEAMS_CHECKED = 3
_SEAM_ROWS = 16
_FEWEST_SAMPLES = 32  # along a side, for a verdict
_NOISY_BYTE = 16  # the most by which neighbouring 8-bit samples of a plain surface differ, on average
_RUN = 16  # samples that are averaged, so that noise does not hide a seam
_BYTES_CHECKED = 1 << 24  # of a frame, before a hint suggests its shape
_V4L2_8_BIT = ("RGGB", "GRBG", "GBRG")
_USUAL_DEPTHS = ("8", "10_CSI2P", "12_CSI2P", "14_CSI2P", "16")
_ALIGNMENTS = (16, 32, 64, 128)  # bytes, to which cameras pad their rows
_MOST_PADDING = 256  # bytes a row, up to which a hint looks for a video's stride
_COUNTED_SIZE = re.compile(r"(.+[xX×].+)[xX×]\s*([1-9][0-9]{0,8})\s*")


@dataclass(frozen=True)
class DumpShape:
    """Where the frames and rows of a dump lie."""

    size: Size
    layout: Layout
    stride: int
    stride_was_given: bool
    stated_frames: int | None  # the N of a size WxHxN
    is_depth_assumed: bool = False  # the format is a bare order, and no white level gives its depth

    @staticmethod
    def of(
        size: Size | str | None, format: str | None, stride: int | None, white: Levels | None, length: int
    ) -> "DumpShape":
        """Check what the user said about a dump of `length` bytes. `white` gives a bare order its depth."""
        if size is None or format is None:
            raise IspError("a headerless dump needs --size WxH and --format, such as SBGGR10_CSI2P.")
        size, frames = split_count(size)
        size, layout = parse_size(size), Layout.parse(str(format), depth_of(white))
        if not isinstance(stride, int | np.integer | None):
            raise IspError(f"stride is {stride!r}. Give a whole number of bytes.")
        # V4L2's codes for three 8-bit formats are bare orders. They are meant where 16 bits cannot be.
        is_depth_assumed = str(format).strip().upper().removeprefix("S") in ORDERS and not white
        if (
            is_depth_assumed
            and format in _V4L2_8_BIT
            and length == (stride or size[0]) * size[1] * (frames or 1)
        ):
            layout = Layout.parse(format, 8 if (stride or 0) < 2 * size[0] else 16)
        row_step = layout.row_bytes(size[0]) if stride is None else int(stride)
        return DumpShape(size, layout, row_step, stride is not None, frames, is_depth_assumed)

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
        if self.stride < self.row_bytes or not 2 <= length / self.frame_bytes <= _MAX_FRAMES:
            return 1
        count = self._frames_in(length)
        if self.stated_frames:
            return count if count == self.stated_frames else 1
        return count if self._looks_like_video(path, length) else 1

    def read(self, path: Path, length: int, index: int | None) -> np.ndarray:
        """The uint8 rows of frame `index`, or of the file's only frame."""
        if self.stride < (row_bytes := self.row_bytes):
            raise IspError(
                f"{self} has rows of {row_bytes} bytes, so needs at least {row_bytes * self.size[1]} bytes, "
                f"not {self.frame_bytes}; the file has {length}. Give --stride in bytes, not pixels."
            )
        if self.stated_frames not in (None, self._frames_in(length)):
            raise IspError(
                f"{self} needs {self.frame_bytes} bytes a frame, and the file has {length}: "
                f"{length / self.frame_bytes:g} frames, not {self.stated_frames}. {self._hint(path, length)}"
            )
        if index is None and length != self.frame_bytes:
            is_whole = not self.stated_frames and length % self.frame_bytes == 0
            misreading = is_whole and self._misreading(self._rows(path, 0, self.size[1]))
            hint = f"As a video, {misreading}" if misreading else self._hint(path, length)
            raise IspError(f"{self} needs {self.frame_bytes} bytes, but the file has {length}. {hint}")
        rows = np.fromfile(path, np.uint8, self.frame_bytes, offset=(index or 0) * self.frame_bytes)
        if rows.size < self.frame_bytes:
            raise IspError(
                f"{self} needs {self.frame_bytes} bytes a frame, but only {rows.size} of the file's {length} "
                "are left. The capture was cut short, or --size, --format or --stride is wrong."
            )
        rows = rows.reshape(-1, self.stride)
        if index is None and not self.stated_frames and (misreading := self._misreading(rows[:, :row_bytes])):
            raise IspError(misreading)
        return rows

    def warning(self, rows: np.ndarray, length: int, index: int | None) -> str | None:
        """Return a warning if the file's length fits this shape but its contents leave room for doubt."""
        if self.stated_frames or index:
            return None
        if index == 0:
            return (
                f"Read as several frames: {self} needs {self.frame_bytes} bytes and "
                f"the file has {length}. If it is one frame, check --size and --format."
            )
        if _is_garbled(rows[:, : self.row_bytes], self.layout):
            return f"The rows do not line up as {self}. If the picture is garbled, check --size and --format."
        return None

    @property
    def row_bytes(self) -> int:
        """The length of a row without padding."""
        return self.layout.row_bytes(self.size[0])

    def _misreading(self, rows: np.ndarray) -> str | None:
        """Why a frame's unpadded `rows` are plainly not of this shape, though the file's length fits it."""
        width, height = self.size
        if self.is_depth_assumed and self.layout.bits == 16 and _are_byte_pairs(rows):
            order = self.layout.order
            return (
                f"{order} alone means 16 bits, but each byte looks like a sample. "
                f"Give --format S{order}8, or S{order}16 if the samples do have 16 bits."
            )
        # Two rows of a much narrower frame lie in one of these, so banding would speak for it.
        could_be_swapped = (
            width * self.layout.row_bytes(height) == rows.size == self.frame_bytes
            and height / 2 < width < 2 * height
        )
        if could_be_swapped and _line_up_better(rows.reshape(width, -1), rows, self.layout):
            return (
                f"the rows do not line up as {width}x{height}, but they do as {height}x{width}. "
                f"Give --size {height}x{width}."
            )
        return None

    def _frames_in(self, length: int) -> int:
        return -(-length // self.frame_bytes)

    def _usual_strides(self, length: int) -> list[int]:
        """The strides that cameras use for these rows, and that divide the file into whole frames."""
        strides = {-(-self.row_bytes // step) * step for step in _ALIGNMENTS}
        return sorted(stride for stride in strides if length % (stride * self.size[1]) == 0)

    def _rows(self, path: Path, first: int, count: int) -> np.ndarray:
        """uint8 rows without their padding."""
        data = np.fromfile(path, np.uint8, count * self.stride, offset=first * self.stride)
        return data.reshape(-1, self.stride)[:, : self.row_bytes]

    def _looks_like_video(self, path: Path, length: int) -> bool:
        rows, height = partial(self._rows, path), self.size[1]
        if not self.stride_was_given and length % self.frame_bytes and self._usual_strides(length):
            return False
        if self._misreading(first := rows(0, height)):
            return False
        if np.array_equal(first, rows(height, height)):
            return True
        if not self.stride_was_given and _is_garbled(first, self.layout):
            return False
        if height < _SEAM_ROWS:
            return True
        seams = range(height, length // self.frame_bytes * height, height)[:_SEAMS_CHECKED]
        return not any(
            _continues_past_seam(
                rows(seam - height, _SEAM_ROWS), rows(seam - _SEAM_ROWS, 2 * _SEAM_ROWS), self.layout
            )
            for seam in seams
        )

    def _hint(self, path: Path, length: int) -> str:
        """The options that would open the file. Each is tried on its first rows before it is suggested."""
        tried = {shape: shape.first_rows(path) for shape in self._alternatives(length)}
        fitting = [shape for shape, rows in tried.items() if shape.fits_depth(rows)]
        fitting = [shape for shape in fitting if not _is_garbled(tried[shape], shape.layout)] or fitting
        stills = [self._options_for(shape) for shape in fitting if shape.frame_bytes == length]
        videos = [self._video_options(shape, path, length) for shape in fitting if shape.frame_bytes < length]
        hints = [f"That would fit {' or '.join(stills)}."] if stills else []
        several = "If it holds several frames, use isp run or inputs.expand"
        if videos:
            hints.append(f"{several} with {' or '.join(videos)}.")
        elif self.count_frames(path, length) > 1:
            hints.append(f"{several}.")
        hint = " ".join(hints) or "Check --size, --format and --stride."
        return f"{hint} Otherwise the file is truncated." if length < self.frame_bytes else hint

    def _alternatives(self, length: int) -> Iterator["DumpShape"]:
        """Shapes with another format, height or stride, or this one as a video, that leave no byte over."""
        (width, height), plain = self.size, replace(self, stated_frames=None)
        for depth in _USUAL_DEPTHS:
            layout = Layout.parse(f"S{self.layout.order}{depth}")
            row_bytes = layout.row_bytes(width)
            if row_bytes * height == length and row_bytes != self.row_bytes:
                yield replace(plain, layout=layout, stride=row_bytes)
        if length % self.stride == 0 and 2 <= length // self.stride <= MAX_PIXELS // width:
            yield replace(plain, size=(width, length // self.stride))
        strides = [self.stride, *self._usual_strides(length)]
        if length % self.frame_bytes and len(strides) == 1:  # Some receivers pad more than alignment needs.
            first = -(-self.row_bytes // _ALIGNMENTS[0]) * _ALIGNMENTS[0]
            strides += range(first, self.row_bytes + _MOST_PADDING + 1, _ALIGNMENTS[0])
        if self.row_bytes <= length // height < 2 * self.stride:
            strides.append(length // height)
        for stride in strides:
            if length % (stride * height) == 0 and length // (stride * height) <= _MAX_FRAMES:
                yield replace(plain, stride=stride)

    def first_rows(self, path: Path) -> np.ndarray:
        """Read as much of the first frame as a hint is checked on."""
        return self._rows(path, 0, min(self.size[1], _BYTES_CHECKED // self.stride))

    def fits_depth(self, rows: np.ndarray) -> bool:
        """Whether the samples of `rows` stay within the depth."""
        word_type = self.layout.word_type
        return not (word_type and int(rows.view(word_type).max(initial=0)) >> self.layout.bits)

    def _video_options(self, video: "DumpShape", path: Path, length: int) -> str:
        """The count is stated, unless another stride is all that the file needs to be read as a video."""
        count = length // video.frame_bytes
        is_restrided = video.stride != self.stride and not self.stated_frames
        if is_restrided and replace(video, stride_was_given=True).count_frames(path, length) == count:
            return self._options_for(video)
        return self._options_for(replace(video, stated_frames=count))

    def _options_for(self, other: "DumpShape") -> str:
        """What to give in place of the present options, to describe `other`."""
        options = []
        if other.stated_frames or (other.size, None) != (self.size, self.stated_frames):
            sides = (*other.size, other.stated_frames) if other.stated_frames else other.size
            options.append(f"--size {'x'.join(map(str, sides))}")
        if other.layout != self.layout:
            options.append(f"--format {other.layout.name}")
        if other.stride != (self.stride if self.stride_was_given else other.row_bytes):
            options.append(f"--stride {other.stride}")
        return " ".join(options)


def split_count(size: Size | str) -> tuple[Size | str, int | None]:
    """The WxH and the N of a size WxHxN."""
    counted = _COUNTED_SIZE.fullmatch(size) if isinstance(size, str) else None
    return (counted[1], int(counted[2])) if counted else (size, None)


def _is_garbled(rows: np.ndarray, layout: Layout) -> bool:
    """Whether the rows are plainly no picture: they do not line up, or 8-bit samples are halves of 16."""
    if len(rows) < _FEWEST_SAMPLES:
        return False
    tops = np.arange(0, len(rows) - 2, len(rows) // _FEWEST_SAMPLES)
    upper, lower = _samples(rows[tops], layout), _samples(rows[tops + 2], layout)
    if upper.shape[1] < _FEWEST_SAMPLES:
        return False
    same_colour = 1 if layout.packing.startswith("csi2p") else 2
    across = np.abs(upper[:, same_colour:] - upper[:, :-same_colour])
    if np.median(np.abs(lower - upper)) > 3 * np.median(across) > 0:
        return True
    return layout.packing == "u8" and bool(np.median(across[:, ::2]) > 4 * (np.median(across[:, 1::2]) + 1))


def _line_up_better(rows: np.ndarray, other: np.ndarray, layout: Layout) -> bool:
    """Whether `rows` resemble those below them far more than `other` do, which hold the same bytes."""
    if min(len(rows), len(other)) < 2 * _FEWEST_SAMPLES:
        return False

    def gaps(image: np.ndarray, down: int) -> np.ndarray:
        tops = np.arange(0, len(image) - down, len(image) // _FEWEST_SAMPLES)
        upper, lower = (_runs(_samples(image[each], layout)) for each in (tops, tops + down))
        return np.abs(upper - lower).mean(axis=1)

    # Nearly all of the other's rows must fit worse, and at two distances, since stripes may repeat at one.
    return all(
        0 < factor * np.median(gaps(rows, down)) < np.percentile(gaps(other, down), 15)
        for down, factor in ((2, 2), (4, 1.2))
    )


def _are_byte_pairs(rows: np.ndarray) -> bool:
    """Whether 16-bit words are plainly two 8-bit samples.

    Where a true word's high byte varies, its low byte is mere noise. A sample beside another shows the same
    picture, or in a dark or plain one is as calm. A left-justified word's padding is constant instead.
    """
    even_rows = rows[:: 2 * (len(rows) // (4 * _FEWEST_SAMPLES) or 1)].astype(np.int32)
    low, high = even_rows[:, ::4], even_rows[:, 1::4]
    # Each word counts once, or a clipped area would decide.
    highs, lows = np.divmod(np.unique(256 * high + low), 256)
    if low.shape[1] < _FEWEST_SAMPLES or len(highs) == len(np.unique(highs)):  # 8 bits, scaled to 16
        return False
    is_varied = min(len(np.unique(lows)), len(np.unique(highs)), len(lows) / 8) >= _FEWEST_SAMPLES
    if is_varied and np.corrcoef(lows, highs)[0, 1] > 0.5:
        return True
    moves = high[:, 1:] != high[:, :-1]
    both_vary = min(moves.mean(), 2 * np.mean(low[:, 1:] != low[:, :-1])) > 0.25
    return bool(both_vary) and all(
        _gap(each[:, 1:][moves], each[:, :-1][moves]) < _NOISY_BYTE for each in (low, high)
    )


def _continues_past_seam(top: np.ndarray, seam: np.ndarray, layout: Layout) -> bool:
    """Whether a picture goes on past what should be its last row.

    `top` is a frame's first _SEAM_ROWS rows; `seam` is its last as many, and the next frame's first. In a
    video the next frame starts as this one did, or as something new; only in one picture does it start
    as this one ended.
    """
    samples = _samples(np.vstack([top, seam]), layout)
    if samples.shape[1] < _FEWEST_SAMPLES:
        return False
    start, end, after = _runs(samples).reshape(
        3, _SEAM_ROWS // 2, -1
    )  # in pairs of rows, so that colours match
    usual = (_gap(end[:-1], end[1:]) + _gap(after[:-1], after[1:])) / 2
    across, to_own_start = _gap(end[-1], after[0]), _gap(end[-1], start[0])
    is_no_repeat = _gap(start, after) > 2 * usual and _gap(start[0], after[0]) > 1.3 * across
    return is_no_repeat and across <= 2 * usual and to_own_start > 1.3 * across


def _runs(samples: np.ndarray) -> np.ndarray:
    return samples[:, : samples.shape[1] // _RUN * _RUN].reshape(len(samples), -1, _RUN).sum(axis=2)


def _gap(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.abs(first - second).mean())


def _samples(rows: np.ndarray, layout: Layout) -> np.ndarray:
    """int32. Of CSI-2 packing only the first byte of each group: always the high bits of one colour."""
    if layout.packing == "pisp":
        from isp.fixed.memory import read_only
        from isp.stages.unpack import decompress

        samples = np.empty(rows.shape, np.uint16)
        decompress(read_only(rows), samples)
    elif layout.is_packed:
        samples = rows[:, :: GROUPS[layout.packing][1]]
    else:
        samples = rows.view(layout.word_type) if layout.word_type else rows
    return samples.astype(np.int32)
