"""Fitting the small network of a learned step. `kernels.memory.learned_step` is its forward pass."""

import numpy as np
from scipy.optimize import minimize

from isp.kernels.memory import STEP_INPUTS, STEP_OUTPUTS
from isp.model import Step

UNITS = 16
HARM = 1.0  # a frame made worse costs this much more than one made better gains
RELUCTANCE = 0.05  # a step must win this share of its length
DECAY = 2e-4
ITERATIONS = 250
_SMOOTH = 0.01**2  # rounds the tip of a length, in stops squared
_LOWEST, _HIGHEST = np.array([0, 0, 0, -1, -1], np.float32), np.float32(1)


def fit_step(inputs: np.ndarray, wanted: np.ndarray, weights: np.ndarray, seed: int) -> Step:
    """`wanted` is the step to the measured light, in log2 of R/G and B/G, for each row of `inputs`."""
    scale = np.maximum(np.sqrt(np.average(inputs**2, axis=0, weights=weights)), 0.1)
    data = [array.astype(np.float32) for array in (inputs / scale, inputs, wanted, weights / weights.sum())]
    rng = np.random.default_rng(seed)
    hidden, output = (
        rng.normal(0, 0.3, (UNITS, STEP_INPUTS + 1)),
        rng.normal(0, 0.02, (STEP_OUTPUTS, UNITS + 1)),
    )
    output[:3, -1] = 0.5, 0.3, 0.3
    start = np.concatenate([hidden.ravel(), output.ravel()])
    fit = minimize(_loss, start, tuple(data), "L-BFGS-B", jac=True, options={"maxiter": ITERATIONS})
    hidden, output = _layers(fit.x)
    return Step((hidden / np.append(scale, 1)).astype(np.float32), output)


def _layers(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hidden, output = np.split(parameters.astype(np.float32), [UNITS * (STEP_INPUTS + 1)])
    return hidden.reshape(UNITS, -1), output.reshape(STEP_OUTPUTS, -1)


def _length(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Length in the metric that angles between lights have near grey, and its gradient."""
    dual = vectors - np.float32(0.5) * vectors[:, ::-1]
    length = np.sqrt(np.einsum("ij,ij->i", vectors, dual) + np.float32(_SMOOTH))
    return length, dual / length[:, None]


def _loss(
    parameters: np.ndarray, scaled: np.ndarray, inputs: np.ndarray, wanted: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """The error after the step relative to that before it, with its penalties; and the gradient."""
    hidden, output = _layers(parameters)
    units = np.maximum(scaled @ hidden[:, :-1].T + hidden[:, -1], 0)
    raw = units @ output[:, :-1].T + output[:, -1]
    shares = np.clip(raw, _LOWEST, _HIGHEST)
    way = shares[:, 1:2] * inputs[:, :2] + shares[:, 2:3] * inputs[:, 2:4] + shares[:, 3:]
    step = shares[:, :1] * way
    (after, toward), (length, along), before = _length(step - wanted), _length(step), _length(wanted)[0]
    harmed = np.float32(HARM) * (after > before)
    weights = weights / (weights @ before)
    loss = weights @ (after + harmed * (after - before) + np.float32(RELUCTANCE) * length)

    d_step = weights[:, None] * ((1 + harmed[:, None]) * toward + np.float32(RELUCTANCE) * along)
    d_way = d_step * shares[:, :1]
    pairs = (d_step, way), (d_way, inputs[:, :2]), (d_way, inputs[:, 2:4])
    d_raw = np.column_stack([*(np.einsum("ij,ij->i", *pair) for pair in pairs), d_way]) * (raw == shares)
    d_units = (d_raw @ output[:, :-1]) * (units > 0)
    gradients = [
        np.column_stack([d.T @ x, d.sum(axis=0)]).ravel() for d, x in ((d_units, scaled), (d_raw, units))
    ]
    return float(loss + DECAY * parameters @ parameters), np.concatenate(gradients) + 2 * DECAY * parameters
