"""What is known about a camera: its levels, its colour matrix and its response to daylight."""

import difflib
import json
import os
import reprlib
from dataclasses import asdict, dataclass, fields
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import IspError
from isp.files import PathLike, write_bytes

Levels = tuple[float, float, float, float]  # R, Gr, Gb, B
Triple = tuple[float, float, float]
Matrix = tuple[Triple, Triple, Triple]

FORMAT_VERSION = 1
MAX_FILE_BYTES = 1 << 24
MAX_MATRIX_ENTRY = 8
ROW_SUM_TOLERANCE = 0.05
MAX_CHANNEL_RATIO = 1000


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
    """

    name: str
    black_level: Levels | None
    white_level: Levels | None
    ccm: Matrix | None
    d65_white: Triple | None

    def __init__(
        self,
        name: str = "unknown",
        black_level: ArrayLike | None = None,
        white_level: ArrayLike | None = None,
        ccm: ArrayLike | None = None,
        d65_white: ArrayLike | None = None,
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
            name=name,
            black_level=black,
            white_level=white,
            ccm=None if ccm is None else _as_matrix(ccm),
            d65_white=None if d65_white is None else as_light(d65_white, "d65_white"),
        )

    @staticmethod
    def load(path: PathLike) -> "Sensor":
        """Read a sensor file. It is read on every call, so an edit is never missed."""
        try:
            with open(path, "rb") as file:
                text = file.read(min(os.fstat(file.fileno()).st_size, MAX_FILE_BYTES))
        except OSError as error:
            raise IspError(
                f"{path}: cannot read the sensor file ({error.strerror}). Check the path."
            ) from None
        return _parse(text, os.fspath(path))

    def save(self, path: PathLike) -> None:
        """Write a sensor file, one key a line."""
        known = {"version": FORMAT_VERSION} | {k: v for k, v in asdict(self).items() if v is not None}
        lines = ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in known.items())
        write_bytes(path, f"{{\n{lines}\n}}\n".encode())


SensorLike = Sensor | PathLike | None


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


def show_levels(levels: Levels) -> str:
    """One number when the four agree, or else all four."""
    return ",".join(f"{level:g}" for level in (levels if len(set(levels)) > 1 else levels[:1]))


def _numbers(value: object, what: str, counts: tuple[int, ...], wanted: str) -> np.ndarray:
    try:
        numbers = np.array(value, np.float64)
        if numbers.size in counts and np.isfinite(numbers).all() and not isinstance(value, bool):
            return numbers
    except (TypeError, ValueError, OverflowError):
        pass
    raise IspError(f"{what} is {' '.join(reprlib.repr(value).split())}. Give {wanted}, all finite.")


def _as_matrix(value: ArrayLike) -> Matrix:
    matrix = _numbers(value, "ccm", (9,), "three rows of three numbers").reshape(3, 3)
    if (largest := np.abs(matrix).max()) > MAX_MATRIX_ENTRY:
        raise IspError(
            f"ccm has an entry of size {largest:g}, beyond ±{MAX_MATRIX_ENTRY}. Scale its rows to sum to 1."
        )
    sums = matrix.sum(axis=1)
    if np.abs(sums - 1).max() > ROW_SUM_TOLERANCE:
        raise IspError(
            f"the rows of ccm sum to {sums.round(3).tolist()}, not 1. "
            "Give the matrix from white-balanced sensor RGB to linear sRGB, by rows."
        )
    if abs(np.linalg.det(matrix)) < 1e-3:
        raise IspError("ccm has no inverse. Check it for a repeated row.")
    red, green, blue = map(tuple, matrix.tolist())
    return red, green, blue


@lru_cache(maxsize=64)
def _parse(text: bytes, path: str) -> Sensor:
    try:
        return Sensor(**{"name": Path(path).stem} | _known_keys(json.loads(text)))
    except (ValueError, RecursionError) as error:
        raise IspError(f"{path}: not valid JSON ({error}). Correct it, or give a sensor file.") from None
    except IspError as error:
        raise IspError(f"{path}: {error}") from None


def _known_keys(document: object) -> dict:
    keys = [field.name for field in fields(Sensor)]
    entries = document if isinstance(document, dict) else {}
    # Other keys are the user's notes, but a misspelt one would silently lose its value.
    for key in sorted(entries.keys() - keys):
        if meant := difflib.get_close_matches(key.lower(), keys, n=1, cutoff=0.85):
            raise IspError(f"unknown key {key!r}. Write {meant[0]!r}.")
    if not entries.keys() & keys:
        raise IspError(f"not a sensor file. Give a JSON object with some of {', '.join(keys)}.")
    if (version := entries.get("version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise IspError(f"format version {version!r}, but this release reads {FORMAT_VERSION}. Upgrade it.")
    return {key: entries[key] for key in keys if key in entries}


UNKNOWN = Sensor()
# A photograph is already balanced, so the colour of daylight tells nothing about it.
SRGB = Sensor("srgb", ccm=np.eye(3))
