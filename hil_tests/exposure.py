"""Manual exposure for the checks that change it."""

import numpy as np

from hil_tests.bench import Bench
from hil_tests.scenes import shares, signal

_HIGHLIGHT, _SHORTEST, _LEAST_SIGNAL = 0.85, 800, 0.08


def least_gain(bench: Bench) -> float:
    """The sensor's least analogue gain, which is above 1 on a Camera Module 3."""
    return bench.camera.ranges["AnalogueGain"].least


def rising(bench: Bench, control: str, factor: int) -> tuple[dict[str, float], float]:
    """Controls from which `control` can rise without clipping, and the value that it can rise to.

    That is `factor` times its start, or less if the sensor's range ends before. It at least doubles.
    """
    ranges = bench.camera.ranges
    exposure = ranges["ExposureTime"].clamp((longest := longest_unclipped(bench)) // factor)
    start = {"ExposureTime": exposure, "AnalogueGain": least_gain(bench)}
    end = ranges[control].clamp(start[control] * min(factor, longest // exposure))
    if end < 2 * start[control]:
        bench.not_run(f"needs a sensor whose {control} can double without clipping")
    return start, end


def longest_unclipped(bench: Bench) -> int:
    """In µs at the least gain. The camera is left at it."""
    times = bench.camera.ranges["ExposureTime"]
    exposure, shortest = times.clamp(int(0.9e6 / bench.camera.fps)), max(_SHORTEST, times.least)
    while True:
        frame = bench.settle(ExposureTime=exposure, AnalogueGain=least_gain(bench))
        if max(np.percentile(green, 99) for green in shares(frame)[1:3]) <= _HIGHLIGHT:
            break
        if (exposure := exposure * 2 // 3) < shortest:
            bench.fail(f"the picture clips even at {shortest} µs. Dim the light.")
    if (level := signal(frame)) < _LEAST_SIGNAL:
        bench.fail(f"the longest exposure gives {level:.1%} of white. Add light, or lower fps.")
    return exposure
