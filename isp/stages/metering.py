"""Centre-weighted metering: how much brighter a viewfinder should be."""

from typing import NamedTuple

import numpy as np

from isp.fixed.arithmetic import (
    Number,
    as64,
    exp2,
    like,
    over,
    quotient,
    root,
    times,
    unit,
)
from isp.fixed.arrays import (
    Bool_2D,
    Int16_3D,
    Int32_1D,
    Int64_1D,
)
from isp.fixed.kernels import entry, kernel
from isp.fixed.memory import Memory

TARGET = 0.18  # the linear level that the tone curve and sRGB's show as a mid grey
MOST_FACTOR = 256
_STEP = 5  # pixels between samples; odd, so that stripes of 2 or 4 pixels average out
_BINS = 64
_HIGHLIGHTS, _BRIGHT_AREAS = 50, 25  # each is the brightest sample in so many


class Metering(NamedTuple):
    """What the meter reads, as scalars. Levels are linear and white-balanced, and 1 is white."""

    factor: Number  # brings the frame to its target and protects highlights; under 1 if it is too bright
    clipped: Number  # the share of the pixels that the sensor has clipped
    mean: Number  # the centre-weighted luma, in which noise averages out
    headroom: Number  # the gain at which bright areas, and not only highlights, begin to clip
    floor: Number  # the least that highlights may hold the factor back to
    white: Number  # the share of the pixels that count as highlights and are within 3% of white


class Meter(NamedTuple):
    """The meter's constants and scratch."""

    pixel_step: Number  # a code of `viewfinder` as a scalar
    gain_step: Number  # and one of `gain`
    grey: Number  # the target
    # Clipped pixels count in the level, but as highlights only for a sensor, whose exposure can bring them
    # back.
    for_sensor: bool
    histogram: Int32_1D


def meter_for(memory: Memory, for_sensor: bool = False) -> Meter:
    precision = memory.precision
    pixel_step, gain_step = (
        precision.constant(1, precision.scalar_fraction - precision.fraction(s))
        for s in ("viewfinder", "gain")
    )
    histogram = memory.buffer("highlight_histogram", _BINS, np.int32)
    return Meter(pixel_step, gain_step, precision.scalar(TARGET), for_sensor, histogram)


@entry
def read_meter(planes: Int16_3D, valid: Bool_2D, gains: Int64_1D, baseline: Number, meter: Meter) -> Metering:
    """Meter a viewfinder as it would be after white-balance `gains`, which are codes of `gain`.

    It reads every fifth pixel of every fifth row, with the centre weighted 25 times as much as a corner.
    Blanked pixels are left out. The frame's level is the squared mean of the root of luma, which follows how
    bright a picture looks more closely than the mean does. Highlights may hold the factor back by one stop at
    most, so that a lamp or a window does not leave the rest dark.

    `baseline` moves the target by its stops, but by one at most: more is what a camera held back, and shows
    in the level. Balanced values are scalars held within ±1, roots are UQ1.12 rounded down, and the weighted
    sums are exact in 64 bits.
    """
    pixel_step, gain_step, grey, for_sensor, histogram = meter
    one = unit(grey)
    target = times(grey, exp2(min(max(baseline, -one), one)))
    gain_r = min(gains[0] * gain_step, 16 * one)
    gain_g = min(gains[1] * gain_step, 16 * one)
    gain_b = min(gains[2] * gain_step, 16 * one)
    rows, columns = valid.shape[0] // _STEP, valid.shape[1] // _STEP
    roots = lumas = like(target, 0)
    weights = counted = clipped = 0
    histogram[:] = 0
    for row in range(rows):
        y, row_weight = _STEP * row + _STEP // 2, _tent(row, rows)
        red, green, blue, is_valid = planes[0, y], planes[1, y], planes[2, y], valid[y]
        for column in range(columns):
            x = _STEP * column + _STEP // 2
            r = _balanced(red[x], pixel_step, gain_r)
            g = _balanced(green[x], pixel_step, gain_g)
            b = _balanced(blue[x], pixel_step, gain_b)
            peak = max(r, g, b, like(one, 0))
            if not is_valid[x]:
                if peak == 0:
                    continue
                clipped += 1
            if is_valid[x] or for_sensor:
                histogram[min(int(np.int64(quotient(_BINS * root(peak), root(one)))), _BINS - 1)] += 1
            luma, weight = quotient(5 * r + 9 * g + 2 * b, 16), row_weight * _tent(column, columns)
            roots += weight * root(max(luma, like(one, 0)))
            lumas += weight * luma
            weights += weight
            counted += 1
    weights, counted, least = max(weights, 1), max(counted, 1), quotient(target, MOST_FACTOR)
    level = quotient(roots * root(one), weights)
    factor = over(target, max(times(level, level), least))
    unclipped = over(one, max(_highlight(histogram, counted // _HIGHLIGHTS, one), least))
    headroom = over(one, max(_highlight(histogram, counted // _BRIGHT_AREAS, one), least))
    floor = quotient(factor, 2)
    factor = min(factor, max(unclipped, floor))
    white = quotient(histogram[_BINS - 1] * one, counted)
    return Metering(
        factor, quotient(clipped * one, counted), quotient(lumas, weights), headroom, floor, white
    )


@kernel
def _balanced(code: Number, step: Number, gain: Number) -> Number:
    """Return a code of `viewfinder` times a scalar gain, as a scalar within ±1, rounded half up."""
    one = unit(gain)
    return min(max(times(min(max(as64(code) * step, -one), one), gain), -one), one)


@kernel
def _tent(place: int, count: int) -> int:
    """Return a weight that rises evenly from either end to five times as much in the middle."""
    return count + 8 * min(place, count - 1 - place)


@kernel
def _highlight(histogram: np.ndarray, brighter: int, one: Number) -> Number:
    """Return the scalar that so many `brighter` samples exceed, from a histogram of roots."""
    left = brighter
    for i in range(_BINS - 1, -1, -1):
        if histogram[i] > left:
            level = quotient((i + 1) * one - quotient(left * one, histogram[i]), _BINS)
            return times(level, level)
        left -= histogram[i]
    return like(one, 0)
