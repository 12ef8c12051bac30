"""The light is steady, which the checks of noise and settling take for granted."""

from itertools import count

import numpy as np

from hil_tests.bench import Bench, least_gain, longest_unclipped, timed
from hil_tests.scenes import WHOLE, shares
from isp.frame import Frame
from isp.sources.readout import MAINS_HZ

_FRAMES, _STRIPS = 16, 32
_EXPOSURE = 3000  # µs: a longer one averages the swing away
_SHORTEST_PERIOD, _PERIOD_STEP = 33_333, 100  # µs. A sensor rounds a period by less than a step
_BEATS = 0.15, 0.45  # cycles a frame
_LAMP_HZ = 2 * np.array(MAINS_HZ)  # a lamp is lit by both half waves


def test_flicker(bench: Bench) -> None:
    """The light does not swing at twice the frequency of either mains."""
    bench.need("lit")
    if bench.is_live:
        camera = bench.camera
        exposure = camera.ranges["ExposureTime"].clamp(min(longest_unclipped(bench) // 2, _EXPOSURE))
        # At 30 frames a second, a lamp on 60 Hz leaves bands that stand still and could be the scene's.
        periods = count(max(camera.ranges["FrameDurationLimits"].least, _SHORTEST_PERIOD), _PERIOD_STEP)
        period = next(each for each in periods if _beats(each - _PERIOD_STEP) and _beats(each + _PERIOD_STEP))
        bench.settle(ExposureTime=exposure, AnalogueGain=least_gain(bench), FrameDurationLimits=(period,) * 2)
        bench.kept.clear()
    taken = [(timed(bench, frame).metadata, _strips(frame)) for frame in bench.frames(_FRAMES)]
    nanoseconds = np.array([note["SensorTimestamp"] for note, _ in taken])
    times, levels = (nanoseconds - nanoseconds[0]) / 1e9, np.array([strips for _, strips in taken])
    (exposure, _), *others = {(note.get("ExposureTime", 0), note.get("AnalogueGain")) for note, _ in taken}
    is_short = 0 < exposure <= 1.5 * _EXPOSURE
    if others or not (len(taken) == _FRAMES and is_short and _beats(taken[-1][0]["FrameDuration"])):
        bench.not_run(f"needs {_FRAMES} frames of one short exposure, at a rate that beats with both mains")
    phases = 2 * np.pi * np.outer(times, _LAMP_HZ)
    waves = np.column_stack([np.ones(_FRAMES), np.cos(phases), np.sin(phases)])
    fitted = np.linalg.lstsq(waves, levels, rcond=None)[0]
    swings = np.hypot(fitted[1:3], fitted[3:]).sum(axis=1) / max(fitted[0].sum(), 1e-6)
    depths = swings / np.sinc(_LAMP_HZ * exposure / 1e6)  # the exposure has averaged that much away
    advice = "Use daylight, or a lamp on direct current."
    for depth, hertz in sorted(zip(depths, MAINS_HZ, strict=True)):
        name = f"flicker of {hertz} Hz mains"
        if depth < depths.max():  # a strong flicker leaks into the other's figure
            bench.note(name, depth, is_share=True)
        else:
            bench.share_at_most(name, depth, bench.limits["flicker"]["depth"], advice)


def _strips(frame: Frame) -> list[float]:
    """Return the green in strips of rows, each of which the rolling shutter sees at about one time."""
    green = shares(frame, WHOLE)[1]
    return [float(strip.mean()) for strip in np.array_split(green, min(_STRIPS, len(green)))]


def _beats(period: float) -> bool:
    """Return whether frames that many µs apart tell both lamps from steady light and from each other."""
    cycles = _LAMP_HZ * period / 1e6
    slower, faster = np.sort(np.abs(cycles - np.rint(cycles)))
    return bool(_BEATS[0] <= slower <= faster - 1 / _FRAMES and faster <= _BEATS[1])
