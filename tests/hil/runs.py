"""What the tests of the rig checks share."""

import json
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pytest

from isp.fixed.backend import native_instruction_sets

QUICK = Path(__file__).with_name("quick.toml")
FAKE = "fake:mode=640x480"
needs_c = pytest.mark.skipif(not native_instruction_sets(), reason="the C kernels are not built")


class Ran(NamedTuple):
    code: int
    verdicts: dict[str, str]  # "passed", or what JUnit's element says
    errors: str

    def named(self, verdict):
        return {name for name, text in self.verdicts.items() if text.startswith(verdict)}


def verdicts_in(path):
    return {
        case.get("name").removeprefix("test_"): next(
            (f"{part.tag}: {part.get('message')}" for part in case if part.tag != "properties"), "passed"
        )
        for case in (ElementTree.parse(path).iter("testcase") if path.exists() else ())
    }


def after(monkeypatch, owner, name, tamper):
    """Call `tamper` with a method's result and arguments, once it has run."""
    method = getattr(owner, name)

    def tampered(*arguments, **keywords):
        tamper(result := method(*arguments, **keywords), *arguments)
        return result

    monkeypatch.setattr(owner, name, tampered)


def document():
    return json.loads(Path("hil-results/results.json").read_text())


def measured(check):
    (entry,) = (each for each in document()["checks"] if each["name"] == check)
    return {each["name"]: each["value"] for each in entry["measurements"]}
