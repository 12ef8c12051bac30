"""Fitting the learned estimator's filters. `kernels.log_chroma` is the same model at run time.

Here the convolution is a product of spectra. Only low frequencies are kept, and the higher of them take
smaller steps, which keeps the filters smooth.
"""

from functools import partial

import autograd.numpy as anp
import numpy as np
from autograd import grad
from autograd.extend import defvjp, primitive
from autograd.misc.optimizers import adam
from autograd.tracer import getval
from scipy import fft

from isp.awb.histograms import BINS, BINS_PER_STOP, HISTOGRAMS, ROW, WHITE
from isp.awb.learned import CANDIDATES, ORIGIN

BATCH = 64
RATE, DECAY = 0.2, 0.02
SPAN = 16  # batches that share one learning rate
CROSS_ENTROPY_PHASE = 0.3  # of the training; it finds the right mode, which the error then refines
LATE_CROSS_ENTROPY = 0.05
_GAIN = 0.02
_KNEE, _CUT_OFF = 0.08, 0.36  # cycles a bin; the prior of lights about the white has twice the knee
_DEGREES_PER_BIN = np.array([1.4, 1.15], np.float32)  # along u and v, near grey
_SMOOTH = 0.1  # rounds the tip of the error, in degrees squared
_STORED_STEP = 1 / 64  # `filter` keeps no more, and such numbers compress

_cycles = np.arange(BINS // 2 + 1) / BINS
_frequency = np.hypot(_cycles, (_cycles * ROW + 0.5) % 1 - 0.5)
_KEPT = np.flatnonzero(_frequency < _CUT_OFF)
_knees = np.where(np.arange(HISTOGRAMS) == WHITE, 2 * _KNEE, _KNEE)
_ENVELOPE = (_GAIN / (1 + (_frequency[_KEPT] / _knees[:, None]) ** 2)).astype(np.float32)
_PLACES = (np.column_stack(np.divmod(np.arange(CANDIDATES), ROW)) - ORIGIN).astype(np.float32)
_MOMENTS = np.insert(_PLACES, 0, 1, axis=1)


def spectra_of(histograms: np.ndarray) -> np.ndarray:
    """Return the kept frequencies along the last axis."""
    return fft.rfft(histograms.astype(np.float32, copy=False), BINS)[..., _KEPT]


def place_of(light: np.ndarray) -> np.ndarray:
    """Return (u, v) of a light in the standard space, in bins."""
    r, g, b = BINS_PER_STOP * np.log2(np.maximum(light / light.max(), 1e-3))
    return np.array([r - b, 2 * g - r - b], np.float32)


def _from_spectra(spectra: np.ndarray) -> np.ndarray:
    whole = np.zeros((len(spectra), BINS // 2 + 1), np.complex64)
    whole[:, _KEPT] = spectra
    return fft.irfft(whole, norm="forward")


def _filter_spectra(parameters: np.ndarray) -> np.ndarray:
    return parameters.astype(np.float32).view(np.complex64) * _ENVELOPE


@primitive
def candidate_scores(parameters: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """Return (frames, CANDIDATES): the sum of each frame's histograms, each convolved with its filter.

    Autograd gets this linear map and its transpose whole, so that SciPy's single-precision FFT runs both.
    """
    return _from_spectra((spectra * _filter_spectra(parameters)).sum(axis=1))[:, :CANDIDATES]


def _transposed_scores(spectra: np.ndarray, scores: np.ndarray) -> np.ndarray:
    mirrored = np.where(_KEPT == 0, 1, 2)  # every frequency but 0 also stands for its negative
    products = (spectra.conj() * spectra_of(scores)[:, None]).sum(axis=0) * _ENVELOPE * mirrored
    return np.ascontiguousarray(products, np.complex64).view(np.float32)


defvjp(candidate_scores, lambda _, __, spectra: partial(_transposed_scores, spectra))


def loss(scores: np.ndarray, places: np.ndarray, cross_entropy: float) -> float:
    """Return the sum over frames of two losses, of which the first has the share `cross_entropy`.

    They are the cross-entropy to a blob at the true light, and the error of the mean light in degrees.
    """
    inside = np.clip(places, _PLACES[0], _PLACES[-1])
    blob = _exp(_below_peak(2 * inside @ _PLACES.T - (_PLACES**2).sum(axis=1)))
    blob /= blob.sum(axis=1, keepdims=True)
    logits = _below_peak(scores)
    moments = anp.dot(_exp(logits), _MOMENTS)
    totals, means = moments[:, :1], moments[:, 1:] / moments[:, :1]
    errors = anp.sqrt(anp.sum(((means - places) * _DEGREES_PER_BIN) ** 2, axis=1) + _SMOOTH)
    entropy = anp.sum(anp.log(totals)) - anp.dot(anp.ravel(logits), blob.ravel())
    return cross_entropy * entropy + (1 - cross_entropy) * anp.sum(errors)


def _below_peak(scores: np.ndarray) -> np.ndarray:
    return scores - getval(scores).max(axis=1, keepdims=True)


def _exp(logits: np.ndarray) -> np.ndarray:
    """Tiny values are held above the denormal floats, which are slow."""
    return anp.exp(logits + np.maximum(-30 - getval(logits), 0))


class FilterFit:
    """One set of filters in training, by Adam with weight decay and a learning rate that falls to 0."""

    def __init__(self) -> None:
        self._parameters = np.zeros((HISTOGRAMS, 2 * len(_KEPT)), np.float32)
        self._batches: list[tuple[np.ndarray, np.ndarray, float]] = []

    def learn(self, spectra: np.ndarray, places: np.ndarray, done: float) -> None:
        """Take a batch of histograms' spectra and their true lights; `done` runs from 0 to 1."""
        if len(self._batches) == SPAN:
            self._descend()
        self._batches.append((spectra, places, done))

    def filters(self) -> np.ndarray:
        """Return (HISTOGRAMS, BINS), for scores in base 2."""
        if self._batches:
            self._descend()
        filters = _from_spectra(_filter_spectra(self._parameters)) / np.log(2)
        centred = filters - filters.mean(axis=1, keepdims=True)  # a constant changes no probability
        return (np.round(centred / _STORED_STEP) * _STORED_STEP).astype(np.float32)

    def _descend(self) -> None:
        """Take a step on each waiting batch. Autograd's Adam has one rate for a run, and no decay."""
        batches, self._batches = self._batches, []

        def batch_loss(parameters: np.ndarray, step: int) -> float:
            spectra, places, done = batches[step]
            cross_entropy = 1 if done < CROSS_ENTROPY_PHASE else LATE_CROSS_ENTROPY
            return loss(candidate_scores(parameters, spectra), places, cross_entropy)

        rate = RATE * (1 - np.mean([done for *_, done in batches]))
        decayed = self._parameters * (1 - rate * DECAY) ** len(batches)
        self._parameters = adam(grad(batch_loss), decayed, num_iters=len(batches), step_size=rate, b2=0.99)
