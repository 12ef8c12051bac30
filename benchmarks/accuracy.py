"""The accuracy targets of the default model, on the test splits: python benchmarks/accuracy.py DATA"""

import sys
from pathlib import Path

from common import table

import isp

ESTIMATORS = ["gray-world", "max-rgb", "shades-of-gray", "gray-edge", "learned"]


def errors(scores, group, awb="gray-world"):
    return {row["name"]: row for row in scores.errors if row["group"] == group and row["awb"] == awb}


def only(scores, group):
    (row,) = errors(scores, group).values()
    return row


def main(data):
    (scenes,) = isp.evaluate(data / "scenes").datasets
    tau, cube = with_daylight = isp.evaluate([data / "tau", data / "cube"], ESTIMATORS).datasets
    without = isp.evaluate([data / "tau", data / "cube"], ESTIMATORS, daylight=False).datasets

    row = table("measure", "sky", "foliage")
    for name, scores in (("scenes", scenes), ("tau", tau)):
        rates = (found["true_positive_rate_at_5_percent"] for found in scores.recognition)
        row(f"true positives at 5% false positives, `{name}/`", *(f"{rate:.3f}" for rate in rates))
    for awb in ("gray-world", "gray-edge"):
        gains = (found["mean_gain"] for found in errors(tau, "category", awb).values())
        row(f"gain in mean error over {awb} on detected frames, `tau/`", *(f"{gain:.1%}" for gain in gains))

    row = table("gray-world", "frames", "mean before", "after", "gain")
    for name, scores in (
        ("tau", tau),
        ("cube", cube),
        ("tau, no d65_white", without[0]),
        ("cube, no d65_white", without[1]),
    ):
        for group in ("all", "detected", "warm"):
            found = only(scores, group)
            means = (f"{found[when]['mean']:.2f}°" for when in ("before", "after"))
            row(f"{name}: {group}", found["frames"], *means, f"{found['mean_gain']:.1%}")

    row = table("estimator", "least favourable change of a sensor's mean", "of its worst 25%")
    for awb in ESTIMATORS:
        sensors = [
            found for scores in (*with_daylight, *without) for found in errors(scores, "sensor", awb).values()
        ]
        changes = (
            max(found["after"][key] - found["before"][key] for found in sensors)
            for key in ("mean", "worst25")
        )
        row(f"`{awb}`", *(f"{change:+.2f}°" for change in changes))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
