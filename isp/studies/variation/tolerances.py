"""How far units stray from the golden one: the TOML file, and the units that it describes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Annotated, Any, NamedTuple

import numpy as np

from isp.calibration.colorimetry import WAVELENGTHS
from isp.errors import IspError, blame
from isp.io.documents import read_toml
from isp.io.files import PathLike, write_bytes
from isp.io.schema import between, check, check_array, check_table
from isp.sources.readout import Readout
from isp.sources.virtual import VirtualSensor

FORMAT_VERSION = (
    2  # adds [curves], [pattern] and readout.shading. A file without them is written as version 1
)
MOST_LOSS = 0.93  # in the corners: a shading table can undo no more
_FURTHEST = 4  # deviations
_FEWEST_FOR_A_PATTERN, _MOST_IN_A_PATTERN = 10, 1000
_CHANNELS = "red", "green", "blue"
_IR_CUT_SHARE = np.interp(WAVELENGTHS, (610, 650), (0, 1))  # where the filter, not the dye, shapes a curve
_READOUT_RANGES = {"bits": (8, 16), "black": (0, 65535), "full_well": (1, 1e12), "read_noise": (0, 1e6)}

Draw = dict[str, list[float]]  # by tolerance, in standard deviations
Strays = Mapping[str, np.ndarray]  # by tolerance, in its own unit: how far one unit is from the golden one
Rows = tuple[tuple[float, ...], ...]


class Kind(NamedTuple):
    values: int  # one for the unit, or one for each channel
    illustrative: float
    largest: float
    meaning: str


KINDS = {
    "sensitivity": Kind(3, 0.04, 0.5, "of each channel's gain, as a share"),
    "peak_shift": Kind(3, 2.0, 20, "of each channel's curve, in nm"),
    "ir_cut": Kind(1, 4.0, 20, "of the IR-cut edge, in nm"),
    "crosstalk": Kind(1, 0.01, 0.2, "of the share that a channel takes from the other two"),
    "black_level": Kind(1, 1.0, 64, "in codes at 10 bits"),
    "shading": Kind(3, 0.02, 0.2, "of each channel's loss in the corners, as a share"),
    "noise": Kind(1, 0.15, 1, "of the noise's amplitude, as a share"),
}
_ENDS = np.cumsum([kind.values for kind in KINDS.values()]).tolist()
_PLACES = {name: slice(end - KINDS[name].values, end) for name, end in zip(KINDS, _ENDS, strict=True)}
_VALUES = _ENDS[-1]


class Pattern(NamedTuple):
    """How a measured batch strays: a draw is `mean` + `mixing` @ normal values, in the order of `KINDS`."""

    mean: tuple[float, ...]  # a real golden unit is not quite in the middle
    mixing: Rows  # channels may differ in spread, and move together


@dataclass(frozen=True)
class Tolerances:
    """A standard deviation for some of the `KINDS`; the others are 0.

    `readout` and `curves`, which are spectral sensitivities, are the golden unit's.
    """

    deviations: Mapping[str, float] = field(default_factory=dict)
    readout: Readout = field(default_factory=Readout)
    curves: Rows | None = field(default=None, repr=False)
    pattern: Pattern | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name, value in self.deviations.items():
            if name not in KINDS:
                raise IspError(f"no tolerance is called {name!r}. Use {', '.join(KINDS)}.")
            kind = KINDS[name]
            allowed = between(0, kind.largest, f"the standard deviation {kind.meaning}")
            check(name, value, Annotated[float, allowed])

    @staticmethod
    def illustrative() -> "Tolerances":
        """Round figures, which no maker published."""
        return Tolerances({name: kind.illustrative for name, kind in KINDS.items()})

    @staticmethod
    def measured(units: Sequence[Strays], golden: VirtualSensor | None = None) -> "Tolerances":
        """Return the spreads of two or more units, so that units drawn from them are like these."""
        deviations, scores = {}, np.zeros((len(units), _VALUES))
        for name, kind in KINDS.items():
            if len(known := [i for i, unit in enumerate(units) if name in unit]) < 2:
                continue
            values, variance_kept = np.array([units[i][name] for i in known]), 1.0
            if name == "sensitivity":  # exposure hides the common gain, which is one of three
                values, variance_kept = values - values.mean(axis=1, keepdims=True), 2 / 3
            spread = round(math.sqrt(values.var(axis=0, ddof=1).mean() / variance_kept), 6)
            if spread or name == "sensitivity":
                deviations[name] = min(float(f"{spread:.4g}"), kind.largest)
            if spread:
                scores[:, _PLACES[name]] = values.mean(axis=0) / spread
                scores[known, _PLACES[name]] = values / spread
        pattern = _pattern_of(scores) if len(units) >= _FEWEST_FOR_A_PATTERN else None
        if not golden:
            return Tolerances(deviations, pattern=pattern)
        readout = replace(golden.readout, lens=None, black_offsets=Readout.black_offsets)
        curves = golden.sensitivities / golden.sensitivities.max()
        return Tolerances(deviations, readout, _rows(curves.round(5)), pattern)

    @staticmethod
    def load(path: PathLike) -> "Tolerances":
        keys = read_toml(path, "a file of tolerances", FORMAT_VERSION)
        with blame(path):
            readout = _readout(keys.pop("readout", {}))
            curves = _curves(keys.pop("curves")) if "curves" in keys else None
            pattern = _pattern(keys.pop("pattern")) if "pattern" in keys else None
            if not keys:
                raise IspError(f"no tolerances. Give some of {', '.join(KINDS)}, above any [table].")
            return Tolerances(keys, readout, curves, pattern)

    def save(self, path: PathLike) -> None:
        version = FORMAT_VERSION if self.curves or self.pattern or any(self.readout.shading) else 1
        lines = ["# Standard deviations from unit to unit, for isp vary.", f"version = {version}"]
        lines += [f"{name} = {value:.4g}  # {KINDS[name].meaning}" for name, value in self.deviations.items()]
        if self.readout != Readout():
            lines += ["", "[readout]", *(f"{key} = {getattr(self.readout, key)}" for key in _READOUT_RANGES)]
            lines += [f"shading = {[*map(float, self.readout.shading)]}"] * any(self.readout.shading)
        if self.curves:
            lines += ["", "[curves]  # the golden unit's sensitivities, from 380 to 780 nm in steps of 5"]
            lines += [f"{name} = {[*curve]}" for name, curve in zip(_CHANNELS, self.curves, strict=True)]
        if self.pattern:
            lines += [
                "",
                "[pattern]  # how the measured units stray together. Without it, each value is alone",
            ]
            lines += [f"mean = {[*self.pattern.mean]}", "mixing = ["]
            lines += [*(f"  {[*row]}," for row in self.pattern.mixing), "]"]
        write_bytes(path, "\n".join([*lines, ""]).encode())

    def draw(self, seed: int, unit: int) -> Draw:
        """A unit's draws depend on neither the other units nor the other tolerances."""
        drawn = np.random.default_rng((seed, unit)).standard_normal(_VALUES).clip(-_FURTHEST, _FURTHEST)
        if self.pattern:
            drawn = self.pattern.mean + (self.pattern.mixing * drawn).sum(axis=1)
        return {name: drawn[_PLACES[name]].tolist() for name in self._varying()}

    def one_at_a_time(self) -> list[Draw]:
        """Each tolerance alone at ±1 deviation, in every mix of signs: a sample without luck."""
        return [
            {name: list(signs)}
            for name in self._varying()
            for signs in product((-1.0, 1.0), repeat=KINDS[name].values)
        ]

    def apply(self, golden: VirtualSensor, draw: Draw, name: str) -> VirtualSensor:
        sensitivity, peak_shift, (ir_cut,), (crosstalk,), (black,), shading, (noise,) = (
            np.multiply(draw.get(key, np.zeros(kind.values)), self.deviations.get(key, 0))
            for key, kind in KINDS.items()
        )
        curves = strayed_curves(golden.sensitivities, sensitivity, peak_shift, ir_cut, crosstalk)
        nominal = golden.readout
        red, green, blue = np.add(nominal.shading, shading).clip(max=MOST_LOSS).tolist()
        readout = replace(
            nominal,
            black=max(nominal.black + float(black) * nominal.white / 1023, 0),
            full_well=nominal.full_well / math.exp(2 * noise),
            read_noise=nominal.read_noise / math.exp(noise),
            shading=(red, green, blue),
        )
        return VirtualSensor(curves, readout, name)

    def _varying(self) -> list[str]:
        return [name for name in KINDS if self.deviations.get(name)]


def strayed_curves(
    curves: np.ndarray, sensitivity: np.ndarray, peak_shift: np.ndarray, ir_cut: float, crosstalk: float
) -> np.ndarray:
    """Return (3, WAVELENGTHS) curves after these strays, which are in the units of `KINDS`."""
    shifts = peak_shift[:, None] * (1 - _IR_CUT_SHARE) + ir_cut * _IR_CUT_SHARE
    moved = np.array(
        [np.interp(WAVELENGTHS - by, WAVELENGTHS, curve) for by, curve in zip(shifts, curves, strict=True)]
    )
    return (moved + crosstalk * (others_mean(moved.T).T - moved)) * np.exp(sensitivity)[:, None]


def others_mean(rgb: np.ndarray) -> np.ndarray:
    """For each channel of the last axis, the mean of the other two: what crosstalk mixes in."""
    return (rgb.sum(axis=-1, keepdims=True) - rgb) / 2


def _pattern_of(scores: np.ndarray) -> Pattern:
    """Return the mean and a square root of the covariance. A value that was not measured is drawn alone."""
    covariance = np.cov(scores.T) + np.diag(~scores.any(axis=0))
    variances, axes = np.linalg.eigh(covariance)
    mixing = axes * np.sqrt(variances.clip(0)) @ axes.T
    mean = scores.mean(axis=0).clip(-_MOST_IN_A_PATTERN, _MOST_IN_A_PATTERN)
    return Pattern(tuple(mean.round(3).tolist()), _rows(mixing.round(3)))


def _rows(values: np.ndarray) -> Rows:
    return tuple(map(tuple, (values + 0.0).tolist()))  # which turns -0.0 into 0.0


def _pattern(table: Any) -> Pattern:
    table, most = check_table("[pattern]", table, Pattern._fields), _MOST_IN_A_PATTERN
    mean = check_array("pattern.mean", table.get("mean"), (_VALUES,), -most, most)
    mixing = check_array("pattern.mixing", table.get("mixing"), (_VALUES, _VALUES), -10, 10)
    return Pattern(tuple(mean.tolist()), _rows(mixing))


def _curves(table: Any) -> Rows:
    table = check_table("[curves]", table, _CHANNELS)
    curves = [check_array(f"curves.{name}", table.get(name), WAVELENGTHS.shape, -1, 1) for name in _CHANNELS]
    if np.sum(curves, axis=1).min() < 0.01:
        raise IspError("a channel of [curves] sees no light. Give all three, with a peak of about 1.")
    return _rows(np.array(curves))


def _readout(table: Any) -> Readout:
    keys = [*_READOUT_RANGES, "shading"]
    if not (isinstance(table, dict) and table.keys() <= {*keys}):
        raise IspError(f"[readout] takes only {', '.join(keys)}. Put the tolerances above it.")
    loss = tuple(check_array("readout.shading", table.pop("shading", [0] * 3), (3,), -1, MOST_LOSS).tolist())
    for key, value in table.items():
        if (key, value) != ("full_well", math.inf):  # which stands for no noise
            check(key, value, Annotated[float, between(*_READOUT_RANGES[key])])
    if (bits := table.get("bits", Readout.bits)) % 1:
        raise IspError(f"bits = {bits}. Give a whole number.")
    return Readout(**{"black": 2 ** (int(bits) - 4), **table, "bits": int(bits), "shading": loss})
