"""A camera as a list of frames, for the commands that take batches."""

from collections.abc import Iterator
from typing import Any

from isp.errors import IspError, blame
from isp.frame import Frame
from isp.sources.camera.capture import Camera
from isp.sources.camera.options import parse


class Burst:
    """Opens the camera at the first read, and releases it after the last, on a failure, or when dropped."""

    def __init__(self, source: str, **levels: Any) -> None:
        with blame(source):
            self.count = parse(source)[0].frames
        self._source, self._levels = source, levels
        self._frames: Iterator[Frame] | None = None
        self._failure: str | None = None

    def read(self) -> Frame:
        """The next frame. After the last, a new burst starts."""
        if self._failure:
            raise IspError(self._failure)
        self._frames = self._frames or _bursts(self._source, self.count, self._levels)
        try:
            return next(self._frames)
        except IspError as error:
            self._failure = str(error)
            raise


def _bursts(source: str, count: int, levels: dict[str, Any]) -> Iterator[Frame]:
    while True:
        with Camera(source, **levels) as camera:
            for _ in range(count - 1):
                yield camera.capture()
            last = camera.capture()
        yield last
