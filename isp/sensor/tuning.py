"""How a camera's colours change with the light: the matrices and the search of a Pi tuning file."""

import json
import math
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from isp.errors import IspError
from isp.fixed.curves import interpolate, rises
from isp.io.spelling import printable
from isp.shading import DEFAULT_KELVIN, KELVIN_RANGE, are_kelvins

DAYLIGHT_KELVIN = 6500
MAX_CURVE_POINTS = 1024
_LUMA = 0.299, 0.587, 0.114  # BT.601, about which libcamera scales the saturation

# The numbers of rpi.awb: libcamera's default, and the least and the most that make sense.
_SEARCH_SETTINGS = {
    "sensitivity_r": (1, 0.1, 10),
    "sensitivity_b": (1, 0.1, 10),
    "whitepoint_r": (0, -1, 1),
    "whitepoint_b": (0, -1, 1),
    "transverse_pos": (0.01, 0, 1),
    "transverse_neg": (0.01, 0, 1),
    "delta_limit": (0.2, 0, 10),
    "coarse_step": (0.2, 0.01, 2),
    "min_pixels": (16, 0, 1e9),
    "min_G": (32, 0, 65535),
    "min_regions": (10, 0, 1e9),
}


class Nearest(NamedTuple):
    """A light's place on the curve of greys."""

    kelvin: float
    distance: float  # as a share of that grey's R/G or B/G, whichever is further off


@dataclass(frozen=True, init=False)
class Tuning:
    """Made from an object with a tuning file's `rpi.ccm` and `rpi.awb`; either may be missing.

    Attributes
    ----------
    matrices
        A row for each: kelvin, then nine entries.
    saturations
        Rows of lux and the factor on the picture's chroma. Empty in most tunings.
    curve
        A row for each calibrated light: kelvin, and R/G and B/G of grey. Empty when there is no search.
    priors
        For each light level in lux, rows of kelvin and log-likelihood.
    modes
        The range of kelvin to search, by name; the first is the default.
    noir
        Whether the tuning is for a camera without an infrared filter. The key `noir` of `rpi.awb` says so.
        Without it, the sign is that of libcamera's NoIR files: matrices for several lights, and the search
        that would choose among them switched off. Its other files with `"bayes": 0` have a single matrix.
    """

    text: str = field(repr=False)
    matrices: np.ndarray = field(compare=False, repr=False)
    saturations: np.ndarray = field(compare=False, repr=False)
    curve: np.ndarray = field(compare=False, repr=False)
    priors: dict[float, np.ndarray] = field(compare=False, repr=False)
    modes: dict[str, tuple[float, float]] = field(compare=False, repr=False)
    settings: dict[str, float] = field(compare=False, repr=False)
    zones: tuple[int, int] = field(compare=False)  # rows, columns
    noir: bool = field(compare=False)
    _greys: list[list[float]] = field(compare=False, repr=False)

    def __init__(self, document: Mapping[str, Any]) -> None:
        awb, ccm = section(document, "rpi.awb"), section(document, "rpi.ccm")
        settings = {key: number(awb, key, *limits) for key, limits in _SEARCH_SETTINGS.items()}
        searches = awb.get("bayes", 1) and all(awb.get(key) for key in ("ct_curve", "priors", "modes"))
        curve = table(awb, "ct_curve", 3, 2) if searches else np.empty((0, 3))
        if not (are_kelvins(curve[:, 0]) and ((curve[:, 1:] > 0.01) & (curve[:, 1:] < 100)).all()):
            raise IspError(
                "ct_curve is out of range. Give triples of kelvin, and R/G and B/G from 0.01 to 100."
            )
        matrices = by_temperature(ccm, "ccms", "ccm", 9)
        noir = awb.get("noir", not awb.get("bayes", 1) and len(matrices) > 1)
        if not isinstance(noir, bool):
            raise _wrong("noir", noir, "true or false")
        vars(self).update(
            text=json.dumps(document),
            matrices=matrices,
            curve=curve,
            priors=_priors(awb) if searches else {},
            modes=_modes(section(awb, "modes")) if searches else {},
            settings=settings,
            zones=(32, 32) if document.get("target") == "pisp" else (12, 16),
            noir=noir,
            saturations=_saturations(ccm),
            _greys=(curve / (1, settings["sensitivity_r"], settings["sensitivity_b"])).tolist(),
        )

    def grey(self, kelvin: float) -> tuple[float, float, float] | None:
        """The light (r, 1, b) of a colour temperature; None without a curve."""
        if not self._greys:
            return None
        greys = np.array(self._greys)
        r, b = interpolate(greys[:, 0], greys[:, 1:], kelvin, extrapolate=True).tolist()
        return r, 1.0, b

    def nearest(self, r: float, b: float) -> Nearest | None:
        """The calibrated light closest to (r, 1, b); None without a curve."""
        best, least = None, math.inf
        for (k0, r0, b0), (k1, r1, b1) in pairwise(self._greys):
            dr, db = r1 - r0, b1 - b0
            share = min(max(((r - r0) * dr + (b - b0) * db) / (dr * dr + db * db or 1), 0), 1)
            grey_r, grey_b = r0 + share * dr, b0 + share * db
            if (squared := (r - grey_r) * (r - grey_r) + (b - grey_b) * (b - grey_b)) < least:
                best, least = (k0 + share * (k1 - k0), grey_r, grey_b), squared
        return best and Nearest(best[0], max(abs(r / best[1] - 1), abs(b / best[2] - 1)))

    def kelvin_of(self, r: float, b: float) -> float:
        """The colour temperature of (r, 1, b). Without a curve it is 4500 K, as on a Pi."""
        nearest = self.nearest(r, b)
        return nearest.kelvin if nearest else DEFAULT_KELVIN

    def saturation(self, lux: float | None) -> float:
        """The factor on the picture's chroma at a light level. It is 1 when the level is unknown."""
        if lux is None or not len(self.saturations):
            return 1.0
        return float(interpolate(self.saturations[:, 0], self.saturations[:, 1], lux))

    def matrix(self, kelvin: float, saturation: float = 1.0) -> tuple | None:
        """Three rows, blended in kelvin and held at the ends, with their chroma scaled by `saturation`."""
        if not len(self.matrices):
            return None
        rows = interpolate(self.matrices[:, 0], self.matrices[:, 1:], kelvin).reshape(3, 3)
        luma = sum(weight * row for weight, row in zip(_LUMA, rows, strict=True))
        return tuple(map(tuple, (saturation * rows + (1 - saturation) * luma).tolist()))

    def as_dict(self) -> dict[str, Any]:
        return json.loads(self.text)


def lux_of(metadata: Mapping[str, Any] | None) -> float | None:
    """The light level that a frame's metadata states, if it states a usable one."""
    lux = (metadata or {}).get("Lux")
    return lux if isinstance(lux, int | float) and lux >= 0 else None


def section(parent: Mapping[str, Any], key: str) -> dict[str, Any]:
    """An object, empty if it is missing."""
    if not isinstance(value := parent.get(key, {}), dict):
        raise _wrong(key, value, "an object")
    return value


def number(parent: Mapping[str, Any], key: str, default: float | None, least: float, most: float) -> float:
    value = parent.get(key, default)
    if not (isinstance(value, int | float) and least <= value <= most):
        raise _wrong(key, value, f"a number from {least:g} to {most:g}")
    return float(value)


def numbers(parent: Mapping[str, Any], key: str, count: int | None = None) -> np.ndarray:
    """A flat list, of `count` entries if that is given."""
    value = parent.get(key)
    plain = isinstance(value, list) and all(isinstance(x, int | float) and abs(x) < 1e9 for x in value)
    if not plain or count not in (None, len(value or ())):
        raise _wrong(key, value, f"a list of {count or 'finite'} numbers")
    return np.array(value, np.float64)


def table(parent: Mapping[str, Any], key: str, columns: int, least_rows: int) -> np.ndarray:
    """A flat list as rows, whose first column rises."""
    flat = numbers(parent, key)
    rows, rest = divmod(flat.size, columns)
    if rest or not least_rows <= rows <= MAX_CURVE_POINTS or not rises(flat[::columns]):
        wanted = f"{least_rows} to {MAX_CURVE_POINTS} groups of {columns} numbers, in rising order"
        raise _wrong(key, parent[key], wanted)
    return flat.reshape(-1, columns)


def by_temperature(parent: Mapping[str, Any], key: str, member: str, count: int) -> np.ndarray:
    """A list of {"ct": kelvin, member: [...]} as rows that start with the kelvin."""
    rows = [[number(e, "ct", None, *KELVIN_RANGE), *numbers(e, member, count)] for e in _objects(parent, key)]
    if not rises([row[0] for row in rows]):
        raise IspError(f"the ct of {key} do not rise. Sort its entries.")
    return np.array(rows).reshape(-1, count + 1)


def _objects(parent: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    value = parent.get(key, [])
    if not (isinstance(value, list) and len(value) <= 100 and all(isinstance(e, dict) for e in value)):
        raise _wrong(key, value, "a list of at most 100 objects")
    return value


def _saturations(ccm: Mapping[str, Any]) -> np.ndarray:
    if "saturation" not in ccm:
        return np.empty((0, 2))
    if not isinstance(ccm["saturation"], list):  # libcamera takes one number as a level curve
        return np.array([[0, number(ccm, "saturation", None, 0, 2)]])
    curve = table(ccm, "saturation", 2, 1)
    if not ((curve[:, 1] >= 0) & (curve[:, 1] <= 2)).all():
        raise _wrong("saturation", ccm["saturation"], "pairs of lux and a factor from 0 to 2")
    return curve


def _priors(awb: Mapping[str, Any]) -> dict[float, np.ndarray]:
    priors = {number(e, "lux", None, 0, 1e9): table(e, "prior", 2, 1) for e in _objects(awb, "priors")}
    return dict(sorted(priors.items()))


def _modes(modes: Mapping[str, Any]) -> dict[str, tuple[float, float]]:
    ranges = {}
    for name in modes:
        low = number(section(modes, name), "lo", None, *KELVIN_RANGE)
        ranges[name] = low, number(modes[name], "hi", None, low, KELVIN_RANGE[1])
    return ranges


def _wrong(key: str, value: object, wanted: str) -> IspError:
    return IspError(
        f"{printable(key)} is {'missing' if value is None else reprlib.repr(value)}. Give {wanted}."
    )
