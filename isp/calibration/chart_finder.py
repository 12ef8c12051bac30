"""Finding a ColorChecker in a shot, and reading its patches."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from isp.calibration.colorimetry import CHART_COLUMNS, CHART_ROWS, GREYS, chart_srgb
from isp.calibration.linear import LinearImage, balanced
from isp.errors import IspError
from isp.sensor.srgb import to_display

GIVE_CORNERS = "Give --corners x,y,x,y,x,y,x,y: the outer corners of the patches, clockwise from dark skin."
_SAMPLED, _PATCH = 0.4, 0.75  # of a cell's side, about its centre
_POINTS, _FEW_POINTS = 31, 7  # along each side of a sample: to read it, and to tell which way is up
_SMALLEST_CELL = 5  # pixels
_LEAST_LIKENESS = 0.9  # the correlation of the patches' brightness with the chart's
_MOST_CLIPPED = 0.05
_SEARCHED_PARTS = 1, 2  # along a side
_FIRST_LOOK = 512  # pixels along the longer side
_EVEN = 0.04  # the most that the root of a patch's values deviates, as a share of the brightest patch's


@dataclass(frozen=True, eq=False)
class ChartReading:
    """Where a chart lies, and the mean linear RGB of its patches."""

    corners: np.ndarray  # (4, 2) in the frame's pixels, from dark skin's by way of bluish green's
    outlines: np.ndarray  # (24, 4, 2) of the samples, in the image's pixels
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


def read_chart(
    image: LinearImage, corners: np.ndarray | None = None, earlier: np.ndarray | None = None
) -> ChartReading:
    """Read the chart within `corners` of the frame, or find it. It may be turned or mirrored.

    The search starts at the `earlier` corners of another shot, since a chart seldom moves between lights.
    """
    if corners is None:
        found = (_upright(image, box) for box in _boxes(image, earlier))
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


def _boxes(image: LinearImage, earlier: np.ndarray | None) -> Iterator[np.ndarray]:
    """Where the chart may be, cheapest first. The quick guesses count only if each patch is then even."""
    if earlier is not None and _is_even(image, earlier * image.scale):
        yield earlier * image.scale
    if (step := max(image.valid.shape) // _FIRST_LOOK) > 1:
        small = cv2.resize(image.rgb, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        yield from (box * step for box in _candidates(small, (1,)) if _is_even(image, box * step))
    for box in _candidates(image.rgb, _SEARCHED_PARTS):
        yield box if _is_even(image, box) else _centred(image, box)


def _is_even(image: LinearImage, box: np.ndarray) -> bool:
    """Whether the samples have a margin of a quarter of their side within their patches."""
    points, (y, x) = _samples(image, box, 1.5 * _SAMPLED, 11)
    roots = np.sqrt(image.rgb[y, x].clip(0))
    is_inside = points.min() >= 0 and (points <= image.valid.shape[::-1]).all()
    return bool(is_inside and roots.std(axis=1).max() < _EVEN * roots.mean(axis=1).max())


def _candidates(rgb: np.ndarray, searched_parts: tuple[int, ...]) -> Iterator[np.ndarray]:
    """Corners from the whole image, then from overlapping parts of it: the detector misses small charts."""
    if not hasattr(cv2, "mcc") or not hasattr(cv2.mcc.CCheckerDetector, "setColorChartType"):
        raise IspError(f"OpenCV {cv2.__version__} cannot find a chart; version 5 can. {GIVE_CORNERS}")
    shown = cv2.cvtColor(to_display(balanced(rgb, np.add(cv2.mean(rgb)[:3], 1e-6))), cv2.COLOR_RGB2BGR)
    for parts in searched_parts:
        rows, columns = (side // parts for side in rgb.shape[:2])
        for row, column in np.ndindex(2 * parts - 1, 2 * parts - 1):
            top, left = row * rows // 2, column * columns // 2
            detector = cv2.mcc.CCheckerDetector.create()
            detector.setColorChartType(cv2.mcc.MCC24)
            with suppress(cv2.error):  # It asserts on some pictures that hold no chart.
                if detector.process(shown[top : top + rows, left : left + columns].copy(), 1):
                    yield np.add(detector.getBestColorChecker().getBox(), (left, top))


def _centred(image: LinearImage, box: np.ndarray) -> np.ndarray:
    """The detector's corners may be half a patch off. Move them until the patches are most even."""
    from scipy.optimize import minimize

    cell = np.linalg.norm(box[1] - box[0]) / CHART_COLUMNS

    def unevenness(moves: np.ndarray) -> float:
        _, (y, x) = _samples(image, box + cell * moves.reshape(4, 2), _PATCH, 11)
        return float(np.sqrt(image.rgb[y, x].clip(0)).std(axis=1).sum())

    start = np.zeros(8)
    best = minimize(
        unevenness, start, method="Powell", bounds=[(-0.7, 0.7)] * 8, options={"xtol": 0.01, "ftol": 0.005}
    )
    return box + cell * best.x.reshape(4, 2) if best.fun < unevenness(start) else box


def patch_points(corners: np.ndarray, offsets: ArrayLike = (0, 0)) -> np.ndarray:
    """Return (24, offsets, 2) places within a chart's corners. Offsets are in cells from a patch's centre."""
    grid = np.array([(0, 0), (CHART_COLUMNS, 0), (CHART_COLUMNS, CHART_ROWS), (0, CHART_ROWS)], np.float32)
    centres = np.mgrid[:CHART_ROWS, :CHART_COLUMNS][::-1].reshape(2, -1).T + 0.5
    to_image = cv2.getPerspectiveTransform(grid, corners.astype(np.float32))
    return cv2.perspectiveTransform(centres[:, None] + np.asarray(offsets), to_image)


def _samples(image: LinearImage, box: np.ndarray, side: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`count`² points on each patch, over `side` of its cell: as (24, points, 2) places, and as indices."""
    points = patch_points(box, (np.mgrid[:count, :count].reshape(2, -1).T / (count - 1) - 0.5) * side)
    inside = np.clip(points[..., ::-1].astype(np.intp), 0, np.subtract(image.valid.shape, 1))
    return points, np.moveaxis(inside, -1, 0)


def _upright(image: LinearImage, box: np.ndarray) -> ChartReading:
    turns = (np.roll(way, turn, axis=0) for way in (box, box[::-1]) for turn in range(4))
    return _read(
        image, max(turns, key=lambda corners: _likeness(_read(image, corners, _FEW_POINTS))), _POINTS
    )


def _read(image: LinearImage, box: np.ndarray, count: int) -> ChartReading:
    points, (y, x) = _samples(image, box, _SAMPLED, count)
    # The middle half of the values: dust and a stray border drop out, and noise still averages.
    middle = np.sort(image.rgb[y, x], axis=1)[:, count**2 // 4 : -(count**2 // 4)]
    outlines = points[:, [0, count - 1, -1, -count]]
    usable = image.valid[y, x].mean(axis=1) >= 1 - _MOST_CLIPPED
    return ChartReading(box / image.scale, outlines, middle.mean(axis=1, dtype=np.float64), usable)


def _likeness(reading: ChartReading) -> float:
    green = reading.patches[:, 1]
    return (
        float(np.corrcoef(green.clip(0) ** 0.5, chart_srgb()[:, 1] ** 0.5)[0, 1]) if green.std() > 1e-6 else 0
    )
