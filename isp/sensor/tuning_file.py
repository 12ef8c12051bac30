"""A Raspberry Pi camera tuning file, as the keys of a `Sensor`."""

import re
from collections.abc import Mapping
from itertools import pairwise
from pathlib import PurePath
from typing import Any

import numpy as np

from isp.errors import IspError
from isp.fixed.curves import interpolate
from isp.sensor.tuning import DAYLIGHT_KELVIN, Tuning, by_temperature, number, numbers, section, table
from isp.shading import DEFAULT_KELVIN, Shading

# A Pi scales its colour tables after blending them, which is not linear in kelvin; steps this short are.
_SHADING_STEP_KELVIN = 500
_MAX_SHADING_STEPS = 8  # between two calibrations

# What rpi.nn.awb has in common with rpi.awb.
_SHARED_KEYS = (
    *("ct_curve", "modes", "delta_limit", "noir"),
    *("sensitivity_r", "sensitivity_b", "transverse_pos", "transverse_neg"),
)
_NO_PRIOR = [{"lux": 0, "prior": [2000, 0, 13000, 0]}]


def is_tuning(document: Any) -> bool:
    return isinstance(document, dict) and any(k == "algorithms" or k.startswith("rpi.") for k in document)


def name_words(name: str) -> list[str]:
    """The words of a tuning file's name, of which the first is the sensor's model.

    >>> name_words("vc4/imx708_wide_NoIR.json")
    ['imx708', 'wide', 'noir', 'json']
    """
    return re.split(r"[\W_]", PurePath(name).name.lower())


def sensor_keys(document: dict[str, Any], file_name: str) -> dict[str, Any]:
    algorithms = _algorithms(document)
    if "rpi.nn.awb" in algorithms:  # libcamera runs one of the two, and only some builds have the network
        algorithms.setdefault("rpi.awb", _as_search(algorithms["rpi.nn.awb"]))
    kept: dict[str, Any] = {name: algorithms[name] for name in ("rpi.awb", "rpi.ccm") if name in algorithms}
    tuning = Tuning({"target": document.get("target", "bcm2835"), **kept})
    if "noir" in name_words(file_name) and not tuning.noir:  # noted inside, to outlive the name
        tuning = Tuning(tuning.as_dict() | {"rpi.awb": {"noir": True} | kept.get("rpi.awb", {})})
    levels, contrast = section(algorithms, "rpi.black_level"), section(algorithms, "rpi.contrast")
    black = number(levels, "black_level", 4096, 0, 65535)
    return {
        "black_16bit": [number(levels, f"black_level_{channel}", black, 0, 65535) for channel in "rgb"],
        "ccm": tuning.matrix(DAYLIGHT_KELVIN if len(tuning.curve) else DEFAULT_KELVIN),
        "d65_white": tuning.grey(DAYLIGHT_KELVIN),
        "shading": _shading(section(algorithms, "rpi.alsc"), tuning.zones),
        "gamma": table(contrast, "gamma_curve", 2, 2) / 65535 if "gamma_curve" in contrast else None,
        "tuning": tuning,
    }


def _algorithms(document: dict[str, Any]) -> dict[str, Any]:
    """The enabled algorithms by name. Version 1 has them at the top level, version 2 in a list."""
    if number(document, "version", 1, 1, 1e9) >= 3:
        raise IspError(f"tuning version {document['version']}, but this release reads 1 and 2. Upgrade it.")
    listed = document.get("algorithms", [document])
    if not (isinstance(listed, list) and all(isinstance(entry, dict) for entry in listed)):
        raise IspError("algorithms is not a list of objects. Give a Raspberry Pi tuning file.")
    found = {}
    for entry in listed:
        for name in entry:
            if name.startswith("rpi.") and section(entry, name).get("enabled", True):
                if name in found:
                    raise IspError(f"the algorithm {name!r} is there twice. Remove or disable one.")
                found[name] = entry[name]
    if not found:
        raise IspError("no algorithm is called rpi.*. Give a Raspberry Pi tuning file, or a sensor file.")
    return found


def _as_search(network: Mapping[str, Any]) -> dict[str, Any]:
    """The rpi.awb that has the curve of an rpi.nn.awb. With `enable_nn` off, a Pi runs gray-world."""
    shared = {key: network[key] for key in _SHARED_KEYS if key in network}
    return shared | ({"priors": _NO_PRIOR} if network.get("enable_nn", 1) else {})


def _shading(alsc: Mapping[str, Any], grid: tuple[int, int]) -> Shading | None:
    cells = grid[0] * grid[1]
    red, blue = (by_temperature(alsc, f"calibrations_{name}", "table", cells) for name in ("Cr", "Cb"))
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
    gains *= 1 + (_luminance(alsc, grid) - 1) * number(alsc, "luminance_strength", 1, 0, 4)
    # Five decimals are finer than any register, and keep a recording's header short.
    return Shading.of(np.rint(gains * 1e5).reshape(-1, 3, *grid) / 1e5, kelvins)


def _luminance(alsc: Mapping[str, Any], grid: tuple[int, int]) -> np.ndarray:
    rows, columns = grid
    if "corner_strength" not in alsc:
        return numbers(alsc, "luminance_lut", rows * columns) if "luminance_lut" in alsc else np.ones(1)
    # The cos⁴ law, reaching `corner_strength` in the corners.
    strength, asymmetry = number(alsc, "corner_strength", None, 1, 16), number(alsc, "asymmetry", 1, 0, 16)
    y, x = np.indices(grid) - (np.array(grid)[:, None, None] - 1) / 2
    x = x * asymmetry
    radius_squared = (x * x + y * y) / (rows * columns / 4 * (1 + asymmetry * asymmetry))
    falloff = 1 + (np.sqrt(strength) - 1) * radius_squared
    return (falloff * falloff).ravel()
