"""Finding a ColorChecker in a shot, and reading its patches."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from isp.errors import IspError
from isp.sources.colorimetry import CHART_COLUMNS, CHART_ROWS, GREYS, chart_srgb
from isp.sources.images import to_display
from isp.sources.linear import LinearImage

GIVE_CORNERS = "Give --corners x,y,x,y,x,y,x,y: the outer corners of the patches, clockwise from dark skin."
_SAMPLED = 0.4  # of a cell's side, about its centre
_POINTS = 31  # along each side of a sample
_SMALLEST_CELL = 5  # pixels
_LEAST_LIKENESS = 0.9  # the correlation of the patches' brightness with the chart's
_MOST_CLIPPED = 0.05
_SEARCHED_PARTS = 1, 2  # along a side


@dataclass(frozen=True, eq=False)
class ChartReading:
    corners: np.ndarray  # (4, 2) in the frame's pixels, from dark skin's by way of bluish green's
    outlines: np.ndarray  # (24, 4, 2) of the samples, as shares of the frame's width and height
    patches: np.ndarray  # (24, 3)
    usable: np.ndarray  # (24,): not clipped


def as_corners(corners: ArrayLike | str) -> np.ndarray:
    """(4, 2) from eight numbers, or from text that holds them."""
    try:
        numbers = (
            corners.translate(str.maketrans(",;()", "    ")).split() if isinstance(corners, str) else corners
        )
        points = np.array(numbers, np.float32).reshape(4, 2)
    except (TypeError, ValueError):
        raise IspError(f"the corners are not eight numbers. {GIVE_CORNERS}") from None
    if not (np.isfinite(points).all() and cv2.isContourConvex(points)):
        raise IspError(f"the corners do not go round a quadrilateral. {GIVE_CORNERS}")
    return points


def read_chart(image: LinearImage, corners: np.ndarray | None = None) -> ChartReading:
    """Read the chart within `corners` of the frame, or find it. It may be turned or mirrored."""
    if corners is None:
        found = (_upright(image, box) for box in _candidates(image))
        reading = next((each for each in found if _likeness(each) >= _LEAST_LIKENESS), None)
        if reading is None:
            raise IspError(f"no ColorChecker was found. {GIVE_CORNERS}")
    elif corners.min() < 0 or (corners > image.frame_size).any():
        raise IspError("a corner lies outside the frame of {}x{}. {}".format(*image.frame_size, GIVE_CORNERS))
    elif cv2.contourArea(corners) * image.scale.prod() < CHART_ROWS * CHART_COLUMNS * _SMALLEST_CELL**2:
        raise IspError("the chart is too small to read. Shoot it from nearer, or check --corners.")
    elif _likeness(reading := _upright(image, corners * image.scale)) < _LEAST_LIKENESS:
        raise IspError(f"the patches do not look like a well exposed 24-patch ColorChecker. {GIVE_CORNERS}")
    if not reading.usable[GREYS].all():
        raise IspError("a grey patch is clipped. Shoot the chart again with less exposure.")
    return reading


def _candidates(image: LinearImage) -> Iterator[np.ndarray]:
    """Corners from the whole image, then from overlapping parts of it: the detector misses small charts."""
    if not hasattr(cv2, "mcc") or not hasattr(cv2.mcc.CCheckerDetector, "setColorChartType"):
        raise IspError(f"OpenCV {cv2.__version__} cannot find a chart; version 5 can. {GIVE_CORNERS}")
    shown = cv2.cvtColor(to_display(image.balanced(np.add(cv2.mean(image.rgb)[:3], 1e-6))), cv2.COLOR_RGB2BGR)
    for parts in _SEARCHED_PARTS:
        rows, columns = (side // parts for side in image.valid.shape)
        for row, column in np.ndindex(2 * parts - 1, 2 * parts - 1):
            top, left = row * rows // 2, column * columns // 2
            detector = cv2.mcc.CCheckerDetector.create()
            detector.setColorChartType(cv2.mcc.MCC24)
            with suppress(cv2.error):  # It asserts on some pictures that hold no chart.
                if detector.process(shown[top : top + rows, left : left + columns].copy(), 1):
                    yield np.add(detector.getBestColorChecker().getBox(), (left, top))


def _upright(image: LinearImage, box: np.ndarray) -> ChartReading:
    turns = (np.roll(way, turn, axis=0) for way in (box, box[::-1]) for turn in range(4))
    return max((_read(image, corners) for corners in turns), key=_likeness)


def _read(image: LinearImage, box: np.ndarray) -> ChartReading:
    grid = np.array([(0, 0), (CHART_COLUMNS, 0), (CHART_COLUMNS, CHART_ROWS), (0, CHART_ROWS)], np.float32)
    to_image = cv2.getPerspectiveTransform(grid, box.astype(np.float32))
    centres = np.mgrid[:CHART_ROWS, :CHART_COLUMNS][::-1].reshape(2, -1).T + 0.5
    offsets = (np.mgrid[:_POINTS, :_POINTS].reshape(2, -1).T / (_POINTS - 1) - 0.5) * _SAMPLED
    points = cv2.perspectiveTransform(centres[:, None] + offsets, to_image)
    x, y = np.clip(points.astype(np.intp), 0, np.subtract(image.valid.shape[::-1], 1)).transpose(2, 0, 1)
    # The middle half of the values: dust and a stray border drop out, and noise still averages.
    middle = np.sort(image.rgb[y, x], axis=1)[:, _POINTS**2 // 4 : -(_POINTS**2 // 4)]
    outlines = points[:, [0, _POINTS - 1, -1, -_POINTS]] / image.valid.shape[::-1]
    usable = image.valid[y, x].mean(axis=1) >= 1 - _MOST_CLIPPED
    return ChartReading(box / image.scale, outlines, middle.mean(axis=1, dtype=np.float64), usable)


def _likeness(reading: ChartReading) -> float:
    green = reading.patches[:, 1]
    return float(np.corrcoef(green**0.5, chart_srgb()[:, 1] ** 0.5)[0, 1]) if green.std() > 1e-6 else 0
