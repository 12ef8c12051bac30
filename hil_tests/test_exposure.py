"""The loop exposes the camera."""

import numpy as np

from firmware_sim import FrameLoop, Target
from firmware_sim.loop.exposure.sensors import ControlledCamera
from hil_tests.bench import Bench, least_gain, longest_unclipped
from hil_tests.scenes import signal

_UNDEREXPOSED = 8


def test_auto_exposure(bench: Bench) -> None:
    """From an exposure that is far too short, the raw picture brightens, settles and does not overshoot."""
    bench.need("lit")
    camera, limits = bench.camera, bench.limits["auto_exposure"]
    if camera.options.exposure or camera.options.gain:
        bench.not_run("needs a camera without a fixed exposure or gain")
    start = bench.settle(
        ExposureTime=longest_unclipped(bench) // _UNDEREXPOSED, AnalogueGain=least_gain(bench)
    )
    loop = FrameLoop(Target(fps=camera.fps), controls=ControlledCamera(camera), refine=False, preview=False)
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
    bench.at_most("overshoot", errors.max(), limits["overshoot"], advice)
