"""Exposure and gain reach the pixels, in proportion and in time."""

import numpy as np
import pytest

from hil_tests.bench import Bench, rising
from hil_tests.scenes import signal
from isp.sources.camera.capture import SETTLE_FRAMES
from isp.sources.camera.controls import unmet

each_control = pytest.mark.parametrize("control", ["ExposureTime", "AnalogueGain"], ids=["exposure", "gain"])


@each_control
def test_linearity(bench: Bench, control: str) -> None:
    """The signal is in proportion to the exposure time and the gain that are reported."""
    bench.need("lit")
    if bench.is_live:
        base, end = rising(bench, control, 4)
        bench.kept.clear()  # a failure then keeps the sweep alone, which can be checked again
        steps = np.linspace(base[control], end, 4, dtype=type(end)).tolist()
        frames = (bench.settle(**base | {control: step}) for step in steps)
    else:
        frames = (
            frame for frame in bench.frames() if {"ExposureTime", "AnalogueGain"} <= frame.metadata.keys()
        )
    taken = [(frame.metadata, signal(frame)) for frame in frames]
    values = [note[control] for note, _ in taken]
    if not values or max(values) < 2 * min(values):
        bench.not_run(f"needs frames between which {control} at least doubles")
    bench.require_light(bench.kept[-1])
    responses = np.array([level / (note["ExposureTime"] * note["AnalogueGain"]) for note, level in taken])
    error = np.abs(responses / np.median(responses) - 1).max()
    advice = f"The pixels do not follow {control}, the black level is wrong, or the light flickers."
    bench.share_at_most("deviation from proportion", error, bench.limits["linearity"]["error"], advice)


@each_control
def test_control_latency(bench: Bench, control: str) -> None:
    """A doubled control shows in the pixels soon, and in the frame whose metadata first reports it."""
    bench.need("lit")
    camera, most = bench.camera, bench.limits["control_latency"]["max_frames"]
    base, end = rising(bench, control, 2)
    before, doubled = signal(bench.settle(**base)), {control: end}
    next(bench.frames(1))  # so that the time spent on the last frame does not count
    dropped, arrived = camera.dropped, dict[str, int]()
    camera.set_controls(**doubled)
    for captures, frame in enumerate(bench.frames(max(SETTLE_FRAMES, most)), 1):
        shown = {"pixels": signal(frame) > 1.25 * before, "metadata": not unmet(doubled, frame.metadata)}
        arrived = {place: captures + camera.dropped - dropped for place in shown if shown[place]} | arrived
        if len(arrived) == len(shown):
            break
    else:
        missing = " and ".join(shown.keys() - arrived)
        bench.fail(f"after {captures} frames, {control} has not reached the {missing}. Check the driver.")
    bench.at_most("latency, frames", arrived["pixels"], most, "Check the sensor's driver.")
    advice = "Frames are labelled with controls that they did not get. Check libcamera's sensor delays."
    bench.at_most(
        "frames between pixels and metadata", abs(arrived["pixels"] - arrived["metadata"]), 0, advice
    )
