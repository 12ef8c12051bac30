"""Running the command in this process, and small inputs for it."""

import json
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pytest

from isp.cli import main


class Ran(NamedTuple):
    code: int
    out: str
    messages: list[str]

    @property
    def json(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def refusal(self) -> str:
        """The one line of a refusal."""
        assert (self.code, self.out, len(self.messages)) == (2, "", 1), self
        return self.messages[0]


@pytest.fixture
def isp_command(capsys, tmp_path, monkeypatch):
    """Runs `isp` in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        code = main([*map(str, words)])
        out, err = capsys.readouterr()
        return Ran(code, out, [line for line in err.splitlines() if not line.startswith("Compiling")])

    return run


@pytest.fixture
def flat_png(tmp_path):
    """Writes linear RGB of one colour, which is then the light that gray-world finds."""

    def write(name, colour=(8000, 16000, 4000), size=(64, 32)):
        path = Path(tmp_path, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = np.full((size[1], size[0], 3), colour[::-1], np.uint16)
        path.write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
        return name

    return write


@pytest.fixture
def dump(tmp_path):
    """The arguments for a flat 10-bit RGGB dump of 96x64, with R, G, B at 200, 400, 100 above black."""
    np.tile(np.array([[264, 464], [464, 164]], "<u2"), (32, 48)).tofile(tmp_path / "dump.raw")
    return ["dump.raw", "--size", "96x64", "--format", "SRGGB10", "--black", "64"]
