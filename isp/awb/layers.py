"""The fully connected layer that the refinement's small networks are made of."""

import numpy as np

from isp.fixed.arithmetic import (
    as64,
    drop,
    like,
    unit,
)
from isp.fixed.kernels import kernel


@kernel
def layer(weights: np.ndarray, inputs: np.ndarray, fraction: int, out: np.ndarray) -> None:
    """`weights` (with `fraction` bits, biases last) × scalars, summed in 64 bits and rounded down."""
    for row in range(len(weights)):
        own = weights[row]
        total = as64(own[-1]) * unit(inputs[0])
        for i in range(len(own) - 1):
            total += as64(own[i]) * inputs[i]
        out[row] = drop(total, fraction)


@kernel
def rectified_layer(weights: np.ndarray, inputs: np.ndarray, fraction: int, out: np.ndarray) -> None:
    """As `layer`, with negative results held at 0."""
    layer(weights, inputs, fraction, out)
    for row in range(len(weights)):
        out[row] = max(out[row], like(out, 0))
