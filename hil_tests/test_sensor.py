"""The sensor's own quality: its faulty samples, and its noise."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice

import cv2
import numpy as np
import pytest

from hil_tests.bench import Bench, least_gain, longest_unclipped
from hil_tests.scenes import shares
from isp.calibration.defects import Faults, defect_list
from isp.frame import Frame
from isp.stages.unpack import samples_of

_EDGE_WINDOW, _EDGE_CONTRAST = 7, 0.25
_LEAST_EVEN = 0.25  # of the view
_EXPOSURES = 7
_FINEST_VARIANCE = 0.2  # codes squared: below it, rounding hides the noise


@pytest.mark.parametrize("scene", ["capped", "card"], ids=["dark", "lit"])
def test_defects(bench: Bench, scene: str) -> None:
    """Few samples and no columns stand out from their neighbours, beyond those that the sensor file lists."""
    bench.need(scene)
    limits, is_dark = bench.limits["defects"], scene == "capped"
    if bench.is_live:
        # Hot pixels grow with the exposure.
        exposure = int(bench.camera.exposure_limits.time.most) if is_dark else longest_unclipped(bench)
        bench.settle(ExposureTime=exposure, AnalogueGain=least_gain(bench))
        bench.kept.clear()
    frame = next(bench.frames(1) if is_dark else bench.lit_frames(1))
    faults = Faults.of(frame, is_dark)
    assert faults
    even = np.ones(faults.size[::-1], np.bool_) if is_dark else _away_from_edges(frame)
    bench.note("part of the view that was searched", even.mean(), is_share=True)
    if even.mean() < _LEAST_EVEN:
        bench.fail("most of the view has detail, which hides faulty samples. Fill it with the card.")
    is_new, columns_off = even.copy(), np.where(even.any(axis=0), faults.columns, 0)
    if (listed := frame.sensor.defects) and listed.size == frame.size:
        x, y = listed.samples.T
        is_new[y, x] = is_new[:, listed.columns] = columns_off[list(listed.columns)] = False
    kept = is_new.flat[faults.places]
    found = defect_list(
        [replace(faults, places=faults.places[kept], misses=faults.misses[kept], columns=columns_off)]
    )
    columns, samples = (found.columns, found.samples.tolist()) if found else ((), [])
    way_out = "List them in a --sensor file with isp calibrate --dark and --flat, or replace the module."
    advice = f"The first is at x = {columns[0]}. {way_out}" if columns else ""
    bench.at_most("faulty columns", len(columns), limits["columns"], advice)
    bench.note("faulty samples", len(samples))
    advice = "The first is at x = {}, y = {}. {}".format(*samples[0], way_out) if samples else ""
    density = 1e6 * len(samples) / even.sum()
    bench.at_most("faulty samples in a million", density, limits["samples_per_million"], advice)


def _away_from_edges(frame: Frame) -> np.ndarray:
    """Return where the scene is even. At a corner, a sound sample differs from the median around it too."""
    mosaic, window = samples_of(frame), np.ones((_EDGE_WINDOW,) * 2, np.uint8)
    even = np.empty(mosaic.shape, np.bool_)
    for y, x in np.ndindex(2, 2):
        plane = cv2.medianBlur(np.ascontiguousarray(mosaic[y::2, x::2]), 5) - np.float32(min(frame.black))
        even[y::2, x::2] = cv2.erode(plane, window) > (1 - _EDGE_CONTRAST) * cv2.dilate(plane, window)
    return even


def test_photon_transfer(bench: Bench) -> None:
    """The noise's variance grows in a line with the signal. Its slope gives the conversion gain, and its
    start the read noise."""
    bench.need("lit")
    limits, points = bench.limits["photon_transfer"], []
    for first, second in _pairs(bench):
        codes = _converter_codes(first)
        one, other = (codes * np.array(shares(frame)[1:3], np.float64) for frame in (first, second))
        if one.std() > 1 and np.array_equal(one, other):
            bench.fail(f"{second.name} repeats the frame before it, noise and all. Check the driver.")
        # A difference has no scene and no fixed pattern in it. Rounding adds a twelfth of a code squared.
        if (variance := (one - other).var() / 2) >= _FINEST_VARIANCE:
            points.append((first.metadata["ExposureTime"], (one + other).mean() / 2, variance - 1 / 12))
    times, levels, variances = np.reshape(points, (-1, 3)).T
    if len(set(times)) < 3 or times.max() < 4 * times.min():
        bench.not_run("needs pairs of noisy frames at three exposures, the longest four times the shortest")
    bench.require_light(second)
    # Both are fitted against the time, so that an error of the black level does not pass for read noise.
    growth, dark = np.polyfit(times, variances, 1, w=1 / variances)
    error = np.abs((growth * times + dark) / variances - 1).max()
    advice = "The scene moves, the light flickers, or the sensor filters its noise."
    bench.share_at_most("deviation of the variance from a line", error, limits["error"], advice)
    gain = np.polyfit(times, levels, 1)[0] / growth
    read_noise = np.sqrt(max(dark, 0))
    bench.note("analogue gain", second.metadata["AnalogueGain"])
    bench.note("conversion gain, electrons a code", gain)
    bench.note("read noise, codes", read_noise)
    if expected := limits["electrons_per_code"]:
        advice = f"It is {gain:.2f} electrons a code, and not {expected:g}. Check the mode and the module."
        bench.share_at_most(
            "error of the conversion gain", abs(gain / expected - 1), limits["gain_error"], advice
        )
    advice = "Too few: the analogue gain is higher than reported. Too many: the sensor filters its noise."
    bounds = limits["min_white_electrons"], limits["max_white_electrons"]
    bench.between("electrons at white", gain * codes, *bounds, advice)
    advice = "Check the power supply, the cable and the temperature."
    bench.at_most("read noise, electrons", read_noise * gain, limits["read_noise_electrons"], advice)


def _pairs(bench: Bench) -> Iterator[list[Frame]]:
    """Yield two frames at each exposure time, all at one gain."""
    if bench.is_live:
        shortest, longest = bench.camera.ranges["ExposureTime"].least, longest_unclipped(bench)
        bench.kept.clear()  # a failure then keeps the sweep alone, which can be checked again
        for exposure in np.geomspace(max(shortest, longest / 250), longest, _EXPOSURES).round():
            first = bench.settle(ExposureTime=int(exposure), AnalogueGain=least_gain(bench))
            yield [first, *bench.frames(1)]
        return
    stated = (frame for frame in bench.frames() if {"ExposureTime", "AnalogueGain"} <= frame.metadata.keys())
    _, at_first_gain = next(groupby(stated, lambda frame: frame.metadata["AnalogueGain"]), (0, ()))
    for _, alike in groupby(at_first_gain, lambda frame: frame.metadata["ExposureTime"]):
        if len(pair := list(islice(alike, 2))) == 2:
            yield pair


def _converter_codes(frame: Frame) -> float:
    """Return the steps of the converter from black to white. A Pi 5 pads each sample with zeros."""
    bits = int(np.bitwise_or.reduce(samples_of(frame), axis=None)) | int(frame.white[1])
    return (frame.white[1] - frame.black[1]) / max(bits & -bits, 1)  # the lowest bit in use
