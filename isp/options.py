"""Turns the keywords of a public call into typed values, a guard over their files, and names for reports."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from itertools import chain
from typing import Any, TypeAlias, TypeVar

from isp.errors import IspError
from isp.io.files import OverwriteGuard, PathLike
from isp.settings import LightFunction, PipelineOptions, Settings, skip_names
from isp.sources.inputs import files_of
from isp.sources.reader import Reader, ReadOptions
from isp.stages.user import stage_name

Inputs = Iterable[PathLike] | PathLike
Value = TypeVar("Value")
OneOrMore: TypeAlias = Value | list[Value] | tuple[Value, ...]

_NAMING_FILES = ("sensor", "awb", "precision", "model", "stages", "light")


class Options(ReadOptions, PipelineOptions, total=False):
    """The keywords of a call that reads frames and runs the pipeline: `**options: Unpack[Options]`."""


def split_options(options: Mapping[str, Any]) -> tuple[Reader, Settings]:
    """Return the `Reader` for the keywords of `isp.read`, and the `Settings` for all the others."""
    reading = {field.name: options[field.name] for field in fields(Reader) if field.name in options}
    return Reader.of(**reading), Settings(**{name: options[name] for name in options if name not in reading})


def guard_inputs(inputs: Inputs, options: Mapping[str, object]) -> OverwriteGuard:
    """Return a guard over the files of `inputs`, and over every file that a call's keywords name."""
    named = [path for name in _NAMING_FILES for path in _paths_in(options.get(name))]
    scripts = [name.rpartition(":")[0] for name in named]  # FILE.py:FUNCTION
    weights = [name.partition("=")[2].strip() for name in named]  # learned:weights=FILE
    return OverwriteGuard(chain(named, scripts, weights, files_of(inputs)))


def _paths_in(option: object) -> Iterator[str]:
    values = option.values() if isinstance(option, Mapping) else as_list(option)
    return (os.fspath(value) for value in values if isinstance(value, str | os.PathLike))


def as_list(value: OneOrMore[Value]) -> list[Value]:
    """Return the values of an option that takes one or several, without repeats."""
    values = value if isinstance(value, list | tuple) else [value]
    return [each for i, each in enumerate(values) if each not in values[:i]]


def evenly_spaced(items: Sequence[Value], most: int) -> list[Value]:
    """Return at most `most` of the items, for an option that limits their count."""
    count = min(most, len(items))
    return [items[i * len(items) // count] for i in range(count)]


def named_estimators(awb: OneOrMore[str | LightFunction]) -> dict[str, str | LightFunction]:
    """Return one estimator or several, by the names that tables give them."""
    given: list[str | LightFunction] = as_list(awb)
    estimators = {option_name(estimator): estimator for estimator in given}
    if len(estimators) < max(len(given), 1):
        raise IspError("awb is empty, or two of its functions share a name. Give each its own.")
    return estimators


def option_names(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the pipeline options among a call's keywords, as JSON and reports record them.

    `skip` becomes a sorted list and `stages` a dictionary of names. Either is left out when it is empty.
    """
    names = {f.name: option_name(options[f.name]) for f in fields(Settings) if f.name in options}
    skip, stages = options.get("skip") or (), options.get("stages") or {}
    names |= {
        "skip": sorted(skip_names(skip)),
        "stages": {stage_name(name): option_name(stages[name]) for name in stages},
    }
    return {name: value for name, value in names.items() if value or name not in ("skip", "stages")}


def option_name(value: object) -> Any:
    """Return one option's value as tables and JSON show it: a path, a function or a table by its name."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return getattr(value, "name", None) or getattr(value, "__name__", type(value).__name__)
