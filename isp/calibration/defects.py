"""The faulty samples and columns that a dark frame and a flat frame show."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from isp.frame import Frame
from isp.layout import Size
from isp.sensor.defects import MAX_COLUMNS, MAX_SAMPLES, DefectList
from isp.stages.unpack import samples_of

_DEVIATIONS = 8
_LEAST_OF_RANGE, _LEAST_OF_SIGNAL = 1 / 128, 1 / 8
_COLUMN_SHARE = 0.25  # of a sample's limit, which a column's mean must pass: a line is easier to see
_WINDOW, _BAND = 5, 32  # samples of one colour; rows
_MEAN_TO_DEVIATION = 1.25  # of a Gaussian's absolute values


@dataclass(frozen=True, eq=False)
class Faults:
    """How far each sample and column of an even mosaic lies from its surroundings. Over 1 is faulty."""

    samples: np.ndarray  # float32 (rows, columns)
    columns: np.ndarray

    @staticmethod
    def of(frame: Frame, is_dark: bool = False) -> "Faults | None":
        """Compare each sample with the median of its colour around it. Linear RGB has no samples to list."""
        if not frame.layout.order:
            return None
        mosaic, black, white = samples_of(frame), min(frame.black), min(frame.white)
        if is_dark:
            black = float(np.median(mosaic[::7]))
        misses, sums, counts = np.empty(mosaic.shape, np.float32), *np.zeros((2, mosaic.shape[1]))
        for y, x in np.ndindex(2, 2):
            for start, band in _misses(mosaic[y::2, x::2], black, white):
                sizes = misses[y::2, x::2][start : start + len(band)] = np.abs(band)
                if sizes.max() > 1:
                    counts[x::2] += (sizes > 1).sum(axis=0)
                    band.clip(-1, 1, out=band)
                sums[x::2] += band.sum(axis=0)
        # A column may be off by a little in every row, or by a lot in many.
        return Faults(misses, np.maximum(np.abs(sums), counts) / len(mosaic) / _COLUMN_SHARE)

    @property
    def size(self) -> Size:
        return self.samples.shape[1], self.samples.shape[0]

    @property
    def sound(self) -> np.ndarray:
        """Which samples are neither faulty nor in a faulty column."""
        return (self.samples <= 1) & (self.columns <= 1)


def defect_list(found: Iterable[Faults]) -> DefectList | None:
    """Return all the faults of frames of one size, or the worst that a list can hold; None for none."""
    if not (frames := list(found)):
        return None
    columns = _worst(np.max([each.columns for each in frames], axis=0), MAX_COLUMNS)
    places = reduce(np.union1d, (np.flatnonzero(each.samples > 1) for each in frames))
    places = places[~np.isin(places % frames[0].size[0], columns)]
    misses = np.max([each.samples.ravel()[places] for each in frames], axis=0)
    y, x = np.divmod(places[_worst(misses, MAX_SAMPLES)], frames[0].size[0])
    return (
        DefectList.of(frames[0].size, np.stack([x, y], axis=1), columns) if len(x) or len(columns) else None
    )


def _misses(plane: np.ndarray, black: float, white: float) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each sample's difference from the median around it, over the most that a sound one shows.

    It comes in bands that fit the cache, each with its first row.
    """
    half = _WINDOW // 2
    padded = np.pad(plane, half, "reflect")
    samples, medians = (each[half:-half, half:-half] for each in (padded, cv2.medianBlur(padded, _WINDOW)))
    sparse = np.s_[:: max(len(plane) // 256, 1)]
    sizes = cv2.absdiff(samples[sparse], medians[sparse])
    noise = _MEAN_TO_DEVIATION * sizes[sizes <= np.percentile(sizes, 98)].mean()
    least = np.float32(max(_DEVIATIONS * noise, _LEAST_OF_RANGE * (white - black)))
    for start in range(0, len(plane), _BAND):
        around = medians[start : start + _BAND].astype(np.float32)
        limits = np.maximum(_LEAST_OF_SIGNAL * (around - np.float32(black)), least)
        yield start, (samples[start : start + _BAND] - around) / limits


def _worst(misses: np.ndarray, most: int) -> np.ndarray:
    faulty = np.flatnonzero(misses > 1)
    return faulty[np.argsort(-misses[faulty], kind="stable")[:most]]
