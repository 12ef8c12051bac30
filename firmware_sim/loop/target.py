"""The device that the loop runs on, how the loop is tuned, and the TOML file that states both."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from firmware_sim.loop.profile_mode import ProfileMode
from isp.errors import IspError, blame, require_range
from isp.io.documents import read_toml
from isp.io.files import PathLike
from isp.io.spelling import plain, plain_keys
from isp.studies.baseline import Baseline, Medians

FORMAT_VERSION = 1
_FRONT_END = ("offset", "demosaic", "downscale")  # a profile taken with --staged has these apart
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


_KEYS = [
    *(field.name for field in fields(Target) if field.name not in ("name", "profile_mode")),
    "profile_scale",
]


def load_target(source: Target | PathLike | None) -> Target:
    """Costs in the file replace those of its `profile`, whose path is relative to the file."""
    if source is None or isinstance(source, Target):
        return source or Target()
    document = read_toml(source, "a target", FORMAT_VERSION)
    with blame(source):
        if not document:
            raise IspError("it sets nothing. Give fps, memory_kib or [costs_ms], or leave --target out.")
        settings = _known(document, _KEYS, "the file")
        control = _known(settings.pop("control", {}), [f.name for f in fields(Control)], "[control]")
        costs = _table(settings.pop("costs_ms", {}), "[costs_ms]")
        if "profile_scale" in settings and "profile" not in settings:
            raise IspError("profile_scale has no effect without a profile. Remove it, or scale [costs_ms].")
        scale = settings.pop("profile_scale", 1)
        if "profile" in settings:
            if not (isinstance(settings["profile"], str) and settings["profile"].isprintable()):
                raise IspError(f"profile = {settings['profile']!r}. Give a file's name in single quotes.")
            require_range("profile_scale", scale, 0, 1e6)
            settings["profile"] = profile = Path(source).parent / settings["profile"].replace("\\", "/")
            measured = Baseline.load(profile)
            mode, medians = measured.runs[0]
            settings["profile_mode"] = ProfileMode(profile, mode, measured.fingerprints)
            costs = plain_keys(_measured_costs(medians, scale)) | costs
        return Target(**settings, costs_ms=costs, control=Control(**control), name=str(source))


def _table(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise IspError(f"{place} is {value!r}. Make it a table.")
    return value


def _known(value: Any, keys: list[str], place: str) -> dict[str, Any]:
    table = _table(value, place)
    if unknown := [key for key in table if key not in keys]:
        raise IspError(f"{place} has the unknown key {unknown[0]!r}. Use {', '.join(keys)}.")
    return table


def _measured_costs(medians: Medians, scale: float) -> dict[str, float]:
    """Scaled costs by stage. A stage that ran in under half of its frames has none."""
    costs: Any = Counter()
    for stage, (median, _) in medians.items():
        if stage != "total" and median:
            costs["front_end" if stage in _FRONT_END else stage] += median * scale
    return dict(costs)
