"""The loop exposes the camera."""

import numpy as np

from firmware_sim.loop.exposure.sensors import ControlledCamera
from hil_tests.bench import Bench, least_gain, longest_unclipped
from hil_tests.scenes import signal

_UNDEREXPOSED = 8
_BRIGHTEST_START = 0.06  # of white: an even card has no highlights, and an eighth would be nearly right


def test_auto_exposure(bench: Bench) -> None:
    """From an exposure that is far too short, the raw picture brightens, settles and does not overshoot."""
    bench.need("lit")
    camera, limits = bench.camera, bench.limits["auto_exposure"]
    if camera.options.exposure or camera.options.gain:
        bench.not_run("needs a camera without a fixed exposure or gain")
    if "exposure" in bench.setup.settings.skip:
        bench.not_run("needs the stage exposure, which --skip switches off")
    longest = longest_unclipped(bench)
    shorter = max(_UNDEREXPOSED, signal(bench.kept[-1]) / _BRIGHTEST_START)
    start = bench.settle(ExposureTime=int(longest / shorter), AnalogueGain=least_gain(bench))
    loop = bench.loop(controls=ControlledCamera(camera))
    loop.exposure.warm_up(loop.pipeline.front_end(start))
    levels = []
    for frame in bench.frames(limits["max_frames"] + limits["hold_frames"]):
        loop.step(frame)
        levels.append(signal(frame))
    bench.require_light(frame)
    errors = np.array(levels) / levels[-1] - 1
    advice = "The exposure does not reach the sensor, or the metadata does not state it."
    bench.at_least("brightness gained, times", levels[-1] / signal(start), 2, advice)
    settled = np.flatnonzero(np.abs(errors) > limits["error"]).max(initial=-1) + 1
    bench.at_most("frames to settle", settled, limits["max_frames"], "Check the control latency.")
    advice = "Check that the pixels follow the metadata, and that the light is steady."
    bench.share_at_most("overshoot", errors.max(), limits["overshoot"], advice)
