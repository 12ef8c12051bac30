"""The loop balances the camera's own picture, and agrees with the camera about the light."""

import numpy as np

from firmware_sim import FrameLoop, Target
from firmware_sim.live.session import GainWriter
from hil_tests.bench import Bench
from hil_tests.scenes import CARD
from isp.frame import Frame
from isp.metrics import angular_error
from isp.pipeline import Pipeline

_DISPLAY_GAMMA = 2.2
_WRONG_GAINS = 0.6, 0.6  # green under any natural light


def test_settling(bench: Bench) -> None:
    """From wrong gains, the card turns neutral and stays so. Gains never touch raw pixels, so this is
    measured on the processed stream."""
    bench.need("card")
    camera, limits = bench.camera, bench.limits["settling"]
    bench.require_light(bench.settle(ColourGains=_WRONG_GAINS))
    frame, main = bench.capture_with_main()
    advice = "The wrong gains did not tint the card, so the processed stream does not follow ColourGains."
    bench.at_least("cast at the start, degrees", _cast(frame, main), 2 * limits["degrees"], advice)

    loop = FrameLoop(Target(fps=camera.fps), awb="manual:r={},b={}".format(*_WRONG_GAINS), preview=False)
    loop.step(frame)
    loop.set_estimator("gray-world")
    writer, casts = GainWriter(camera), []
    for _ in range(int(limits["max_frames"] + limits["hold_frames"])):
        frame, main = bench.capture_with_main()
        casts.append(_cast(frame, main))
        writer.send(loop.step(frame))
    advice = "The gains do not reach the processed stream, or more than the card is in view."
    bench.at_most("cast at the end, degrees", casts[-1], limits["degrees"], advice)
    settled = max((place + 1 for place, cast in enumerate(casts) if cast > limits["degrees"]), default=0)
    bench.at_most("frames to settle", settled, limits["max_frames"], "Check the control latency.")


def test_light(bench: Bench) -> None:
    """Our light is near the camera's own, whose white balance is first seen to be running."""
    bench.need("card")
    camera, limits = bench.camera, bench.limits["light"]
    bench.settle(ColourGains=_WRONG_GAINS)
    camera.set_controls(AwbEnable=True)
    for frame in bench.lit_frames(limits["frames"]):
        gains = frame.metadata.get("ColourGains", _WRONG_GAINS)
    theirs = _light_of(*gains)
    advice = "Its white balance does not run, so it has no light to compare."
    bench.at_least(
        "the camera's own move, degrees", angular_error(theirs, _light_of(*_WRONG_GAINS)), 1, advice
    )
    ours = Pipeline(preview=False).process(frame).illuminant
    for whose, light in (("our", ours), ("the camera's", theirs)):
        bench.note(f"{whose} R/G", light[0])
        bench.note(f"{whose} B/G", light[2])
    advice = "Check the tuning file, the Bayer order and the black level."
    bench.at_most("angle between the lights, degrees", angular_error(ours, theirs), limits["degrees"], advice)


def _cast(frame: Frame, main: np.ndarray) -> float:
    linear = (CARD.of(main, frame) / 255) ** _DISPLAY_GAMMA
    # A black stream has no colour, and must not pass for a neutral one.
    return float(angular_error(linear.mean(axis=(0, 1)), (1, 1, 1))) if linear.any() else 90.0


def _light_of(red_gain: float, blue_gain: float) -> tuple[float, float, float]:
    return 1 / red_gain, 1, 1 / blue_gain
