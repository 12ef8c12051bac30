"""Frames come at their rate, and all of them."""

import numpy as np

from hil_tests.bench import Bench, timed
from isp.sources.drops import DropCounter


def test_frame_rate(bench: Bench) -> None:
    """The median interval of the sensor's timestamps is the period."""
    limits = bench.limits["frame_rate"]
    notes = [timed(bench, frame).metadata for frame in bench.frames(limits["frames"])]
    _require_several(bench, len(notes))
    fps = 1e9 / max(np.median(np.diff([note["SensorTimestamp"] for note in notes])), 1)
    wanted = limits["fps"] or (bench.camera.fps if bench.is_live else 1e6 / notes[0]["FrameDuration"])
    bench.note("frames a second", fps)
    advice = f"It runs at {fps:.2f} fps and not {wanted:.2f}. Check the mode's highest rate."
    bench.share_at_most("error of the rate", abs(fps / wanted - 1), limits["error"], advice)


def test_drops(bench: Bench) -> None:
    """The sensor's timestamps have no gaps."""
    limits, drops, taken = bench.limits["drops"], DropCounter(), 0
    for frame in bench.frames(limits["frames"]):
        taken += 1
        drops.add(timed(bench, frame))
        if drops.dropped > limits["dropped"]:
            break  # while the gap is among the frames that are kept
    _require_several(bench, taken)
    bench.note("frames", taken)
    advice = "Check the cable and the machine's load, or lower fps."
    bench.at_most("dropped frames", drops.dropped, limits["dropped"], advice)


def _require_several(bench: Bench, frames: int) -> None:
    if frames < 2:
        bench.not_run("needs more than one frame")
