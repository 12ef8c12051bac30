"""The step toward a memory colour, as published or learned. All is in scalars (see `arithmetic`)."""

import numpy as np

from isp.fixed.arithmetic import (
    Number,
    drop,
    exp2,
    like,
    log2,
    long,
    multiply_add,
    over,
    quotient,
    times,
    unit,
    word,
)
from isp.fixed.jit import kernel

STEP_LIGHTS = 5
STEP_INPUTS, STEP_OUTPUTS = 2 * STEP_LIGHTS + 2, 3


@kernel
def closest_point(point: np.ndarray, ellipse: np.ndarray, out: np.ndarray) -> bool:
    """The point of an ellipse closest to `point`; False, and `point` itself, when that lies inside.

    The rows of `ellipse` are its centre, its two unit axes and their half lengths. Along the axes the
    answer is a²y / (t + a²) for the t that puts it on the ellipse, which bisection finds.
    """
    dx, dy = point[0] - ellipse[0, 0], point[1] - ellipse[0, 1]
    y0 = times(dx, ellipse[1, 0]) + times(dy, ellipse[1, 1])
    y1 = times(dx, ellipse[2, 0]) + times(dy, ellipse[2, 1])
    a0, a1, one = ellipse[3, 0], ellipse[3, 1], unit(dx)
    low, high = like(dx, 0), times(max(a0, a1), abs(y0) + abs(y1))
    out[0], out[1] = point[0], point[1]
    if _within_circle(over(y0, a0), over(y1, a1), one):
        return False
    u = v = like(dx, 0)
    for _ in range(32):
        middle = quotient(low + high, 2)
        u, v = over(y0, a0 + over(middle, a0)), over(y1, a1 + over(middle, a1))
        low, high = (low, middle) if _within_circle(u, v, one) else (middle, high)
    for c in range(2):
        out[c] = ellipse[0, c] + times(times(u, a0), ellipse[1, c]) + times(times(v, a1), ellipse[2, c])
    return True


@kernel
def _within_circle(u: Number, v: Number, one: Number) -> bool:
    return max(abs(u), abs(v)) <= one and times(u, u) + times(v, v) <= one


@kernel
def _sensor_response(inverse: np.ndarray, c: int, chromaticity: np.ndarray) -> Number:
    """Equation 2: channel c of C⁻¹ [r 1 b], at least 1/64 so that it can divide."""
    response = times(inverse[c, 0], chromaticity[0]) + inverse[c, 1] + times(inverse[c, 2], chromaticity[1])
    return max(response, quotient(unit(response), 64))


@kernel
def move_light(
    light: np.ndarray, seen: np.ndarray, wanted: np.ndarray, inverse: np.ndarray, out: np.ndarray
) -> None:
    """Equation 3: the light under which a colour `seen` under `light` becomes `wanted`; its green is 1."""
    for c in range(3):
        out[c] = times(
            light[c], over(_sensor_response(inverse, c, seen), _sensor_response(inverse, c, wanted))
        )
    green = max(out[1], quotient(unit(out[1]), 4096))
    for c in range(3):
        out[c] = over(out[c], green)


@kernel
def side_colours(
    cells: np.ndarray,
    member: np.ndarray,
    valid: np.ndarray,
    means: np.ndarray,
    one: Number,
    inside: np.ndarray,
    outside: np.ndarray,
) -> None:
    """Sums of the valid cells inside and outside a segment, as scalars.

    Each also gets 16 cells of the frame's mean colour, so that an empty side is grey and not noise.
    """
    members, valids = member.view(np.uint8), valid.view(np.uint8)
    for c in range(3):
        plane = cells[c]
        within = everywhere = word(like(cells, 0))
        for i in range(len(valid)):
            within = multiply_add(within, members[i], plane[i])
            everywhere = multiply_add(everywhere, valids[i], plane[i])
        inside[c] = over(long(within), one) + 16 * means[c]
        outside[c] = over(long(everywhere - within), one) + 16 * means[c]


@kernel
def step_inputs(
    initial: np.ndarray, lights: np.ndarray, coverage: Number, score: Number, out: np.ndarray
) -> None:
    """Where other lights lie from the initial one, in log2 of R/G and B/G; then the evidence.

    All are held within ±4. Only ratios of lights enter, so nothing depends on the sensor's own balance.
    """
    one = unit(coverage)
    for axis in range(2):
        start = log2(initial[2 * axis]) - log2(initial[1])
        for i in range(STEP_LIGHTS):
            out[2 * i + axis] = log2(lights[i, 2 * axis]) - log2(lights[i, 1]) - start
    out[STEP_INPUTS - 2], out[STEP_INPUTS - 1] = coverage, score
    for i in range(STEP_INPUTS):
        out[i] = min(max(out[i], -4 * one), 4 * one)


@kernel
def _layer(weights: np.ndarray, inputs: np.ndarray, fraction: int, out: np.ndarray) -> None:
    """`weights` (codes of `step`, biases last) × scalars, summed in 64 bits and rounded down."""
    for row in range(len(weights)):
        total = weights[row, -1] * unit(inputs[0])
        for i in range(weights.shape[1] - 1):
            total += weights[row, i] * inputs[i]
        out[row] = drop(total, fraction)


@kernel
def learned_step(
    initial: np.ndarray,
    values: np.ndarray,
    hidden: np.ndarray,
    output: np.ndarray,
    fraction: int,
    out: np.ndarray,
) -> bool:
    """The refined light, with a green of 1; False when the network has no trust in a step.

    `values` starts with the inputs and has room for the rest. A rectified layer reads the inputs; the
    output layer reads both, and gives a trust, held in 0 to 1, and a way in log chromaticity. The
    step is their product, held within one stop.
    """
    one, zero = unit(values[0]), like(values, 0)
    units, outputs = values[STEP_INPUTS:], values[STEP_INPUTS + len(hidden) :]
    _layer(hidden, values, fraction, units)
    for i in range(len(hidden)):
        units[i] = max(units[i], zero)
    _layer(output, values, fraction, outputs)
    trust = min(max(outputs[0], zero), one)
    out[1] = one
    for axis in range(2):
        stops = min(max(times(trust, outputs[1 + axis]), -one), one)
        out[2 * axis] = times(over(initial[2 * axis], initial[1]), exp2(stops))
    return trust > 0
