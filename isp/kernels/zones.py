"""Zone statistics, and how badly a light explains them."""

import numpy as np

from isp.fixed.arithmetic import Number, like, over, times, unit, word
from isp.fixed.jit import kernel


@kernel
def zone_sums(
    view: np.ndarray,
    valid: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    lanes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Exact sums of the valid pixels between the edges `rows` and `columns`: (4, zones), the count last.

    `lanes` is (4, width) of 32 bits, which holds a zone's height of 15-bit values.
    """
    sums[:] = 0
    for j in range(len(rows) - 1):
        lanes[:] = 0
        for y in range(rows[j], rows[j + 1]):
            keep = valid[y]
            for c in range(3):
                lane, row = lanes[c], view[c, y]
                for x in range(len(keep)):
                    lane[x] += word(like(view, keep[x]) * row[x])
            lane = lanes[3]
            for x in range(len(keep)):
                lane[x] += keep[x]
        for c in range(4):
            for i in range(len(columns) - 1):
                for x in range(columns[i], columns[i + 1]):
                    sums[c, j * (len(columns) - 1) + i] += lanes[c, x]


@kernel
def light_costs(
    zones: np.ndarray, lights: np.ndarray, targets: np.ndarray, limit: Number, costs: np.ndarray
) -> None:
    """For each light (r, b), the sum over zones (x, y) of min(limit, (x / r − t₀)² + (y / b − t₁)²).

    All are scalars, with x and y at most 16 and r and b at least 1/64, so that each product fits.
    Products round half up, and each difference is saturated at 8, beyond any `limit`.
    """
    red, blue, most = zones[0], zones[1], 8 * unit(limit)
    for k in range(len(costs)):
        gain_r, gain_b = over(unit(limit), lights[k, 0]), over(unit(limit), lights[k, 1])
        total = like(limit, 0)
        for i in range(len(red)):
            dr = min(times(red[i], gain_r) - targets[0], most)
            db = min(times(blue[i], gain_b) - targets[1], most)
            total += min(times(dr, dr) + times(db, db), limit)
        costs[k] = total
