"""The keyword options that studies pass on to `isp.read` and `Pipeline`."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from itertools import chain
from typing import Any

from isp.errors import IspError
from isp.io.files import OverwriteGuard, PathLike
from isp.sources.inputs import files_of
from isp.sources.reader import Reader

Inputs = Iterable[PathLike] | PathLike


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options of `isp.read`, and the rest, which are `Pipeline`'s."""
    reading = {field.name: options[field.name] for field in fields(Reader) if field.name in options}
    return reading, {name: value for name, value in options.items() if name not in reading}


def as_list(value: Any) -> list[Any]:
    """An option that takes one value or several, without repeats."""
    values = value if isinstance(value, list | tuple) else [value]
    return [each for i, each in enumerate(values) if each not in values[:i]]


def named_estimators(awb: Any) -> dict[str, Any]:
    """One estimator or several, by the names that tables give them."""
    estimators = {option_name(estimator): estimator for estimator in as_list(awb)}
    if len(estimators) < max(len(as_list(awb)), 1):
        raise IspError("awb is empty, or two of its functions share a name. Give each its own.")
    return estimators


def guard_inputs(inputs: Inputs, options: Mapping[str, Any]) -> OverwriteGuard:
    """A guard over the files of `inputs`, and over those that `options` name."""
    values = (
        value
        for name in ("sensor", "awb", "precision", "model", "light")
        for value in as_list(options.get(name))
    )
    named = [os.fspath(value) for value in values if isinstance(value, str | os.PathLike)]
    scripts = [name.rpartition(":")[0] for name in named]  # --awb file.py:function
    weights = [name.partition("=")[2].strip() for name in named]  # --awb learned:weights=FILE
    return OverwriteGuard(chain(named, scripts, weights, files_of(inputs)))


def option_name(value: Any) -> Any:
    """An option's value as tables and JSON show it: a path, a function or a table by its name."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return getattr(value, "name", None) or getattr(value, "__name__", type(value).__name__)
