"""Separable filters on padded, flat planes, and the strength of an edge."""

import numpy as np

from isp.fixed.arithmetic import like, long, narrow, root
from isp.fixed.jit import kernel
from isp.precision import Rule

TAP_GROUP = 4  # filters are padded with zeros to a multiple of this


@kernel
def _correlate(source: np.ndarray, step: int, taps: np.ndarray, out: np.ndarray) -> None:
    """out[i] = Σ taps[k] × source[i + k × step], exact in the type of `out`."""
    out[:] = 0
    for k in range(0, len(taps), TAP_GROUP):
        a, b = source[k * step :], source[(k + 1) * step :]
        c, d = source[(k + 2) * step :], source[(k + 3) * step :]
        for_a, for_b, for_c, for_d = taps[k], taps[k + 1], taps[k + 2], taps[k + 3]
        for i in range(len(out)):
            out[i] += like(out, for_a * a[i] + for_b * b[i] + for_c * c[i] + for_d * d[i])


@kernel
def edge_strengths(
    sources: np.ndarray,
    source_of: np.ndarray,
    taps: np.ndarray,
    first_row: int,
    row_step: int,
    rule: Rule,
    strip: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
    out: np.ndarray,
) -> int:
    """The length of a vector of filter responses, on every `row_step`th row from `first_row`.

    Response j is `sources[source_of[j]]`, whose rows are as long as `strip`, filtered down by
    `taps[j, 0]` in 32 bits and across by `taps[j, 1]` in 64. Both sums are exact; the result is
    narrowed to `edge`. The root of the summed squares (below 2**44) is rounded down.
    """
    saturations = 0
    for y in range(len(out)):
        start = (first_row + y * row_step) * len(strip)
        squares[:] = 0
        for j in range(len(taps)):
            _correlate(sources[source_of[j], start:], len(strip), taps[j, 0], strip)
            _correlate(strip, 1, taps[j, 1], sums)
            for x in range(len(sums)):
                response, overflowed = narrow(sums[x], rule)
                squares[x] += long(like(out, response)) * long(like(out, response))
                saturations += overflowed
        row = out[y]
        for x in range(len(row)):
            row[x] = root(squares[x])
    return saturations
