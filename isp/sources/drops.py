"""Counting lost frames from the sensor's timestamps."""

from isp.frame import Frame


class DropCounter:
    """Give it every frame that arrives. Frames without a timestamp and a duration count no drops."""

    def __init__(self) -> None:
        self.dropped = 0
        self._last: tuple[float, float] | None = None

    def add(self, frame: Frame) -> int:
        """How many frames were lost just before this one."""
        now, microseconds = frame.metadata.get("SensorTimestamp"), frame.metadata.get("FrameDuration")
        if not (isinstance(now, int) and isinstance(microseconds, int) and microseconds > 0):
            self._last = None
            return 0
        before, earlier_microseconds = self._last or (now, microseconds)
        # Where the frame rate changes, the longer period keeps the change from counting as a loss.
        lost = max(round((now - before) / (1000 * max(microseconds, earlier_microseconds))) - 1, 0)
        self._last = now, microseconds
        self.dropped += lost
        return lost
