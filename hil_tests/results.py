"""The folder that a run leaves: JUnit XML, the report, and the frames of each failure."""

import os
from collections.abc import Iterable
from pathlib import Path

from isp.files import OverwriteGuard, PathLike, write_bytes
from isp.frame import Frame
from isp.report.qualification import Check
from isp.sources.recording import SUFFIX, RecordingWriter


class Results:
    def __init__(self, folder: Path, junit: PathLike | None, inputs: Iterable[PathLike]) -> None:
        self.folder, self.report, self.junit = folder, folder / "report.html", junit or folder / "junit.xml"
        self.checks: list[Check] = []
        OverwriteGuard(inputs).claim(self.report, self.junit)
        for path in (self.report, self.junit):
            # Finds an unwritable folder now, and leaves no earlier verdict behind if the run is killed.
            write_bytes(path, b"")
            os.unlink(path)

    def keep(self, check: str, frames: Iterable[Frame]) -> Path:
        """Under a new name: an earlier failure's frames cannot be taken again, and may be the input."""
        path, number = self.folder / f"{check}{SUFFIX}", 1
        while os.path.lexists(path):
            number += 1
            path = self.folder / f"{check}-{number}{SUFFIX}"
        with RecordingWriter(path) as writer:
            for frame in frames:
                writer.write(frame)
        return path
