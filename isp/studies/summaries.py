"""Scored frames to the figures of the paper's two tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from isp.metrics import angular_error, error_statistics, true_positives_at
from isp.studies.scoring import Scored
from isp.training.categories import POSITIVE, UNSCORED, label_frames

FALSE_RATE = 0.05


def resolutions(frames: Sequence[Scored]) -> dict[str, int]:
    """How many frames have each size, the commonest first."""
    return dict(Counter("{}x{}".format(*frame.size) for frame in frames).most_common())


def errors_of(frames: Sequence[Scored], awb: str) -> tuple[np.ndarray, np.ndarray]:
    """Degrees before and after the refinement, for frames with a measured light."""
    results, truths = (
        [frame.results[awb] for frame in frames],
        np.array([frame.row.light for frame in frames]),
    )
    before = angular_error([result.initial_illuminant for result in results], truths)
    return before, angular_error([result.illuminant for result in results], truths)


def error_summaries(frames: Sequence[Scored]) -> list[dict[str, Any]]:
    """An entry for each group of frames and each estimator. Table 2 is the groups of detected frames."""
    return [
        {"group": group, "name": name, "awb": awb, "frames": len(members), **_change(members, awb)}
        for group, name, members in _groups([frame for frame in frames if frame.row.light])
        if members
        for awb in members[0].results
    ]


def _groups(frames: Sequence[Scored]) -> Iterator[tuple[str, str | None, Sequence[Scored]]]:
    yield "all", None, frames
    for sensor in sorted({frame.row.sensor_name for frame in frames}):
        yield "sensor", sensor, [frame for frame in frames if frame.row.sensor_name == sensor]
    detected = [frame for frame in frames if frame.detected()]
    for category in detected[0].first.categories if detected else ():
        yield "category", category, [frame for frame in detected if category in frame.detected()]
    yield "detected", None, detected
    yield "warm", None, [frame for frame in detected if frame.warm]


def _change(frames: Sequence[Scored], awb: str) -> dict[str, Any]:
    before, after = errors_of(frames, awb)
    initial, refined = error_statistics(before), error_statistics(after)
    gains = {
        f"{key}_gain": 1 - refined[key] / initial[key] if initial[key] else None for key in ("mean", "median")
    }
    return {
        "before": initial,
        "after": refined,
        **gains,
        "improved": float(np.mean(after <= before)),  # the paper counts "the same or better"
        "unchanged": float(np.mean(after == before)),
    }


def detection_summaries(frames: Sequence[Scored]) -> list[dict[str, Any]]:
    """Table 1: an entry for each category that both the model and the masks know."""
    summaries = []
    for name in frames[0].first.categories if frames else ():
        labelled = [frame for frame in frames if name in frame.coverage]
        labels = label_frames(name, np.array([frame.coverage[name] for frame in labelled]))
        scored = labels != UNSCORED
        if not scored.any():
            continue
        verdicts = [frame.first.categories[name] for frame in labelled]
        scores = np.array([verdict.score for verdict in verdicts])[scored]
        detected = np.array([verdict.detected for verdict in verdicts])[scored]
        positive = labels[scored] == POSITIVE
        at_fixed_rate = true_positives_at(scores, positive, FALSE_RATE)
        summaries.append(
            {
                "category": name,
                "positives": int(positive.sum()),
                "negatives": int((~positive).sum()),
                "true_positive_rate": _share(detected[positive]),
                "false_positive_rate": _share(detected[~positive]),
                "true_positive_rate_at_5_percent": None if np.isnan(at_fixed_rate) else at_fixed_rate,
            }
        )
    return summaries


def _share(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if flags.size else None
