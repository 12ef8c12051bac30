"""A finished run of the loop, and the figures that sum it up."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from firmware_sim.loop.budget import OTHERS, Workload
from firmware_sim.loop.frame_loop import FrameRecord
from firmware_sim.loop.target import Target
from isp.metrics import angular_error
from isp.options import option_name
from isp.result import Triple

SETTLED_DEGREES = 1
SETTLED_EXPOSURE = 0.1  # a share of its end
_TRIPLES = ("written", "goal_gains", "illuminant", "initial_illuminant")  # None in some frames


@dataclass(eq=False)
class Simulation:
    target: Target
    scenario: str | None = None
    event: int | None = None  # the frame at which the scenario changes abruptly
    settings: dict[str, Any] = field(default_factory=dict)
    source: str | None = None  # the first frame's file
    workload: Workload = field(default_factory=lambda: Workload({}, {}))
    records: list[FrameRecord] = field(default_factory=list)  # without their pictures
    files: list[str | None] = field(default_factory=list)
    lights: list[Triple | None] = field(default_factory=list)  # the true ones
    memory: dict[str, Any] = field(default_factory=dict)
    fit: dict[str, Any] | None = None
    mains_hz: int | None = None  # whose flicker the last exposure time avoided, if the loop set it
    warnings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # a line for each frame that could not be used

    @cached_property
    def errors(self) -> list[float | None]:
        """Degrees between each frame's gains and its true light, where that is known."""
        errors = angular_error(applied_lights(self.records), [light or (1, 1, 1) for light in self.lights])
        return [error if light else None for error, light in zip(errors.tolist(), self.lights, strict=True)]

    @cached_property
    def summary(self) -> dict[str, Any]:
        known = [error for error in self.errors if error is not None]
        return {
            **timing(self.records, self.target),
            **steadiness(self.records),
            "mean_error": float(np.mean(known)) if known else None,
            "settling": settling(self.records, self.event),
            "exposure_settling": exposure_settling(self.records, self.event),
            "mains_hz": self.mains_hz,
            "worst_case": self.workload.as_dict(self.target),
            "memory": self.memory,
            "meets_target": not self.shortfalls(),
            "fit": self.fit,
        }

    def shortfalls(self) -> list[str]:
        """Return a line for each way in which the target is not met."""
        lines = self._missing_costs(), self.lateness(), self._memory_shortfall()
        return [f"{self.target.name}: {line}" for line in lines if line]

    @property
    def lacks_costs(self) -> bool:
        """Whether the target gives some costs, but too few to show that the frame rate holds."""
        return bool(self.target.costs_ms and self.workload.without_cost)

    def _missing_costs(self) -> str | None:
        if not self.lacks_costs:
            return None
        again = "Profile the worst case with this release, or give" if self.target.profile else "Give"
        return (
            f"there is no cost for {', '.join(self.workload.without_cost)}. {again} them in a target's "
            f"[costs_ms], one by one or together as {OTHERS} = MS. Work that other hardware does costs 0."
        )

    def lateness(self) -> str | None:
        """Return why these frames, or the worst case, miss the frame rate, and what would help; or None."""
        target, worst = self.target, self.workload.as_dict(self.target)
        missed, dropped = (sum(getattr(r, what) for r in self.records) for what in ("missed", "dropped"))
        if missed or dropped:
            cause = f"{missed} deadlines missed and {dropped} frames dropped"
        elif not worst["fits"]:
            cause = (
                f"these frames are in time, but one that runs every stage takes {worst['frame_ms']:.1f} ms"
            )
        else:
            return None
        if fitted := self.workload.fitted(target):
            spread = " --spread" * fitted.control.spread
            fits = "It needs at least" if self.lacks_costs else "It fits with"
            return f"{cause}. {fits} --interval {fitted.control.interval}{spread}."
        costs = worst["each_frame_ms"] or worst["recognition_ms"]
        slowest, fps = max(costs, key=costs.get), math.floor(100 * worst["highest_fps"]) / 100
        return (
            f"{cause}. No interval helps: lower fps to {fps:g} or less, or shorten {slowest}, "
            f"which takes {costs[slowest]:.1f} ms of a period of {1000 / target.fps:.1f}."
        )

    def _memory_shortfall(self) -> str | None:
        if (memory := self.memory)["fits"]:
            return None
        packed = memory["packed_peak_bytes"]
        packing = f", or packed = true ({packed / 1024:.0f} KiB)" if packed <= memory["budget_bytes"] else ""
        return (
            f"{memory['peak_bytes'] / 1024:.0f} KiB are needed, over the budget of "
            f"{self.target.memory_kib:g}. Use fewer frame_buffers, a smaller mode or model{packing}."
        )

    def frames(self) -> list[dict[str, Any]]:
        extras = zip(self.records, self.files, self.errors, strict=True)
        return [record.as_dict() | {"file": file, "error": error} for record, file, error in extras]

    def as_dict(self) -> dict[str, Any]:
        target = {key: value for key, value in asdict(self.target).items() if key != "profile_mode"}
        return {
            "scenario": self.scenario,
            "settings": self.settings,
            "target": target | {"profile": option_name(self.target.profile)},
            "frames": self.frames(),
            "summary": self.summary,
            "warnings": self.warnings,
            "failures": [*self.problems, *self.shortfalls()],
        }

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for each frame, for `write_csv`."""
        return [dict(_columns(frame | {"engaged": " ".join(frame["engaged"])})) for frame in self.frames()]


def applied_lights(records: Sequence[FrameRecord]) -> np.ndarray:
    """Return the light that each frame's gains balance. A gain that wrapped may be 0."""
    return 1 / np.maximum([record.gains for record in records], 1e-6)


def gain_steps(records: Sequence[FrameRecord]) -> np.ndarray:
    """Return, for each frame but the first, the largest relative change of a gain."""
    lights = applied_lights(records)
    return np.abs(lights[:-1] / lights[1:] - 1).max(axis=1)


def timing(records: Sequence[FrameRecord], target: Target) -> dict[str, Any]:
    done = [record for record in records if not record.dropped]
    first_uses = {record.gains_from: record.latency_ms for record in reversed(records)}
    latencies = [latency for latency in first_uses.values() if latency is not None]
    return {
        "frames": len(records),
        "missed_deadlines": sum(record.missed for record in records),
        "dropped_frames": len(records) - len(done),
        "recognitions": sum(record.recognised for record in records),
        "load": sum(record.work_ms or 0 for record in done) * target.fps / 1000 / len(records),
        "worst_response_ms": max(record.response_ms or 0 for record in done),
        "latency_ms": {"min": min(latencies), "mean": float(np.mean(latencies)), "max": max(latencies)}
        if latencies
        else None,
    }


def steadiness(records: Sequence[FrameRecord]) -> dict[str, Any]:
    engaged = [set(record.engaged) for record in records if not record.dropped]
    switches = Counter(name for earlier, later in pairwise(engaged) for name in sorted(earlier ^ later))
    exposures = np.array([record.exposure * record.digital_gain for record in records if not record.dropped])
    return {
        "max_gain_step": float(gain_steps(records).max(initial=0)),
        "max_exposure_step": float(np.abs(exposures[1:] / exposures[:-1] - 1).max(initial=0)),
        "switches": dict(switches),
    }


def settling(records: Sequence[FrameRecord], event: int | None) -> dict[str, Any] | None:
    """Return the step response to a change at frame `event`. It ends at the mean of the last goals."""
    goals = [record.result.gains for record in records[event:] if record.result]
    if not event or not goals:
        return None
    lights = applied_lights(records[event - 1 :])
    lights /= np.linalg.norm(lights, axis=1, keepdims=True)
    end = 1 / np.maximum(np.mean(goals[len(goals) * 3 // 4 :], axis=0), 1e-6)
    end /= np.linalg.norm(end)
    errors, way = angular_error(lights, end), end - lights[0]
    beyond = ((lights - end) @ way).max() / max(float(np.linalg.norm(way)), 1e-9)
    return {
        "event": event,
        "step_degrees": float(errors[0]),
        "frames": _frames_to_settle(errors > SETTLED_DEGREES),
        "overshoot_degrees": max(float(np.degrees(beyond)), 0),
    }


def exposure_settling(records: Sequence[FrameRecord], event: int | None) -> dict[str, Any] | None:
    """Return the sensor's response to a change at frame `event`. It ends at the mean of the last quarter."""
    if not event or len(records) <= event:
        return None
    exposures = np.array([record.exposure for record in records[event - 1 :]])
    end, lights = exposures[len(exposures) * 3 // 4 :].mean(), applied_lights(records[event - 1 :])
    errors = exposures / end - 1
    return {
        "step": float(end / exposures[0]),
        "frames": _frames_to_settle(np.abs(errors) > SETTLED_EXPOSURE),
        "overshoot": max(0.0, float((errors * -np.sign(errors[0])).max())),
        "white_balance_degrees": float(angular_error(lights, lights[0]).max()),
    }


def _frames_to_settle(outside: np.ndarray) -> int | None:
    """Return how many frames from an event on are unsettled. `outside` starts with the one before it."""
    last = int(np.flatnonzero(outside).max(initial=0))
    return last if last + 1 < len(outside) else None


def _columns(members: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in members.items():
        if isinstance(value, dict):
            yield from _columns(value, "" if name == "categories" else f"{name}_")
        elif isinstance(value, tuple):
            yield from zip((f"{name}_{channel}" for channel in "rgb"), value, strict=True)
        elif value is not None or name not in _TRIPLES:
            yield prefix + name, value
