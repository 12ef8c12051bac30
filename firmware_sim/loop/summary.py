"""Figures about a whole run of the loop."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from firmware_sim.loop.record import FrameRecord
from firmware_sim.loop.target import Target
from isp.metrics import angular_error

SETTLED_DEGREES = 1


def applied_lights(records: Sequence[FrameRecord]) -> np.ndarray:
    """The light that each frame's gains balance. A gain that wrapped may be 0."""
    return 1 / np.maximum([record.gains for record in records], 1e-6)


def gain_steps(records: Sequence[FrameRecord]) -> np.ndarray:
    """For each frame but the first, the largest relative change of a gain."""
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
    return {"max_gain_step": float(gain_steps(records).max(initial=0)), "switches": dict(switches)}


def settling(records: Sequence[FrameRecord], event: int | None) -> dict[str, Any] | None:
    """How the gains answer a change at frame `event`. They end at the mean of the last goals."""
    goals = [record.result.gains for record in records[event:] if record.result]
    if not event or not goals:
        return None
    lights = applied_lights(records[event - 1 :])
    lights /= np.linalg.norm(lights, axis=1, keepdims=True)
    end = 1 / np.maximum(np.mean(goals[len(goals) * 3 // 4 :], axis=0), 1e-6)
    end /= np.linalg.norm(end)
    errors, way = angular_error(lights, end), end - lights[0]
    last_outside = int(np.flatnonzero(errors > SETTLED_DEGREES).max(initial=0))
    beyond = ((lights - end) @ way).max() / max(float(np.linalg.norm(way)), 1e-9)
    return {
        "event": event,
        "step_degrees": float(errors[0]),
        "frames": last_outside if last_outside + 1 < len(errors) else None,
        "overshoot_degrees": max(float(np.degrees(beyond)), 0),
    }
