"""How the loop behaves on real frames: the worst of each figure over evenly spaced rows of datasets.

usage: python benchmarks/scenarios.py DATASET...
"""

import sys

from firmware_sim import simulate
from isp.sources.inputs import expand

FRAMES_OF_EACH = 6
COLUMNS = (
    *("still step %", "settling frames", "overshoot deg", "pan step %", "pan switches"),
    *("still exposure %", "4x frames", "4x overshoot %", "4x balance deg", "16x frames"),
)


def exposure_step(frame, step):
    return simulate(frame, scenario="exposure-step", step=step, frames=40).summary["exposure_settling"]


def frames_of(settling):
    return float("inf") if settling["frames"] is None else settling["frames"]


def figures(frame):
    still, step = (simulate(frame, scenario=name, frames=60).summary for name in ("still", "light-step"))
    pan = simulate(frame, scenario="pan", frames=100).summary  # there and back, so two switches are due
    fourfold, sixteenfold = ([exposure_step(frame, step) for step in (1 / n, n)] for n in (4, 16))
    return (
        100 * still["max_gain_step"],
        frames_of(step["settling"]),
        step["settling"]["overshoot_degrees"],
        100 * pan["max_gain_step"],
        max(pan["switches"].values(), default=0),
        100 * still["max_exposure_step"],
        max(map(frames_of, fourfold)),
        100 * max(way["overshoot"] for way in fourfold),
        max(way["white_balance_degrees"] for way in fourfold),
        max(map(frames_of, sixteenfold)),
    )


def show(name, values):
    print(f"{name[-40:]:40}", *(f"{value:16.2f}" for value in values), flush=True)


def main(datasets):
    print(" " * 40, *(f"{column:>16}" for column in COLUMNS))
    rows = []
    for items in map(expand, datasets):
        for item in items[:: -(-len(items) // FRAMES_OF_EACH)]:
            rows.append(figures(item.read()))
            show(item.name, rows[-1])
    show(f"worst of {len(rows)}", map(max, zip(*rows, strict=True)))


if __name__ == "__main__":
    main(sys.argv[1:])
