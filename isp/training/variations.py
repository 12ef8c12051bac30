"""Training frames as other cameras might have seen them, for the learned estimator."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import correlate1d, gaussian_filter

from isp.sensor.description import Sensor, Triple
from isp.stages.viewfinder import Viewfinder

SMALLEST_CROP = 0.55  # of a side
SOFTENED_SHARE = 0.5
GREY_CARD_SHARE = 0.015  # datasets have none, and their plain walls are mostly beige
WHITE_JITTER = 0.04  # stops in each channel, with heavy tails: some whites are several degrees off
TEMPERATURE_JITTER = 0.1  # stops of red; blue moves the other way
MATRIX_JITTER = 0.04
_WARMER = np.array([1, 0, -1.2])


def varied(cells: Viewfinder, light: Triple, rng: np.random.Generator) -> Viewfinder:
    """A crop, perhaps softened, whose sensor is described a little wrongly. The true `light` stays."""
    rows, columns = (_window(side, rng) for side in cells.valid.shape)
    planes, valid = cells.planes[:, rows, columns].copy(), cells.valid[rows, columns].copy()
    if rng.random() < GREY_CARD_SHARE:
        planes = _grey_card(planes, light, rng)
    if rng.random() < SOFTENED_SHARE:
        # Thumbnails are aliased; the cells of a full frame are smoother.
        side = rng.uniform(0.04, 0.26)
        for axis in (1, 2):
            planes = correlate1d(planes, [side, 1 - 2 * side, side], axis)
    return replace(cells, planes=planes, valid=valid, sensor=_misdescribed(cells.sensor, rng), warnings=[])


def _grey_card(planes: np.ndarray, light: Triple, rng: np.random.Generator) -> np.ndarray:
    """A grey surface under `light`, shaded like `planes`, with some noise."""
    shading = gaussian_filter(planes.mean(axis=0), rng.uniform(0, 20))
    noise = rng.normal(1, rng.uniform(0, 0.01), planes.shape)
    card = np.multiply.outer(np.divide(light, max(light)), shading) * noise
    return np.minimum(card, planes.max()).astype(planes.dtype)


def _window(side: int, rng: np.random.Generator) -> slice:
    length = round(side * rng.uniform(SMALLEST_CROP, 1))
    start = rng.integers(side - length + 1)
    return slice(start, start + length)


def _misdescribed(sensor: Sensor, rng: np.random.Generator) -> Sensor:
    mixing = rng.normal(0, MATRIX_JITTER, (3, 3))
    mixing += np.diag(1 - mixing.sum(axis=1))
    stops = WHITE_JITTER * rng.standard_t(4, 3) + _WARMER * rng.normal(0, TEMPERATURE_JITTER)
    return Sensor(
        ccm=sensor.ccm and sensor.ccm @ mixing,
        d65_white=sensor.d65_white and sensor.d65_white * 2 ** np.clip(stops, -0.5, 0.5),
    )
