"""What happened to one frame."""

from dataclasses import dataclass, field
from typing import Any

from isp.result import Result, Triple
from isp.stages.viewfinder import Viewfinder


@dataclass(eq=False)
class FrameRecord:
    index: int
    time: float  # seconds, at the end of its exposure
    gains: Triple  # those it really got
    registers: tuple[float, ...]  # their codes
    gains_from: int | None  # the frame whose statistics gave them; None at the start, and when locked
    latency_ms: float | None  # since that frame's exposure
    locked: bool
    dropped: bool = False  # no buffer was free, so nothing below is known
    missed: bool = False  # it was finished more than a period after its exposure
    work_ms: float | None = None
    response_ms: float | None = None  # waiting and work
    recognised: bool = False  # a recognition came in
    engaged: tuple[str, ...] = ()  # the categories that have passed both thresholds
    written: Triple | None = None  # the smoothed gains that it sent to the registers
    result: Result | None = None  # its own estimate, unsmoothed; `image` is rendered with `gains`
    view: Viewfinder | None = field(default=None, repr=False)

    def as_dict(self) -> dict[str, Any]:
        """Everything but the pictures, ready for JSON."""
        own = {name: value for name, value in vars(self).items() if name not in ("result", "view")}
        estimate = self.result.as_dict() if self.result else {}
        return own | {
            "goal_gains": estimate.get("gains"),
            "illuminant": estimate.get("illuminant"),
            "initial_illuminant": estimate.get("initial_illuminant"),
            "categories": estimate.get("categories", {}),
        }
