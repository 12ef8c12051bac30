"""The light of a calibration shot: its name and its colour temperature, from an option or a file's name."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from isp.errors import IspError
from isp.io.files import PathLike

if TYPE_CHECKING:
    from isp.sources.spectra import Illuminant

DAYLIGHT_MIRED = 1e6 / 6504
ONE_TEMPERATURE = 10  # mired: lights this close share a matrix and a shading table
_LEAST_KELVIN, _MOST_KELVIN = 1500, 25_000
_STATED = re.compile(r"(\d+) ?k", re.IGNORECASE)
_STATED_IN_NAME = re.compile(r"(?<![^\W_])\d{4,5}k(?![^\W_])", re.IGNORECASE)


class Lamp(NamedTuple):
    """`is_natural` holds for daylight, a black body, and a light of which only the temperature is known."""

    name: str
    kelvin: float
    is_natural: bool = True

    @property
    def mired(self) -> float:
        return 1e6 / self.kelvin

    def illuminant(self) -> "Illuminant":
        """Return its spectrum. For a bare temperature that is a black body's."""
        from isp.sources.spectra import Illuminant, illuminant

        if _STATED.fullmatch(self.name):
            return Illuminant(self.name, illuminant(f"blackbody:{self.kelvin}").power, self.kelvin)
        return illuminant(self.name)


# A light booth's lamps, which then need no spectra. A test holds them to those.
_CWF, _TL84 = Lamp("FL2", 4224, False), Lamp("FL11", 4000, False)
BOOTH = {"CWF": _CWF, "TL84": _TL84} | {
    each.name: each
    for each in (Lamp("A", 2856), Lamp("D50", 5003), Lamp("D65", 6504), Lamp("D75", 7504), _CWF, _TL84)
}


def lamp(light: PathLike) -> Lamp:
    """Resolve a temperature such as `3000K`, or any light of the virtual sensor."""
    text = str(light).strip()
    if stated := _STATED.fullmatch(text):
        found = Lamp(f"{stated[1]}K", float(stated[1]))
    else:
        found = BOOTH.get(text.upper()) or _of_spectrum(light)
    if not _LEAST_KELVIN <= found.kelvin <= _MOST_KELVIN:
        raise IspError(f"{text} is no white light. Give one of {_LEAST_KELVIN} to {_MOST_KELVIN} K.")
    return found


def lamp_in_name(stem: str) -> Lamp | None:
    """Return the light that a name is, or the temperature that it holds.

    >>> lamp_in_name("tl84").name, lamp_in_name("booth_3000k_800l").kelvin
    ('FL11', 3000.0)
    """
    with suppress(IspError):
        return stated_in_name(stem) or (lamp(stem) if stem else None)
    return None


def stated_in_name(stem: str) -> Lamp | None:
    """Return the temperature in a name such as `chart_5000k`, with a booth's lamp that it also names."""
    if (stated := _STATED_IN_NAME.search(stem)) and not stem.casefold().startswith(("daylight", "blackbody")):
        with suppress(IspError):
            found = lamp(stated[0])
            named = (BOOTH[word] for word in re.split(r"[\W_]", stem.upper()) if word in BOOTH)
            agreeing = (each for each in named if abs(each.mired - found.mired) <= ONE_TEMPERATURE)
            return next(agreeing, found)._replace(kelvin=found.kelvin)
    return None


def by_temperature(lamps: Sequence[Lamp]) -> dict[int, list[int]]:
    """Return the places of the lamps under each temperature, from the warmest."""
    groups: list[list[int]] = []
    for i in sorted(range(len(lamps)), key=lambda i: lamps[i].kelvin):
        if not groups or lamps[groups[-1][0]].mired - lamps[i].mired > ONE_TEMPERATURE:
            groups.append([])
        groups[-1].append(i)
    return {round(1e6 / np.mean([lamps[i].mired for i in group])): group for group in groups}


def from_daylight(light: Lamp | None) -> float:
    """Return how many mired a light lies from D65. An unknown one is furthest."""
    return abs(light.mired - DAYLIGHT_MIRED) if light else np.inf


def _of_spectrum(light: PathLike) -> Lamp:
    from isp.calibration.colorimetry import correlated_kelvin
    from isp.sources.spectra import illuminant

    source = illuminant(light)
    return Lamp(source.name, source.kelvin or round(correlated_kelvin(source.power)), bool(source.kelvin))
