"""Telling what a study's input is."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from isp.errors import IspError, blame
from isp.io.files import OverwriteGuard
from isp.sources import reader, spectra
from isp.sources.inputs import as_paths, is_dataset
from isp.studies.options import Inputs, guard_inputs
from isp.studies.variation.tolerances import Tolerances

Source = Tolerances | Inputs | None


class Found(NamedTuple):
    kind: Literal["tolerances", "camera models", "a dataset", "chart shots"]
    paths: list[Path]  # for camera models and chart shots, one for each unit


def identify(source: Source) -> Found:
    paths = [] if source is None or isinstance(source, Tolerances) else as_paths(source)
    for path in paths:
        with blame(path):
            path.stat()
    if not paths or (len(paths) == 1 and paths[0].suffix.lower() == ".toml"):
        return Found("tolerances", paths)
    if len(paths) == 1 and is_dataset(paths[0]):
        return Found("a dataset", paths)
    if any(_files(paths, reader.SUFFIXES)):
        inside = _children(paths[0]) if len(paths) == 1 and paths[0].is_dir() else paths
        return Found("chart shots", [path for path in inside if any(_files([path], reader.SUFFIXES))])
    if len(files := [*dict.fromkeys(_files(paths, spectra.SUFFIXES))]) > 1:
        return Found("camera models", files)
    raise IspError(
        f"{paths[0]}: nothing to compare. Give one TOML file of tolerances, a dataset, "
        "the spectral sensitivities of several cameras, or a folder of chart shots for each unit."
    )


def guard_study(source: Source, options: dict[str, Any]) -> OverwriteGuard:
    """A guard over all that `vary(source, **options)` reads."""
    named = [path for name in ("scenes", "sensitivities") for path in as_paths(options.get(name) or ())]
    return guard_inputs([*identify(source).paths, *named], options)


def _children(folder: Path) -> list[Path]:
    with blame(folder):
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _files(paths: list[Path], suffixes: Any, depth: int = 2) -> Iterator[Path]:
    for path in paths:
        if not os.path.isdir(path):
            yield from [path] if path.suffix.lower() in suffixes else []
        elif depth:
            yield from _files(_children(path), suffixes, depth - 1)
