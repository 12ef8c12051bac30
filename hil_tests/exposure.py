"""Manual exposure for the checks that change it."""

import numpy as np

from hil_tests.bench import Bench
from hil_tests.scenes import shares, signal

_HIGHLIGHT, _SHORTEST, _LEAST_SIGNAL = 0.85, 800, 0.08


def longest_unclipped(bench: Bench) -> int:
    """In µs at a gain of 1. The camera is left at it."""
    exposure = int(0.9e6 / bench.camera.fps)
    while True:
        frame = bench.settle(ExposureTime=exposure, AnalogueGain=1.0)
        if max(np.percentile(green, 99) for green in shares(frame)[1:3]) <= _HIGHLIGHT:
            break
        if (exposure := exposure * 2 // 3) < _SHORTEST:
            bench.fail(f"the picture clips even at {_SHORTEST} µs. Dim the light.")
    if (level := signal(frame)) < _LEAST_SIGNAL:
        bench.fail(f"the longest exposure gives {level:.1%} of white. Add light, or lower fps.")
    return exposure
