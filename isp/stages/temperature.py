"""A light's colour temperature, on a tuning file's curve of greys. In kernels, it counts in kilokelvin."""

import numpy as np

from isp.fixed.arithmetic import (
    Number,
    like,
    over,
    quotient,
    times,
    unit,
)
from isp.fixed.formats import SCALAR
from isp.fixed.kernels import kernel
from isp.fixed.memory import Memory
from isp.sensor.description import Sensor
from isp.shading import DEFAULT_KELVIN

KILO = 1000
# Of R/G or B/G, from the nearest calibrated grey: well beyond how far a Pi searches across its curve.
OUTSIDE_CALIBRATION = 0.25


def curve_of_greys(sensor: Sensor, memory: Memory) -> np.ndarray:
    """Return rows of kilokelvin, R/G and B/G in the sensor's RGB, as scalars; none without a curve."""
    rows = np.empty((0, 3))
    if tuning := sensor.tuning:
        rows = tuning.curve / (KILO, tuning.settings["sensitivity_r"], tuning.settings["sensitivity_b"])
        memory.table(
            "tuned_curve",
            memory.precision.scalars(tuning.curve),
            SCALAR,
            "the curve of greys: kelvin, R/G and B/G",
        )
    return memory.precision.scalars(rows)


@kernel
def nearest_grey(curve: np.ndarray, red: Number, green: Number, blue: Number) -> tuple[Number, Number]:
    """Return the temperature of the grey that is closest to a colour, and how far off the colour lies.

    The distance is a share of that grey's R/G or B/G, whichever is further. Ratios are held at 64, and all
    is in scalars, rounded half up. Without a curve or a green, the answer is 4500 K and no distance.
    """
    one, zero = unit(green), like(curve, 0)
    temperature, distance, least = quotient(DEFAULT_KELVIN * one, KILO), zero, -one
    if green <= 0:
        return temperature, distance
    r, b = min(max(over(red, green), -one), 64 * one), min(max(over(blue, green), -one), 64 * one)
    for i in range(len(curve) - 1):
        r0 = curve[i, 1]
        b0 = curve[i, 2]
        dr = curve[i + 1, 1] - curve[i, 1]
        db = curve[i + 1, 2] - curve[i, 2]
        along, length = (r - r0) * dr + (b - b0) * db, dr * dr + db * db  # exact, with twice the fraction
        share = zero if along <= 0 else one if along >= length else _ratio(along, length)
        grey_r, grey_b = r0 + times(share, dr), b0 + times(share, db)
        squared = (r - grey_r) * (r - grey_r) + (b - grey_b) * (b - grey_b)
        if least < 0 or squared < least:
            least, temperature = squared, curve[i, 0] + times(share, curve[i + 1, 0] - curve[i, 0])
            distance = max(abs(over(r, grey_r) - one), abs(over(b, grey_b) - one))
    return temperature, distance


@kernel
def _ratio(part: Number, whole: Number) -> Number:
    """Return `part` over `whole` as a scalar, for numbers of up to 62 bits."""
    while whole >= 1 << 38:
        part, whole = quotient(part, 2), quotient(whole, 2)
    return over(part, whole)


@kernel
def in_steps(temperature: Number, step: int) -> int:
    """Return a temperature in whole kelvin, rounded to a multiple of `step`."""
    return step * int(
        np.int64(quotient(2 * KILO * temperature + step * unit(temperature), 2 * step * unit(temperature)))
    )


@kernel
def locate(knots: np.ndarray, at: Number) -> tuple[int, Number]:
    """Return the segment of rising scalar `knots` that `at` is nearest to, and how far along that it lies.

    The share is below 0 or above 1 past the ends, and held within 1024. With one knot both are 0.
    """
    low = 0
    while low < len(knots) - 2 and at >= knots[low + 1]:
        low += 1
    if len(knots) < 2 or knots[low + 1] <= knots[low]:
        return low, like(knots, 0)
    return low, min(
        max(over(at - knots[low], knots[low + 1] - knots[low]), -1024 * unit(at)), 1024 * unit(at)
    )


@kernel
def held_blend(values: np.ndarray, i: int, share: Number) -> Number:
    """Return the scalar that lies `share` of the way from entry i to the next, held at both."""
    after = values[min(i + 1, len(values) - 1)]
    return values[i] + times(min(max(share, like(values, 0)), unit(share)), after - values[i])
