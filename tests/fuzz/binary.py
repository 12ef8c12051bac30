"""What the fuzzers of binary inputs share."""

import json
import warnings
from contextlib import contextmanager

from hypothesis import strategies as st

import isp

NUMBERS = st.sampled_from(
    [
        0,
        1,
        -1,
        2,
        0.5,
        255,
        65536,
        2**31,
        2**63,
        10**400,
        1e-300,
        1e-30,
        1e30,
        1e308,
        float("inf"),
        float("nan"),
    ]
)
JUNK = NUMBERS | st.sampled_from([None, True, "", "x\ny", "\ud800", [], [1], [[1, 2]], {}, {"a": 1}])
# Shares of a file's length, and what is written there.
EDITS = st.lists(
    st.tuples(
        st.floats(0, 1), st.sampled_from([b"\0", b"\xff\xff", b"\x7f"]) | st.binary(min_size=1, max_size=4)
    ),
    min_size=1,
    max_size=4,
)


@contextmanager
def works_or_says_why(capfd, starting=""):
    """Only a one-line IspError may come out of the block: no other error, no warning and no print."""
    try:
        with warnings.catch_warnings(action="error"):
            yield
    except isp.IspError as error:
        assert "\n" not in str(error) and str(error).startswith(str(starting)), error
    assert capfd.readouterr() == ("", "")


def use(pipeline, frame):
    """Process a frame, to a result that JSON can hold."""
    result = pipeline.process(frame)
    json.dumps(result.as_dict(), allow_nan=False)
    assert min(result.gains) >= 1
    return result


def damaged(content, edits, reach=None):
    """`content` with `edits` made in its first `reach` bytes."""
    changed = bytearray(content)
    for share, junk in edits:
        place = int(share * min(reach or len(content), len(content) - len(junk)))
        changed[place : place + len(junk)] = junk
    return bytes(changed)


def places(document):
    """Every (container, key) in parsed JSON."""
    keys = (
        document if isinstance(document, dict) else range(len(document)) if isinstance(document, list) else ()
    )
    for key in keys:
        yield document, key
        yield from places(document[key])
