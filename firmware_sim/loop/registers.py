"""A register whose writes take some frames to land."""

from collections import deque
from typing import Generic, TypeVar

Value = TypeVar("Value")


class DelayedRegister(Generic[Value]):
    """Holds a value, and the writes that have not reached it yet. Times are in nanoseconds."""

    def __init__(self, value: Value) -> None:
        self.current = value
        self._pending: deque[tuple[int, Value]] = deque()

    def send(self, value: Value, lands: int | None = None) -> None:
        """Have `value` take effect at `lands`. With no time it does so now, and earlier writes never do."""
        if lands is None:
            self.current = value
            self._pending.clear()
        else:
            self._pending.append((lands, value))

    def read(self, time: int) -> Value:
        """Return the value that a frame gets if it arrives at `time`."""
        while self._pending and self._pending[0][0] <= time:
            self.current = self._pending.popleft()[1]
        return self.current
