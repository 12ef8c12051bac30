"""The folder that a run leaves: JUnit XML, the verdicts as JSON and HTML, and each failure's frames."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from hil_tests.pipeline_options import default_facts
from isp.errors import IspError, blame
from isp.frame import Frame
from isp.io.documents import parse_json, require_version
from isp.io.files import OverwriteGuard, PathLike, read_limited, write_bytes
from isp.io.outputs import free_path
from isp.io.spelling import printable
from isp.report.qualification import FORMAT_VERSION, VERDICTS, Check, Measurement, Outcome, write_report
from isp.sources.recording import SUFFIX, RecordingWriter

# In the order of running. Each rests on those before it, so the first failure is the one to chase.
CHECKS = (
    *("format", "bayer_order", "black_level", "frame_rate", "drops"),
    *("linearity[exposure]", "linearity[gain]", "control_latency[exposure]", "control_latency[gain]"),
    *("flicker", "defects[dark]", "defects[lit]", "photon_transfer"),
    *("auto_exposure", "settling", "light", "lamp_change", "colour", "backends", "latency_budget", "soak"),
)
_MAX_BYTES = 1 << 20
# The files of a run, and what stands near the start of each. Another file of such a name is kept.
_MARKS = {
    "report.html": rb"<title>Rig checks</title>",
    "results.json": rb'"qualified":',
    "junit.xml": rb'<property name="scene"|hil_tests',
}


class Results:
    """The results folder. With `add`, checks that this run leaves out keep their earlier verdicts."""

    def __init__(
        self, folder: Path, junit: PathLike | None, guard: OverwriteGuard, rig: dict[str, str], add: bool
    ) -> None:
        self.folder, self.rig = folder, rig
        self.report, self._json, usual_junit = (
            free_path(folder / name, guard, partial(_has_mark, mark)) for name, mark in _MARKS.items()
        )
        self.junit = junit or usual_junit
        if add and not self._json.exists():  # so that the refusal is about the file that is there
            self._json = folder / "results.json"
        self._checks = {name: Check(name, "not run", "it was left out of the run") for name in CHECKS}
        self.any_passed = False  # in this run
        guard.claim(self.report, self._json, self.junit)
        if add:
            self._checks |= {check.name: check for check in self._earlier()}
        # Finds an unwritable folder now, and leaves no earlier conclusion behind if the run is killed.
        for path in (self.report, self.junit, *[self._json] * (not add)):
            write_bytes(path, b"")
            os.unlink(path)

    @property
    def checks(self) -> list[Check]:
        return list(self._checks.values())

    def note(self, check: Check) -> None:
        self.any_passed |= check.verdict == "passed"
        if check.verdict != "not run" or self._checks.get(check.name, check).verdict == "not run":
            self._checks[check.name] = check

    def keep(self, check: str, frames: Iterable[Frame]) -> Path:
        """Record frames to a new file: an earlier failure's cannot be taken again, and may be the input."""
        path, number = self.folder / f"{check}{SUFFIX}", 1
        while os.path.lexists(path):
            number += 1
            path = self.folder / f"{check}-{number}{SUFFIX}"
        with RecordingWriter(path) as writer:
            for frame in frames:
                writer.write(frame)
        return path

    def write(self, outcome: Outcome, problems: Sequence[str]) -> None:
        checks = [c._asdict() | {"measurements": [m._asdict() for m in c.measurements]} for c in self.checks]
        document = {
            "version": FORMAT_VERSION,
            "qualified": outcome.is_qualified,
            "rehearsal": outcome.is_rehearsal,
            "waived": outcome.excused,
            "rig": self.rig,
            "checks": checks,
        }
        write_bytes(self._json, json.dumps(document, indent=1).encode())
        write_report(self.report, self.rig, outcome, problems)

    def _earlier(self) -> list[Check]:
        way_out = "Give the --results of the earlier run, or leave --add out."
        with blame(self._json):
            if not self._json.exists():
                raise IspError(f"there are no results to add to. {way_out}")
            try:
                document = parse_json(read_limited(self._json, _MAX_BYTES), way_out)
                require_version(document["version"], FORMAT_VERSION)
                rig = msgspec.convert(document["rig"], dict[str, str])
                checks = [*map(_check, msgspec.convert(document["checks"], list[dict]))]
            except (msgspec.ValidationError, ValueError, KeyError, TypeError, OverflowError):
                raise IspError(f"not the results of a run. {way_out}") from None
            if document["version"] == 1:  # when the checks took no pipeline options
                rig = default_facts() | rig
            for name, fact in self.rig.items():
                if rig.get(name) != fact:
                    was = printable(rig.get(name, "not stated"))
                    raise IspError(f"its {name} was {was}, and is now {fact}. {way_out}")
        return checks


def _has_mark(mark: bytes, path: Path) -> bool:
    with suppress(IspError):
        return bool(re.search(mark, read_limited(path, 64 * _MAX_BYTES)[:4096]))
    return False


def _check(entry: dict) -> Check:
    # As lists, since msgspec trusts the fields of a NamedTuple that is already made.
    measurements = [[*Measurement(**each)] for each in msgspec.convert(entry["measurements"], list[dict])]
    check = msgspec.convert([*Check(**dict[str, Any](entry, measurements=measurements))], Check)
    if check.name not in CHECKS or check.verdict not in VERDICTS:
        raise ValueError("not a check")
    return check
