"""How each unit's sensor differs from the golden one's; from that, outliers and measured tolerances."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import median_abs_deviation

from isp.metrics import angular_error
from isp.sensor.description import Sensor
from isp.studies.variation.tolerances import KINDS, Tolerances, others_mean
from isp.studies.variation.units import Shot, Unit

_OUTLIER_SCORE, _FEWEST_FOR_OUTLIERS = 3.5, 5  # Iglewicz and Hoaglin's modified z-score
# A spread below these is measuring noise, and makes no outliers.
_LEAST_SPREAD = {
    "R/G": 0.003,
    "B/G": 0.003,
    "crosstalk": 0.002,
    "black level": 0.2,
    "shading": 0.005,
    "noise": 0.03,
}


@dataclass(frozen=True, eq=False)
class Deviation:
    """Means over the shots. Ratios are logarithms, which for small ones are shares."""

    white: np.ndarray  # (R/G, B/G) over the golden unit's
    white_angle: float  # degrees
    gains: np.ndarray  # of R, G and B, once crosstalk is taken out
    crosstalk: float
    black_level: float | None  # in codes at 10 bits
    shading: np.ndarray | None
    noise: float | None

    def traits(self) -> dict[str, float | None]:
        shading = None if self.shading is None else float(max(self.shading, key=abs))
        values = *self.white.tolist(), self.crosstalk, self.black_level, shading, self.noise
        return dict(zip(_LEAST_SPREAD, values, strict=True))


def black_offset(own: Sensor, golden: Sensor) -> np.ndarray | None:
    """R, G and B as shares of the white level; None between sensors whose codes differ in meaning."""
    if own.black_level and golden.black_level and own.white_level and own.white_level == golden.white_level:
        return (np.subtract(own.black_level, golden.black_level) / own.white_level)[[0, 1, 3]]
    return None


def deviation(unit: Unit, golden: Unit, shots: Sequence[Shot]) -> Deviation:
    whites, golden_whites = (
        np.array([each.captures[shot].light for shot in shots]) for each in (unit, golden)
    )
    charts, golden_charts = (
        np.array([each.captures[shot].chart for shot in shots]) for each in (unit, golden)
    )
    # For each shot and channel, by least squares: own = direct × golden + leaked × the other two.
    terms = np.stack([golden_charts, others_mean(golden_charts)], axis=-1).swapaxes(1, 2)
    direct, leaked = np.einsum("sctp,spc->tsc", np.linalg.pinv(terms), charts)
    gains = np.maximum(direct + leaked, 1e-6)
    offset, loss, golden_loss = black_offset(unit.sensor, golden.sensor), unit.corner_loss, golden.corner_loss
    return Deviation(
        np.log(whites / golden_whites).mean(axis=0)[::2],
        float(angular_error(whites, golden_whites).mean()),
        np.log(gains / gains[:, 1:2]).mean(axis=0),
        float(np.mean(leaked / gains)),
        None if offset is None else float(offset.mean() * 1023),
        None if loss is None or golden_loss is None else loss - golden_loss,
        float(np.log(unit.dark_noise / golden.dark_noise)) if unit.dark_noise and golden.dark_noise else None,
    )


def robust_scores(deviations: Mapping[str, Deviation]) -> dict[str, dict[str, float]]:
    """By unit: each trait that enough units have, in robust standard deviations from the median."""
    found: dict[str, dict[str, float]] = {name: {} for name in deviations}
    traits = {name: each.traits() for name, each in deviations.items()}
    for trait, least in _LEAST_SPREAD.items():
        known = {name: value for name in traits if (value := traits[name][trait]) is not None}
        if len(known) >= _FEWEST_FOR_OUTLIERS:
            values = np.array([*known.values()])
            scores = (values - np.median(values)) / max(median_abs_deviation(values, scale="normal"), least)
            for name, score in zip(known, scores.tolist(), strict=True):
                found[name][trait] = score
    return found


def outliers(deviations: Mapping[str, Deviation]) -> dict[str, dict[str, float]]:
    """The units that stand out, with the `robust_scores` in which they do."""
    return {
        name: far
        for name, scores in robust_scores(deviations).items()
        if (far := {trait: score for trait, score in scores.items() if abs(score) > _OUTLIER_SCORE})
    }


def measured_tolerances(deviations: Sequence[Deviation]) -> Tolerances:
    """RGB captures cannot tell shifted curves from gain and crosstalk, so those two stand for them."""
    gains = np.array([each.gains for each in deviations])
    # Exposure hides the common gain. The ratio of two channels has twice the variance of one.
    spreads = {"sensitivity": _spread([*(gains - np.roll(gains, 1, axis=1))]) / 2**0.5}
    for name in ("crosstalk", "black_level", "shading", "noise"):
        if len(known := [value for each in deviations if (value := getattr(each, name)) is not None]) > 1:
            spreads |= {name: spread} if (spread := _spread(known)) else {}
    return Tolerances({name: min(round(value, 6), KINDS[name].largest) for name, value in spreads.items()})


def _spread(values: list) -> float:
    return float(np.sqrt(np.var(values, axis=0, ddof=1).mean()))
