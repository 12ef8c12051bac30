"""Order statistics of patches by a sorting network, with one vector lane a patch (see `sift`)."""

import numpy as np

from isp.fixed.arithmetic import like, narrow, word
from isp.fixed.jit import kernel
from isp.precision import Rule


@kernel
def _exchange(wires: np.ndarray, comparators: np.ndarray) -> None:
    """Leave the smaller value on the first wire of each comparator."""
    for k in range(len(comparators)):
        low, high = wires[comparators[k, 0]], wires[comparators[k, 1]]
        for i in range(len(low)):
            a, b = low[i], high[i]
            low[i], high[i] = min(a, b), max(a, b)


@kernel
def centiles(
    phases: np.ndarray,
    starts: np.ndarray,
    comparators: np.ndarray,
    stages: np.ndarray,
    picks: np.ndarray,
    live: np.ndarray,
    rule: Rule,
    wires: np.ndarray,
    out: np.ndarray,
) -> int:
    """Fill (centiles, radii × lanes) from the flat phases of one channel; return the saturations.

    Wire w starts as the run at `starts[w]`. Comparators `stages[r]` to `stages[r + 1]` sort the patch
    of radius r, whose centiles then lie on the wires `picks[r]`. Sorting is exact; the results are
    narrowed from `tone` to `descriptor`. Lanes that are not `live` get zeros.
    """
    lanes, tile = len(live), wires.shape[1]
    saturations = np.int32(0)
    for first in range(0, lanes, tile):
        wanted = live[first : first + tile]
        for w in range(len(starts)):
            wire, run = wires[w], phases[starts[w] + first :]
            for i in range(len(wanted)):
                wire[i] = run[i]
        for radius in range(len(picks)):
            _exchange(wires, comparators[stages[radius] : stages[radius + 1]])
            for centile in range(picks.shape[1]):
                wire, result = wires[picks[radius, centile]], out[centile, radius * lanes + first :]
                for i in range(len(wanted)):
                    result[i], overflowed = narrow(word(wire[i] if wanted[i] else like(wire, 0)), rule)
                    saturations = np.int32(saturations + overflowed)
    return int(saturations)
