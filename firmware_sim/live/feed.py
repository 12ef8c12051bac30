"""Frames as they come: from a camera, or from files that are played round and round."""

import time
from collections import deque
from functools import lru_cache

from firmware_sim.loop.shots import given_options
from isp.errors import IspError, require_range
from isp.frame import Frame
from isp.io.files import PathLike
from isp.sources.camera import Camera
from isp.sources.camera.controls import VIDEO_FPS
from isp.sources.inputs import expand
from isp.sources.reader import Reader


class CameraFeed:
    """Frames from a camera. `sample` is one to warm up on, taken before those that count."""

    def __init__(self, source: PathLike, fps: float | None, reader: Reader) -> None:
        if given := [name for name in given_options(reader) if name not in ("sensor", "black", "white")]:
            raise IspError(f"{source}: --{given[0]} describes a file. Choose a mode as in pi:mode=1640x1232.")
        self.camera = Camera(source, reader.sensor, reader.black, reader.white, fps=fps)
        self.problems: list[str] = []
        self.fps = self.camera.fps
        try:
            self.sample = self.camera.capture()
        except BaseException:
            self.close()
            raise

    def has_played_all(self) -> bool:
        return False

    def next(self) -> Frame:
        return self.camera.capture()

    def close(self) -> None:
        self.camera.close()


class FileFeed:
    """Frames from files, repeated. None is skipped to keep time; an unreadable one goes to `problems`."""

    camera = None

    def __init__(self, source: PathLike, fps: float | None, reader: Reader, paced: bool) -> None:
        self.problems: list[str] = []
        self._items, self._paced, self._due = deque(expand(source, **vars(reader))), paced, 0.0
        self._unplayed = len(self._items)
        self._frame_of = lru_cache(1)(lambda item: item.read())  # a lone still is decoded once
        self.sample = self._read()
        self._upcoming: Frame | None = self.sample
        microseconds = self.sample.metadata.get("FrameDuration")
        recorded = 1e6 / microseconds if isinstance(microseconds, int) and microseconds > 0 else None
        self.fps = fps if fps is not None else recorded or VIDEO_FPS
        require_range("fps", self.fps, 0.01, 10_000)

    def has_played_all(self) -> bool:
        """Return whether every readable frame has played. It reads ahead, as the rest may all be bad."""
        self._upcoming = self._upcoming or self._read()
        return self._unplayed < 0

    def next(self) -> Frame:
        frame = self._upcoming or self._read()
        self._upcoming = None
        if self._paced:
            # It makes up for a short delay, as a camera's buffers do, and does not race after a long one.
            now, period = time.monotonic(), 1 / self.fps
            self._due = max(self._due + period, now - 2 * period) if self._due else now
            time.sleep(max(self._due - now, 0))
        return frame

    def close(self) -> None:
        """No file is held open."""

    def _read(self) -> Frame:
        """Return the next frame that can be read."""
        while self._items:
            item = self._items.popleft()
            self._unplayed -= 1
            try:
                frame = self._frame_of(item)
            except IspError as error:
                self.problems.append(str(error))
                continue
            self._items.append(item)
            return frame
        raise IspError(self.problems.pop())
