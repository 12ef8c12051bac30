"""Names, constants and templates as text of C."""

import re
from collections.abc import Container
from functools import cache
from itertools import chain, count
from typing import Any

import numpy as np

_PER_LINE = 16


def identifier(name: str, taken: Container[str] = ()) -> str:
    """Names of categories are the user's, so any other character is written as its code.

    A name that is `taken`, as `a_20_b` is after `a b`, gets a number.
    """
    plain = re.sub(r"[^A-Za-z0-9_]", lambda found: f"_{ord(found[0]):x}_", name)
    return next(each for each in chain([plain], (f"{plain}_{n}" for n in count(2))) if each not in taken)


def element_type(values: np.ndarray) -> str:
    return "uint8_t" if values.dtype == np.bool_ else f"{values.dtype}_t"


def constant_array(name: str, values: np.ndarray) -> str:
    """Return the definition of a flat array in flash."""
    flat = values.astype(np.int64).ravel().tolist()
    lines = (",".join(map(str, flat[i : i + _PER_LINE])) for i in range(0, len(flat), _PER_LINE))
    head = f"static const {element_type(values)} {name}[{values.size}] ISP_ALIGNED"
    return head + " = {\n" + ",\n".join(lines) + "\n};"


def render(template: str, **values: Any) -> str:
    """Fill in the file of `templates` that has this name, before `.jinja`."""
    return _environment().get_template(f"{template}.jinja").render(values)


@cache
def _environment() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader("firmware_sim.handover"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
