"""Fitting the small network of a learned step. `isp.awb.refine.learned_step` is its forward pass."""

import autograd.numpy as anp
import numpy as np
from autograd import grad
from autograd.misc.optimizers import adam

from isp.awb.refine import STEP_INPUTS, STEP_OUTPUTS
from isp.model import Step

UNITS = 16
HARM = 1.0  # the extra weight on any error that the step adds
LENGTH_PENALTY = 0.05  # the penalty on a step's length
DECAY = 2e-3
ITERATIONS, BATCH, RATE = 500, 1024, 0.03
PHASES = 5  # runs of Adam, each at a lower learning rate than the last
LAMP = np.array([0.85, -1.0])  # from daylight to tungsten, in log2 of R/G and B/G
_SMOOTH = 0.01**2  # rounds the tip of a length, in stops squared
_METRIC, _ONES = np.array([[1, -0.5], [-0.5, 1]]), np.ones(2)
_STOPS = 0.25  # the size of a usual step; steps are learned in this unit


def fit_step(
    inputs: np.ndarray, wanted: np.ndarray, weights: np.ndarray, seed: int, may_abstain: bool = True
) -> Step:
    """Return the network that best maps each row of `inputs` to its row of `wanted`.

    `wanted` is the step to the measured light, in log2 of R/G and B/G. Rows are drawn by `weights`.
    Unless it `may_abstain`, its trust is always 1.
    """
    whitening = _whitening(inputs, weights)
    white, rng = _with_ones(inputs) @ whitening.T, np.random.default_rng(seed)
    layers = [rng.normal(0, 0.3, (UNITS, STEP_INPUTS + 1)), np.zeros((STEP_OUTPUTS, STEP_INPUTS + 1 + UNITS))]
    layers[1][0, STEP_INPUTS] = 0.7
    batches = rng.choice(len(inputs), (PHASES, ITERATIONS // PHASES, BATCH), p=weights / weights.sum())
    gradient = grad(lambda layers, batch: loss(layers, white[batch], wanted[batch], may_abstain))
    for phase, rows in enumerate(batches):
        rate = RATE * (1 - (phase + 0.5) / PHASES)
        layers = adam(
            lambda x, i, rows=rows: gradient(x, rows[i]), layers, num_iters=len(rows), step_size=rate, b2=0.99
        )

    direct, from_units = np.split(layers[1] * [[1], [_STOPS], [_STOPS]], [STEP_INPUTS + 1], axis=1)
    direct = direct @ whitening
    output = np.hstack([direct[:, :-1], from_units, direct[:, -1:]])
    if not may_abstain:
        output[0], output[0, -1] = 0, 1
    return Step((layers[0] @ whitening).astype(np.float32), output.astype(np.float32))


def _with_ones(inputs: np.ndarray) -> np.ndarray:
    return np.column_stack([inputs, np.ones(len(inputs))])


def _whitening(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the affine map that decorrelates the inputs, since the lights all move together.

    Directions that hardly vary are not blown up, which keeps the weights within `step`'s range.
    """
    variances, axes = np.linalg.eigh(np.cov(inputs.T, aweights=weights))
    affine = np.eye(STEP_INPUTS + 1)
    affine[:-1, :-1] = axes / np.sqrt(variances + 0.15**2) @ axes.T
    affine[:-1, -1] = -affine[:-1, :-1] @ np.average(inputs, axis=0, weights=weights)
    return affine


def step_length(vectors: np.ndarray) -> np.ndarray:
    """Return each column's length, in the metric that angles between lights have near grey."""
    return anp.sqrt(anp.dot(_ONES, vectors * anp.dot(_METRIC, vectors)) + _SMOOTH)


def loss(layers: list[np.ndarray], inputs: np.ndarray, wanted: np.ndarray, may_abstain: bool = True) -> float:
    """Return the mean error after the step, with its penalties, in units of `_STOPS`."""
    hidden, output = layers
    inputs, wanted = inputs.T, wanted.T
    units = anp.dot(hidden, inputs)
    raw = anp.dot(output, anp.concatenate([inputs, units * (units > 0)]))
    # The first output is how far to trust the step that the others give.
    step = (anp.clip(raw[0], 0, 1) if may_abstain else 1) * raw[1:] * _STOPS
    after, before = step_length(step - wanted), step_length(wanted)
    errors = after + HARM * (after > before) * (after - before) + LENGTH_PENALTY * step_length(step)
    return anp.mean(errors) / _STOPS + DECAY * (anp.sum(hidden**2) + anp.sum(output**2))
