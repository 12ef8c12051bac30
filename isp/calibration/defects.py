"""The faulty samples and columns that a dark frame and a flat frame show."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from isp.frame import Frame
from isp.sensor.defects import MAX_COLUMNS, MAX_SAMPLES, DefectList
from isp.stages.unpack import samples_of

_DEVIATIONS = 8
_LEAST_OF_RANGE, _LEAST_OF_SIGNAL = 1 / 128, 1 / 8
_COLUMN_SHARE = 0.25  # of a sample's limit, which a column's mean must pass: a line is easier to see
_WINDOW = 5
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
        misses = np.empty(mosaic.shape, np.float32)
        for y, x in np.ndindex(2, 2):
            misses[y::2, x::2] = _misses(mosaic[y::2, x::2], black, white)
        # A column may be off by a little in every row, or by a lot in many.
        offsets = np.abs(misses.clip(-1, 1).mean(axis=0))
        shares = (np.abs(misses, out=misses) > 1).mean(axis=0)
        return Faults(misses, np.maximum(offsets, shares) / _COLUMN_SHARE)

    @property
    def sound(self) -> np.ndarray:
        """Which samples are neither faulty nor in a faulty column."""
        return (self.samples <= 1) & (self.columns <= 1)


def defect_list(found: Iterable[Faults]) -> DefectList | None:
    """Return all the faults of frames of one size, or the worst that a list can hold; None for none."""
    if not (frames := list(found)):
        return None
    columns = _worst(np.max([each.columns for each in frames], axis=0), MAX_COLUMNS)
    misses = np.max([each.samples for each in frames], axis=0)
    misses[:, columns] = 0
    y, x = np.unravel_index(_worst(misses.ravel(), MAX_SAMPLES), misses.shape)
    return (
        DefectList.of(misses.shape[::-1], np.stack([x, y], axis=1), columns)
        if len(x) or len(columns)
        else None
    )


def _misses(plane: np.ndarray, black: float, white: float) -> np.ndarray:
    """Return each sample's difference from the median around it, over the most that a sound one shows."""
    half = _WINDOW // 2
    medians = cv2.medianBlur(np.pad(plane, half, "reflect"), _WINDOW)[half:-half, half:-half].astype(
        np.float32
    )
    differences = plane - medians
    sizes = np.abs(differences[:: max(len(plane) // 256, 1)])
    noise = _MEAN_TO_DEVIATION * sizes[sizes <= np.percentile(sizes, 98)].mean()
    least = max(_DEVIATIONS * noise, _LEAST_OF_RANGE * (white - black))
    return differences / np.maximum(_LEAST_OF_SIGNAL * (medians - black), least)


def _worst(misses: np.ndarray, most: int) -> np.ndarray:
    faulty = np.flatnonzero(misses > 1)
    return faulty[np.argsort(-misses[faulty], kind="stable")[:most]]
