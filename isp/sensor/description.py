"""What is known about a camera: its levels, its colours and its lens."""

import json
import os
import reprlib
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import IspError, blame
from isp.fixed.curves import rises
from isp.io.documents import parse_json, require_version
from isp.io.files import PathLike, read_limited, write_bytes
from isp.io.spelling import UNPRINTABLE, plain_keys, refuse_misspelt
from isp.sensor import white_point
from isp.sensor.defects import DefectList, as_defect_list
from isp.sensor.tuning import Tuning, is_tuning, sensor_keys
from isp.sensor.white_point import WhitePointRecord
from isp.shading import Shading

Levels = tuple[float, float, float, float]  # R, Gr, Gb, B
Triple = tuple[float, float, float]
Matrix = tuple[Triple, Triple, Triple]
Curve = tuple[tuple[float, float], ...]
Whites = tuple[tuple[str, Triple], ...]  # a light's name, and its (r, 1, b)

# Version 2 adds `defects`, and 3 `measured_whites` and the white-point record. A file has the lowest that
# holds it, so that earlier releases read what they can.
FORMAT_VERSION = 3
MAX_FILE_BYTES = 1 << 24
MAX_MATRIX_ENTRY = 8
ROW_SUM_TOLERANCE = 0.05
TUNED_ROW_SUM_TOLERANCE = 0.25  # libcamera applies a matrix as it is, and ships one that is 0.07 off
MAX_CHANNEL_RATIO = 1000

# The keys of a sensor file, with what else people call them.
_KEYS = {
    "version": (),
    "name": (),
    "black_level": ("black", "pedestal", "blc"),
    "white_level": ("white", "saturation_level"),
    "ccm": ("matrix", "colour_matrix", "colour_correction_matrix"),
    "d65_white": ("d65", "white_point"),
    "black_16bit": (),
    "shading": ("lens_shading", "lsc"),
    "gamma": ("gamma_curve",),
    "tuning": ("tuning_file",),
    "defects": ("defect_list", "bad_pixels", "hot_pixels", "dead_pixels"),
    "measured_whites": (),
    white_point.KEY: (),
}
_KEYS_OF_3 = {"measured_whites", white_point.KEY}
_MOST_WHITES = 100
_MOST_KEYS = 1000
_TUNING_KEYS = {"target", "rpi.awb", "rpi.ccm"}


@dataclass(frozen=True, init=False)
class Sensor:
    """A camera's constants; any of them may be unknown (None).

    Attributes
    ----------
    black_level, white_level
        R, Gr, Gb, B in the frames' own codes. Given as 1, 3 or 4 numbers.
    ccm
        White-balanced sensor RGB to linear sRGB; rows sum to 1.
    d65_white
        The response to daylight as (r, 1, b). Given at any scale.
    black_16bit
        The black level on a 16-bit scale, which suits frames of any depth. `black_level` overrides it.
    gamma
        Points (linear, encoded) from 0 to 1 of the curve that takes the place of sRGB's.
    tuning
        The matrices and the greys by colour temperature, from a Pi tuning file.
    defects
        The samples and columns that are always mended.
    measured_whites
        Pairs of a light's name and its (r, 1, b), to which other modules are compared. Given as a dict.
    """

    name: str
    black_level: Levels | None
    white_level: Levels | None
    ccm: Matrix | None
    d65_white: Triple | None
    black_16bit: Levels | None
    shading: Shading | None
    gamma: Curve | None
    tuning: Tuning | None
    defects: DefectList | None
    measured_whites: Whites | None

    def __init__(
        self,
        name: str = "unknown",
        black_level: ArrayLike | None = None,
        white_level: ArrayLike | None = None,
        ccm: ArrayLike | None = None,
        d65_white: ArrayLike | None = None,
        black_16bit: ArrayLike | None = None,
        shading: Shading | dict[str, Any] | None = None,
        gamma: ArrayLike | None = None,
        tuning: Tuning | dict[str, Any] | None = None,
        defects: DefectList | dict[str, Any] | None = None,
        measured_whites: Whites | Mapping[str, ArrayLike] | None = None,
    ) -> None:
        if not isinstance(name, str):
            raise IspError(f"name is {reprlib.repr(name)}. Give it as text.")
        black = None if black_level is None else as_levels(black_level, "black_level")
        white = None if white_level is None else as_levels(white_level, "white_level")
        if white and any(low >= high for low, high in zip(black or (0,) * 4, white, strict=True)):
            raise IspError(
                f"white_level {show_levels(white)} is not above black_level "
                f"{show_levels(black or (0, 0, 0, 0))}. Give both in the frames' own codes."
            )
        vars(self).update(
            name=UNPRINTABLE.sub(" ", name).strip(),  # it goes into one-line messages
            black_level=black,
            white_level=white,
            ccm=None if ccm is None else _as_matrix(ccm, tuned=tuning is not None),
            d65_white=None if d65_white is None else as_light(d65_white, "d65_white"),
            black_16bit=None if black_16bit is None else as_levels(black_16bit, "black_16bit"),
            shading=None if shading is None else _as_shading(shading),
            gamma=None if gamma is None else _as_curve(gamma),
            tuning=None if tuning is None else _as_tuning(tuning),
            defects=None if defects is None else as_defect_list(defects),
            measured_whites=None if measured_whites is None else _as_whites(measured_whites),
        )

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """Keep `UNKNOWN` the same object on a worker, since readers test for it by identity."""
        return "UNKNOWN" if self is UNKNOWN else super().__reduce_ex__(protocol)

    def overridden_by(self, given: "Sensor") -> "Sensor":
        """Return this sensor with every value that `given` knows in place of its own."""
        known = {} if given is UNKNOWN else {key: value for key, value in vars(given).items() if value}
        if given.ccm:  # or the matrices by colour temperature would outrank it
            known["tuning"] = given.tuning
        return replace(self, **known)

    def scaled_by(self, record: WhitePointRecord) -> "Sensor":
        """Return this golden sensor as the record's module. Matrices follow the balance, so they stay."""
        return replace(
            self,
            d65_white=self.d65_white and record.scaled_light(self.d65_white),
            tuning=self.tuning and self.tuning.scaled(*record.ratios[::2]),
            shading=record.scaled_shading(self.shading),
            measured_whites=tuple(
                (name, record.scaled_light(rgb)) for name, rgb in self.measured_whites or ()
            ),
        )

    def matrix(self, kelvin: float | None) -> Matrix | None:
        """Return the matrix for a colour temperature, or `ccm` where that is the only one."""
        return (self.tuning.matrix(kelvin) if self.tuning and kelvin else None) or self.ccm

    def whites_by_light(self) -> dict[str, Triple]:
        """Return `measured_whites` as a dict."""
        return dict(self.measured_whites or ())

    @staticmethod
    def load(path: PathLike) -> "Sensor":
        """Read a sensor file or a Pi tuning file. It is read on every call, so an edit is never missed."""
        return _parse(read_limited(path, MAX_FILE_BYTES, "Check the sensor file's path."), os.fspath(path))

    def save(self, path: PathLike) -> None:
        """Write a sensor file."""
        write_document(path, self.as_dict())

    @staticmethod
    def from_dict(document: Any, name: str = "unknown") -> "Sensor":
        """Make a sensor from the JSON of a sensor file or of a Pi tuning file, with any record applied."""
        keys: dict[str, Any] = {"name": name}
        keys |= _tuning_keys(document, name) if is_tuning(document) else _known_keys(document)
        record = keys.pop(white_point.KEY, None)
        return Sensor(**keys) if record is None else Sensor(**keys).scaled_by(WhitePointRecord.of(record))

    def as_dict(self) -> dict[str, Any]:
        """The JSON of a sensor file."""
        known = {key: value for key, value in vars(self).items() if value is not None}
        tables = {key: known[key].as_dict() for key in ("shading", "tuning", "defects") if key in known}
        if self.measured_whites:
            known["measured_whites"] = self.whites_by_light()
        return {"version": 3 if self.measured_whites else 2 if self.defects else 1} | known | tables


SensorLike = Sensor | PathLike | None


def write_document(path: PathLike, document: Mapping[str, Any]) -> None:
    """Write the JSON of a sensor file, one key a line."""
    lines = ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in document.items())
    write_bytes(path, f"{{\n{lines}\n}}\n".encode())


def as_sensor(sensor: SensorLike) -> Sensor:
    """Resolve a `sensor` argument: a Sensor, a file, "srgb", or None for an unknown camera."""
    if isinstance(sensor, Sensor):
        return sensor
    if sensor is None:
        return UNKNOWN
    if not isinstance(sensor, str | os.PathLike):
        raise IspError(f"sensor is {reprlib.repr(sensor)}. Give a Sensor or the path of a sensor file.")
    return SRGB if str(sensor).lower() == SRGB.name else Sensor.load(sensor)


def as_levels(value: ArrayLike, what: str) -> Levels:
    """Spread 1, 3 or 4 numbers over R, Gr, Gb, B."""
    levels = _numbers(value, what, (1, 3, 4), "one number, three (R, G, B) or four (R, Gr, Gb, B)").ravel()
    if levels.min() < 0 or levels.max() > 65535:
        raise IspError(f"{what} is {levels.tolist()}. Give it in the frames' own codes, from 0 to 65535.")
    return tuple(levels[{1: [0, 0, 0, 0], 3: [0, 1, 1, 2], 4: [0, 1, 2, 3]}[levels.size]].tolist())


def as_light(value: ArrayLike, what: str) -> Triple:
    """Scale three positive numbers to (r, 1, b)."""
    r, g, b = light = _numbers(value, what, (3,), "three numbers (R, G, B)").ravel().tolist()
    if min(light) <= 0 or max(light) > MAX_CHANNEL_RATIO * min(light):
        raise IspError(
            f"{what} is {light}. Give positive numbers within a factor {MAX_CHANNEL_RATIO} of each other."
        )
    return r / g, 1.0, b / g


def at_depth(levels_16bit: Levels, bits: int) -> Levels:
    """Levels on a 16-bit scale in the codes of `bits`: 4096 is 64 at 10."""
    r, gr, gb, b = (level / 2 ** (16 - bits) for level in levels_16bit)
    return r, gr, gb, b


def show_levels(levels: Levels) -> str:
    """One number when the four agree, or else all four."""
    return ",".join(f"{level:g}" for level in (levels if len(set(levels)) > 1 else levels[:1]))


def _numbers(value: object, what: str, counts: Container[int], wanted: str) -> np.ndarray:
    try:
        numbers = np.array(value, np.float64)
        if numbers.size in counts and np.isfinite(numbers).all() and not isinstance(value, bool):
            return numbers
    except (TypeError, ValueError, OverflowError):
        pass
    raise IspError(f"{what} is {' '.join(reprlib.repr(value).split())}. Give {wanted}, all finite.")


def _as_matrix(value: ArrayLike, tuned: bool) -> Matrix:
    matrix = _numbers(value, "ccm", (9,), "three rows of three numbers").reshape(3, 3)
    if (largest := np.abs(matrix).max()) > MAX_MATRIX_ENTRY:
        raise IspError(
            f"ccm has an entry of size {largest:g}, beyond ±{MAX_MATRIX_ENTRY}. Scale its rows to sum to 1."
        )
    sums = matrix.sum(axis=1)
    if np.abs(sums - 1).max() > (TUNED_ROW_SUM_TOLERANCE if tuned else ROW_SUM_TOLERANCE):
        raise IspError(
            f"the rows of ccm sum to {sums.round(3).tolist()}, not 1. "
            "Give the matrix from white-balanced sensor RGB to linear sRGB, by rows."
        )
    if abs(np.linalg.det(matrix)) < 1e-3:
        raise IspError("ccm has no inverse. Check it for a repeated row.")
    red, green, blue = map(tuple, matrix.tolist())
    return red, green, blue


def _as_shading(value: object) -> Shading:
    if isinstance(value, Shading):
        return value
    if not (isinstance(value, dict) and {"gains"} <= value.keys() <= {"gains", "temperatures"}):
        raise IspError(f"shading is {reprlib.repr(value)}. Give an object with gains, and any temperatures.")
    return Shading.of(**value)


def _as_curve(value: ArrayLike) -> Curve:
    points = _numbers(value, "gamma", range(4, 1 << 17, 2), "pairs of linear and encoded").reshape(-1, 2)
    if points.min() < 0 or points.max() > 1 or not rises(points[:, 0]):
        raise IspError("gamma leaves 0 to 1, or its linear values do not rise. Scale and sort its points.")
    return tuple(map(tuple, points.tolist()))


def _as_whites(value: object) -> Whites | None:
    whites = dict(value) if isinstance(value, tuple | Mapping) else None
    if whites is None or len(whites) > _MOST_WHITES or not all(isinstance(name, str) for name in whites):
        raise IspError(
            f"measured_whites is {reprlib.repr(value)}. "
            f"Give an object with R, G and B for each of at most {_MOST_WHITES} lights."
        )
    named = ((UNPRINTABLE.sub(" ", name), white) for name, white in whites.items())
    return (
        tuple((name, as_light(white, f"the white of {reprlib.repr(name)}")) for name, white in named) or None
    )


def _as_tuning(value: object) -> Tuning:
    if not (isinstance(value, Tuning) or (isinstance(value, dict) and value.keys() <= _TUNING_KEYS)):
        raise IspError(
            f"tuning is {reprlib.repr(value)}. Give an object with only rpi.ccm, rpi.awb and target."
        )
    tuning = value if isinstance(value, Tuning) else Tuning(value)
    for row in tuning.matrices:
        _as_matrix(row[1:], tuned=True)
    return tuning


@lru_cache(maxsize=64)
def _parse(text: bytes, path: str) -> Sensor:
    with blame(path):
        document = parse_json(text, "Correct it, or give a sensor file.", comments=b'"rpi.' in text)
        # Pi 4 and Pi 5 have tuning files of the same names, so the folder is part of the name.
        return Sensor.from_dict(document, path if is_tuning(document) else Path(path).stem)


def _tuning_keys(document: dict[str, Any], name: str) -> dict[str, Any]:
    if stray := sorted(document.keys() & _KEYS.keys() - {"version", "name", "tuning"}):
        raise IspError(f"{stray[0]} has no effect in a tuning file. Remove it, or give a sensor file.")
    return sensor_keys(document, name)


def _known_keys(document: object) -> dict[str, Any]:
    entries = plain_keys(document) if isinstance(document, dict) else {}
    require_version(entries.get("version", FORMAT_VERSION), FORMAT_VERSION)
    if len(entries) > _MOST_KEYS:
        raise IspError(f"not a sensor file: it has {len(entries):,} keys. Give at most {_MOST_KEYS:,}.")
    # In an earlier file, a note may well resemble a key that came later.
    later = set() if entries.get("version") == FORMAT_VERSION else _KEYS_OF_3
    refuse_misspelt("key", entries, {key: words for key, words in _KEYS.items() if key not in later})
    keys = [key for key in _KEYS if key != "version"]
    if not (known := {key: entries[key] for key in keys if entries.get(key) is not None}):
        raise IspError(f"not a sensor file. Give a JSON object with some of {', '.join(keys)}.")
    if flagged := [key for key in known if key not in ("name", "tuning") and _has_flag(known[key])]:
        raise IspError(f"{flagged[0]} has true or false in it. Give numbers.")
    return known


def _has_flag(value: object) -> bool:
    """NumPy would take a flag among numbers for 1 or 0."""
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return isinstance(value, bool) or any(map(_has_flag, parts))


UNKNOWN = Sensor()
# A photograph is already balanced, so the colour of daylight tells nothing about it.
SRGB = Sensor("srgb", ccm=np.eye(3))
