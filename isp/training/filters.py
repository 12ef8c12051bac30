"""Fitting the learned estimator's filters. `kernels.log_chroma` is the same model at run time.

Here the convolution is a product of spectra. Only low frequencies are kept, and the higher of them take
smaller steps, which keeps the filters smooth.
"""

import numpy as np
from scipy import fft

from isp.kernels.log_chroma import BINS, BINS_PER_STOP, CANDIDATES, HISTOGRAMS, ORIGIN, ROW, WHITE

BATCH = 64
RATE, DECAY = 0.2, 0.02
WARM_UP = 20  # steps
CROSS_ENTROPY_PHASE = 0.3  # of the training; it finds the right hill, which the error then climbs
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


def spectra_of(histograms: np.ndarray) -> np.ndarray:
    """The kept frequencies along the last axis."""
    return fft.rfft(histograms.astype(np.float32, copy=False), BINS)[..., _KEPT]


def place_of(light: np.ndarray) -> np.ndarray:
    """(u, v) of a light in the standard space, in bins."""
    r, g, b = BINS_PER_STOP * np.log2(np.maximum(light / light.max(), 1e-3))
    return np.array([r - b, 2 * g - r - b], np.float32)


def _from_spectra(spectra: np.ndarray) -> np.ndarray:
    whole = np.zeros((len(spectra), BINS // 2 + 1), np.complex64)
    whole[:, _KEPT] = spectra
    return fft.irfft(whole, norm="forward")


class FilterFit:
    """One set of filters on its way down, by Adam with weight decay."""

    def __init__(self) -> None:
        self.parameters = np.zeros((HISTOGRAMS, 2 * len(_KEPT)), np.float32)
        self.mean, self.variance = np.zeros_like(self.parameters), np.zeros_like(self.parameters)
        self.steps = 0

    def learn(self, spectra: np.ndarray, places: np.ndarray, done: float) -> None:
        """A step on a batch of histograms' spectra and their true lights; `done` runs from 0 to 1."""
        scores = _from_spectra((spectra * self._filter_spectra()).sum(axis=1))[:, :CANDIDATES]
        slopes = _score_slopes(scores, places, 1 if done < CROSS_ENTROPY_PHASE else LATE_CROSS_ENTROPY)
        gradient = (spectra.conj() * spectra_of(slopes)[:, None]).sum(axis=0)
        gradient = np.ascontiguousarray(gradient).view(np.float32)
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.variance += 0.01 * (gradient**2 - self.variance)
        spread = np.sqrt(self.variance / (1 - 0.99**self.steps)) + 1e-6
        rate = RATE * min(self.steps / WARM_UP, 1) * (1 - done)
        self.parameters -= rate * (self.mean / spread + DECAY * self.parameters)

    def filters(self) -> np.ndarray:
        """(HISTOGRAMS, BINS), for scores in base 2."""
        filters = _from_spectra(self._filter_spectra()) / np.log(2)
        centred = filters - filters.mean(axis=1, keepdims=True)  # a constant changes no probability
        return (np.round(centred / _STORED_STEP) * _STORED_STEP).astype(np.float32)

    def _filter_spectra(self) -> np.ndarray:
        return self.parameters.view(np.complex64) * _ENVELOPE


def _score_slopes(scores: np.ndarray, places: np.ndarray, cross_entropy: float) -> np.ndarray:
    """The gradient of two losses mixed: cross-entropy to a blob at the truth, and the error of the mean."""
    chances = _softmax(scores)
    inside = np.clip(places, _PLACES[0], _PLACES[-1])
    blob = _softmax(2 * inside @ _PLACES.T - (_PLACES**2).sum(axis=1))
    means = chances @ _PLACES
    miss = (means - places) * _DEGREES_PER_BIN
    pull = miss * _DEGREES_PER_BIN / np.sqrt((miss**2).sum(axis=1, keepdims=True) + _SMOOTH)
    by_error = chances * (pull @ _PLACES.T - (means * pull).sum(axis=1, keepdims=True))
    return cross_entropy * (chances - blob) + (1 - cross_entropy) * by_error


def _softmax(scores: np.ndarray) -> np.ndarray:
    """Tiny chances are held above the denormal floats, which are slow."""
    weights = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
    return weights / weights.sum(axis=1, keepdims=True)
