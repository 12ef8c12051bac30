"""The Raspberry Pi's own white balance: the likeliest light near a tuning file's curve of greys.

The whole search is one kernel, in scalars. Temperatures are in kilokelvin, and light levels in kilolux. A
light is (r, b) as the curve has them, before the sensor's sensitivities.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from isp.awb.estimator import Estimator
from isp.context import Mode
from isp.errors import IspError
from isp.fixed.arithmetic import (
    Number,
    as32,
    like,
    over,
    quotient,
    root,
    times,
    unit,
)
from isp.fixed.arrays import (
    Bool_2D,
    Int16_3D,
    Int32_1D,
    Int32_2D,
    Int64_2D,
    Scalars,
    Scalars_2D,
)
from isp.fixed.curves import interpolate
from isp.fixed.formats import INTEGER, SCALAR
from isp.fixed.kernels import Call, entry, kernel
from isp.fixed.memory import Memory, Record
from isp.sensor.tuning import Tuning
from isp.stage import Setup
from isp.stages.temperature import KILO, held_blend, locate
from isp.workspace import FrameState

DEFAULT_LUX = 400
FEW_ZONES = "bayes: too few zones are neither dark nor clipped, so gray-world was used."
NO_GREY = (
    "bayes: no part of the frame is grey under the likeliest calibrated light, which is then a guess on the "
    "tuning's curve. Use --awb gray-world, or --awb manual:r=…,b=…."
)
_WARNINGS = None, FEW_ZONES, NO_GREY
_FOUND, _FEW_ZONES, _NO_GREY = range(3)
_MAX_RATIO, _LEAST_RATIO = 16, 64  # R/G and B/G are held at the first, and a light's at one over the second
_FINE_STEPS = 5
_NEAR_GREY = 10  # a zone is grey within one part in this of R/G and B/G
_LARGEST = 8192  # of a log-likelihood and of a light level, so that no product overflows


class Search(NamedTuple):
    """The constants of the search, as scalars."""

    sensitivities: Scalars  # of red and blue
    targets: Scalars  # R/G and B/G of a zone that is grey under the light
    limit: Number  # the most that one zone costs
    step: Number  # between the temperatures of the fine search, as a share of the coarse one's result
    curve: Scalars_2D  # the temperatures, then r, then b
    temperatures: Scalars  # of the coarse search
    offsets: Scalars  # across the curve
    luxes: Scalars  # at which there is a prior
    knots: Scalars  # the temperatures of the priors
    priors: Scalars_2D  # (luxes, knots) log-likelihoods
    lux: Number  # of a frame that states none
    overrides_lux: bool  # and also of one that does


class Zoning(NamedTuple):
    """The edges of the zones, which of them count, and scratch."""

    rows: Int32_1D
    columns: Int32_1D
    fewest_pixels: int
    darkest: Number
    fewest_zones: int
    lanes: Int32_2D
    sums: Int64_2D
    ratios: Scalars_2D
    costs: Scalars


class Outcome(Record):
    """How the search ended."""

    warning: int


class Bayes(Estimator):
    """`mode` names a range of kelvin in the tuning. `lux`, unless negative, overrides the frame's own."""

    configured_by = ("sensor", "size", "image_size")

    def __init__(self, setup: Setup, mode: str, lux: float) -> None:
        super().__init__(setup)
        self.mode, self.lux, self.outcome = mode, lux, self.memory.record("bayes_outcome", Outcome)

    def estimate(self, mode: Mode, light: np.ndarray) -> list[Call]:
        if not (tuning := mode.sensor.tuning):
            raise IspError(
                f"bayes: the sensor {mode.sensor.name} has no curve of greys. "
                "Give a Raspberry Pi tuning file with --sensor, or use another --awb."
            )
        memory, scalar, settings = self.memory.within("bayes"), self.precision.scalar, tuning.settings
        memory.table("zones", np.array(tuning.zones, np.int32), INTEGER, "rows and columns")
        memory.table("settings", self.precision.scalars([*settings.values()]), SCALAR, ", ".join(settings))
        rows, columns = (
            np.arange(n + 1) * side // n for n, side in zip(tuning.zones, mode.image_shape, strict=True)
        )
        quads = max(math.prod(mode.size) / 4 / math.prod(mode.image_size), 1)  # a Pi counts Bayer quads
        fewest_pixels = math.ceil(max(settings["min_pixels"], 1) / quads)
        search, count = self._search(tuning, memory), math.prod(tuning.zones)
        zoning = Zoning(
            rows.astype(np.int32),
            columns.astype(np.int32),
            fewest_pixels,
            scalar(settings["min_G"] / 65536),
            int(settings["min_regions"]),
            memory.buffer("lanes", (4, mode.image_size[0]), np.int32, "exact sums"),
            memory.buffer("sums", (4, count), np.int64, "exact sums"),
            memory.buffer("ratios", (2, count), np.int64, SCALAR),
            memory.buffer("costs", max(len(search.temperatures), len(search.offsets)), np.int64, SCALAR),
        )
        return [
            likeliest_light.on(*self.work.viewfinder(mode), zoning, search, self.state, self.outcome, light)
        ]

    def review(self) -> Iterable[str]:
        return filter(None, [_WARNINGS[self.outcome.warning * self.state.estimates]])

    def _search(self, tuning: Tuning, memory: Memory) -> Search:
        settings, scalars = tuning.settings, self.precision.scalars
        kelvins, knots, priors = [], np.empty(0), np.empty((0, 0))
        if len(tuning.curve):
            if self.mode and self.mode not in tuning.modes:
                raise IspError(f"bayes: the tuning has no mode {self.mode!r}. Use {', '.join(tuning.modes)}.")
            lowest, highest = tuning.modes[self.mode or next(iter(tuning.modes))]
            kelvins = [lowest]
            while kelvins[-1] < highest:
                kelvins.append(min(kelvins[-1] * (1 + settings["coarse_step"] / 10), highest))
            knots = np.unique(np.concatenate([prior[:, 0] for prior in tuning.priors.values()]))
            priors = np.array(
                [interpolate(prior[:, 0], prior[:, 1], knots) for prior in tuning.priors.values()]
            )
            listed = [(lux, *point) for lux, prior in tuning.priors.items() for point in prior]
            memory.table("priors", scalars(listed), SCALAR, "lux, kelvin and log-likelihood")
            memory.table("kelvins", scalars([lowest, highest]), SCALAR, "the range of the chosen mode")
        low, high = -settings["transverse_neg"], settings["transverse_pos"]
        count = min(max(math.floor(100 * (high - low) + 0.5) + 1, 3), 12)
        return Search(
            scalars([settings["sensitivity_r"], settings["sensitivity_b"]]),
            scalars([1 + settings["whitepoint_r"], 1 + settings["whitepoint_b"]]),
            self.precision.scalar(settings["delta_limit"]),
            self.precision.scalar(settings["coarse_step"] / 100),
            scalars((tuning.curve / (KILO, 1, 1)).T),
            memory.table(
                "coarse", scalars(np.divide(kelvins, KILO)), SCALAR, "the kilokelvins that are tried first"
            ),
            scalars(low + (high - low) * np.arange(count) / (count - 1)),
            scalars(np.minimum(np.divide([*tuning.priors], KILO), _LARGEST)),
            scalars(np.clip(knots / KILO, -_LARGEST, _LARGEST)),
            scalars(priors.clip(-_LARGEST, _LARGEST)),
            self.precision.scalar(min((self.lux if self.lux >= 0 else DEFAULT_LUX) / KILO, _LARGEST)),
            self.lux >= 0,
        )


@entry
def likeliest_light(
    view: Int16_3D,
    valid: Bool_2D,
    one: Number,
    zoning: Zoning,
    search: Search,
    state: FrameState,
    outcome: Outcome,
    light: Scalars,
) -> None:
    lux = search.lux if search.overrides_lux or state.kilolux < 0 else state.kilolux
    outcome.warning = _find_light(view, valid, one, lux, zoning, search, light)


@kernel
def _find_light(
    view: np.ndarray,
    valid: np.ndarray,
    one: Number,
    lux: Number,
    zoning: Zoning,
    search: Search,
    light: np.ndarray,
) -> int:
    """Fill `light`, unless too few zones count; return which warning applies."""
    rows, columns, fewest_pixels, darkest, fewest_zones, lanes, sums, ratios, costs = zoning
    zone_sums(view, valid, rows, columns, lanes, sums)
    count, whole = 0, unit(lux)
    code = quotient(whole, 65536)  # a Pi adds one 16-bit code to every green that it divides by
    for i in range(sums.shape[1]):
        area = max(sums[3, i], like(sums, 1)) * one
        if sums[3, i] >= fewest_pixels and over(sums[1, i], area) >= darkest:
            for c in range(3):  # the zones that count move to the front, as means
                sums[c, count] = over(sums[c, i], area)
            count += 1
    if count <= fewest_zones:
        return _FEW_ZONES
    for axis in range(2):
        sensitivity = search.sensitivities[axis] if search.curve.size else whole
        for i in range(count):
            ratio = over(times(sums[2 * axis, i], sensitivity), sums[1, i] + code)
            ratios[axis, i] = min(max(ratio, -_MAX_RATIO * whole), _MAX_RATIO * whole)
    red, blue, light[1] = ratios[0, :count], ratios[1, :count], whole
    if not search.curve.size:
        light[0] = _middle_ratio(red, sums[0], sums[1], code)
        light[2] = _middle_ratio(blue, sums[2], sums[1], code)
        return _FOUND

    # A prior is weighed against a sum over all zones.
    weight, temperatures = quotient(count * whole, sums.shape[1]), search.temperatures
    for i in range(len(temperatures)):
        r, b = _grey(search.curve, temperatures[i])
        costs[i] = _misfit(red, blue, r, b, search) - times(weight, _prior(search, lux, temperatures[i]))
    r, b = _fine_search(red, blue, _parabola_minimum(temperatures, costs), lux, weight, search, costs)
    light[0], light[2] = over(r, search.sensitivities[0]), over(b, search.sensitivities[1])
    for i in range(count):
        if _NEAR_GREY * abs(red[i] - r) <= r and _NEAR_GREY * abs(blue[i] - b) <= b:
            return _FOUND
    return _NO_GREY


@kernel
def _fine_search(
    red: np.ndarray,
    blue: np.ndarray,
    temperature: Number,
    lux: Number,
    weight: Number,
    search: Search,
    costs: np.ndarray,
) -> tuple[Number, Number]:
    """Return the best light near a temperature, along the curve and across it."""
    step, offsets, one = times(temperature, search.step), search.offsets, unit(temperature)
    r0, b0 = _grey(search.curve, temperature - _FINE_STEPS * step)
    r1, b1 = _grey(search.curve, temperature + _FINE_STEPS * step)
    normal_r = normal_b = like(costs, 0)
    if r1 != r0 or b1 != b0:
        longer = max(abs(r1 - r0), abs(b1 - b0))
        dr, db = over(r1 - r0, longer), over(b1 - b0, longer)
        length = root(dr * dr + db * db)
        normal_r, normal_b = over(db, length), over(-dr, length)
    best_r = best_b = least = one
    reach = _FINE_STEPS + len(offsets)
    for i in range(-reach, reach + 1):
        r, b = _grey(search.curve, temperature + i * step)
        for j in range(len(offsets)):
            costs[j] = _misfit(
                red, blue, r + times(offsets[j], normal_r), b + times(offsets[j], normal_b), search
            )
        offset = _parabola_minimum(offsets, costs)
        r, b = r + times(offset, normal_r), b + times(offset, normal_b)
        cost = _misfit(red, blue, r, b, search) - times(weight, _prior(search, lux, temperature + i * step))
        if i == -reach or cost < least:
            best_r, best_b, least = r, b, cost
    return best_r, best_b


@kernel
def _grey(curve: np.ndarray, temperature: Number) -> tuple[Number, Number]:
    """Return the curve's light at a temperature, extrapolated past its ends."""
    i, share = locate(curve[0], temperature)
    r, b = curve[1, i:], curve[2, i:]
    return r[0] + times(share, r[1] - r[0]), b[0] + times(share, b[1] - b[0])


@kernel
def _prior(search: Search, lux: Number, temperature: Number) -> Number:
    """Return the log-likelihood, blended in both and held at the ends."""
    dim, brightness = locate(search.luxes, lux)
    i, warmth = locate(search.knots, temperature)
    lower = held_blend(search.priors[dim], i, warmth)
    upper = held_blend(search.priors[min(dim + 1, len(search.luxes) - 1)], i, warmth)
    return lower + times(min(max(brightness, like(lower, 0)), unit(lower)), upper - lower)


@kernel
def _misfit(red: np.ndarray, blue: np.ndarray, r: Number, b: Number, search: Search) -> Number:
    """Return the sum over zones (x, y) of min(limit, (x / r − t₀)² + (y / b − t₁)²).

    x and y lie within ±16 and r and b are held from 1/64, so that each product fits. Products round half up,
    and each difference is saturated at ±8, beyond any limit.
    """
    one, total, limit, targets = unit(r), like(red, 0), search.limit, search.targets
    gain_r = over(one, min(max(r, quotient(one, _LEAST_RATIO)), _MAX_RATIO * one))
    gain_b = over(one, min(max(b, quotient(one, _LEAST_RATIO)), _MAX_RATIO * one))
    for i in range(len(red)):
        dr = min(abs(times(red[i], gain_r) - targets[0]), 8 * one)
        db = min(abs(times(blue[i], gain_b) - targets[1]), 8 * one)
        total += min(times(dr, dr) + times(db, db), limit)
    return total


@kernel
def _parabola_minimum(x: np.ndarray, costs: np.ndarray) -> Number:
    """Return where the parabola through the least of the costs at `x` and its two neighbours is lowest."""
    best = 0
    for other in range(len(x)):
        best = other if costs[other] < costs[best] else best
    i = min(max(best, 1), len(x) - 2)
    if len(x) < 3 or x[i + 1] <= x[i - 1]:
        return x[best]
    one, before, after = unit(x[0]), x[i] - x[i - 1], x[i + 1] - x[i]
    share = over(before, before + after)
    left, right = times(share, costs[i + 1] - costs[i]), times(one - share, costs[i - 1] - costs[i])
    if left + right <= 0:
        return x[best]
    lean = min(max(over(left, left + right), -4 * one), 4 * one)
    return min(max(x[i] + quotient(times(after, one - lean) - times(before, lean), 2), x[i - 1]), x[i + 1])


@kernel
def _middle_ratio(ratios: np.ndarray, colour: np.ndarray, green: np.ndarray, code: Number) -> Number:
    """Return the Pi's gray-world: over the half of the zones whose ratio is in the middle."""
    count, colours, greens = len(ratios), like(green, 0), code
    for i in range(count):
        rank = 0
        for j in range(count):
            rank += (ratios[j] < ratios[i]) | ((ratios[j] == ratios[i]) & (j < i))
        if count // 4 <= rank < count - count // 4:
            colours, greens = colours + colour[i], greens + green[i]
    return min(over(colours, greens), _MAX_RATIO * unit(code))


@kernel
def zone_sums(
    view: np.ndarray,
    valid: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    lanes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Exact sums of the valid pixels between the edges `rows` and `columns`: (4, zones), the count last.

    `lanes` is (4, width) of 32 bits, which holds a zone's height of 15-bit values.
    """
    sums[:] = 0
    for j in range(len(rows) - 1):
        lanes[:] = 0
        for y in range(rows[j], rows[j + 1]):
            keep = valid[y]
            for c in range(3):
                lane, row = lanes[c], view[c, y]
                for x in range(len(keep)):
                    lane[x] += as32(like(view, keep[x]) * row[x])
            lane = lanes[3]
            for x in range(len(keep)):
                lane[x] += keep[x]
        for c in range(4):
            for i in range(len(columns) - 1):
                for x in range(columns[i], columns[i + 1]):
                    sums[c, j * (len(columns) - 1) + i] += lanes[c, x]
