"""The device that the loop runs on, how the loop is tuned, and the TOML file that states both."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from firmware_sim.loop.profile_mode import ProfileMode
from isp.errors import IspError, blame, require_range
from isp.io.documents import read_toml
from isp.io.files import PathLike
from isp.io.schema import Flag, between, check_fields, check_table
from isp.io.spelling import plain, plain_keys
from isp.sources.readout import MAINS_HZ
from isp.stages.fused import FusedFrontEnd
from isp.studies.baseline import Baseline, Medians

FORMAT_VERSION = 1
_FRONT_END = [part.name for part in FusedFrontEnd.parts]  # a profile taken with --staged has these apart
MAX_INTERVAL = 1000
MAX_COST_MS = 1e6
_SLOWEST_BEAT = 0.06  # of a flicker in a frame; slower bands change the picture too little to be found


@dataclass(frozen=True)
class Control:
    """The loop's tuning. Changes of gain and light are shares of 1."""

    interval: Annotated[int, between(1, MAX_INTERVAL)] = 4  # recognition starts on every such frame
    spread: Flag = False  # its work is shared evenly among the frames of an interval
    # A detection starts above a score of 0, and ends this far below.
    score_margin: Annotated[float, between(0, 100)] = 0.5
    # Recognitions in a row that must agree to start or end one.
    confirmations: Annotated[int, between(1, 100)] = 2
    # A segment joins this share above its coverage limit, and leaves at it.
    coverage_margin: Annotated[float, between(0, 100)] = 0.25
    # The share of the remaining way that the gains go in a frame.
    speed: Annotated[float, between(0.001, 1)] = 0.3
    still_slew: float = 0.004  # the most that they move in a frame while the scene is still
    slew: Annotated[float, between(0.0001, 100)] = 0.015  # and while it changes
    # A sudden change of the gray-world light that lifts both limits.
    cut: Annotated[float, between(0, 100)] = 0.1
    # The share of the remaining stops that exposure goes in a frame.
    exposure_speed: Annotated[float, between(0.001, 1)] = 0.5
    # Exposure rests until its goal is this many stops away.
    exposure_band: Annotated[float, between(0, 2)] = 0.06
    # Exposure times are whole flickers of a lamp on these mains.
    mains_hz: Annotated[Literal["auto", 50, 60], Meta(description='50, 60 or "auto"')] = "auto"

    def __post_init__(self) -> None:
        check_fields(self)
        require_range("still_slew", self.still_slew, 0.0001, self.slew)


@dataclass(frozen=True)
class Target:
    """One processor behind a sensor. With no costs, work takes no time."""

    fps: Annotated[float, between(0.01, 10_000)] = 30
    # Frames from the statistics to the frame that gets their gains.
    gain_delay: Annotated[int, between(0, 100)] = 2
    # Frames held at once, the one in work included; a further one is dropped.
    frame_buffers: Annotated[int, between(1, 100)] = 2
    memory_kib: float | None = None
    packed: Flag = False  # memory is counted at each signal's width, as in silicon
    costs_ms: Mapping[str, float] = field(default_factory=dict)  # by stage, or for all of a phase
    control: Control = field(default_factory=Control)
    name: str = "target"
    profile: Path | None = None  # where costs came from
    profile_mode: ProfileMode | None = None  # and what they were measured on
    # Frames from the statistics to the frame that gets their exposure time and analogue gain.
    exposure_delay: Annotated[int, between(1, 100)] = 2

    def __post_init__(self) -> None:
        check_fields(self)
        if self.memory_kib is not None:
            require_range("memory_kib", self.memory_kib, 1, 1e9)
        for stage, cost in self.costs_ms.items():
            require_range(f"costs_ms.{stage}", cost, 0, MAX_COST_MS)
        vars(self).update(costs_ms=plain_keys(self.costs_ms))

    def cost_ms(self, stage: str) -> float | None:
        """Return a stage's cost, or None if it has none. `rgb-sift` and `rgb_sift` are the same name.

        Where a user's stage parts the fused front end, the last part is charged the cost of the whole.
        """
        cost, whole = self.costs_ms.get(plain(stage)), self.costs_ms.get(FusedFrontEnd.name)
        if whole is not None and stage in _FRONT_END:
            return (cost or 0) + whole * (stage == _FRONT_END[-1])
        return cost

    def why_mains_are_hidden(self) -> str | None:
        """Return why the loop cannot avoid the flicker of lamps at this frame rate; None if it can."""
        beats = (abs(2 * hz / self.fps - round(2 * hz / self.fps)) for hz in MAINS_HZ)
        if self.control.mains_hz != "auto" or max(beats) > _SLOWEST_BEAT:
            return None
        return (
            f"at {self.fps:g} frames a second, the bands of lamps hardly move under 50 or 60 Hz mains, so "
            "the loop cannot tell which to avoid. Set mains_hz under a target's [control], or change fps."
        )

    def tuned(self, interval: int | None = None, spread: bool | None = None) -> "Target":
        """Return a copy with another schedule of recognition."""
        control = self.control
        interval = control.interval if interval is None else interval
        spread = control.spread if spread is None else spread
        return replace(self, control=replace(control, interval=interval, spread=spread))


_KEYS = [
    *(field.name for field in fields(Target) if field.name not in ("name", "profile_mode")),
    "profile_scale",
]


def load_target(source: Target | PathLike | None) -> Target:
    """Read a target file. Its costs replace those of its `profile`, whose path is relative to it.

    A JSON file is a profile, and stands for a target that sets nothing else.
    """
    if source is None or isinstance(source, Target):
        return source or Target()
    if Path(source).suffix.lower() == ".json":
        return Target(**_of_profile(Path(source), 1), name=str(source))
    document = read_toml(source, "a target", FORMAT_VERSION)
    with blame(source):
        if not document:
            raise IspError("it sets nothing. Give fps, memory_kib or [costs_ms], or leave --target out.")
        settings = check_table("the file", document, _KEYS)
        control = check_table("[control]", settings.pop("control", {}), [f.name for f in fields(Control)])
        costs = check_table("[costs_ms]", settings.pop("costs_ms", {}))
        if "profile_scale" in settings and "profile" not in settings:
            raise IspError("profile_scale has no effect without a profile. Remove it, or scale [costs_ms].")
        scale = settings.pop("profile_scale", 1)
        if "profile" in settings:
            if not (isinstance(settings["profile"], str) and settings["profile"].isprintable()):
                raise IspError(f"profile = {settings['profile']!r}. Give a file's name in single quotes.")
            require_range("profile_scale", scale, 0, 1e6)
            settings |= _of_profile(Path(source).parent / settings["profile"].replace("\\", "/"), scale)
            costs = settings.pop("costs_ms") | costs
        return Target(**settings, costs_ms=costs, control=Control(**control), name=str(source))


def _of_profile(path: Path, scale: float) -> dict[str, Any]:
    """Return the members of a `Target` that a profile gives."""
    measured = Baseline.load(path)
    mode, medians = measured.runs[0]
    return {
        "profile": path,
        "profile_mode": ProfileMode(path, mode, measured.fingerprints, bool(measured.instructions)),
        "costs_ms": plain_keys(_measured_costs(medians, scale)),
    }


def _measured_costs(medians: Medians, scale: float) -> dict[str, float]:
    """Return scaled costs by stage. A stage that ran in under half of its timed frames has none."""
    costs: Any = Counter()
    for stage, (median, _) in medians.items():
        if stage != "total" and median:
            costs[FusedFrontEnd.name if stage in _FRONT_END else stage] += median * scale
    return dict(costs)
