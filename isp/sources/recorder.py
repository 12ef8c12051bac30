"""A camera, or any other input, to a recording: what `isp record` does."""

import math
import os
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Unpack

from isp.errors import IspError, blame, in_range
from isp.frame import Frame
from isp.io.files import OverwriteGuard, PathLike
from isp.parallel import Progress
from isp.sources.camera import Camera, is_camera
from isp.sources.camera.options import parse
from isp.sources.drops import DropCounter
from isp.sources.inputs import expand, files_of
from isp.sources.reader import ReadOptions
from isp.sources.recording import RecordingWriter


@dataclass(frozen=True)
class Recorded:
    """What `record` wrote."""

    output: str
    frames: int
    dropped: int
    size: tuple[int, int]
    format: str
    sensor: str
    warnings: tuple[str, ...]
    problem: str | None  # why it ended early; the frames before that are kept


def record(
    source: PathLike,
    output: PathLike,
    frames: int | None = None,
    *,
    progress: Progress | None = None,
    **reading: Unpack[ReadOptions],
) -> Recorded:
    """Record `frames` of a camera, or at most as many of another input, with the options of `isp.read`.

    A failure before the first frame raises. A later one ends the recording, and is its `problem`.
    """
    if frames is not None and not in_range(frames, 1, math.inf, whole=True):
        raise IspError(f"frames is {frames!r}. Give a whole number from 1.")
    writer, drops, problem = RecordingWriter(output), DropCounter(), None
    named = [value for value in reading.values() if isinstance(value, str | os.PathLike)]
    OverwriteGuard([*files_of(source), *named]).claim(output)
    total, stream = _stream(source, frames, reading)
    with writer, closing(stream):
        try:
            for frame in stream:
                writer.write(frame)
                drops.add(frame)
                if writer.count == 1:
                    first = frame.size, frame.layout.name, frame.sensor.name, frame.warnings
                if progress:
                    progress("frames", writer.count, total)
        except IspError as error:
            if not writer.count:
                raise
            problem = str(error)
    return Recorded(os.fspath(output), writer.count, drops.dropped, *first, problem)


def _stream(
    source: PathLike, frames: int | None, reading: ReadOptions
) -> tuple[int, Generator[Frame, None, None]]:
    if not is_camera(source):
        items = expand(source, **reading)[:frames]
        return len(items), (item.read() for item in items)
    with blame(source):
        count = frames or parse(os.fspath(source))[0].frames

    def captures() -> Generator[Frame, None, None]:
        with Camera(source, reading.get("sensor"), reading.get("black"), reading.get("white")) as camera:
            yield from islice(camera, count)

    return count, captures()
