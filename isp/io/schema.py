"""Checking settings against their declared types with msgspec, and wording a failure as one line.

>>> check("fps", "30", Annotated[float, between(1, 240)])
Traceback (most recent call last):
isp.errors.IspError: fps = '30'. Give a number from 1 to 240.
"""

import reprlib
from collections.abc import Collection
from functools import cache
from typing import Annotated, Any, get_origin, get_type_hints

import msgspec
import numpy as np
from msgspec import Meta

from isp.errors import IspError, describe_range

Flag = Annotated[bool, Meta(description="true or false")]


def between(lowest: float, highest: float, meaning: str = "") -> Meta:
    """The range of an `Annotated` int or float, ends included. An error message ends with `meaning`."""
    return Meta(ge=lowest, le=highest, title=meaning or None)


def check(name: str, value: object, kind: Any, *, verb: str = "=") -> Any:
    """Return `value` converted to `kind`, or raise an IspError that says what `name` accepts.

    `kind` is `Annotated` with `between`, or with a `Meta` whose description completes the sentence "Give …".
    """
    try:
        return msgspec.convert(value.item() if isinstance(value, np.generic) else value, kind)
    except (msgspec.ValidationError, OverflowError, UnicodeError):
        found = "is missing" if value is None else f"{verb} {reprlib.repr(value)}"
        raise IspError(f"{name} {found}. Give {_wanted(kind)}.") from None


def check_array(
    name: str, value: object, shape: tuple[int, ...], lowest: float, highest: float
) -> np.ndarray:
    """Return nested lists of numbers as an array, if they have this shape and lie in this range."""
    kind: Any = Annotated[float, between(lowest, highest)]
    for length in reversed(shape):
        kind = Annotated[list[kind], Meta(min_length=length, max_length=length)]
    wanted = f"{' rows of '.join(map(str, shape))} numbers from {lowest:g} to {highest:g}"
    return np.array(check(name, value, Annotated[kind, Meta(description=wanted)]))


def check_fields(settings: object) -> None:
    """`check` every `Annotated` field of a dataclass. The fields keep their values as given."""
    for name, kind in _annotated_fields(type(settings)).items():  # type: ignore[arg-type]
        check(name, getattr(settings, name), kind)


def check_table(place: str, value: object, keys: Collection[str] | None = None) -> dict[str, Any]:
    """Return `value` if it is a TOML table, and has no key outside `keys` when those are given."""
    if not isinstance(value, dict):
        raise IspError(f"{place} is {reprlib.repr(value)}. Make it a table.")
    if keys is not None and (unknown := [key for key in value if key not in keys]):
        raise IspError(f"{place} has the unknown key {unknown[0]!r}. Use {', '.join(keys)}.")
    return value


@cache
def _annotated_fields(owner: type) -> dict[str, Any]:
    hints = get_type_hints(owner, include_extras=True)
    return {name: kind for name, kind in hints.items() if get_origin(kind) is Annotated}


def _wanted(kind: Any) -> str:
    meta = kind.__metadata__[-1]
    wanted = meta.description or describe_range(meta.ge, meta.le, whole=kind.__origin__ is int)
    return f"{wanted}: {meta.title}" if meta.title else wanted
