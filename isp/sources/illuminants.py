"""Lights by name, temperature or file."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from isp.errors import IspError
from isp.io.files import PathLike
from isp.sources.colorimetry import WAVELENGTHS, colour, tabulated
from isp.sources.spectra import SUFFIXES, read_power

D65_KELVIN = 6504
_KELVIN = {"A": 2856, "D50": 5003, "D55": 5503, "D60": 6003, "D65": D65_KELVIN, "D75": 7504}
_TRADE_NAMES = {"CWF": "FL2", "TL84": "FL11", "U30": "FL12"}
_KELVIN_RANGES = {"daylight": (4000, 25000), "blackbody": (1500, 25000)}


@dataclass(frozen=True, eq=False)
class Illuminant:
    """`kelvin` is set only for daylight and glowing bodies, whose spectrum follows from it."""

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
    if name not in [known.upper() for known in colour.SDS_ILLUMINANTS]:
        raise IspError(
            f"no light is called {text!r}. Use daylight:KELVIN, blackbody:KELVIN, a CSV file, or a CIE name: "
            f"{', '.join(_KELVIN)}, FL1 to FL12, {', '.join(_TRADE_NAMES)}, LED-B1 to LED-B5."
        )
    return Illuminant(name, tabulated(colour.SDS_ILLUMINANTS[name])[0], _KELVIN.get(name))


def _of_temperature(kind: str, kelvin: float) -> Illuminant:
    lowest, highest = _KELVIN_RANGES[kind]
    if not lowest <= kelvin <= highest:
        raise IspError(f"there is no {kind} of {kelvin:g} K. Give {lowest} to {highest}.")
    if kind == "daylight":
        power = tabulated(colour.sd_CIE_illuminant_D_series(colour.temperature.CCT_to_xy_CIE_D(kelvin)))[0]
    else:
        power = colour.colorimetry.planck_law(WAVELENGTHS * 1e-9, kelvin)
    return Illuminant(f"{kind}:{kelvin:g}", power, kelvin)
