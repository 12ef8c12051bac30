"""How far units stray from the golden one: the TOML file, and the units that it describes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Annotated, Any, NamedTuple

import numpy as np

from isp.calibration.colorimetry import WAVELENGTHS
from isp.errors import IspError, blame
from isp.io.documents import read_toml
from isp.io.files import PathLike, write_bytes
from isp.io.schema import between, check
from isp.sources.readout import Readout
from isp.sources.virtual import VirtualSensor

FORMAT_VERSION = 1
_FURTHEST = 4  # deviations
_IR_CUT_SHARE = np.interp(WAVELENGTHS, (610, 650), (0, 1))  # where the filter, not the dye, shapes a curve
_READOUT_RANGES = {"bits": (8, 16), "black": (0, 65535), "full_well": (1, 1e12), "read_noise": (0, 1e6)}

Draw = dict[str, list[float]]  # by tolerance, in standard deviations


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


@dataclass(frozen=True)
class Tolerances:
    """A standard deviation for some of the `KINDS`; the others are 0. `readout` is the golden unit's."""

    deviations: Mapping[str, float] = field(default_factory=dict)
    readout: Readout = field(default_factory=Readout)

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
    def load(path: PathLike) -> "Tolerances":
        keys = read_toml(path, "a file of tolerances", FORMAT_VERSION)
        with blame(path):
            readout = _readout(keys.pop("readout", {}))
            if not keys:
                raise IspError(f"no tolerances. Give some of {', '.join(KINDS)}, above any [table].")
            return Tolerances(keys, readout)

    def save(self, path: PathLike) -> None:
        lines = ["# Standard deviations from unit to unit, for isp vary.", f"version = {FORMAT_VERSION}"]
        lines += [f"{name} = {value:.4g}  # {KINDS[name].meaning}" for name, value in self.deviations.items()]
        if self.readout != Readout():
            lines += ["", "[readout]", *(f"{key} = {getattr(self.readout, key)}" for key in _READOUT_RANGES)]
        write_bytes(path, "\n".join([*lines, ""]).encode())

    def draw(self, seed: int, unit: int) -> Draw:
        """A unit's draws depend on neither the other units nor the other tolerances."""
        random = np.random.default_rng((seed, unit))
        drawn = {name: random.standard_normal(kind.values) for name, kind in KINDS.items()}
        return {name: drawn[name].clip(-_FURTHEST, _FURTHEST).tolist() for name in self._varying()}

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
        shifts = peak_shift[:, None] * (1 - _IR_CUT_SHARE) + ir_cut * _IR_CUT_SHARE
        curves = np.array(
            [
                np.interp(WAVELENGTHS - by, WAVELENGTHS, curve)
                for by, curve in zip(shifts, golden.sensitivities, strict=True)
            ]
        )
        curves = (curves + crosstalk * (others_mean(curves.T).T - curves)) * np.exp(sensitivity)[:, None]
        nominal = golden.readout
        red, green, blue = np.add(nominal.shading, shading).tolist()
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


def others_mean(rgb: np.ndarray) -> np.ndarray:
    """For each channel of the last axis, the mean of the other two: what crosstalk mixes in."""
    return (rgb.sum(axis=-1, keepdims=True) - rgb) / 2


def _readout(table: Any) -> Readout:
    if not (isinstance(table, dict) and table.keys() <= _READOUT_RANGES.keys()):
        raise IspError(f"[readout] takes only {', '.join(_READOUT_RANGES)}. Put the tolerances above it.")
    for key, value in table.items():
        if (key, value) != ("full_well", math.inf):  # which stands for no noise
            check(key, value, Annotated[float, between(*_READOUT_RANGES[key])])
    if (bits := table.get("bits", Readout.bits)) % 1:
        raise IspError(f"bits = {bits}. Give a whole number.")
    return Readout(**{"black": 2 ** (int(bits) - 4), **table, "bits": int(bits)})
