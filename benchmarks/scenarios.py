"""How the loop behaves on real frames: the worst of each figure over evenly spaced rows of datasets.

usage: python benchmarks/scenarios.py DATASET...
"""

import sys

from firmware_sim import simulate
from isp.sources.inputs import expand

FRAMES_OF_EACH = 6
COLUMNS = ("still step %", "settling frames", "overshoot deg", "pan step %", "pan switches")


def figures(frame):
    still, step = (simulate(frame, scenario=name, frames=60).summary for name in ("still", "light-step"))
    pan = simulate(frame, scenario="pan", frames=100).summary  # there and back, so two switches are due
    return (
        100 * still["max_gain_step"],
        float("inf") if step["settling"]["frames"] is None else step["settling"]["frames"],
        step["settling"]["overshoot_degrees"],
        100 * pan["max_gain_step"],
        max(pan["switches"].values(), default=0),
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
