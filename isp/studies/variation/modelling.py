"""A measured unit as a virtual sensor, so that it can look at the same scenes as a drawn one.

Charts cannot tell spectral curves outright. So the golden unit gets the curves nearest to nominal ones that
give its charts, and every other unit those nearest to the golden unit's that give its difference from it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from isp.calibration.colorimetry import GREYS, WAVELENGTHS, chart_light, chart_reflectances
from isp.calibration.lamps import lamp
from isp.frame import depth_of
from isp.sources.readout import Readout
from isp.sources.spectra import Illuminant, illuminant
from isp.sources.virtual import VirtualSensor
from isp.studies.variation.measurements import ROUNDING_VARIANCE, Shot, UnitMeasurements
from isp.studies.variation.tolerances import MOST_LOSS, Strays, strayed_curves

# How far a fit expects each stray to go. These are wide, so that the charts decide.
_STRAYS = {"sensitivity": [1.0] * 3, "peak_shift": [6.0] * 3, "ir_cut": [10.0], "crosstalk": [0.1]}
_BUMPS = np.exp(-0.5 * ((WAVELENGTHS - np.arange(420, 700, 45)[:, None]) / 35) ** 2)
_LEAKS = ~np.eye(3, dtype=np.bool_)
_DARKEST = 1e-3  # of the range
_GUESSES = [f"blackbody:{kelvin}" for kelvin in range(2200, 4500, 100)]
_GUESSES += [f"daylight:{kelvin}" for kelvin in range(4500, 10_001, 250)]


class Trust(NamedTuple):
    """The standard deviations that a fit allows, as shares."""

    noise: float  # of a reading at the white level
    uneven: float  # of the light on a patch
    tint: float  # of a lamp, from the spectrum that its name stands for
    leak: float  # from one channel into another, beyond the even crosstalk
    bump: float  # in a curve's shape, beyond its shift


# Against the golden unit's own shots, the faults of the chart and of the lamps cancel.
_OUTRIGHT, _RELATIVE = Trust(0.01, 0.05, 0.03, 0.05, 0.25), Trust(0.002, 0.01, 0.0, 0.002, 0.01)


class Fit(NamedTuple):
    curves: np.ndarray
    strays: Strays
    miss: float  # the median of its errors in a patch's colour, as a share


def fit_curves(
    start: np.ndarray, lights: Sequence[Illuminant], charts: np.ndarray, trust: Trust = _RELATIVE
) -> Fit:
    """Return the curves nearest to `start` that see (shots, 24, 3) charts at any exposure, but for NaN."""
    with _libraries().limit(limits=1):  # the matrices are small: threads only wait for each other
        return _fit(start, _stimuli(lights), charts, trust)


@cache
def _libraries() -> ThreadpoolController:
    import scipy.optimize  # noqa: F401  (it brings a BLAS of its own)

    return ThreadpoolController()


def _fit(start: np.ndarray, stimuli: np.ndarray, charts: np.ndarray, trust: Trust) -> Fit:
    # Only now, since a study of drawn units has no use for them.
    from scipy.linalg import block_diag
    from scipy.optimize import least_squares

    scales = np.concatenate([*_STRAYS.values(), [trust.leak] * 6, [trust.bump] * 3 * len(_BUMPS)])
    ends = np.cumsum([*map(len, _STRAYS.values()), 6])

    def curves_for(scores: np.ndarray) -> np.ndarray:
        gains, shifts, (ir_cut,), (crosstalk,), leaks, bumps = np.split(scores * scales, ends)
        mixing = np.eye(3)
        mixing[_LEAKS] = leaks
        shaped = mixing @ start * np.exp(bumps.reshape(3, -1) @ _BUMPS)
        return strayed_curves(shaped, gains, shifts, ir_cut, crosstalk)

    # In square roots, shot noise is the same on every patch.
    wanted, usable = _roots(charts), ~np.isnan(charts).ravel()
    covariance = block_diag(*(_covariance(np.nan_to_num(roots), trust) for roots in wanted))
    whitening = np.linalg.inv(np.linalg.cholesky(covariance[np.ix_(usable, usable)]))

    def residuals(scores: np.ndarray) -> np.ndarray:
        misses = _roots(stimuli @ curves_for(scores).T) - wanted
        return np.concatenate([whitening @ misses.ravel()[usable], scores])

    def slopes(scores: np.ndarray) -> np.ndarray:
        here, *stepped = map(residuals, scores + 1e-4 * np.eye(len(scores) + 1, len(scores), -1))
        return np.transpose(np.subtract(stepped, here)) / 1e-4

    # Rounded, since NumPy 1's last bits differ from one process to the next.
    scores = least_squares(residuals, np.zeros(len(scales)), slopes, ftol=1e-3).x.round(4)
    curves = curves_for(scores)
    errors = 2 * np.log(_roots(stimuli @ curves.T) / wanted)
    miss = float(np.nanmedian(np.abs(errors - errors.mean(axis=-1, keepdims=True))))
    return Fit(curves, dict(zip(_STRAYS, np.split(scores * scales, ends), strict=False)), miss)


def _stimuli(lights: Sequence[Illuminant]) -> np.ndarray:
    """Return (shots, 24, WAVELENGTHS): the light that each patch sends to the camera."""
    return np.array([chart_reflectances() * light.power / light.power.sum() for light in lights])


def _roots(charts: np.ndarray) -> np.ndarray:
    """Return the square roots of charts, each exposed so that the green of its greys sums to 1."""
    return np.sqrt(np.maximum(charts / charts[:, GREYS, 1].sum(axis=1)[:, None, None].clip(1e-12), _DARKEST))


def _covariance(roots: np.ndarray, trust: Trust) -> np.ndarray:
    """Return the covariance of the errors in one chart's (24, 3) roots."""
    patch, channel = np.divmod(np.arange(roots.size), 3)
    shared = trust.uneven**2 * (patch[:, None] == patch) + trust.tint**2 * (channel[:, None] == channel)
    shared += trust.uneven**2  # the greys, by which the chart is exposed, are lit unevenly too
    return (trust.noise**2 * np.eye(roots.size) + shared * np.outer(roots, roots)) / 4


@dataclass(frozen=True, eq=False)
class GoldenModel:
    """The golden unit's curves, from which those of the other units are fitted. Make one with `of`."""

    measurements: UnitMeasurements
    lights: dict[Shot, Illuminant]
    curves: np.ndarray

    @staticmethod
    def of(golden: UnitMeasurements, nominal: np.ndarray) -> "GoldenModel":
        """Fit the golden unit. A shot whose light has no name gets the temperature that suits its greys."""
        named = {shot: lamp(shot.light).illuminant() for shot in golden.charts if shot.light}
        start = _matching_whites(nominal, named, golden) if named else nominal
        lights = {
            shot: named.get(shot) or _likely_light(start, chart) for shot, chart in golden.charts.items()
        }
        charts = np.array([*golden.charts.values()])
        fit = fit_curves(_matching_whites(start, lights, golden), [*lights.values()], charts, _OUTRIGHT)
        return GoldenModel(golden, lights, _matching_whites(fit.curves, named or lights, golden))

    def model(self, name: str, unit: UnitMeasurements) -> tuple[VirtualSensor, Fit]:
        """Return a unit's virtual sensor, and its fit. It must share a chart with the golden unit."""
        golden = self.measurements
        lights = {shot: light for shot, light in self.lights.items() if shot in unit.charts}
        own, goldens = (np.array([each.charts[shot] for shot in lights]) for each in (unit, golden))
        charts = _stimuli([*lights.values()]) @ self.curves.T * (_roots(own) / _roots(goldens)) ** 2
        fit = fit_curves(self.curves, [*lights.values()], charts)
        return VirtualSensor(fit.curves, _readout(unit, golden), name), fit


def _modelled_white(curves: np.ndarray, light: Illuminant) -> np.ndarray:
    return np.log(chart_light(_stimuli([light])[0] @ curves.T))


def _matching_whites(
    curves: np.ndarray, lights: Mapping[Shot, Illuminant], unit: UnitMeasurements
) -> np.ndarray:
    """Return the curves with the gains that give the unit's greys, on average over these shots."""
    misses = [
        np.log(chart_light(unit.charts[shot])) - _modelled_white(curves, lights[shot]) for shot in lights
    ]
    return curves * np.exp(np.mean(misses, axis=0))[:, None]


def _likely_light(curves: np.ndarray, chart: np.ndarray) -> Illuminant:
    white = np.log(chart_light(chart))
    return min(
        map(illuminant, _GUESSES),
        key=lambda light: abs((_modelled_white(curves, light) - white) @ (1, 0, -1)),
    )


def _readout(unit: UnitMeasurements, golden: UnitMeasurements) -> Readout:
    """Return the unit's levels, noise and lens. What was not measured of it is as on the golden unit."""
    assert unit.black and unit.white
    bits = max(depth_of(unit.white), 8)
    black, span = float(np.mean(unit.black)), min(unit.white) - float(np.mean(unit.black))
    noise, dark_noise = unit.noise or golden.noise, unit.dark_noise or golden.dark_noise
    full_well = round(noise**-2) if noise else Readout.full_well
    dark_codes = None if dark_noise is None else np.sqrt(max(dark_noise**2 - ROUNDING_VARIANCE, 0))
    lit = unit if unit.lens and golden.lens else golden
    r, g, b = (0, 0, 0) if lit.corner_loss is None else lit.corner_loss.clip(-1, MOST_LOSS).round(4).tolist()
    return Readout(
        bits=bits + bits % 2,
        black=round(black, 3),
        full_well=max(full_well, 1),
        read_noise=Readout.read_noise
        if dark_codes is None
        else round(float(dark_codes / span * full_well), 2),
        shading=(r, g, b),
        lens=lit.lens,
        black_offsets=tuple(level - round(black, 3) for level in unit.black),  # type: ignore[arg-type]
    )
