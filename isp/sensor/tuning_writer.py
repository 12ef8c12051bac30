"""A tuning file for libcamera: a base file, with what a calibration measured in place of its own."""

import json
import os
import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from isp.errors import IspError, blame
from isp.io.documents import parse_json
from isp.io.files import PathLike, read_limited, write_bytes
from isp.sensor.description import MAX_FILE_BYTES, Levels, Sensor
from isp.sensor.tuning import Tuning, is_tuning
from isp.shading import Shading, centre_gains, resampled

TARGETS = {"vc4": "bcm2835", "pisp": "pisp"}  # by libcamera's folder: what its files call the target

_SAME_BLACK = 16  # of 16 bits: a quarter of a 10-bit code
_NUMBERS = re.compile(r'^( *)("\w+": )\[\n([-+.,\deE \n]+)\]', re.MULTILINE)
_ON_A_LINE = {'"ct_curve": ': 3, '"ccm": ': 3, '"prior": ': 2, '"gamma_curve": ': 2}


@dataclass(frozen=True, eq=False)
class BaseTuning:
    """A tuning file in the layout of version 2, and what it says of the sensor. Make one with `load`."""

    document: dict[str, Any] = field(repr=False)
    sensor: Sensor

    @staticmethod
    def load(path: PathLike, platform: str) -> "BaseTuning":
        """Read a tuning file, which must be one for `platform`."""
        if platform not in TARGETS:
            raise IspError(f"no Pi has the tuning {platform!r}. Use vc4 up to a Pi 4, or pisp for a Pi 5.")
        text = read_limited(path, MAX_FILE_BYTES, "Check the base file's path.")
        advice = f"Give one of libcamera's, from /usr/share/libcamera/ipa/rpi/{platform}/."
        with blame(path):
            document = parse_json(text, advice, comments=True)
            if not is_tuning(document):
                raise IspError(f"not a tuning file. {advice}")
            sensor = Sensor.from_dict(document, os.fspath(path))
            if document.get("target", TARGETS["vc4"]) != TARGETS[platform]:
                raise IspError(f"not a tuning for {platform}. {advice}")
        if "algorithms" not in document:
            listed = [{name: body} for name, body in document.items() if name not in ("version", "target")]
            document = {"algorithms": listed}
        document.pop("written_by", None)  # the output tag, if this file was itself written here
        return BaseTuning({"version": 2.0, "target": TARGETS[platform]} | document | {"version": 2.0}, sensor)

    def with_calibration(
        self, sensor: Sensor, shading: Shading | None, black_16bit: Levels | None
    ) -> dict[str, Any]:
        """Return the document with a sensor's curve and matrices, and any measured shading and black."""
        assert sensor.tuning and self.sensor.tuning
        document, measured = deepcopy(self.document), sensor.tuning.as_dict()
        if black_16bit:
            for levels in _sections(document, "rpi.black_level"):
                _replace(
                    levels, _black_levels(black_16bit), "black_level_r", "black_level_g", "black_level_b"
                )
        searches = [*_sections(document, "rpi.awb"), *_sections(document, "rpi.nn.awb", add=False)]
        if shading:
            for alsc in _sections(document, "rpi.alsc"):
                # libcamera takes corner_strength before a table.
                _replace(alsc, _tables(shading, self.sensor.tuning.zones), "corner_strength", "asymmetry")
        for ccm in _sections(document, "rpi.ccm"):
            ccm.update(measured["rpi.ccm"])
        curve = _curve_after(Sensor.from_dict(document).shading, sensor.tuning, sensor.shading)
        for awb in searches:
            _set_curve(awb, measured["rpi.awb"], curve)
        if not (len(self.sensor.tuning.curve) or self.sensor.tuning.noir):
            for awb in _sections(document, "rpi.awb"):
                awb.update(bayes=1, priors=awb.get("priors") or measured["rpi.awb"]["priors"])
        return document


def write_tuning(path: PathLike, document: dict[str, Any]) -> None:
    """Write a tuning file, with a line for each row of a table."""
    columns = Tuning({"target": document["target"]}).zones[1]

    def in_rows(found: re.Match[str]) -> str:
        indent, key, numbers = found[1], found[2], found[3].replace(",", " ").split()
        count = _ON_A_LINE.get(key, columns)
        rows = (", ".join(numbers[start : start + count]) for start in range(0, len(numbers), count))
        return f"{indent}{key}[\n" + ",\n".join(f"{indent}    {row}" for row in rows) + f"\n{indent}]"

    write_bytes(path, (_NUMBERS.sub(in_rows, json.dumps(document, indent=4)) + "\n").encode())


def _sections(document: dict[str, Any], name: str, add: bool = True) -> Iterator[dict[str, Any]]:
    """Yield each algorithm of a name, enabled or not. Where there is none, one is added."""
    if add and not any(name in entry for entry in document["algorithms"]):
        document["algorithms"].append({name: {}})
    return (entry[name] for entry in document["algorithms"] if name in entry)


def _replace(section: dict[str, Any], keys: dict[str, Any], *outdated: str) -> None:
    for key in outdated:
        section.pop(key, None)
    section.update(keys)


def _black_levels(black_16bit: Levels) -> dict[str, int]:
    red, green_r, green_b, blue = black_16bit
    levels = {"black_level": round(sum(black_16bit) / 4)}
    if max(black_16bit) - min(black_16bit) > _SAME_BLACK:
        channels = zip("rgb", (red, (green_r + green_b) / 2, blue), strict=True)
        levels |= {f"black_level_{channel}": round(level) for channel, level in channels}
    return levels


def _tables(shading: Shading, grid: tuple[int, int]) -> dict[str, Any]:
    """Split gains into a Pi's colour tables by temperature and its one table of luminance."""
    red, green, blue = np.moveaxis(shading.gains, 1, 0)

    def table(gains: np.ndarray) -> list[float]:
        cells = np.exp(resampled(np.log(gains), grid))
        return (cells / cells.min()).round(4).ravel().tolist()

    def calibrations(ratios: np.ndarray) -> list[dict[str, Any]]:
        pairs = zip(shading.temperatures, ratios, strict=True)
        return [{"ct": round(kelvin), "table": table(gains)} for kelvin, gains in pairs]

    return {
        "calibrations_Cr": calibrations(red / green),
        "calibrations_Cb": calibrations(blue / green),
        "luminance_lut": table(green.mean(axis=0)),
    }


def _curve_after(on_pi: Shading | None, tuning: Tuning, own: Shading | None) -> np.ndarray:
    """Return the curve as a Pi meets it: its colour tables have a least gain of 1, not 1 in the centre."""

    def tint(shading: Shading | None, kelvin: float) -> np.ndarray:
        red, green, blue = centre_gains(shading.at(kelvin)).ravel() if shading else np.ones(3)
        return np.array([1, red / green, blue / green])

    return np.array([row * tint(on_pi, row[0]) / tint(own, row[0]) for row in tuning.curve]).round(5)


def _set_curve(awb: dict[str, Any], measured: dict[str, Any], curve: np.ndarray) -> None:
    # The sensitivities relate a module to the one that the old curve came from.
    awb.update(ct_curve=curve.ravel().tolist(), sensitivity_r=1.0, sensitivity_b=1.0)
    stretch = float((curve[:, 1:] / np.reshape(measured["ct_curve"], (-1, 3))[:, 1:]).max())
    awb.update({key: round(measured[key] * stretch, 5) for key in ("transverse_pos", "transverse_neg")})
    modes = awb["modes"] = awb.get("modes") or deepcopy(measured["modes"])
    for name, mode in modes.items() if isinstance(modes, dict) else ():
        try:
            mode.update({end: round(min(max(mode[end], curve[0, 0]), curve[-1, 0])) for end in ("lo", "hi")})
        except (TypeError, LookupError, AttributeError, ValueError):
            raise IspError(
                f"the base file's mode {name!r} is not a range. Give it lo and hi in kelvin."
            ) from None
