"""What a command of this package runs on."""

from collections.abc import Iterable, Iterator, Sized
from functools import partial
from itertools import chain
from os import PathLike
from typing import Any

from firmware_sim.loop.scenarios import Shot, Unread
from isp.errors import IspError
from isp.frame import Frame
from isp.sources.inputs import Item, expand
from isp.studies.options import Inputs

Source = Inputs | Frame | Iterable[Frame] | None


def unread_shots(source: Source, reading: dict[str, Any]) -> tuple[Iterator[Unread], int | None]:
    """A function for each frame, and their count if it is known. No source gives the demo's frame."""
    if source is None:
        if given := [name for name, value in reading.items() if value is not None]:
            raise IspError(f"--{given[0]} describes an input, but there is none. Give one, or leave it out.")
        return iter([_demo_shot]), 1
    members: Any = [source] if isinstance(source, Frame | str | PathLike) else source
    rest = iter(members)
    if (first := next(rest, None)) is None:
        raise IspError("there are no frames. Give a file, a folder or Frames.")
    if isinstance(first, str | PathLike):
        items = expand(chain([first], rest), **reading)
        return (partial(_read, item) for item in items), len(items)
    frames = (partial(Shot, frame) for frame in chain([first], rest))
    return frames, len(members) if isinstance(members, Sized) else None


def paths_of(source: Source) -> list[Any]:
    """The files and folders among a source, for the overwrite guard."""
    members = source if isinstance(source, list | tuple) else [source]
    return [member for member in members if isinstance(member, str | PathLike)]


def _read(item: Item) -> Shot:
    return Shot(item.read(), item.light, item.name)


def _demo_shot() -> Shot:
    from isp.studies.demonstration import demo_frame

    return Shot(*demo_frame())
