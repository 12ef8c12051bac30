"""How a unit's measurements deviate from the golden unit's, and which units stand out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from isp.calibration.colorimetry import GREYS
from isp.metrics import angular_error
from isp.studies.variation.measurements import UnitMeasurements
from isp.studies.variation.tolerances import others_mean

OUTLIER_SCORE, FEWEST_FOR_OUTLIERS = 3.5, 5  # Iglewicz and Hoaglin's modified z-score
# Fewer units tell no spread, but still show a fault of so many least spreads.
_FEWEST_FOR_FAULTS, _GROSS = 3, 4
_MEDIAN_TO_DEVIATION = 1.482602218505602  # of a Gaussian's absolute values
_BROKEN_SCORE, _LEAST_SOUND = 2 * OUTLIER_SCORE, 0.9  # the latter as a share of the batch
_LEAST_DARK_NOISE = 0.6  # codes: under this, the converter's rounding hides how much there is


class Trait(NamedTuple):
    key: str  # in a file of pass limits
    form: Literal["ratio", "difference", "count"]  # a ratio is kept as its logarithm
    least_spread: float  # a smaller one is measuring noise, and makes no outliers
    meaning: str
    only_high: bool = False  # whether less of it is never a fault

    def evened(self, values: ArrayLike) -> np.ndarray:
        """Return values on a scale on which they spread evenly. The root of a count spreads by a half."""
        return np.sqrt(values) if self.form == "count" else np.asarray(values, np.float64)

    def stated(self, evened: ArrayLike) -> np.ndarray:
        """Return evened values as people state them: a ratio, a difference or a count."""
        if self.form == "count":
            return np.square(evened).round(6)
        return np.exp(evened) if self.form == "ratio" else np.asarray(evened)


TRAITS = {
    "R/G": Trait("red", "ratio", 0.003, "R/G of the greys, over the golden unit's"),
    "B/G": Trait("blue", "ratio", 0.003, "B/G of the greys, over the golden unit's"),
    "crosstalk": Trait("crosstalk", "difference", 0.002, "the extra share from the other channels"),
    "black level": Trait("black_level", "difference", 0.2, "codes at 10 bits above the golden unit's"),
    "shading": Trait("shading", "difference", 0.005, "the worst channel's extra loss in the corners"),
    "sensitivity": Trait("sensitivity", "ratio", 0.03, "the greys' green, over the golden unit's"),
    "noise": Trait("noise", "ratio", 0.03, "on the chart, over the golden unit's", only_high=True),
    "dark noise": Trait("dark_noise", "ratio", 0.05, "over the golden unit's", only_high=True),
    "defects": Trait("defects", "count", 0.5, "faulty samples, with all those of a column", only_high=True),
}
COLOUR_TRAITS = [*TRAITS][:5]


@dataclass(frozen=True, eq=False)
class Deviation:
    """Means over the charts. Ratios are logarithms, which for small ones are shares."""

    white: np.ndarray  # (R/G, B/G) over the golden unit's
    white_angle: float  # degrees
    gains: np.ndarray  # of R, G and B, once crosstalk is taken out
    crosstalk: float
    black_level: float | None  # in codes at 10 bits
    shading: np.ndarray | None
    sensitivity: float | None
    noise: float | None
    dark_noise: float | None
    defects: int | None  # the unit's own count

    def traits(self) -> dict[str, float | None]:
        shading = None if self.shading is None else float(max(self.shading, key=abs))
        colours = *self.white.tolist(), self.crosstalk, self.black_level, shading
        values = *colours, self.sensitivity, self.noise, self.dark_noise, self.defects
        return dict(zip(TRAITS, values, strict=True))

    def strays(self) -> dict[str, np.ndarray]:
        """Return what this tells of each tolerance. Gain and crosstalk stand for shifted curves too."""
        named = {name: getattr(self, name) for name in ("crosstalk", "black_level", "shading", "noise")}
        known = {name: np.atleast_1d(value) for name, value in named.items() if value is not None}
        return {"sensitivity": self.gains} | known


def black_offset(own: UnitMeasurements, golden: UnitMeasurements) -> np.ndarray | None:
    """Return the R, G and B offsets as shares of the white level, or None if the bit depths differ."""
    if (
        own.black
        and golden.black
        and own.white
        and golden.white
        and 2 / 3 < own.white[0] / golden.white[0] < 1.5
    ):
        r, gr, gb, b = np.subtract(own.black, golden.black) / own.white
        return np.array([r, (gr + gb) / 2, b])
    return None


def deviation(unit: UnitMeasurements, golden: UnitMeasurements) -> Deviation:
    """Measure how a unit differs from the golden one. They must share a chart."""
    shots = [shot for shot in unit.charts if shot in golden.charts]
    both = np.array([[each.charts[shot] for shot in shots] for each in (unit, golden)])
    charts, golden_charts = np.where(np.isnan(both).any(axis=0), 0, both)
    whites, golden_whites = both[:, :, GREYS].sum(axis=2)
    ratios = np.log(whites / golden_whites).mean(axis=0)
    # For each shot and channel, by least squares: own = direct × golden + leaked × the other two.
    terms = np.stack([golden_charts, others_mean(golden_charts)], axis=-1).swapaxes(1, 2)
    direct, leaked = np.einsum("sctp,spc->tsc", np.linalg.pinv(terms), charts)
    gains = np.maximum(direct + leaked, 1e-6)
    offset, loss, golden_loss = black_offset(unit, golden), unit.corner_loss, golden.corner_loss
    return Deviation(
        ratios[::2] - ratios[1],
        float(angular_error(whites, golden_whites).mean()),
        np.log(gains / gains[:, 1:2]).mean(axis=0),
        float(np.mean(leaked / gains)),
        None if offset is None else float(offset.mean() * 1023),
        None if loss is None or golden_loss is None else loss - golden_loss,
        float(ratios[1]) if unit.same_exposure and golden.same_exposure else None,
        _log_ratio(unit.noise, golden.noise),
        _log_ratio(unit.dark_noise, golden.dark_noise, _LEAST_DARK_NOISE),
        unit.defects,
    )


def _log_ratio(own: float | None, golden: float | None, least: float = 0) -> float | None:
    return None if own is None or golden is None else float(np.log(max(own, least) / max(golden, least)))


class Spread(NamedTuple):
    """One trait over a batch, on its `evened` scale."""

    median: float
    deviation: float  # a robust one
    scores: np.ndarray  # of each unit, in deviations from the median. 0 where it is unknown or no fault


def spreads(deviations: list[Deviation]) -> dict[str, Spread]:
    """Return the spread of each trait that enough units have."""
    table, found = np.array([[*each.traits().values()] for each in deviations], np.float64), {}
    for (name, trait), column in zip(TRAITS.items(), table.T, strict=True):
        values = trait.evened(column)
        known = values[~np.isnan(values)]
        is_few = len(known) < FEWEST_FOR_OUTLIERS
        if not is_few or (len(known) >= _FEWEST_FOR_FAULTS and name not in COLOUR_TRAITS):
            median, least = float(np.median(known)), trait.least_spread * (_GROSS if is_few else 1)
            spread = max(_MEDIAN_TO_DEVIATION * float(np.median(np.abs(known - median))), least)
            scores = np.nan_to_num((values - median) / spread)
            found[name] = Spread(median, spread, scores.clip(0) if trait.only_high else scores)
    return found


def outliers(deviations: Mapping[str, Deviation]) -> dict[str, dict[str, float]]:
    """Return the units that stand out, the furthest first, with the scores of their odd traits."""
    scores = {trait: spread.scores.tolist() for trait, spread in spreads([*deviations.values()]).items()}
    found = {
        name: far
        for i, name in enumerate(deviations)
        if (far := {trait: each[i] for trait, each in scores.items() if abs(each[i]) > OUTLIER_SCORE})
    }
    return dict(sorted(found.items(), key=lambda unit: -max(map(abs, unit[1].values()))))


def broken(odd: Mapping[str, Mapping[str, float]], count: int, min_yield: float) -> dict[str, list[str]]:
    """Return those of a batch's `outliers` that are faulty, with the traits that show it.

    If they are over a tenth of the batch, or more than the yield may lose, they are no rare faults but part
    of its spread, such as a second lot, and none is returned.
    """
    far = {
        name: faults
        for name, scores in odd.items()
        if (faults := [trait for trait, score in scores.items() if abs(score) > _BROKEN_SCORE])
    }
    return far if (count - len(far)) / count >= max(min_yield, _LEAST_SOUND) else {}
