"""Fitting the small network of a learned step. `kernels.refine.learned_step` is its forward pass."""

import numpy as np

from isp.kernels.refine import STEP_INPUTS, STEP_OUTPUTS
from isp.model import Step

UNITS = 16
HARM = 1.0  # a frame made worse costs this much more than one made better gains
RELUCTANCE = 0.05  # a step must win this share of its length
DECAY = 2e-3
ITERATIONS, BATCH, RATE = 2000, 512, 0.01
_SMOOTH = 0.01**2  # rounds the tip of a length, in stops squared
_STOPS = 0.25  # the size of a usual step; the way is learned in this unit


def fit_step(inputs: np.ndarray, wanted: np.ndarray, weights: np.ndarray, seed: int) -> Step:
    """`wanted` is the step to the measured light, in log2 of R/G and B/G, for each row of `inputs`."""
    whitening = _whitening(inputs, weights)
    white, rng = (_with_ones(inputs) @ whitening.T).astype(np.float32), np.random.default_rng(seed)
    layers = [rng.normal(0, 0.3, (UNITS, STEP_INPUTS + 1)), np.zeros((STEP_OUTPUTS, STEP_INPUTS + 1 + UNITS))]
    layers[1][0, STEP_INPUTS] = 0.7
    moments = np.zeros((2, sum(layer.size for layer in layers)))
    batches = rng.choice(len(inputs), (ITERATIONS, BATCH), p=weights / weights.sum())
    for i, batch in enumerate(batches, 1):  # Adam, with a rate that falls to 0
        gradient = np.concatenate([g.ravel() for g in loss(layers, white[batch], wanted[batch])[1]])
        moments += [[0.1], [0.01]] * ([gradient, gradient**2] - moments)
        change = (
            RATE
            * min(i / 100, 1 - i / ITERATIONS)
            * moments[0]
            / (np.sqrt(moments[1] / (1 - 0.99**i)) + 1e-8)
        )
        for layer, part in zip(layers, np.split(change, [layers[0].size]), strict=True):
            layer -= part.reshape(layer.shape)

    direct, from_units = np.split(layers[1] * [[1], [_STOPS], [_STOPS]], [STEP_INPUTS + 1], axis=1)
    direct = direct @ whitening
    output = np.hstack([direct[:, :-1], from_units, direct[:, -1:]])
    return Step((layers[0] @ whitening).astype(np.float32), output.astype(np.float32))


def _with_ones(inputs: np.ndarray) -> np.ndarray:
    return np.column_stack([inputs, np.ones(len(inputs))])


def _whitening(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The affine map that decorrelates the inputs, since the lights all move together.

    Directions that hardly vary are not blown up, which keeps the weights within `step`'s range.
    """
    variances, axes = np.linalg.eigh(np.cov(inputs.T, aweights=weights))
    affine = np.eye(STEP_INPUTS + 1)
    affine[:-1, :-1] = axes / np.sqrt(variances + 0.15**2) @ axes.T
    affine[:-1, -1] = -affine[:-1, :-1] @ np.average(inputs, axis=0, weights=weights)
    return affine


def _length(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Length in the metric that angles between lights have near grey, and its gradient."""
    dual = vectors - 0.5 * vectors[:, ::-1]
    length = np.sqrt(np.einsum("ij,ij->i", vectors, dual) + _SMOOTH)
    return length, dual / length[:, None]


def loss(layers: list[np.ndarray], inputs: np.ndarray, wanted: np.ndarray) -> tuple[float, list[np.ndarray]]:
    """The mean error after the step, with its penalties, in units of `_STOPS`; and the layers' gradients."""
    hidden, output = layers
    units = np.maximum(inputs @ hidden.T, 0)
    values = np.hstack([inputs, units])
    raw = values @ output.T
    trust, way = np.clip(raw[:, :1], 0, 1), raw[:, 1:]
    step = _STOPS * trust * way
    (after, toward), (length, along), before = _length(step - wanted), _length(step), _length(wanted)[0]
    harmed = HARM * (after > before)
    error = np.mean(after + harmed * (after - before) + RELUCTANCE * length) / _STOPS

    d_step = ((1 + harmed[:, None]) * toward + RELUCTANCE * along) / len(inputs)
    d_trust = np.einsum("ij,ij->i", d_step, way)[:, None] * (raw[:, :1] == trust)
    d_raw = np.hstack([d_trust, d_step * trust])
    d_units = (d_raw @ output[:, inputs.shape[1] :]) * (units > 0)
    gradients = [d_units.T @ inputs + 2 * DECAY * hidden, d_raw.T @ values + 2 * DECAY * output]
    return float(error + DECAY * sum((layer**2).sum() for layer in layers)), gradients
