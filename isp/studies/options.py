"""Splits a call's keywords into two dictionaries. `isp.options.split_options` gives typed values."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from isp.sources.reader import Reader


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options of `isp.read`, and the rest, which are `Pipeline`'s."""
    reading = {field.name: options[field.name] for field in fields(Reader) if field.name in options}
    return reading, {name: value for name, value in options.items() if name not in reading}
