"""Spectra of sensors, surfaces and lights, from CSV or rawtoaces JSON. Lights also go by name."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from isp.calibration.colorimetry import WAVELENGTHS, colour, on_grid, tabulated
from isp.calibration.reference_spectra import reference
from isp.errors import IspError, blame, in_range
from isp.io.documents import parse_json
from isp.io.files import PathLike, read_limited
from isp.io.table import MAX_COLUMNS, Table

SUFFIXES = (".csv", ".json")
MAX_FILE_BYTES = 1 << 23

_MUST_COVER = 420, 680  # nm
_NUMBER = re.compile(r"[-+]?[.,]?\d")
_MOST_CHANNELS = 5
_LARGEST = 1e30  # so that sums of products stay finite
_NOISE_FLOOR = 0.05  # a measured curve may dip this share of the peak below 0

D65_KELVIN = 6504
_KELVIN = {"A": 2856, "D50": 5003, "D55": 5503, "D60": 6003, "D65": D65_KELVIN, "D75": 7504}
_TRADE_NAMES = {"CWF": "FL2", "TL84": "FL11", "U30": "FL12"}
_KELVIN_RANGES = {"daylight": (4000, 25000), "blackbody": (1500, 25000)}


def read_sensitivities(path: PathLike | None = None) -> np.ndarray:
    """Read R, G and B as (3, WAVELENGTHS) with a peak of 1. The default is a Nikon D5100."""
    if path is None:
        return reference("camera")
    names, curves = _read(Path(path), beyond=0)
    channels = [
        [i for i, name in enumerate(names) if re.match(rf"({word}|{word[0]})(?![a-z])", name)]
        for word in ("red", "green", "blue")
    ]
    if any(len(found) != 1 for found in channels):
        raise IspError(f"{path}: the curves are {names[:6]}. Give one each of red, green and blue.")
    curves = curves[np.ravel(channels)]
    if (curves.max(axis=1) <= curves.max() / _LARGEST).any():
        raise IspError(f"{path}: a channel is 0 everywhere. Give all three.")
    return curves / curves.max()


def read_power(path: PathLike) -> np.ndarray:
    """Read a light's relative power as (WAVELENGTHS,)."""
    names, curves = _read(Path(path), beyond=0)
    if len(names) != 1:
        raise IspError(f"{path}: {len(names)} curves, but a light has one. Keep only its power.")
    return curves[0]


def read_reflectances(path: PathLike) -> np.ndarray:
    """Read reflectances from 0 to 1 as (patches, WAVELENGTHS)."""
    curves = _read(Path(path), beyond=None)[1]
    if curves.max() > 2:  # fluorescent patches pass 1
        raise IspError(f"{path}: reflectances up to {curves.max():g}. Give them from 0 to 1, not in percent.")
    return curves


def holds_patches(path: Path) -> bool:
    """Whether a file has more curves than any sensor has channels."""
    with suppress(IspError):
        return len(_read(path, beyond=None)[0]) > _MOST_CHANNELS
    return False


def _read(path: Path, beyond: float | None) -> tuple[list[str], np.ndarray]:
    with blame(path):
        names, rows = _json_rows(path) if path.suffix.lower() == ".json" else _csv_rows(path)
        if not 0 < len(names) < MAX_COLUMNS or len(rows) < 2:
            raise IspError("no curve, or too many. Give a row of numbers for each wavelength.")
        if len(bad := np.argwhere(~(np.abs(rows) < _LARGEST))):
            row, column = bad[0]
            raise IspError(
                f"{rows[row, column]:g} in the row for {rows[row, 0]:g} nm. "
                f"Give finite numbers below {_LARGEST:g}."
            )
        rows = rows[rows[:, 0].argsort()]
        wavelengths, values = rows[:, 0], rows[:, 1:]
        if (repeated := wavelengths[1:][np.diff(wavelengths) == 0]).size:
            raise IspError(f"two rows for {repeated[0]:g} nm. Keep one.")
        if wavelengths[0] > _MUST_COVER[0] or wavelengths[-1] < _MUST_COVER[1]:
            raise IspError(
                f"the wavelengths run from {wavelengths[0]:g} to {wavelengths[-1]:g}. "
                f"Give them in nm, from {_MUST_COVER[0]} to {_MUST_COVER[1]} at least."
            )
        curves = on_grid(wavelengths, values, beyond)
        if curves.max() < 1 / _LARGEST or curves.min() < -_NOISE_FLOOR * curves.max():
            raise IspError(
                f"the values run from {curves.min():g} to {curves.max():g}. Give linear ones, from 0 up."
            )
    return names, np.maximum(curves, 0)


def _csv_rows(path: Path) -> tuple[list[str], np.ndarray]:
    table = Table.read(path, required=("wavelength",), units=True, limit=MAX_FILE_BYTES)
    # A row of units and a column of remarks have no cell that starts as a number does.
    lines = [(line, values) for line, values in table.rows if any(map(_NUMBER.match, values))]
    numeric = {
        name
        for _, values in lines
        for name, cell in zip(table.columns, values, strict=False)
        if _NUMBER.match(cell)
    }
    names = [name for name in table.columns if name in numeric and name not in ("", "wavelength")]
    rows = []
    for line, values in lines:
        with blame(f"line {line}"):
            table.check_width(values)
            cells = dict(zip(table.columns, values, strict=False))
            rows.append([table.number(cells.get(name, ""), name) for name in ("wavelength", *names)])
    return names, np.array(rows)


def _json_rows(path: Path) -> tuple[list[str], np.ndarray]:
    document = parse_json(read_limited(path, MAX_FILE_BYTES), "Correct it, or give a CSV file.")
    try:
        spectra = document["spectral_data"]
        names = [name.lower() for name in spectra["index"]["main"]]
        rows = np.array([[float(nm), *values] for nm, values in spectra["data"]["main"].items()], np.float64)
        return names, rows.reshape(len(rows), 1 + len(names))
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        raise IspError(
            "not rawtoaces JSON. Give spectral_data with the names in index.main and a row for each "
            "wavelength in data.main, or a CSV file."
        ) from None


@dataclass(frozen=True, eq=False)
class Illuminant:
    """A light's spectrum. `kelvin` is set only for daylight and black bodies."""

    name: str
    power: np.ndarray = field(repr=False)  # (WAVELENGTHS,)
    kelvin: float | None = None


def illuminant(light: Illuminant | PathLike) -> Illuminant:
    """A CIE name (`D65`, `A`, `FL11`, `LED-B3`), `daylight:5500`, `blackbody:3000`, or a file."""
    if isinstance(light, Illuminant):
        return light
    text = str(light).strip()
    if Path(text).suffix.lower() in SUFFIXES:
        return Illuminant(text, read_power(text))
    if found := re.fullmatch(r"(daylight|blackbody)[: ]*(\d+(?:\.\d*)?) ?k?", text.lower()):
        return _of_temperature(found[1], float(found[2]))
    name = re.sub(r"^F(?=\d)", "FL", _TRADE_NAMES.get(text.upper(), text.upper()))
    try:
        return Illuminant(name, reference(f"light {name}")[0], _KELVIN.get(name))
    except KeyError:
        raise IspError(
            f"no light is called {text!r}. Use daylight:KELVIN, blackbody:KELVIN, a CSV file, or a CIE name: "
            f"{', '.join(_KELVIN)}, FL1 to FL12, {', '.join(_TRADE_NAMES)}, LED-B1 to LED-B5."
        ) from None


def _of_temperature(kind: str, kelvin: float) -> Illuminant:
    lowest, highest = _KELVIN_RANGES[kind]
    if not in_range(kelvin, lowest, highest):
        raise IspError(f"there is no {kind} of {kelvin:g} K. Give {lowest} to {highest}.")
    if kind == "daylight":
        power = tabulated(colour.sd_CIE_illuminant_D_series(colour.temperature.CCT_to_xy_CIE_D(kelvin)))[0]
    else:
        power = colour.colorimetry.planck_law(WAVELENGTHS * 1e-9, kelvin)
    return Illuminant(f"{kind}:{kelvin:g}", power, kelvin)
