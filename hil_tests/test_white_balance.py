"""The loop balances the camera's own picture, and agrees with the camera about the light."""

import time
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from firmware_sim.live.session import GainWriter
from firmware_sim.loop.exposure.sensors import ControlledCamera
from hil_tests.bench import Bench
from hil_tests.scenes import CARD, means
from isp.errors import IspError
from isp.frame import Frame
from isp.metrics import angular_error
from isp.pipeline import Pipeline
from isp.studies.profiling.worst_case import WorstCasePipeline

_DISPLAY_GAMMA = 2.2
_WRONG_GAINS = 0.6, 0.6  # green under any natural light
_FAKE_LAMPS = 6500, 2850  # kelvin
_STEADY_DEGREES = 1
_STAYS_TINTED = "The estimator errs, its gains do not reach the camera, or more than the card is in view."


def test_settling(bench: Bench) -> None:
    """From wrong gains, the card turns neutral and stays so. Gains never touch raw pixels, so this is
    measured on the processed stream."""
    bench.need("card")
    camera, limits = bench.camera, bench.limits["settling"]
    bench.require_light(bench.settle(ColourGains=_WRONG_GAINS))
    frame, main = bench.capture_with_main()
    advice = "The wrong gains did not tint the card, so the processed stream does not follow ColourGains."
    bench.at_least("cast at the start, degrees", _cast(frame, main), 2 * limits["degrees"], advice)

    loop = bench.loop(awb="manual:r={},b={}".format(*_WRONG_GAINS))
    loop.step(frame)
    loop.set_estimator(bench.setup.settings.awb)
    writer, casts = GainWriter(camera), []
    for _ in range(int(limits["max_frames"] + limits["hold_frames"])):
        frame, main = bench.capture_with_main()
        casts.append(_cast(frame, main))
        writer.send(loop.step(frame))
    bench.at_most("cast at the end, degrees", casts[-1], limits["degrees"], _STAYS_TINTED)
    settled = _frames_until(casts, limits["degrees"])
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
    ours = Pipeline.of(bench.setup.settings).process(frame).illuminant
    for whose, light in (("our", ours), ("the camera's", theirs)):
        bench.note(f"{whose} R/G", light[0])
        bench.note(f"{whose} B/G", light[2])
    advice = "Check the tuning file, the Bayer order, the black level and the estimator."
    bench.at_most("angle between the lights, degrees", angular_error(ours, theirs), limits["degrees"], advice)


def test_lamp_change(bench: Bench) -> None:
    """After the light box changes to the other lamp, and after it changes back, the card soon turns neutral
    in the processed stream and stays so."""
    box, limits = bench.setup.light_box, bench.limits["lamp_change"]
    bench.need("card")
    if bench.is_live and not (box.words or bench.setup.is_fake):
        bench.not_run("needs --light-command: a command that sets a light box to a lamp")
    viewfinder, (first, second) = _Viewfinder(bench), box.lamps
    before = viewfinder.under(first)
    try:
        after = viewfinder.under(second)
        _judge_change(bench, f"{first} to {second}", before, after)
    except BaseException:
        # The later checks expect the first lamp.
        with suppress(IspError), box.switching(first, limits["timeout"]) as has_ended:
            while not has_ended():
                time.sleep(0.02)
        raise
    _judge_change(bench, f"{second} to {first}", after, viewfinder.under(first))


class _Card(NamedTuple):
    """The card in one frame."""

    light: np.ndarray  # its raw R, G and B
    cast: float  # degrees, in the processed stream


class _Viewfinder:
    """The loop in charge of the camera's exposure and gains, as under `isp live --apply`."""

    def __init__(self, bench: Bench) -> None:
        self._bench, self._writer = bench, GainWriter(bench.camera)
        self._loop, frame = bench.loop(controls=ControlledCamera(bench.camera)), next(bench.frames(1))
        self._loop.exposure.warm_up(self._loop.pipeline.front_end(frame))
        WorstCasePipeline.of(bench.setup.settings).run_every_stage(frame)  # so that no compiling is counted

    def under(self, lamp: str) -> list[_Card]:
        """Change the lamp, and return the card in each frame from then until it should long be neutral."""
        bench, box, cards = self._bench, self._bench.setup.light_box, []
        limits = bench.limits["lamp_change"]
        with box.switching(lamp, limits["timeout"]) as has_ended:
            while not has_ended():
                cards.append(self._step())
        if rig := bench.camera.rig:
            rig.kelvin = _FAKE_LAMPS[box.lamps.index(lamp)]
        frames = limits["seconds"] * bench.camera.fps + limits["max_frames"] + limits["hold_frames"]
        cards += [self._step() for _ in range(round(frames))]
        bench.require_light(bench.kept[-1])
        return cards

    def _step(self) -> _Card:
        frame, main = self._bench.capture_with_main()
        self._writer.send(self._loop.step(frame))
        return _Card(np.maximum(means(frame)[[0, 1, 3]], 1e-6), _cast(frame, main))


def _judge_change(bench: Bench, change: str, before: list[_Card], after: list[_Card]) -> None:
    """Frames are counted from when the raw card shows the new light, so a slow lamp costs the loop none."""
    limits, light = bench.limits["lamp_change"], after[-1].light
    moved, advice = angular_error(before[-1].light, light), "The lamp did not change. Check --lamps."
    bench.at_least(f"{change}: change of the light, degrees", moved, limits["min_degrees"], advice)
    arrival = _frames_until([float(angular_error(card.light, light)) for card in after], _STEADY_DEGREES)
    casts = [card.cast for card in after[arrival:]]
    if len(casts) < limits["max_frames"] + limits["hold_frames"]:
        bench.fail(f"{change}: the light was still changing. Raise lamp_change.seconds for a slow lamp.")
    bench.at_most(f"{change}: cast at the end, degrees", casts[-1], limits["degrees"], _STAYS_TINTED)
    settled = _frames_until(casts, limits["degrees"])
    bench.at_most(f"{change}: frames to settle", settled, limits["max_frames"], "Check the control latency.")


def _frames_until(angles: list[float], limit: float) -> int:
    """Return how many frames pass before the angles stay within the limit."""
    return max((place + 1 for place, angle in enumerate(angles) if angle > limit), default=0)


def _cast(frame: Frame, main: np.ndarray) -> float:
    linear = (CARD.of(main, frame) / 255) ** _DISPLAY_GAMMA
    # A black stream has no colour, and must not pass for a neutral one.
    return float(angular_error(linear.mean(axis=(0, 1)), (1, 1, 1))) if linear.any() else 90.0


def _light_of(red_gain: float, blue_gain: float) -> tuple[float, float, float]:
    return 1 / red_gain, 1, 1 / blue_gain
