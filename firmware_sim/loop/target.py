"""The device that the loop runs on, and how the loop is tuned."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from firmware_sim.loop.profile_mode import ProfileMode
from isp.errors import IspError, require_range
from isp.io.spelling import plain, plain_keys

MAX_INTERVAL = 1000
MAX_COST_MS = 1e6


@dataclass(frozen=True)
class Control:
    """The loop's tuning. Changes of gain and light are shares of 1."""

    interval: int = 4  # recognition starts on every such frame
    spread: bool = False  # its work is shared evenly among the frames of an interval
    score_margin: float = 0.5  # a detection starts above a score of 0, and ends this far below
    confirmations: int = 2  # recognitions in a row that must agree to start or end one
    coverage_margin: float = 0.25  # a segment joins this share above its coverage limit, and leaves at it
    speed: float = 0.3  # the share of the remaining way that the gains go in a frame
    still_slew: float = 0.004  # the most that they move in a frame while the scene is still
    slew: float = 0.015  # and while it changes
    cut: float = 0.1  # a sudden change of the gray-world light that lifts both limits

    def __post_init__(self) -> None:
        require_range("interval", self.interval, 1, MAX_INTERVAL, whole=True)
        require_range("confirmations", self.confirmations, 1, 100, whole=True)
        _require_flag("spread", self.spread)
        for name in ("score_margin", "coverage_margin", "cut"):
            require_range(name, getattr(self, name), 0, 100)
        require_range("speed", self.speed, 0.001, 1)
        require_range("slew", self.slew, 0.0001, 100)
        require_range("still_slew", self.still_slew, 0.0001, self.slew)


@dataclass(frozen=True)
class Target:
    """One processor behind a sensor. With no costs, work takes no time."""

    fps: float = 30
    gain_delay: int = 2  # frames from the statistics to the frame that gets their gains
    frame_buffers: int = 2  # frames held at once, the one in work included; a further one is dropped
    memory_kib: float | None = None
    packed: bool = False  # memory is counted at each signal's width, as in silicon
    costs_ms: Mapping[str, float] = field(default_factory=dict)  # by stage, or for all of a phase
    control: Control = field(default_factory=Control)
    name: str = "target"
    profile: Path | None = None  # where costs came from
    profile_mode: ProfileMode | None = None  # and what they were measured on

    def __post_init__(self) -> None:
        require_range("fps", self.fps, 0.01, 10_000)
        require_range("gain_delay", self.gain_delay, 0, 100, whole=True)
        require_range("frame_buffers", self.frame_buffers, 1, 100, whole=True)
        _require_flag("packed", self.packed)
        if self.memory_kib is not None:
            require_range("memory_kib", self.memory_kib, 1, 1e9)
        for stage, cost in self.costs_ms.items():
            require_range(f"costs_ms.{stage}", cost, 0, MAX_COST_MS)
        vars(self).update(costs_ms=plain_keys(self.costs_ms))

    def cost_ms(self, stage: str) -> float | None:
        """A file's keys are respelt, so `rgb-sift` is held as `rgb_sift`."""
        return self.costs_ms.get(plain(stage))

    def tuned(self, interval: int | None = None, spread: bool | None = None) -> "Target":
        """A copy with another schedule of recognition."""
        control = self.control
        interval, spread = (
            control.interval if interval is None else interval,
            control.spread if spread is None else spread,
        )
        return replace(self, control=replace(control, interval=interval, spread=spread))


def _require_flag(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise IspError(f"{name} = {value!r}. Give true or false.")
