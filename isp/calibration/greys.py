"""The curve of greys: a sensor's R/G and B/G by colour temperature, from its whites under a few lights.

A white is split into its *warmth*, log(R/B), and its *tint*, log(R·B/G²). Warmth is nearly linear in mired,
and passes through each measurement. Tint is smoothed over warmth, since a lamp may lie beside the curve.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from isp.calibration.lamps import DAYLIGHT_MIRED, Lamp, by_temperature
from isp.errors import IspError
from isp.fixed.curves import interpolate, rises
from isp.sensor.description import Triple
from isp.sensor.tuning import NO_PRIOR

_REACH = 60  # mired beyond the lights
_COOLEST = 100  # mired, unless a light is cooler
_STEP = 25  # mired between points: a Pi joins them by straight lines in kelvin
_LEAST_SLOPE = 0.001  # of warmth by mired. Cameras have about 0.005
_SLOPES = 0.004, 0.008  # 62 measured cameras lie between these, under daylight and under lamps
_UNLIKE_MODEL = 0.3  # of warmth: how far a unit may be from the matrix that its files state for the model
_DISORDER = 40  # mired, within which two lamps may well be in the other order on a sensor
_LAMP_WEIGHT = 0.1  # of a fluorescent or LED light's error, against that of daylight
_STEEPEST = 0.9  # of tint by warmth, so that R/G falls and B/G rises all along, as a Pi needs
_LEAST_TRANSVERSE, _MARGIN = 0.02, 1.1


@dataclass(frozen=True, eq=False)
class GreyCurve:
    points: np.ndarray  # rows of kelvin, R/G and B/G
    offsets: np.ndarray  # of each light from the curve; positive towards more R/G and B/G

    @staticmethod
    def fit(lamps: Sequence[Lamp], whites: Sequence[Triple]) -> "GreyCurve":
        """Fit lights of two or more temperatures. Raises if their colours contradict those."""
        red, _, blue = np.log(whites).T
        warmths, tints = red - blue, red + blue
        knots = _rising_knots(lamps, warmths)
        mireds = _mireds(knots[:, 0])
        # Past the ends, the slope of all the lights is safer than that of the last two.
        slope = (knots[-1, 1] - knots[0, 1]) / (knots[-1, 0] - knots[0, 0])
        warmth = np.interp(mireds, *knots.T) + slope * (mireds - mireds.clip(knots[0, 0], knots[-1, 0]))
        weights = [1 if each.is_natural else _LAMP_WEIGHT for each in lamps]
        smooth = Polynomial.fit(warmths, tints, 1 if len(knots) < 4 else 2, w=weights)
        inside = warmth.clip(knots[0, 1], knots[-1, 1])
        tint = smooth(inside) + smooth.deriv()(inside) * (warmth - inside)
        if (np.abs(np.diff(tint) / np.diff(warmth)) > _STEEPEST).any():
            tint = np.full_like(warmth, np.average(tints, weights=weights))
        ratios = np.exp([tint + warmth, tint - warmth]) ** 0.5
        points = np.column_stack([np.rint(1e6 / mireds), *ratios.round(5)])
        return GreyCurve(points, _offsets(points[:, 1:], np.array(whites)[:, ::2]))

    def kelvin(self, white: Triple) -> int:
        """Return the temperature on the curve that is as warm as this white."""
        kelvins, red, blue = self.points[::-1].T
        return round(1e6 / np.interp(np.log(white[0] / white[2]), np.log(red / blue), 1e6 / kelvins))

    def as_awb(self) -> dict[str, Any]:
        """Return a tuning's `rpi.awb`, whose search reaches every measured light and favours none."""
        above, below = (
            max(_MARGIN * side.max(), _LEAST_TRANSVERSE) for side in (self.offsets, -self.offsets)
        )
        return {
            "priors": NO_PRIOR,
            "modes": {"auto": {"lo": int(self.points[0, 0]), "hi": int(self.points[-1, 0])}},
            "ct_curve": self.points.ravel().tolist(),
            "transverse_pos": round(float(above), 5),
            "transverse_neg": round(float(below), 5),
        }


def require_plausible(light: Lamp, white: Triple, daylight: Triple) -> None:
    """Refuse a white that no camera with this response to daylight could have under that light."""
    warmth = np.log(np.divide(white, daylight)) @ (1, 0, -1)
    least, most = sorted(np.multiply(_SLOPES, light.mired - DAYLIGHT_MIRED))
    if not least - _UNLIKE_MODEL <= warmth <= most + _UNLIKE_MODEL:
        kelvin = 1e6 / max(float(DAYLIGHT_MIRED + warmth / np.mean(_SLOPES)), _COOLEST / 2)
        raise IspError(
            f"by its own matrix, its light is of about {round(kelvin, -2):.0f} K and cannot be {light.name}. "
            "Name the true light or none, or give --sensor a file with the right d65_white."
        )


def _rising_knots(lamps: Sequence[Lamp], warmths: np.ndarray) -> np.ndarray:
    """Return rows of mired and warmth, both rising. Neighbours that are out of order become one."""
    mireds, groups = np.array([each.mired for each in lamps]), [*by_temperature(lamps).values()][::-1]
    while True:
        knots = np.array([(mireds[group].mean(), warmths[group].mean()) for group in groups])
        spans, gains = np.diff(knots, axis=0).T
        if rises(knots[:, 1] - _LEAST_SLOPE * knots[:, 0]):
            return knots
        i = int(np.argmin(gains / spans))
        if spans[i] > _DISORDER or len(groups) == 2:
            cool, warm = (lamps[group[0]].name for group in groups[i : i + 2])
            raise IspError(
                f"the chart is not redder under {warm} than under {cool}. "
                "Check each shot's light, and that the frames are not white balanced."
            )
        groups[i : i + 2] = [groups[i] + groups[i + 1]]


def _mireds(knots: np.ndarray) -> np.ndarray:
    """Return the curve's points, falling: the knots, both ends, and enough between them."""
    coolest = max(knots[0] - _REACH, _COOLEST)
    edges = [coolest] * bool(coolest < knots[0] - 1) + [*knots, knots[-1] + _REACH]
    parts = (
        np.linspace(low, high, int(np.ceil((high - low) / _STEP)), False) for low, high in pairwise(edges)
    )
    return np.concatenate([*parts, edges[-1:]])[::-1]


def _offsets(curve: np.ndarray, whites: np.ndarray) -> np.ndarray:
    dense = interpolate(np.arange(len(curve)), curve, np.linspace(0, len(curve) - 1, 2000))
    steps = whites[:, None] - dense
    nearest = steps[np.arange(len(whites)), np.linalg.norm(steps, axis=-1).argmin(axis=1)]
    return np.linalg.norm(nearest, axis=-1) * np.sign(nearest.sum(axis=-1))
