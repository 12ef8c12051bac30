"""Simulated time on the target's one processor, in whole nanoseconds so that no deadline is a near thing."""

from collections import deque
from functools import cache

from firmware_sim.loop.target import Target

SECOND, MILLISECOND = 10**9, 10**6


class Processor:
    """Works on frames in their order, each to its end. A frame is due one period after it arrived."""

    def __init__(self, target: Target) -> None:
        self.period = round(SECOND / target.fps)
        self.now = 0
        self._buffers = target.frame_buffers
        self._cost = cache(lambda stage: round((target.cost_ms(stage) or 0) * MILLISECOND))
        self._releases: deque[int] = deque()  # when each buffer in use becomes free

    def admit(self, arrival: int) -> bool:
        """Start on a frame as soon as the last is done. False if no buffer is free for it."""
        while self._releases and self._releases[0] <= arrival:
            self._releases.popleft()
        if len(self._releases) >= self._buffers:
            return False
        self.now = self._releases[-1] if self._releases else arrival
        return True

    def cost(self, stages: list[str]) -> int:
        return sum(map(self._cost, stages))

    def work(self, duration: int) -> None:
        self.now += duration

    def periods_late(self, arrival: int) -> int:
        """How many deadlines have passed since a frame arrived."""
        return max((self.now - arrival - 1) // self.period, 0)

    def release(self) -> None:
        self._releases.append(self.now)
