"""The manual lists every signal as it is."""

import re
from pathlib import Path

from isp.precision import SIGNALS, Precision


def test_every_signal_is_listed_with_its_format():
    page = (Path(__file__).parents[1] / "docs" / "fixed-point.md").read_text("utf-8")
    listed = re.findall(r"^\| `(\w+)` \| (U?Q[\d.]+) \| (\d+) \|", page, re.MULTILINE)
    assert listed == [(name, Precision().notation(name), str(s.most_bits)) for name, s in SIGNALS.items()]
