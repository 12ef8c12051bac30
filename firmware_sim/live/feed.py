"""Frames as they come: from a camera, or from files that are played round and round."""

import math
import threading
from collections import deque
from functools import lru_cache
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from firmware_sim.loop.shots import given_options
from isp.errors import IspError, in_range, require_range
from isp.frame import Frame
from isp.io.files import PathLike, as_path
from isp.sources.camera import Camera, fake_defaults
from isp.sources.camera.controls import VIDEO_FPS
from isp.sources.inputs import expand, is_dataset
from isp.sources.reader import Reader

STILLS_FPS = 0.5
FORWARD, BACK = 1, -1


class FedFrame(NamedTuple):
    """A frame, and where it comes from."""

    frame: Frame
    name: str  # of the camera, the still's file, or the frame in a clip
    fps: float  # the rate that it is meant to come at
    clip: str | None  # the camera, recording or dump that it is one frame of; None for a still
    place: tuple[int, int] | None = None  # its number among the frames of the files, and their count
    file: Path | None = None  # the still's file, if that can be read without a dataset's row
    by_hand: bool = False  # a control brought it, so the time since the last frame is no rate

    def follows(self, last: "FedFrame") -> bool:
        """Return whether this is the frame after `last`, of one camera or clip."""
        is_next = not (self.place and last.place) or self.place[0] == last.place[0] + 1
        return self.clip is not None and self.clip == last.clip and is_next


class CameraFeed:
    """Frames from a camera. `sample` is one to warm up on, taken before those that count.

    `due` is the time, by `time.monotonic`, at which the next frame should come.
    """

    paused = False

    def __init__(self, source: PathLike, fps: float | None, reader: Reader) -> None:
        if given := [name for name in given_options(reader) if name not in ("sensor", "black", "white")]:
            raise IspError(f"{source}: --{given[0]} describes a file. Choose a mode as in pi:mode=1640x1232.")
        scene = fake_defaults(source, scene="pan")  # one that moves, and that has memory colours
        self.camera = Camera(source, reader.sensor, reader.black, reader.white, fps=fps, **scene)
        self.problems: list[str] = []
        try:
            self.sample = self.next()
        except BaseException:
            self.close()
            raise

    def has_played_all(self) -> bool:
        return False

    def next(self) -> FedFrame:
        frame, camera = self.camera.capture(), self.camera
        self.due = monotonic() + 1 / min(camera.fps, _stated_fps(frame) or math.inf)
        return FedFrame(frame, camera.name, camera.fps, camera.name)

    def why_late(self) -> tuple[str, str]:
        """Return the cause of a frame that is overdue, and some advice."""
        return "the camera sends nothing", (
            "Check the camera's cable and the power supply. The run ends if no frame comes "
            f"within the camera's timeout of {self.camera.options.timeout:g} s."
        )

    def close(self) -> None:
        self.camera.close()


class FileFeed:
    """Frames from files, repeated. None is skipped to keep time; an unreadable one goes to `problems`.

    One thread takes the frames; any may call `pause`, `play` and `skip`.
    """

    camera = None

    def __init__(self, source: PathLike, fps: float | None, reader: Reader, paced: bool) -> None:
        if fps is not None:
            require_range("fps", fps, 0.01, 10_000)
        self.problems: list[str] = []
        self.paused = False
        self._items, self._fps, self._paced = expand(source, **vars(reader)), fps, paced
        self._is_dataset = is_dataset(as_path(source))
        self._last, self._way = -1, FORWARD  # the item that was played last, and how it was reached
        self._due: float | None = None  # None for at once
        self._skips, self._pressed, self._pressed_at = deque[int](), threading.Condition(), monotonic()
        self._frame_of = lru_cache(1)(lambda item: item.read())  # also keeps the frame that is read ahead
        self.sample = self._read(FORWARD)[1]

    @property
    def due(self) -> float:
        """The time, by `time.monotonic`, at which the next frame should come."""
        return self._pressed_at if self._due is None else self._due

    def has_played_all(self) -> bool:
        """Return whether every readable frame has played. It reads ahead, as the rest may all be bad."""
        return self._read(FORWARD)[0] <= self._last

    def next(self) -> FedFrame:
        if not self._skips:
            self._read(FORWARD)  # while the last frame is on show
        self._way, by_hand = self._wait()
        self._last, fed = self._read(self._way)
        with self._pressed:
            now, period = monotonic(), self._paced / fed.fps
            # A clip makes up for a short delay, as a camera's buffers do, and does not race after a long one.
            earliest = now - period if fed.clip else now + period
            planned = now + period if self._due is None else max(self._due + period, earliest)
            self._due = None if self._skips else math.inf if self.paused else planned
        return fed._replace(by_hand=by_hand)

    def pause(self) -> None:
        with self._pressed:
            self.paused = True
            self._set_due(None if self._skips else math.inf)

    def play(self) -> None:
        with self._pressed:
            if self.paused:
                self.paused = False
                self._set_due(None)

    def skip(self, way: int) -> None:
        """Pause, and give the frame that lies `FORWARD` or `BACK`."""
        with self._pressed:
            self.paused = True
            self._skips.append(way)
            self._set_due(None)

    def leave_out(self, problem: str) -> None:
        """Never give the last frame again, and go on at once to the one beyond it."""
        self._remove(self._last, problem)
        with self._pressed:
            self._last -= self._way == FORWARD
            if self.paused:
                self._skips.appendleft(self._way)
            self._set_due(None)

    def why_late(self) -> tuple[str, str]:
        """Return the cause of a frame that is overdue, and some advice."""
        return "a file is still being read", f"Reading {self._reading}"

    def close(self) -> None:
        """No file is held open."""

    def _set_due(self, due: float | None) -> None:
        self._due, self._pressed_at = due, monotonic()
        self._pressed.notify_all()

    def _wait(self) -> tuple[int, bool]:
        """Wait until a frame is due. Return the way to it, and whether a control asked for it."""
        with self._pressed:
            while self._due is not None and (seconds := self._due - monotonic()) > 0:
                self._pressed.wait(None if self.paused else seconds)
            return self._skips.popleft() if self._skips else FORWARD, self._due is None

    def _read(self, way: int) -> tuple[int, FedFrame]:
        """Return the index and the frame of the nearest item on that side of the last that can be read."""
        while True:
            index = (self._last + way) % len(self._items)
            item = self._items[index]
            self._reading = item.name
            try:
                frame = self._frame_of(item)
            except IspError as error:
                self._remove(index, str(error))
                self._last -= index <= self._last
                continue
            place = index + 1, len(self._items)
            if item.index is not None:
                fps = self._fps or _stated_fps(frame) or VIDEO_FPS
                return index, FedFrame(frame, item.name, fps, str(item.path), place)
            file = None if self._is_dataset else item.path
            return index, FedFrame(frame, item.name, self._fps or STILLS_FPS, None, place, file)

    def _remove(self, index: int, problem: str) -> None:
        if len(self._items) == 1:
            raise IspError(problem)
        del self._items[index]
        self.problems.append(problem)


def _stated_fps(frame: Frame) -> float | None:
    microseconds = frame.metadata.get("FrameDuration", 0)
    return 1e6 / microseconds if in_range(microseconds, 100, 10**9, whole=True) else None
