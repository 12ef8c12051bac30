"""Fitting the words' memory colours and the network that weighs them. `isp.awb.recall.vote` runs it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import autograd.numpy as anp
import numpy as np
from autograd import grad
from autograd.misc import flatten
from scipy.spatial.distance import cdist

from isp.awb.recall import BALLOTS, DAYLIGHT_INPUTS, LEAST_POOLED, LOUDEST
from isp.model import OTHER_ESTIMATOR, WordMemory, step_key
from isp.result import CELLS, LIGHT, LOOKS
from isp.training.network import HARM, LAMP, step_length

UNITS, CONTEXT, HIDDEN = 32, 48, 64
BATCH, TWINS = 128, 48  # so many scenes of a batch also bring their twin
RATE, DECAY, WARM_UP = (
    6e-3,
    0.05,
    0.05,
)  # of AdamW, whose rate rises for that share of the steps and then falls to 0
UNAIDED_SHARE = 0.3  # of the scenes come without `d65_white`
WARMED_SHARE = 0.08  # come under a lamp instead of their own light
DAYLIGHT_ERROR = 0.035  # stops
# The penalties on a twin's distance and on the square of its excess, which holds down the rare large moves.
STRICT_PENALTY, LOOSE_PENALTY = (0.3, 50.0), (0.15, 0.0)
UNSEEN_MOVE = 0.02  # stops, or 0.4°
BALLOT_PENALTY = 0.2  # on the error of the ballots alone, so that the words' votes do explain the step

# The network is fitted on inputs of about unit size. These are folded into its weights afterwards.
_LOOK_SCALES = np.diag([0, 0, 0, 0, 3, 3]).astype(np.float32)
_LOOK_SCALES[:2, :2] = _LOOK_SCALES[2:4, 2:4] = [[1.5, 3], [-1.5, 3]]
_POOLED_SCALE, _POOLED_MIDDLE, _DAYLIGHT_SCALE, _BALLOT_SCALE, _STEP_SCALE = 4, 0.375, 2, 3, 0.25
_NEIGHBOUR = 5
_LOUDEST = LOUDEST * math.log(2)

Weights = dict[str, Any]


class Lessons(NamedTuple):
    """A row a scene. The second axis of the first three is the scene and its twin."""

    looks: np.ndarray  # (scenes, 2, words, LOOKS)
    amounts: np.ndarray  # (scenes, 2, 3, words), each row as shares of 1
    wanted: np.ndarray  # (scenes, 2, 2): stops from gray-world to the true light
    from_daylight: np.ndarray  # (scenes, 2): stops from daylight to the true light; NaN where unknown
    is_strict: np.ndarray


def fit_word_memory(
    lessons: Lessons, chosen: np.ndarray, words: np.ndarray, steps: int, seed: int, done: Callable[[], None]
) -> WordMemory:
    """Return the memory fitted on the `chosen` lessons, with shares of 1. Each step ends in `done`."""
    rng, smoothing = np.random.default_rng(seed), smoothing_of(words)
    # Autograd's own Adam has one rate for a whole run, and no decay.
    flat, unflatten = flatten(start(len(words), rng))
    gradient, (mean, square) = grad(_loss), np.zeros((2, len(flat)))
    for step in range(steps):
        slope = flatten(gradient(unflatten(flat), smoothing, *_batch(lessons, chosen, rng)))[0]
        mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
        rate = RATE * min((step + 1) / (WARM_UP * steps), 1 - step / steps)
        flat = flat - rate * (mean / (np.sqrt(square) + 1e-8) + DECAY * flat)
        done()
    return folded(unflatten(flat), smoothing)


def smoothing_of(words: np.ndarray) -> np.ndarray:
    """Return the matrix that spreads what each word learns to its neighbours, between which cells flip."""
    distances = cdist(words, words)
    reach = np.sort(distances, axis=1)[:, min(_NEIGHBOUR, len(words) - 1)]
    closeness = np.exp(-2 * distances**2 / np.outer(reach, reach))
    return (closeness / closeness.sum(axis=1, keepdims=True)).astype(np.float32)


def start(words: int, rng: np.random.Generator) -> Weights:
    """Return untrained weights, each layer as (inputs and a bias, outputs)."""

    def dense(inputs: int, outputs: int, size: float = 1) -> np.ndarray:
        return rng.uniform(-size, size, (inputs + 1, outputs)) / np.sqrt(inputs)

    return {
        "colours": np.zeros((words, 2 * BALLOTS)),
        "biases": np.zeros((words, UNITS)),
        "looks": dense(LOOKS, UNITS),
        "context": dense(UNITS + DAYLIGHT_INPUTS, CONTEXT),
        "queries": dense(CONTEXT, BALLOTS * UNITS, 0.1),
        "hidden": dense(DAYLIGHT_INPUTS + CONTEXT + 2 * BALLOTS, HIDDEN),
        "output": dense(HIDDEN, 2, 0.1),
    }


def _batch(lessons: Lessons, chosen: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Return looks, amounts, daylight inputs and wanted steps, with the twins last; and the twins' penalties.

    Gray-world cancels a change of light, so under a lamp only the daylight inputs differ.
    """
    scenes, sides = rng.choice(chosen, BATCH), rng.integers(2, size=BATCH)
    lamps = rng.uniform(0, 1.3, (BATCH, 1)) * LAMP + rng.normal(0, 0.1, (BATCH, 2))
    lights = np.where(rng.random((BATCH, 1)) < WARMED_SHARE, lamps, lessons.from_daylight[scenes])
    lights += rng.normal(0, DAYLIGHT_ERROR, (BATCH, 2)) + rng.normal(0, DAYLIGHT_ERROR, (BATCH, 1)) * LAMP
    lights[rng.random(BATCH) < UNAIDED_SHARE] = np.nan
    rows = np.r_[scenes, scenes[:TWINS]], np.r_[sides, 1 - sides[:TWINS]]
    wanted = lessons.wanted[rows]
    grey = np.r_[lights, lights[:TWINS]] - wanted
    daylight = np.column_stack([np.nan_to_num(grey), np.isfinite(grey[:, 0])])
    penalties = np.where(lessons.is_strict[scenes[:TWINS], None], STRICT_PENALTY, LOOSE_PENALTY)
    parts = lessons.looks[rows], lessons.amounts[rows], daylight, wanted, penalties
    return tuple(part.astype(np.float32) for part in parts)


def _dense(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return anp.dot(inputs, weights[:-1]) + weights[-1]


def _rectified(values: np.ndarray) -> np.ndarray:
    return values * (values > 0)


def forward(
    weights: Weights, smoothing: np.ndarray, looks: np.ndarray, amounts: np.ndarray, daylight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each scene's step, and the mean of its ballots alone."""
    own = {name: values.astype(np.float32) for name, values in weights.items()}
    biases = anp.dot(smoothing, own["biases"]) + own["looks"][-1]
    inputs = looks.reshape(-1, LOOKS)
    sums = anp.dot(inputs, anp.dot(_LOOK_SCALES, own["looks"][:-1]))
    units = _rectified(anp.reshape(sums, (len(looks), -1, UNITS)) + biases)
    # One product over the units serves the pooling, and one the queries: those are most of the work.
    pooled = anp.sqrt(anp.matmul(amounts[:, CELLS, None], units)[:, 0] + 1 / LEAST_POOLED)
    aid = _DAYLIGHT_SCALE * daylight - np.array([0, 0, 1], np.float32)
    context = _rectified(_dense(anp.hstack([_POOLED_SCALE * (pooled - _POOLED_MIDDLE), aid]), own["context"]))
    queries = anp.reshape(_dense(context, own["queries"]), (-1, BALLOTS, UNITS))
    powers = anp.swapaxes(anp.matmul(units, anp.swapaxes(queries, 1, 2)), 1, 2)
    loudness = amounts[:, LIGHT:] * anp.exp(anp.clip(powers, -_LOUDEST, _LOUDEST))
    shares = loudness / anp.sum(loudness, axis=2, keepdims=True)
    votes = looks[..., : 2 * BALLOTS] - anp.dot(smoothing, own["colours"])
    both = anp.matmul(shares, votes)
    surfaces, edges = both[:, 0, :2], both[:, 1, 2:]
    hidden = _rectified(
        _dense(anp.hstack([aid, context, _BALLOT_SCALE * surfaces, _BALLOT_SCALE * edges]), own["hidden"])
    )
    mean = (surfaces + edges) / BALLOTS
    return mean + _STEP_SCALE * _dense(hidden, own["output"]), mean


def _loss(weights: Weights, smoothing: np.ndarray, *batch: np.ndarray) -> float:
    looks, amounts, daylight, wanted, penalties = batch
    # The casts keep the gradient in single precision on its way back, which halves the time.
    step, ballots = (x.astype(np.float64) for x in forward(weights, smoothing, looks, amounts, daylight))
    misses = step - wanted
    after, before = step_length(misses.T), step_length(wanted.T)
    errors = after + HARM * _rectified(after - before) + BALLOT_PENALTY * step_length((ballots - wanted).T)
    moves = step_length((misses[:TWINS] - misses[BATCH:]).T)
    return anp.mean(errors) + anp.mean(
        penalties[:, 0] * moves + penalties[:, 1] * _rectified(moves - UNSEEN_MOVE) ** 2
    )


def folded(weights: Weights, smoothing: np.ndarray) -> WordMemory:
    """Return the tables that give `forward`'s steps from unscaled inputs."""

    def unscaled(name: str, *runs: tuple[int, float, float]) -> np.ndarray:
        """Each run of inputs has a length, and was taken times a scale, less an offset."""
        lengths, scales, offsets = zip(*runs, strict=True)
        matrix, bias = weights[name][:-1], weights[name][-1]
        return np.column_stack(
            [matrix.T * np.repeat(scales, lengths), bias - np.repeat(offsets, lengths) @ matrix]
        )

    aid = (2, _DAYLIGHT_SCALE, 0), (1, _DAYLIGHT_SCALE, 1)
    tables = (
        (smoothing @ weights["colours"]).T,
        (_LOOK_SCALES @ weights["looks"][:-1]).T,
        (smoothing @ weights["biases"] + weights["looks"][-1]).T,
        unscaled("context", (UNITS, _POOLED_SCALE, _POOLED_SCALE * _POOLED_MIDDLE), *aid),
        weights["queries"].T / np.log(2),
        unscaled("hidden", *aid, (CONTEXT, 1, 0), (2 * BALLOTS, _BALLOT_SCALE, 0)),
        weights["output"].T * _STEP_SCALE,
    )
    colours, looks, biases, context, queries, hidden, output = (t.astype(np.float32, "C") for t in tables)
    shares = {step_key(OTHER_ESTIMATOR, known): 1.0 for known in (False, True)}
    return WordMemory(colours, looks, biases, context, queries, hidden, output, shares)
