"""A good document with one thing wrong, and what must hold for any such."""

import json
import warnings
from contextlib import contextmanager

from hypothesis import strategies as st

from isp.errors import IspError

MISSING, RENAMED = object(), object()
ODD_VALUES = [
    *(MISSING, RENAMED, None, True, "", "x", "a\nb", "\0", "x" * 300, [], {}, [1], [{}], [[]], {"a\nb": 1}),
    *(0, -1, 1, 2, 0.5, 255, 65535, 99_999, 10**8, 2**63, 10**400, -(10**400)),
    *(5e-324, 1e-9, 1e300, -1e300, float("nan"), float("inf"), -float("inf")),
]


def places(document, path=()):
    """The path to every value; of a list, only its first two and its last."""
    yield path
    if isinstance(document, dict):
        for key, member in document.items():
            yield from places(member, (*path, key))
    elif isinstance(document, list):
        for index in sorted({0, 1, len(document) - 1} & {*range(len(document))}):
            yield from places(document[index], (*path, index))


def changed(document, path, value):
    if not path:
        return {} if value is MISSING or value is RENAMED else value
    key, copy = path[0], document.copy()
    if len(path) > 1 or not (value is MISSING or value is RENAMED):
        copy[key] = changed(copy[key], path[1:], value)
    elif value is RENAMED and isinstance(copy, dict):
        copy[f"{key}\n?"] = copy.pop(key)
    else:
        del copy[key]
    return copy


def mutants(document):
    return st.builds(
        changed, st.just(document), st.sampled_from([*places(document)]), st.sampled_from(ODD_VALUES)
    )


def spliced(text):
    """The bytes of `text` with a stretch replaced."""
    data = text.encode()
    pieces = st.sampled_from(
        [b"", b'"', b"\0", b"\xff", b"\n", b"\r", b",", b";", b"-", b"e999", b"9" * 5000]
    )
    return st.builds(
        lambda start, length, piece: data[:start] + piece + data[start + length :],
        st.integers(0, len(data)),
        st.sampled_from([0, 1, 3, len(data)]),
        pieces | st.binary(max_size=4),
    )


def as_toml(document):
    def value(item):
        if isinstance(item, dict):
            return "{" + ", ".join(pairs(item)) + "}"
        if isinstance(item, list):
            return "[" + ", ".join(map(value, item)) + "]"
        return repr(item) if isinstance(item, float) else json.dumps(item)

    def pairs(table):
        return [f"{json.dumps(key)} = {value(item)}" for key, item in table.items()]

    return "\n".join(pairs(document)) if isinstance(document, dict) else value(document)


@contextmanager
def works_or_gets_one_line():
    """A warning of NumPy's counts as a failure: it means that a number was let in that should not be."""
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            yield
    except IspError as error:
        assert "\n" not in str(error)
