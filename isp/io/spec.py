"""The syntax `name:key=value,…`, which names estimators, corrections and cameras.

>>> name, settings = split_spec("Grey_Edge: P=5")
>>> name, parse_settings(settings, {"n": number(0, 2, whole=True, default=1), "p": number(1)})
('gray-edge', {'n': 1, 'p': 5.0})
"""

import math
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from isp.errors import IspError, describe_range, in_range

REQUIRED: Any = object()  # the default of a parameter that must be given

_NEXT_KEY = r"\s*\w+\s*="
_ANSWERS = dict.fromkeys(("yes", "true", "1"), True) | dict.fromkeys(("no", "false", "0"), False)


class Parameter(NamedTuple):
    """What one key accepts."""

    convert: Callable[[Any], Any]  # raises ValueError, KeyError, TypeError or IspError for a bad value
    wanted: str  # completes the sentence "Give …"
    default: Any = REQUIRED


def number(
    lowest: float,
    highest: float = math.inf,
    *,
    whole: bool = False,
    wanted: str = "",
    default: Any = REQUIRED,
) -> Parameter:
    """A number in a range that includes its ends. `wanted` replaces the usual words for the range."""

    def convert(given: Any) -> float:
        if not in_range(value := int(given) if whole else float(given), lowest, highest):
            raise ValueError
        return value

    return Parameter(convert, wanted or describe_range(lowest, highest, whole), default)


def text(wanted: str, *, default: Any = REQUIRED) -> Parameter:
    """Any text that is not empty, such as a file's name."""

    def convert(given: str) -> str:
        if not given:
            raise ValueError
        return given

    return Parameter(convert, wanted, default)


def choice(names: Collection[str], *, default: Any = REQUIRED) -> Parameter:
    """One of `names`, in any case."""
    known = {name: name for name in names}
    return Parameter(lambda given: known[str(given).lower()], " or ".join(names), default)


def switch(*, default: Any = REQUIRED) -> Parameter:
    """Yes or no, also written as true and false, or 1 and 0."""
    return Parameter(lambda given: _ANSWERS[str(given).lower()], "yes or no", default)


def plain_name(name: str) -> str:
    """A name as the tables spell it: in lower case, with hyphens, and "gray" for "grey"."""
    return name.strip().lower().replace("grey", "gray").replace("_", "-")


def split_spec(spec: str) -> tuple[str, str]:
    """The `plain_name` before the first colon, and the text of the settings after it."""
    name, _, settings = spec.partition(":")
    return plain_name(name), settings


def split_specs(specs: str) -> list[str]:
    """Split a list of specs at its commas. A comma before `key=` belongs to a spec's settings.

    >>> split_specs("gray-edge:n=1,p=5,max-rgb")
    ['gray-edge:n=1,p=5', 'max-rgb']
    """
    return re.split(f",(?!{_NEXT_KEY})", specs)


def parse_settings(
    settings: str,
    parameters: Mapping[str, Parameter],
    *,
    name: str = "",
    noun: str = "parameter",
    positional: str | None = None,
    overrides: Mapping[str, object] | None = None,
) -> dict[str, Any]:
    """Read `key=value,…`, and return the value of every parameter, given or default.

    Parameters
    ----------
    name, noun
        For messages: the spec's name, which starts them, and what its keys are called.
    positional
        Allows a camera's short forms: a bare number is the value of this key, a bare key means yes, and
        every comma or colon ends a setting. Without it a value may hold commas, as a file's name may.
    overrides
        Values that replace those in the text. Any that is None is ignored.
    """
    place, given = f"{name}: " if name else "", dict[str, object]()
    for key, written in _pairs(settings, positional):
        if key in given:
            raise IspError(f"{place}{key} is given twice. Keep one.")
        given[key] = written
    given |= {key: value for key, value in (overrides or {}).items() if value is not None}

    values = {key: parameter.default for key, parameter in parameters.items()}
    for key, value in given.items():
        if key not in parameters:
            advice = f"Use {', '.join(f'{known}=…' for known in parameters)}" if parameters else "It has none"
            raise IspError(f"{place}no {noun} is called {key!r}. {advice}.")
        try:
            values[key] = parameters[key].convert(value)
        except (ValueError, KeyError, TypeError, OverflowError, IspError):
            raise IspError(f"{place}{key} is {value!r}. Give {parameters[key].wanted}.") from None
    if missing := [key for key, value in values.items() if value is REQUIRED]:
        example = ",".join(f"{key}=…" for key, each in parameters.items() if each.default is REQUIRED)
        raise IspError(f"{place}no value for {' and '.join(missing)}. Write {name}:{example}.")
    return values


def _pairs(settings: str, positional: str | None) -> list[tuple[str, str]]:
    """Each setting's key, in lower case, and the text of its value."""
    if positional:
        parts = [part for part in map(str.strip, re.split("[,:]", settings)) if part]
        parts = [f"{positional}={p}" if p.isdigit() else p if "=" in p else f"{p}=yes" for p in parts]
    else:
        parts = re.split(f",(?={_NEXT_KEY})", settings) if settings.strip() else []
    return [(key.strip().lower(), value.strip()) for key, _, value in (p.partition("=") for p in parts)]
