"""Memory colours: segmentation in the chromaticity plane, and the step toward an ellipse.

Apart from the two per-pixel loops, everything here is in scalars (see `arithmetic`).
"""

import numpy as np

from isp.kernels.arithmetic import (
    Number,
    drop,
    exp2,
    like,
    log2,
    long,
    multiply_add,
    narrow,
    over,
    quotient,
    times,
    unit,
    word,
)
from isp.kernels.jit import kernel
from isp.precision import Rule

STEP_LIGHTS = 5
STEP_INPUTS, STEP_OUTPUTS = 2 * STEP_LIGHTS + 2, 3


@kernel
def chromaticities(
    linear: np.ndarray,
    valid: np.ndarray,
    dark: Number,
    scale: Number,
    rule: Rule,
    out: np.ndarray,
    usable: np.ndarray,
) -> int:
    """(R/G, B/G), toward zero with the fraction that `scale` gives, narrowed to `chromaticity`.

    A pixel is usable when it is valid and its green is above `dark`.
    """
    red, green, blue, out_red, out_blue = linear[0], linear[1], linear[2], out[0], out[1]
    dark, scale = like(linear, dark), word(scale)
    saturations = np.int32(0)
    for i in range(len(valid)):
        divisor = max(green[i], dark)
        out_red[i], first = narrow(quotient(word(red[i] * scale), divisor), rule)
        out_blue[i], second = narrow(quotient(word(blue[i] * scale), divisor), rule)
        usable[i] = valid[i] & (green[i] > dark)
        saturations = np.int32(saturations + first + second)
    return int(saturations)


@kernel
def segment(
    chroma: np.ndarray,
    usable: np.ndarray,
    centre: np.ndarray,
    whitening: np.ndarray,
    rule: Rule,
    radius: Number,
    one: Number,
    inside: np.ndarray,
    mean: np.ndarray,
) -> int:
    """Mark the usable pixels inside an ellipse; return their count and put their scalar mean in `mean`.

    `whitening` maps the ellipse to a circle of `radius`. Its 32-bit products are narrowed by `rule`,
    which saturates outside the circle. `one` is the 1 of `chromaticity`.
    """
    red, blue = chroma[0], chroma[1]
    red0, blue0, limit = centre[0], centre[1], word(radius * radius)
    ur, ub, vr, vb = whitening[0, 0], whitening[0, 1], whitening[1, 0], whitening[1, 1]
    zero = like(centre, 0)
    for i in range(len(usable)):
        r, b = word(red[i] - red0), word(blue[i] - blue0)
        u = narrow(multiply_add(multiply_add(zero, ur, r), ub, b), rule)[0]
        v = narrow(multiply_add(multiply_add(zero, vr, r), vb, b), rule)[0]
        inside[i] = usable[i] & (multiply_add(multiply_add(zero, u, u), v, v) <= limit)
    members, count = inside.view(np.uint8), np.int32(0)  # as bytes, the sums vectorise
    red_sum = blue_sum = zero
    for i in range(len(members)):
        count = np.int32(count + members[i])
        red_sum, blue_sum = (
            multiply_add(red_sum, members[i], red[i]),
            multiply_add(blue_sum, members[i], blue[i]),
        )
    mean[0], mean[1] = over(long(red_sum), max(count, 1) * one), over(long(blue_sum), max(count, 1) * one)
    return int(count)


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
