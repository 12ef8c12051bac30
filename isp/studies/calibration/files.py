"""Which of a calibration's files are charts, flat and dark frames, and under which light each was taken."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from isp.calibration.lamps import Lamp, lamp, lamp_in_name, stated_in_name
from isp.errors import IspError
from isp.io.files import PathLike
from isp.options import Inputs
from isp.sources.inputs import Item, as_paths, expand, frame_files, is_dataset
from isp.sources.reader import Reader

MAX_SHOTS = 32
Lights = PathLike | Sequence[PathLike | None] | None

# Raspberry Pi's own tool calls flat frames alsc, and its dot charts, which are of no use here, cac.
_DARK = re.compile(r"dark([-_ ]?\d+)?", re.IGNORECASE)
_FLAT = re.compile(r"(?:flat|alsc)(?:[-_ ]+(.+)|\d*)", re.IGNORECASE)
_DOTS = re.compile(r"cac([-_ ].*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Files:
    charts: list[Path]
    darks: list[Path]
    flats: list[Path]
    reader: Reader
    in_folder: bool

    @staticmethod
    def sort(shots: list[Path], dark: PathLike | None, flat: Inputs | None, reader: Reader) -> "Files":
        """Take the files as they are given, or a unit's folder by the names in it."""
        darks, flats = as_paths(dark or ()), as_paths(flat or ())
        if darks and reader.black is not None:
            raise IspError("both --black and --dark. Keep one.")
        if not (len(shots) == 1 and shots[0].is_dir() and not is_dataset(shots[0])):
            return Files(shots, darks, flats, reader, False)
        taken = {path.resolve() for path in (*darks, *flats)}
        files = [file for file in frame_files(shots[0]) if file.resolve() not in taken]
        # A camera saves a JPEG beside each raw file, and a JPEG cannot be calibrated on.
        files = [file for file in files if file.suffix.lower() not in (".jpg", ".jpeg")] or files
        dark_files = [file for file in files if _DARK.fullmatch(file.stem)]
        flat_files = [file for file in files if _is_flat(file.stem)]
        charts = [f for f in files if f not in (*dark_files, *flat_files) and not _DOTS.fullmatch(f.stem)]
        if dark_files:
            reader = replace(reader, black=None)
        return Files(charts, darks or dark_files, flats or flat_files, reader, True)

    def __post_init__(self) -> None:
        if (most := max(len(self.darks), len(self.flats))) > MAX_SHOTS:
            raise IspError(f"{most} dark or flat frames. Give at most {MAX_SHOTS} of each.")

    def items(self, reader: Reader) -> list[Item]:
        """List the chart shots."""
        items = expand(self.charts, **vars(reader))
        if len(items) > MAX_SHOTS:
            raise IspError(f"{len(items)} shots. Give 1 to {MAX_SHOTS}.")
        return items

    def lamps(self, items: list[Item], light: Lights) -> tuple[list[Lamp | None], list[Lamp | None]]:
        """Return the light of each chart shot, and that of each flat frame."""
        listed: Sequence[Any] = light if isinstance(light, list | tuple) else [light]
        given = [lamp(each) if each else None for each in listed]
        if any(given):
            of_charts = list(for_each(given, len(items) or len(self.flats), "--light"))
        else:
            named = lamp_in_name if self.in_folder else stated_in_name
            of_charts = [named(item.path.stem) for item in items]
        of_flats = [_lamp_of_flat(path.stem) for path in self.flats]
        in_step = not self.in_folder or len(set(of_charts)) == 1  # a folder's order says nothing
        if not any(of_flats) and len(of_flats) == len(of_charts) and in_step:
            of_flats = of_charts
        if any(of_flats) and not all(of_flats):
            raise IspError(
                f"{self.flats[of_flats.index(None)]}: its light is unknown, unlike another flat frame's. "
                "Name it as in flat-D65.dng or flat-3000K.dng."
            )
        return of_charts[: len(items)], of_flats


def for_each(values: Sequence[Any], count: int, option: str) -> Sequence[Any]:
    """Return an option's value for each shot."""
    if len(values) not in (0, 1, count):
        raise IspError(f"{option} is given {len(values)} times for {count} shots. Give it once, or for each.")
    return values if len(values) == count else [*(values or [None])] * count


def _is_flat(stem: str) -> bool:
    found = _FLAT.fullmatch(stem)
    return bool(
        found and (not found[1] or found[1].isdigit() or _lamp_of_flat(stem) or "alsc" in stem.lower())
    )


def _lamp_of_flat(stem: str) -> Lamp | None:
    found = _FLAT.fullmatch(stem)
    return lamp_in_name(found[1]) if found and found[1] and not found[1].isdigit() else stated_in_name(stem)
