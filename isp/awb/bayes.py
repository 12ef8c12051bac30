"""The Raspberry Pi's own white balance: the likeliest light near a tuning file's curve of greys.

The sums over pixels and zones are kernels. The search around them picks some hundreds of candidates in
float64, by single correctly rounded operations, so it too is the same on every machine.
"""

import math
from functools import lru_cache

import numpy as np

from isp.awb.steps import OTHER_ESTIMATOR
from isp.errors import IspError
from isp.fixed.curves import interpolate
from isp.kernels import zones as kernels
from isp.precision import Precision
from isp.sensor.tuning import Tuning, lux_of
from isp.stages.viewfinder import Viewfinder

DEFAULT_LUX = 400
FEW_ZONES = "bayes: too few zones are neither dark nor clipped, so gray-world was used."
NO_GREY = (
    "bayes: no part of the frame is grey under the likeliest calibrated light, which is then a guess on the "
    "tuning's curve. Use --awb gray-world, or --awb manual:r=…,b=…."
)
_MAX_RATIO, _MIN_RATIO = 16, 1 / 64
_FINE_STEPS = 5
_NEAR_GREY = 0.1  # of R/G and B/G


class Bayes:
    """`mode` names a range of kelvin in the tuning. `lux`, unless negative, overrides the frame's own."""

    family, measures = OTHER_ESTIMATOR, True

    def __init__(self, mode: str, lux: float, precision: Precision) -> None:
        self.mode, self.lux, self.precision = mode, lux, precision

    def estimate(self, view: Viewfinder) -> np.ndarray:
        if not (tuning := view.sensor.tuning):
            raise IspError(
                f"bayes: the sensor {view.sensor.name} has no curve of greys. "
                "Give a Raspberry Pi tuning file with --sensor, or use another --awb."
            )
        zones = self._zones(view, tuning)
        if zones.shape[1] <= tuning.settings["min_regions"]:
            view.warnings.append(FEW_ZONES)
            return view.means.copy()
        if not len(tuning.curve):
            return self._light(_middle_ratio(zones[0], zones[1]), _middle_ratio(zones[2], zones[1]))
        lux = self.lux if self.lux >= 0 else lux_of(view.metadata)
        search = _Search(tuning, zones, DEFAULT_LUX if lux is None else lux, self.precision)
        r, b = light = search.fine(search.coarse(self._range(tuning)))
        if search.explains_nothing(light):
            view.warnings.append(NO_GREY)
        return self._light(r / tuning.settings["sensitivity_r"], b / tuning.settings["sensitivity_b"])

    def _zones(self, view: Viewfinder, tuning: Tuning) -> np.ndarray:
        """Mean R, G and B on a 16-bit scale of the zones that have enough pixels and enough green."""
        shape, dtype = view.valid.shape, self.precision.dtype
        rows, columns = (
            np.arange(count + 1) * side // count for count, side in zip(tuning.zones, shape, strict=True)
        )
        lanes, sums = (
            np.empty((4, shape[1]), dtype(np.int32)),
            np.empty((4, math.prod(tuning.zones)), dtype(np.int64)),
        )
        kernels.zone_sums(view.planes, view.valid, rows, columns, lanes, sums)
        means = sums[:3] / np.maximum(sums[3], 1) * (65536 / view.one)
        quads = sums[3] * max(math.prod(view.frame_size) / 4 / view.valid.size, 1)  # a Pi counts Bayer quads
        enough = (quads >= max(tuning.settings["min_pixels"], 1)) & (means[1] >= tuning.settings["min_G"])
        return means[:, enough]

    def _range(self, tuning: Tuning) -> tuple[float, float]:
        if self.mode and self.mode not in tuning.modes:
            raise IspError(f"bayes: the tuning has no mode {self.mode!r}. Use {', '.join(tuning.modes)}.")
        return tuning.modes[self.mode or next(iter(tuning.modes))]

    def _light(self, r: float, b: float) -> np.ndarray:
        return self.precision.scalars([r, 1, b])


def _middle_ratio(colour: np.ndarray, green: np.ndarray) -> float:
    """The Pi's gray-world: over the half of the zones whose ratio is in the middle."""
    quarter = len(green) // 4
    middle = np.argsort(colour / (green + 1), kind="stable")[quarter : len(green) - quarter]
    return min(math.fsum(colour[middle]) / (math.fsum(green[middle]) + 1), _MAX_RATIO)


class _Search:
    """One frame's search. A light is (r, b) as the curve has them, before the sensitivities."""

    def __init__(self, tuning: Tuning, zones: np.ndarray, lux: float, precision: Precision) -> None:
        self.tuning, self.settings, self.precision = tuning, tuning.settings, precision
        sensitivities = [[self.settings["sensitivity_r"]], [self.settings["sensitivity_b"]]]
        ratios = np.minimum(zones[::2] * sensitivities / (zones[1] + 1), _MAX_RATIO)
        self.zones = np.ascontiguousarray(precision.scalars(ratios))
        self.targets = precision.scalars([1 + self.settings[f"whitepoint_{c}"] for c in "rb"])
        self.limit = precision.constant(self.settings["delta_limit"], precision.scalar_fraction)
        self.prior_knots, priors = _priors_on_common_knots(tuning)
        # A prior is weighed against a sum over all zones.
        self.prior = interpolate(list(tuning.priors), priors, lux) * (
            zones.shape[1] / math.prod(tuning.zones)
        )

    def coarse(self, kelvin_range: tuple[float, float]) -> float:
        """The best colour temperature on the curve."""
        kelvins = _coarse_kelvins(*kelvin_range, self.settings["coarse_step"])
        costs = self._misfit(self._greys(kelvins)) - self._prior(kelvins)
        return float(_parabola_minimum(kelvins, costs[None])[0])

    def fine(self, kelvin: float) -> np.ndarray:
        """The best light near `kelvin`, along the curve and across it."""
        settings = self.settings
        step, low, high = (
            kelvin * settings["coarse_step"] / 100,
            -settings["transverse_neg"],
            settings["transverse_pos"],
        )
        count = min(max(math.floor(100 * (high - low) + 0.5) + 1, 3), 12)
        offsets = low + (high - low) * np.arange(count) / (count - 1)
        kelvins = kelvin + step * np.arange(-_FINE_STEPS - count, _FINE_STEPS + count + 1)
        greys = self._greys(kelvins)
        dr, db = (greys[-1 - count] - greys[count]).tolist()
        normal = np.array([db, -dr]) / (math.sqrt(dr * dr + db * db) or 1)
        across = self._misfit(greys[:, None] + offsets[:, None] * normal)
        lights = greys + _parabola_minimum(offsets, across)[:, None] * normal
        return lights[np.argmin(self._misfit(lights) - self._prior(kelvins))]

    def explains_nothing(self, light: np.ndarray) -> bool:
        """Whether no zone is near grey under the light."""
        balanced = self.zones / 2**self.precision.scalar_fraction / light[:, None]
        return bool(np.abs(balanced - 1).max(axis=0).min() > _NEAR_GREY)

    def _greys(self, kelvins: np.ndarray) -> np.ndarray:
        return interpolate(self.tuning.curve[:, 0], self.tuning.curve[:, 1:], kelvins, extrapolate=True)

    def _prior(self, kelvins: np.ndarray) -> np.ndarray:
        return interpolate(self.prior_knots, self.prior, kelvins)

    def _misfit(self, lights: np.ndarray) -> np.ndarray:
        held = self.precision.scalars(np.clip(lights, _MIN_RATIO, _MAX_RATIO).reshape(-1, 2))
        costs = np.empty(len(held), held.dtype)
        kernels.light_costs(self.zones, held, self.targets, self.limit, costs)
        return costs.reshape(lights.shape[:-1]) / 2**self.precision.scalar_fraction


@lru_cache(maxsize=16)
def _priors_on_common_knots(tuning: Tuning) -> tuple[np.ndarray, np.ndarray]:
    knots = np.unique(np.concatenate([prior[:, 0] for prior in tuning.priors.values()]))
    return knots, np.array([interpolate(prior[:, 0], prior[:, 1], knots) for prior in tuning.priors.values()])


@lru_cache(maxsize=16)
def _coarse_kelvins(low: float, high: float, step: float) -> np.ndarray:
    kelvins = [low]
    while kelvins[-1] < high:
        kelvins.append(min(kelvins[-1] * (1 + step / 10), high))
    return np.array(kelvins)


def _parabola_minimum(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each row of costs at `x`, the least of the parabola through its best three points."""
    best = rows.argmin(axis=1)
    if len(x) < 3:
        return x[best]
    around = np.clip(best, 1, len(x) - 2) + np.array([[-1], [0], [1]])
    (x0, x1, x2), (y0, y1, y2) = x[around], rows[np.arange(len(rows)), around]
    left, right = (x1 - x0) * (y2 - y1), (x2 - x1) * (y0 - y1)
    opens_upward = left + right > 0
    vertex = x1 + ((x2 - x1) * right - (x1 - x0) * left) / np.where(opens_upward, 2 * (left + right), 1)
    return np.where(opens_upward, np.clip(vertex, x0, x2), x[best])
