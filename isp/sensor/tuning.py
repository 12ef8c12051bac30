"""Raspberry Pi tuning files: their colour data by temperature, and their conversion to a `Sensor`."""

import json
import re
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PurePath
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from isp.errors import IspError
from isp.fixed.curves import interpolate, rises
from isp.io.schema import Flag, between, check
from isp.io.spelling import plain, printable
from isp.shading import DEFAULT_KELVIN, KELVIN_RANGE, Shading, are_kelvins

DAYLIGHT_KELVIN = 6500
MAX_CURVE_POINTS = 1024
LUMA = 0.299, 0.587, 0.114  # BT.601, about which libcamera scales the saturation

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

# A Pi scales its colour tables after blending them, which is not linear in kelvin; steps this short are.
_SHADING_STEP_KELVIN = 500
_MAX_SHADING_STEPS = 8  # between two calibrations

# What rpi.nn.awb has in common with rpi.awb.
_SHARED_KEYS = (
    *("ct_curve", "modes", "delta_limit", "noir"),
    *("sensitivity_r", "sensitivity_b", "transverse_pos", "transverse_neg"),
)
NO_PRIOR = [{"lux": 0, "prior": [2000, 0, 13000, 0]}]

_Finite = Annotated[float, Meta(gt=-1e9, lt=1e9)]
_Object = Annotated[dict, Meta(description="an object")]
_Objects = Annotated[list[dict], Meta(max_length=100, description="a list of at most 100 objects")]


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
        awb, ccm = _section(document, "rpi.awb"), _section(document, "rpi.ccm")
        settings = {key: _number(awb, key, *limits) for key, limits in _SEARCH_SETTINGS.items()}
        searches = awb.get("bayes", 1) and all(awb.get(key) for key in ("ct_curve", "priors", "modes"))
        curve = _table(awb, "ct_curve", 3, 2) if searches else np.empty((0, 3))
        if not (are_kelvins(curve[:, 0]) and ((curve[:, 1:] > 0.01) & (curve[:, 1:] < 100)).all()):
            raise IspError(
                "ct_curve is out of range. Give triples of kelvin, and R/G and B/G from 0.01 to 100."
            )
        matrices = _by_temperature(ccm, "ccms", "ccm", 9)
        noir = _member(awb, "noir", Flag, not awb.get("bayes", 1) and len(matrices) > 1)
        vars(self).update(
            text=json.dumps(document),
            matrices=matrices,
            curve=curve,
            priors=_priors(awb) if searches else {},
            modes=_modes(_section(awb, "modes")) if searches else {},
            settings=settings,
            zones=(32, 32) if plain(str(document.get("target"))) == "pisp" else (12, 16),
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

    def matrix(self, kelvin: float) -> tuple | None:
        """Three rows, blended in kelvin and held at the ends."""
        if not len(self.matrices):
            return None
        rows = interpolate(self.matrices[:, 0], self.matrices[:, 1:], kelvin).reshape(3, 3)
        return tuple(map(tuple, rows.tolist()))

    def scaled(self, red: float, blue: float) -> "Tuning":
        """Return the tuning of a module whose R/G and B/G are these multiples of this one's."""
        if not len(self.curve):
            return self
        document = self.as_dict()
        document["rpi.awb"]["ct_curve"] = (self.curve * (1, red, blue)).ravel().tolist()
        return Tuning(document)

    def as_dict(self) -> dict[str, Any]:
        """The JSON object that this was made from."""
        return json.loads(self.text)


def lux_of(metadata: Mapping[str, Any] | None) -> float | None:
    """The light level that a frame's metadata states, if it states a usable one."""
    lux = (metadata or {}).get("Lux")
    return lux if isinstance(lux, int | float) and lux >= 0 else None


def _member(parent: Mapping[str, Any], key: str, kind: Any, default: object = None) -> Any:
    """Read `parent[key]` as a `kind`. Without a `default` it must be present."""
    return check(printable(key), parent.get(key, default), kind, verb="is")


def _section(parent: Mapping[str, Any], key: str) -> dict[str, Any]:
    return _member(parent, key, _Object, {})


def _number(parent: Mapping[str, Any], key: str, default: float | None, least: float, most: float) -> float:
    return _member(parent, key, Annotated[float, between(least, most)], default)


def _numbers(parent: Mapping[str, Any], key: str, count: int | None = None) -> np.ndarray:
    """Read a flat list, of `count` entries if that is given."""
    length = Meta(min_length=count, max_length=count, description=f"a list of {count or 'finite'} numbers")
    return np.array(_member(parent, key, Annotated[list[_Finite], length]), np.float64)


def _table(parent: Mapping[str, Any], key: str, columns: int, least_rows: int) -> np.ndarray:
    """Read a flat list as rows, whose first column must rise."""
    flat = _numbers(parent, key)
    rows, rest = divmod(flat.size, columns)
    if rest or not least_rows <= rows <= MAX_CURVE_POINTS or not rises(flat[::columns]):
        wanted = f"{least_rows} to {MAX_CURVE_POINTS} groups of {columns} numbers, in rising order"
        raise IspError(f"{key} is {reprlib.repr(parent[key])}. Give {wanted}.")
    return flat.reshape(-1, columns)


def _by_temperature(parent: Mapping[str, Any], key: str, member: str, count: int) -> np.ndarray:
    """Read a list of {"ct": kelvin, member: [...]} as rows that start with the kelvin."""
    rows = [
        [_number(e, "ct", None, *KELVIN_RANGE), *_numbers(e, member, count)]
        for e in _member(parent, key, _Objects, [])
    ]
    if not rises([row[0] for row in rows]):
        raise IspError(f"the ct of {key} do not rise. Sort its entries.")
    return np.array(rows).reshape(-1, count + 1)


def _saturations(ccm: Mapping[str, Any]) -> np.ndarray:
    if "saturation" not in ccm:
        return np.empty((0, 2))
    if not isinstance(ccm["saturation"], list):  # libcamera takes one number as a level curve
        return np.array([[0, _number(ccm, "saturation", None, 0, 2)]])
    curve = _table(ccm, "saturation", 2, 1)
    if not ((curve[:, 1] >= 0) & (curve[:, 1] <= 2)).all():
        found = reprlib.repr(ccm["saturation"])
        raise IspError(f"saturation is {found}. Give pairs of lux and a factor from 0 to 2.")
    return curve


def _priors(awb: Mapping[str, Any]) -> dict[float, np.ndarray]:
    priors = {
        _number(e, "lux", None, 0, 1e9): _table(e, "prior", 2, 1)
        for e in _member(awb, "priors", _Objects, [])
    }
    return dict(sorted(priors.items()))


def _modes(modes: Mapping[str, Any]) -> dict[str, tuple[float, float]]:
    ranges = {}
    for name in modes:
        low = _number(_section(modes, name), "lo", None, *KELVIN_RANGE)
        ranges[name] = low, _number(modes[name], "hi", None, low, KELVIN_RANGE[1])
    return ranges


def is_tuning(document: Any) -> bool:
    """Whether parsed JSON is a Pi tuning file, and not a sensor file."""
    return isinstance(document, dict) and any(k == "algorithms" or k.startswith("rpi.") for k in document)


def name_words(name: str) -> list[str]:
    """The words of a tuning file's name, of which the first is the sensor's model.

    >>> name_words("vc4/imx708_wide_NoIR.json")
    ['imx708', 'wide', 'noir', 'json']
    """
    return re.split(r"[\W_]", PurePath(name).name.lower())


def sensor_keys(document: dict[str, Any], file_name: str) -> dict[str, Any]:
    """Convert the JSON of a tuning file to the keys of a sensor file."""
    algorithms = _algorithms(document)
    if "rpi.nn.awb" in algorithms:  # libcamera runs one of the two, and only some builds have the network
        algorithms.setdefault("rpi.awb", _as_search(algorithms["rpi.nn.awb"]))
    kept: dict[str, Any] = {name: algorithms[name] for name in ("rpi.awb", "rpi.ccm") if name in algorithms}
    tuning = Tuning({"target": document.get("target", "bcm2835"), **kept})
    if "noir" in name_words(file_name) and not tuning.noir:  # noted inside, to outlive the name
        tuning = Tuning(tuning.as_dict() | {"rpi.awb": {"noir": True} | kept.get("rpi.awb", {})})
    levels, contrast = _section(algorithms, "rpi.black_level"), _section(algorithms, "rpi.contrast")
    black = _number(levels, "black_level", 4096, 0, 65535)
    return {
        "black_16bit": [_number(levels, f"black_level_{channel}", black, 0, 65535) for channel in "rgb"],
        "ccm": tuning.matrix(DAYLIGHT_KELVIN if len(tuning.curve) else DEFAULT_KELVIN),
        "d65_white": tuning.grey(DAYLIGHT_KELVIN),
        "shading": _shading(_section(algorithms, "rpi.alsc"), tuning.zones),
        "gamma": _table(contrast, "gamma_curve", 2, 2) / 65535 if "gamma_curve" in contrast else None,
        "tuning": tuning,
    }


def _algorithms(document: dict[str, Any]) -> dict[str, Any]:
    """The enabled algorithms by name. Version 1 has them at the top level, version 2 in a list."""
    if _number(document, "version", 1, 1, 1e9) >= 3:
        raise IspError(f"tuning version {document['version']}, but this release reads 1 and 2. Upgrade it.")
    listed = document.get("algorithms", [document])
    if not (isinstance(listed, list) and all(isinstance(entry, dict) for entry in listed)):
        raise IspError("algorithms is not a list of objects. Give a Raspberry Pi tuning file.")
    found = {}
    for entry in listed:
        for name in entry:
            if name.startswith("rpi.") and _section(entry, name).get("enabled", True):
                if name in found:
                    raise IspError(f"the algorithm {name!r} is there twice. Remove or disable one.")
                found[name] = entry[name]
    if not found:
        raise IspError("no algorithm is called rpi.*. Give a Raspberry Pi tuning file, or a sensor file.")
    return found


def _as_search(network: Mapping[str, Any]) -> dict[str, Any]:
    """The rpi.awb that has the curve of an rpi.nn.awb. With `enable_nn` off, a Pi runs gray-world."""
    shared = {key: network[key] for key in _SHARED_KEYS if key in network}
    return shared | ({"priors": NO_PRIOR} if network.get("enable_nn", 1) else {})


def _shading(alsc: Mapping[str, Any], grid: tuple[int, int]) -> Shading | None:
    cells = grid[0] * grid[1]
    red, blue = (_by_temperature(alsc, f"calibrations_{name}", "table", cells) for name in ("Cr", "Cb"))
    if not (len(red) or len(blue) or alsc.keys() & {"luminance_lut", "corner_strength"}):
        return None
    calibrated = sorted({*red[:, 0].tolist(), *blue[:, 0].tolist()}) or [DEFAULT_KELVIN]
    kelvins = calibrated[:1]
    for low, high in pairwise(calibrated):
        steps = min(int(-((low - high) // _SHADING_STEP_KELVIN)), _MAX_SHADING_STEPS)
        kelvins += [low + (high - low) * step / steps for step in range(1, steps + 1)]
    gains = np.ones((len(kelvins), 3, cells))
    for channel, tables in ((0, red), (2, blue)):
        if (tables < 1e-6).any():
            raise IspError("a table of rpi.alsc has a gain of 0 or less. Give 1 for no change.")
        if len(tables):
            blended = interpolate(tables[:, 0], tables[:, 1:], kelvins)
            gains[:, channel] = blended / blended.min(axis=1, keepdims=True)
    gains *= 1 + (_luminance(alsc, grid) - 1) * _number(alsc, "luminance_strength", 1, 0, 4)
    # Five decimals are finer than any register, and keep a recording's header short.
    return Shading.of(np.rint(gains * 1e5).reshape(-1, 3, *grid) / 1e5, kelvins)


def _luminance(alsc: Mapping[str, Any], grid: tuple[int, int]) -> np.ndarray:
    rows, columns = grid
    if "corner_strength" not in alsc:
        return _numbers(alsc, "luminance_lut", rows * columns) if "luminance_lut" in alsc else np.ones(1)
    # The cos⁴ law, reaching `corner_strength` in the corners.
    strength, asymmetry = _number(alsc, "corner_strength", None, 1, 16), _number(alsc, "asymmetry", 1, 0, 16)
    y, x = np.indices(grid) - (np.array(grid)[:, None, None] - 1) / 2
    x = x * asymmetry
    radius_squared = (x * x + y * y) / (rows * columns / 4 * (1 + asymmetry * asymmetry))
    falloff = 1 + (np.sqrt(strength) - 1) * radius_squared
    return (falloff * falloff).ravel()
