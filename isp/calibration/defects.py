"""The faulty samples and columns that a dark frame and a flat frame show."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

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
    """How far the samples and columns of an even mosaic lie from their surroundings. Over 1 is faulty."""

    size: Size
    order: str
    places: np.ndarray  # of the faulty samples, counted along the rows
    misses: np.ndarray  # of those
    columns: np.ndarray  # of every column

    @staticmethod
    def of(frame: Frame, is_dark: bool = False) -> "Faults | None":
        """Compare each sample with the median of its colour around it. Linear RGB has no samples to list."""
        if not frame.layout.order:
            return None
        mosaic, black, white = samples_of(frame), min(frame.black), min(frame.white)
        if is_dark:
            black = float(np.median(mosaic[::7, ::7]))
        height, width = mosaic.shape
        sums, places, misses = np.zeros(width), [np.empty(0, np.intp)], [np.empty(0, np.float32)]
        for y, x in np.ndindex(2, 2):
            for start, band in _misses(mosaic[y::2, x::2], black, white):
                if max(band.max(), -band.min()) > 1:
                    rows, columns = np.nonzero(np.abs(band) > 1)
                    places.append((2 * (start + rows) + y) * width + 2 * columns + x)
                    misses.append(np.abs(band[rows, columns]))
                    band.clip(-1, 1, out=band)
                sums[x::2] += band.sum(axis=0)
        faulty = np.concatenate(places)
        # A column may be off by a little in every row, or by a lot in many.
        off = np.maximum(np.abs(sums), np.bincount(faulty % width, minlength=width))
        shares = off / height / _COLUMN_SHARE
        return Faults((width, height), frame.layout.order, faulty, np.concatenate(misses), shares)

    @property
    def sound(self) -> np.ndarray | None:
        """Which samples are neither faulty nor in a faulty column; None if all are."""
        if not len(self.places) and self.columns.max() <= 1:
            return None
        sound = np.tile(self.columns <= 1, (self.size[1], 1))
        sound.flat[self.places] = False
        return sound


def defect_list(found: Iterable[Faults]) -> DefectList | None:
    """Return all the faults of frames of one size, or the worst that a list can hold; None for none.

    A frame that is flipped against the first has its faults in other places, and is left out.
    """
    if not (frames := list(found)):
        return None
    order = frames[0].order
    frames = [each for each in frames if each.order == order]
    size, columns = frames[0].size, _worst(np.max([each.columns for each in frames], axis=0), MAX_COLUMNS)
    places, indices = np.unique(np.concatenate([each.places for each in frames]), return_inverse=True)
    misses = np.zeros(len(places), np.float32)
    np.maximum.at(misses, indices, np.concatenate([each.misses for each in frames]))
    misses[np.isin(places % size[0], columns)] = 0
    y, x = np.divmod(places[_worst(misses, MAX_SAMPLES)], size[0])
    return DefectList.of(size, np.stack([x, y], axis=1), columns, order) if len(x) or len(columns) else None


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
